"""The contract that every component must meet, as a check that users can run on their own."""

import tempfile
from collections.abc import Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any

from gxstore.engine.algorithm import AlgorithmSpec
from gxstore.engine.projection import Projection, load_projection, replay_events
from gxstore.engine.settings import Role
from gxstore.errors import GxError, MismatchError
from gxstore.progress import ProgressCallback, ignore_progress
from gxstore.runs import directories
from gxstore.runs.registry import EXPLORE, PLAN
from gxstore.runs.run import PathArgument
from gxstore.runs.start import merge_config, start
from gxstore.schemas.events.registry import is_telemetry
from gxstore.simulators.games import is_atari
from gxstore.simulators.user_code import Code, UserCode
from gxstore.store import reader

ATARI_FRAMES = 40_000
OTHER_FRAMES = 5_000
# The interrupted run stops at these fractions of the frames. The odd stops write a snapshot.
STOP_FRACTIONS = (0.2, 0.45, 0.6, 0.8)

WORKERS = "workers change nothing"
RESUME = "a resume equals no stop"
SNAPSHOT = "a snapshot equals the fold"
REMEDIES = {
    WORKERS: "Reset a worker's state in begin_rollout, and take all randomness from the given sources.",
    RESUME: "Change the coordinator's state only in the on_* methods, and return all of it from state_dict.",
    SNAPSHOT: "load_state_dict must restore all that state_dict returns.",
}


def check_contract(
    game: Code | None = None,
    *,
    config: PathArgument | None = None,
    watcher: ProgressCallback = ignore_progress,
    **settings: Any,
) -> list[str]:
    """Search `game` three times in a temporary directory, with the settings of `run` or `plan`.

    Returns the names of the checks. Raises MismatchError for the first that fails. `frames` is the length of
    each search, and must be enough to exercise the code under test.
    """
    values = merge_config(config, settings) | ({"game": game} if game else {})
    spec = PLAN if "planner" in values else EXPLORE
    parsed = spec.settings.parse(values)
    for name in values.keys() - {"frames"}:
        if parsed.get_role(name) is not Role.HISTORY:
            raise GxError(f"The check chooses its own workers and limits. Leave out {name}.")
    frames = parsed.frames or (ATARI_FRAMES if is_atari(parsed.game) else OTHER_FRAMES)
    code = parsed.load_user_code(values)
    with tempfile.TemporaryDirectory(prefix="gxstore-check-") as temporary_directory:
        reference, parallel, resumed = (Path(temporary_directory, name) for name in ("1", "2", "resumed"))
        _search(spec, reference, values | {"frames": frames, "workers": 1}, watcher)
        _search(spec, parallel, values | {"frames": frames, "workers": 2}, watcher)
        _compare_logs(WORKERS, reference, parallel)
        for index, fraction in enumerate((*STOP_FRACTIONS, 1)):
            try:
                _search(
                    spec, resumed, values | {"frames": max(int(fraction * frames), 1), "workers": 1}, watcher
                )
            except MismatchError as error:
                raise _create_violation(RESUME, str(error).partition(". Nothing")[0]) from None
            if index % 2:
                _write_snapshot(spec, resumed, code)
        _compare_logs(RESUME, reference, resumed)
        _compare_snapshot_with_fold(spec, resumed, code)
    return [WORKERS, RESUME, SNAPSHOT]


def _search(
    spec: AlgorithmSpec, directory: Path, values: Mapping[str, Any], callback: ProgressCallback
) -> None:
    start(spec, None, directory, True, values, callback)


def _write_snapshot(spec: AlgorithmSpec, directory: Path, code: UserCode) -> None:
    with directories.open_writer(directory) as writer:
        projection = load_projection(spec, reader.Commit(directory, writer.committed), code)
        writer.write_snapshot(
            projection.algorithm.to_snapshot(), projection.get_position(), projection.versions
        )
        writer.commit()


def _compare_logs(check: str, expected_directory: Path, directory: Path) -> None:
    logs = (
        (event for event in reader.open_commit(path).read_events() if not is_telemetry(event))
        for path in (expected_directory, directory)
    )
    for number, (expected, event) in enumerate(zip_longest(*logs)):
        if event != expected:
            raise _create_violation(check, f"event {number} is {event!s:.300}, not {expected!s:.300}")


def _compare_snapshot_with_fold(spec: AlgorithmSpec, directory: Path, code: UserCode) -> None:
    commit = reader.open_commit(directory)
    row_count = commit.manifest.position.rows
    folded = replay_events(Projection(spec, commit.manifest, code), commit, row_count, ignore_progress)
    if load_projection(spec, commit, code).algorithm.to_snapshot() != folded.algorithm.to_snapshot():
        raise _create_violation(SNAPSHOT, "the two states differ at the end of the log")


def _create_violation(check: str, difference: str) -> MismatchError:
    return MismatchError(f'The check "{check}" failed: {difference}. {REMEDIES[check]}')
