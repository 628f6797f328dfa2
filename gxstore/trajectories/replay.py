"""Playing a trajectory from reset, and checking it against what it records."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from gxstore.errors import GxError, MismatchError
from gxstore.progress import ProgressCallback, ignore_progress, track_progress
from gxstore.schemas.action_file import Trajectory
from gxstore.simulators.protocol import StepResult
from gxstore.simulators.user_code import Code
from gxstore.trajectories.replay_environments import ReplayEnvironment, create_replay_environment

MISMATCH_HINT = "Check the game, the frame skip, the action set, env_kwargs and the emulator's version."
FULL_ACTION_COUNT = 18
FULL_ACTION_SPACE_HINT = " If the file uses all 18 Atari actions, give --full-action-space."


class Replay(NamedTuple):
    # With its rewards and score filled in.
    trajectory: Trajectory
    terminated: bool
    truncated: bool
    # Steps up to the end of the episode. Later actions have no effect.
    episode_step_count: int

    def get_summary(self) -> dict[str, Any]:
        return {
            "score": self.trajectory.score,
            "steps": len(self.trajectory.actions),
            "finished": self.terminated or self.truncated,
            "terminated": self.terminated,
            "truncated": self.truncated,
        }


def replay(
    trajectory: Trajectory,
    simulator: Code | None = None,
    progress_callback: ProgressCallback = ignore_progress,
) -> Replay:
    """Play `trajectory` from reset. Raise MismatchError if a recorded reward or score differs."""
    rewards = []
    score = 0.0
    terminated = False
    truncated = False
    episode_step_count = 0
    for result in play_checked(
        trajectory, create_replay_environment(trajectory, simulator), progress_callback
    ):
        episode_step_count += not (terminated or truncated)
        reward, terminated, truncated = result
        rewards.append(reward)
        score += reward
    played = trajectory.model_copy(update={"rewards": rewards, "score": score})
    return Replay(played, terminated, truncated, episode_step_count)


def play_checked(
    trajectory: Trajectory, environment: ReplayEnvironment, progress_callback: ProgressCallback
) -> Iterator[StepResult]:
    """Yield each step's result. Steps after the end of the episode repeat its flags, with reward 0."""
    actions = trajectory.actions
    recorded = trajectory.rewards
    for position, action in enumerate(actions, start=1):
        if not 0 <= action < len(environment.actions):
            raise GxError(
                f"Action {action} at position {position} (counting from 1) is out of range: "
                f"{trajectory.env_id} has actions 0 to {len(environment.actions) - 1}."
                + FULL_ACTION_SPACE_HINT
                * (trajectory.is_atari and 0 <= action < FULL_ACTION_COUNT)
            )
    if recorded is not None and len(recorded) != len(actions):
        raise GxError(
            f"rewards has {len(recorded)} entries, but actions has {len(actions)}. The lengths must be equal."
        )
    score = 0.0
    terminated = False
    truncated = False
    for step, action in enumerate(track_progress(actions, "Replaying", len(actions), progress_callback)):
        reward = 0.0
        if not (terminated or truncated):
            reward, terminated, truncated = environment.step(action)
        if recorded is not None and not _is_close(reward, recorded[step]):
            raise MismatchError(
                f"The replay first differs at step {step + 1} (counting from 1): "
                f"the reward is {reward:g}, and {recorded[step]:g} is recorded. {MISMATCH_HINT}"
            )
        score += reward
        yield reward, terminated, truncated
    if trajectory.score is not None and not _is_close(score, trajectory.score):
        raise MismatchError(
            f"After step {len(actions)}, the last, the replay scores {score:.10g} "
            f"and {trajectory.score:.10g} is recorded. {MISMATCH_HINT}"
        )


def _is_close(actual: float, recorded: float) -> bool:
    return math.isclose(actual, recorded, rel_tol=1e-9, abs_tol=1e-9)
