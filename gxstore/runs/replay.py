"""Replaying an action file or part of a run, and checking the recorded results."""

import logging
from pathlib import Path
from typing import Any

from gxstore.errors import GxError
from gxstore.progress import ProgressCallback, ignore_progress
from gxstore.runs.rollout_replay import replay_rollout
from gxstore.runs.run import PathArgument, Run
from gxstore.simulators.user_code import Code
from gxstore.store.output import check_output, open_atomic_output
from gxstore.trajectories import replay as replaying
from gxstore.trajectories.export_source import ExportSource
from gxstore.trajectories.reading import read_trajectory
from gxstore.trajectories.writing import VIDEO_EXTENSIONS, WRITERS

logger = logging.getLogger("gxstore")


def replay(
    source: PathArgument,
    *,
    game: str | None = None,
    frame_skip: int | None = None,
    full_action_space: bool = False,
    env_kwargs: dict[str, Any] | str | None = None,
    env_seed: int | None = None,
    video: PathArgument | None = None,
    node: int | None = None,
    exploration: int | None = None,
    simulator: Code | None = None,
    cell_function: Code | None = None,
    weight_function: Code | None = None,
    policy_function: Code | None = None,
    components: Code | list[Code] | None = None,
    overwrite: bool = False,
    watcher: ProgressCallback = ignore_progress,
) -> dict[str, Any]:
    """Replay an action file or, given a run directory, its best node, another node or one exploration."""
    path = Path(source)
    if video and Path(video).suffix.lower() not in VIDEO_EXTENSIONS:
        raise GxError(f"Cannot write {video}. End a video's name in .mp4 or .gif.")
    if video:
        check_output(Path(video), overwrite)
    if not path.is_dir():
        if node is not None or exploration is not None:
            raise GxError(f"{path} is not a run directory. Leave out --node and --exploration.")
        simulator = simulator or (game if game and ":" in game else None)
        trajectory = read_trajectory(
            path,
            game,
            frame_skip=frame_skip,
            simulator=simulator,
            full_action_space=full_action_space,
            env_kwargs=env_kwargs,
            env_seed=env_seed,
        )
    elif full_action_space or env_kwargs or env_seed is not None:
        raise GxError(
            f"{path} is a run, which stores its environment. "
            "Leave out --full-action-space, --env-kwargs and --env-seed."
        )
    elif exploration is None:
        trajectory = Run(path).best() if node is None else Run(path).trajectory(node)
    elif node is None and not video:
        user_code = {
            "cell_function": cell_function,
            "weight_function": weight_function,
            "policy_function": policy_function,
            "components": components,
        }
        return replay_rollout(Run(path, simulator=simulator), exploration, user_code, watcher)
    else:
        raise GxError("--exploration takes neither --node nor --video. Leave one out.")
    result = replaying.replay(trajectory, simulator, watcher)
    if result.episode_step_count < len(trajectory.actions):
        logger.warning(
            "The episode ends at step %d of %d. The later actions have no effect.",
            result.episode_step_count,
            len(trajectory.actions),
        )
    if video:
        with open_atomic_output(Path(video), overwrite) as temporary_path:
            WRITERS[temporary_path.suffix.lower()](
                ExportSource(result.trajectory, simulator, watcher), temporary_path
            )
    return result.get_summary()
