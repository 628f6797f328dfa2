"""The fields of a parsed action file, under canonical names and in one layout."""

import json
import re
from typing import Any

import numpy as np

from gxstore.errors import GxError
from gxstore.trajectories.limits import check_count

# Each canonical name, with its spellings after `normalize_name`, in order of precedence.
SPELLINGS = {
    "actions": ("actions", "action"),
    "rewards": ("unclippedreward", "unclippedrewards", "rewards", "reward"),
    "score": ("score",),
    "source": ("source",),
    "env_id": ("envid", "game", "envname", "gamename", "env", "environment"),
    "env_kwargs": ("envkwargs",),
    "seed": ("envseed", "seed"),
    "frameskip": ("frameskip", "frameskips", "actionrepeat"),
    "full_action_space": ("fullactionspace",),
    "repeat_action_probability": ("repeatactionprobability", "sticky", "stickyprobability"),
    "mode": ("mode", "gamemode"),
    "difficulty": ("difficulty",),
}
CANONICAL_NAMES = {spelling: name for name, spellings in SPELLINGS.items() for spelling in spellings}
# Keys whose dictionary describes the environment.
METADATA_KEYS = ("protocol", "metadata", "config", "settings")
ATARI_FIELDS = ("frameskip", "full_action_space", "repeat_action_probability", "mode", "difficulty")


def normalize_name(name: object) -> str:
    """Lower-case `name`, and remove its punctuation, its spaces and a unit in brackets."""
    return re.sub(r"[(\[].*[)\]]|[\W_]", "", str(name).lower())


def get_canonical_name(name: object) -> str | None:
    return CANONICAL_NAMES.get(normalize_name(name))


def extract_fields(parsed: Any) -> dict[str, Any]:
    """Return the fields in SPELLINGS, from a list, a list of records or a dictionary of columns."""
    if isinstance(parsed, list) and parsed and isinstance(parsed[0], dict):
        parsed = {name: [dict(row).get(name) for row in parsed] for name in parsed[0]}
    if not isinstance(parsed, dict) or ("1" in parsed and all(str(name).isdigit() for name in parsed)):
        parsed = {"actions": parsed}
    elif list(parsed) in (["0"], [0]):
        parsed = {"actions": next(iter(parsed.values()))}
    fields = _select_fields(parsed)
    for key, metadata in parsed.items():
        if normalize_name(key) in METADATA_KEYS and isinstance(metadata, dict):
            fields = _select_fields(metadata) | fields
    for name, column in fields.items():
        # pandas keys a column by its row numbers.
        if isinstance(column, dict) and column and all(str(row).isdigit() for row in column):
            fields[name] = [column[row] for row in sorted(column, key=int)]
    if not isinstance(fields.get("actions"), list | tuple | np.ndarray):
        raise GxError("It holds no list of actions. Give a bare list, or name one `actions`.")
    check_count(len(fields["actions"]), "actions")
    return {
        name: scalar
        for name, value in fields.items()
        if (scalar := value if name in ("actions", "rewards") else _reduce_column(name, value)) is not None
    }


def _select_fields(parsed: dict[Any, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in parsed.items():
        if get_canonical_name(key) and values.setdefault(normalize_name(key), value) is not value:
            raise GxError(f"It has the field {key!r} twice. Rename or remove one.")
    return {
        name: values[spelling]
        for name, spellings in SPELLINGS.items()
        for spelling in reversed(spellings)
        if spelling in values
    }


def _reduce_column(name: str, column: Any) -> Any:
    """Return the last `score`, or the one value of a column that describes the environment."""
    value = column
    if isinstance(column, list):
        cells = [cell for cell in (column[-1:] if name == "score" else column) if cell not in ("", None)]
        value = cells[0] if cells else None
        if name != "source" and (other := next((cell for cell in cells if cell != value), None)) is not None:
            raise GxError(f"{name} is both {value!r:.40} and {other!r:.40}. A file holds one episode.")
    if name == "source":
        return value if isinstance(value, dict) else None
    if isinstance(value, str) and name in ("env_kwargs", *ATARI_FIELDS):
        try:
            return json.loads(value if name == "env_kwargs" else value.lower())
        except ValueError:
            return value
    return value
