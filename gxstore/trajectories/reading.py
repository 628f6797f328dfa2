"""From an action file, in any format, to a trajectory."""

import csv
import io
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from pydantic import ValidationError

from gxstore.errors import GxError
from gxstore.schemas.action_file import Trajectory
from gxstore.trajectories.environment import EnvironmentOptions, resolve_environment
from gxstore.trajectories.fields import extract_fields, get_canonical_name
from gxstore.trajectories.limits import MAX_FILE_BYTES, MAX_JSON_VALUE_COUNT, check_count
from gxstore.trajectories.pickles import load_pickle
from gxstore.trajectories.replay_environments import create_replay_environment
from gxstore.trajectories.text import NUMBER, normalize_action_name, read_text

TEXT_EXTENSIONS = (".txt", ".csv", ".tsv")


def read_trajectory(path: Path, game: str | None = None, **option_values: Any) -> Trajectory:
    """`game` and `option_values` are the fields of `EnvironmentOptions`."""
    options = EnvironmentOptions(game, **option_values)
    extension = path.suffix.lower()
    if extension not in (extensions := (*TEXT_EXTENSIONS, *BINARY_READERS)):
        raise GxError(f"Cannot read {path}. Its name must end in one of: {', '.join(extensions)}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise GxError(f"{path} is over {MAX_FILE_BYTES:,} bytes, the limit for an action file.")
    try:
        return _parse_trajectory(path, options)
    except ValidationError as error:
        problem = error.errors()[0]
        location = " ".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
        raise GxError(f"{path}: correct {location}, {problem['input']!r:.40}: {problem['msg']}.") from None
    except UnicodeDecodeError:
        raise GxError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (
        ValueError,
        TypeError,
        EOFError,
        RecursionError,
        csv.Error,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise GxError(f"{path} is not a valid {extension} file: {error}.") from None
    except GxError as error:
        raise GxError(f"{path}: {error}") from None


def _parse_trajectory(path: Path, options: EnvironmentOptions) -> Trajectory:
    def get_action_names(environment: Trajectory) -> list[str]:
        return [str(name) for name in create_replay_environment(environment, options.simulator).actions]

    if path.suffix.lower() in TEXT_EXTENSIONS:
        text = path.read_text(encoding="utf-8-sig")
        parsed = read_text(text, cache(lambda: get_action_names(resolve_environment({}, options, path))))
    else:
        parsed = BINARY_READERS[path.suffix.lower()](path.read_bytes())
    fields = extract_fields(parsed)
    # An exported start state has no actions, but it has a score.
    if not len(fields["actions"]) and "score" not in fields:
        raise GxError("It holds no actions. Check that it was saved whole.")
    environment = resolve_environment(fields, options, path)
    actions = _parse_actions(fields["actions"], cache(lambda: get_action_names(environment)))
    recorded = {name: fields[name] for name in ("score", "rewards", "source") if name in fields}
    rewards = recorded.get("rewards")
    # atari-reset's recorder stores a reward of 0 for the reset.
    if isinstance(rewards, list | tuple) and len(rewards) == len(actions) + 1 and rewards[0] == 0:
        recorded["rewards"] = rewards[1:]
    return Trajectory.model_validate(environment.model_dump() | recorded | {"actions": actions})


def _parse_actions(tokens: Sequence[Any], get_action_names: Callable[[], list[str]]) -> list[int]:
    @cache
    def find_indices(text: str) -> list[int]:
        if NUMBER.fullmatch(text) and float(text).is_integer():
            return [int(float(text))]
        names = get_action_names()
        if text in names:
            return [names.index(text)]
        key = normalize_action_name(text)
        return [index for index, name in enumerate(names) if key and normalize_action_name(name) == key]

    actions = []
    for position, token in enumerate(tokens, start=1):
        text = str(token[0] if isinstance(token, list) and len(token) == 1 else token).strip()
        if len(indices := find_indices(text)) != 1:
            raise GxError(
                f"{text[:40]!r} at position {position} (counting from 1) is not an action. "
                f"Use integers or these names: {', '.join(get_action_names())}."
            )
        actions.append(indices[0])
    return actions


def _read_json(data: bytes) -> Any:
    check_count(data.count(b","), "values", MAX_JSON_VALUE_COUNT)
    return json.loads(data)


def _read_array(file: IO[bytes]) -> Any:
    """Check the size that the header declares before numpy allocates it."""
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    item_count = math.prod(max(1, length) for length in shape)
    check_count(item_count, "array items")
    check_count(item_count * dtype.itemsize, "bytes in an array", MAX_FILE_BYTES)
    file.seek(0)
    array = npy.read_array(file, allow_pickle=False)
    return array.ravel().tolist() if array.size in array.shape else array.tolist()


def _read_npz(data: bytes) -> Any:
    fields = {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for filename in archive.namelist():
            name = filename.removesuffix(".npy")
            if name == "about" or get_canonical_name(name):
                with archive.open(filename) as file:
                    fields[name] = _read_array(file)
    return json.loads(fields.pop("about", "{}")) | fields


BINARY_READERS: dict[str, Callable[[bytes], Any]] = {
    ".json": _read_json,
    ".npy": lambda data: _read_array(io.BytesIO(data)),
    ".npz": _read_npz,
    ".demo": load_pickle,
    ".trajectory": load_pickle,
    ".pkl": load_pickle,
    ".pickle": load_pickle,
}
