"""The writers of replayed trajectories, by file extension."""

import csv
import json
import pickle
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path

import numpy as np

from gxstore.errors import GxError
from gxstore.schemas.action_file import Trajectory
from gxstore.simulators.user_code import get_user_code_flags
from gxstore.trajectories.datasets import write_npz
from gxstore.trajectories.environment import get_required_kwargs
from gxstore.trajectories.export_source import ExportSource
from gxstore.trajectories.replay_environments import AtariReplayEnvironment
from gxstore.trajectories.video import write_gif, write_mp4

ACTIONS_ONLY_EXTENSIONS = (".txt", ".npy")
VIDEO_EXTENSIONS = (".mp4", ".gif")
# The formats that can hold a trajectory without actions.
START_STATE_EXTENSIONS = (".json", ".npz", *VIDEO_EXTENSIONS)


def write_json(source: ExportSource, path: Path) -> None:
    path.write_text(source.trajectory.model_dump_json() + "\n", encoding="utf-8")


def write_txt(source: ExportSource, path: Path) -> None:
    path.write_text("".join(f"{action}\n" for action in source.trajectory.actions))


def write_npy(source: ExportSource, path: Path) -> None:
    with path.open("wb") as file:
        np.save(file, np.array(source.trajectory.actions, np.int64))


def write_csv(source: ExportSource, path: Path) -> None:
    trajectory = source.trajectory
    rewards = trajectory.rewards or []
    optional_columns = _get_required_options(trajectory)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["step", "action", "reward", "score", "game", "frame_skip", *optional_columns])
        for step, (action, reward, score) in enumerate(
            zip(trajectory.actions, rewards, accumulate(rewards), strict=True), 1
        ):
            # A user simulator's name is free text, which a spreadsheet might evaluate as a formula.
            game = trajectory.env_id if trajectory.env_id[0].isalnum() else ""
            row = [step, action, f"{reward:.17g}", f"{score:.17g}", game, trajectory.frame_skip]
            writer.writerow([*row, *optional_columns.values()])


def write_demo(source: ExportSource, path: Path) -> None:
    """Write atari-reset's format: an action, a reward and the lives for each frame."""
    trajectory = source.trajectory
    frames = [action for action in trajectory.actions for _ in range(trajectory.frame_skip)]
    changes = {"actions": frames, "rewards": None, "env_kwargs": trajectory.env_kwargs | {"frameskip": 1}}
    if not trajectory.is_atari:
        raise GxError("A .demo file is for Atari games. Choose another format.")
    per_frame_source = source._replace(trajectory=trajectory.model_copy(update=changes))
    environment = AtariReplayEnvironment(per_frame_source.trajectory, "ram")
    rewards = []
    lives = []
    for reward, terminated, truncated in per_frame_source.iterate_steps(environment):
        rewards.append(reward)
        lives.append(environment.lives())
        if terminated or truncated:
            break
    demo = {
        "actions": frames[: len(rewards)],
        "rewards": rewards,
        "lives": lives,
        "env_id": trajectory.env_id,
        "seed": trajectory.seed,
    }
    path.write_bytes(pickle.dumps(demo | {"checkpoints": [], "checkpoint_action_nr": []}, protocol=3))


def get_replay_flags(trajectory: Trajectory, extension: str) -> list[str]:
    """Return the flags that `gxstore replay` needs for `trajectory` in a file with this extension."""
    flags = get_user_code_flags(trajectory.env_id)
    if extension not in ACTIONS_ONLY_EXTENSIONS:
        return flags
    flags = flags or ["--game", trajectory.env_id]
    if trajectory.is_atari:
        flags += ["--frame-skip", str(trajectory.frame_skip)]
    for name, value in _get_required_options(trajectory).items():
        flags += [f"--{name.replace('_', '-')}", value]
    return flags


def _get_required_options(trajectory: Trajectory) -> dict[str, str]:
    """Return env_kwargs and env_seed as JSON, where they differ from the defaults."""
    options = {"env_kwargs": get_required_kwargs(trajectory), "env_seed": trajectory.seed}
    return {name: json.dumps(value) for name, value in options.items() if value}


WRITERS: dict[str, Callable[[ExportSource, Path], None]] = {
    ".json": write_json,
    ".txt": write_txt,
    ".csv": write_csv,
    ".npy": write_npy,
    ".demo": write_demo,
    ".npz": write_npz,
    ".mp4": write_mp4,
    ".gif": write_gif,
}
