"""Writing trajectories of runs to files."""

import logging
import re
from itertools import accumulate, groupby
from pathlib import Path
from typing import get_args

from gxstore.errors import GxError, format_command
from gxstore.progress import ProgressCallback, ignore_progress
from gxstore.runs.run import PathArgument, Run, open_runs
from gxstore.runs.trajectory_selection import RunTrajectory, drop_overlapping, select_trajectories
from gxstore.schemas.action_file import Trajectory
from gxstore.simulators.user_code import Code
from gxstore.store.output import check_output, open_atomic_output, require_outside_run
from gxstore.trajectories.datasets import write_minari
from gxstore.trajectories.export_source import ExportSource
from gxstore.trajectories.replay import replay
from gxstore.trajectories.replay_environments import Observations
from gxstore.trajectories.writing import START_STATE_EXTENSIONS, VIDEO_EXTENSIONS, WRITERS, get_replay_flags

logger = logging.getLogger("gxstore")


def export(
    *runs: Run | PathArgument,
    out: PathArgument,
    node: int | None = None,
    top: int | None = None,
    query: str | None = None,
    finished: bool = False,
    until_score: float | None = None,
    until_step: int | None = None,
    observations: Observations = "rgb",
    overwrite: bool = False,
    simulator: Code | None = None,
    watcher: ProgressCallback = ignore_progress,
) -> list[tuple[Path, Trajectory]]:
    """Replay trajectories, then write them in the format of `out`'s extension.

    Returns each path with its trajectory. Several files get numbered names.
    """
    path = Path(out)
    dataset_id = _get_minari_id(path)
    # Minari finds a dataset only in a directory whose name is its id.
    path = path.with_name(dataset_id) if dataset_id else path
    extension = path.suffix.lower()
    require_outside_run(path)
    if not dataset_id and extension not in WRITERS:
        raise GxError(f"Cannot write {path}. End its name in {', '.join(WRITERS)} or, for Minari, -v0.")
    if observations not in get_args(Observations) or (until_step is not None and until_step < 1):
        raise GxError("--observations must be rgb, grey84 or ram, and --until-step at least 1.")
    selections = select_trajectories(open_runs(runs), node, top, query, finished)
    for target in _list_numbered_paths(path, 1 if dataset_id else len(selections)):
        check_output(target, overwrite)
    selections = [
        (
            run,
            _truncate_trajectory(
                replay(trajectory, simulator or run.simulator, watcher).trajectory, until_score, until_step
            ),
        )
        for run, trajectory in selections
    ]
    if top and len(selections := drop_overlapping(selections)) < top:
        logger.warning(
            "There are only %d trajectories that are not prefixes of one another.", len(selections)
        )
    if extension not in START_STATE_EXTENSIONS:
        selections = _drop_start_states(selections, path)
    observation_type = observations if dataset_id or extension == ".npz" else "ram"
    sources = [
        ExportSource(trajectory, simulator or run.simulator, watcher, observation_type)
        for run, trajectory in selections
    ]
    if dataset_id:
        with open_atomic_output(path, overwrite) as temporary_path:
            write_minari(sources, dataset_id, temporary_path)
        return [(path, source.trajectory) for source in sources]
    outputs = list(zip(_list_numbered_paths(path, len(sources)), sources, strict=True))
    for target, _ in outputs:
        check_output(target, overwrite)
    for target, source in outputs:
        with open_atomic_output(target, overwrite) as temporary_path:
            WRITERS[extension](source, temporary_path)
    exported = [(target, source.trajectory) for target, source in outputs]
    if extension not in VIDEO_EXTENSIONS:
        _log_replay_commands(exported, extension)
    return exported


def _drop_start_states(selections: list[RunTrajectory], path: Path) -> list[RunTrajectory]:
    kept = [(run, trajectory) for run, trajectory in selections if trajectory.actions]
    if not kept:
        raise GxError(
            f"The trajectory is the start state, which has no actions, so {path} is not written. "
            "Search for longer, or choose another with --top or --node."
        )
    if len(kept) < len(selections):
        logger.warning("Omitting the start state, which has no actions.")
    return kept


def _log_replay_commands(exported: list[tuple[Path, Trajectory]], extension: str) -> None:
    """Log one command for each run of consecutive files that need the same flags."""
    for flags, group in groupby(exported, lambda item: get_replay_flags(item[1], extension)):
        first, *others = (path for path, _ in group)
        if flags:
            files = f"{first} to {others[-1]}" if others else first
            logger.warning(
                "To replay %s, give these options: %s", files, format_command("replay", first, *flags)
            )
    if extension == ".demo":
        logger.warning("A .demo file is valid for ale-py only: some of atari-py's ROMs differ.")


def _get_minari_id(path: Path) -> str | None:
    name = re.sub(r"(-v\d+)?\.minari$", lambda match: match[1] or "-v0", path.name, flags=re.IGNORECASE)
    return name if re.fullmatch(r"[-\w]+-v\d+", name) else None


def _list_numbered_paths(path: Path, count: int) -> list[Path]:
    if count == 1:
        return [path]
    return [path.with_stem(f"{path.stem}-{number:0{len(str(count))}}") for number in range(1, count + 1)]


def _truncate_trajectory(
    trajectory: Trajectory, until_score: float | None, until_step: int | None
) -> Trajectory:
    rewards = trajectory.rewards or []
    scores = [0.0, *accumulate(rewards)]
    step_count = min(until_step or len(rewards), len(rewards))
    if until_score is not None:
        if max(scores) < until_score:
            raise GxError(f"A trajectory peaks at {max(scores):,.10g}. Give an --until-score no higher.")
        step_count = min(step_count, next(step for step, score in enumerate(scores) if score >= until_score))
    kept = {
        "actions": trajectory.actions[:step_count],
        "rewards": rewards[:step_count],
        "score": scores[step_count],
    }
    return trajectory.model_copy(update=kept)
