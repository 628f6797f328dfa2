"""The environment that a trajectory names, created without importing code that its file names."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

from gxstore.errors import GxError
from gxstore.extras import import_extra
from gxstore.schemas.action_file import Trajectory
from gxstore.simulators import games
from gxstore.simulators.protocol import StepResult
from gxstore.simulators.user_code import Code, create_simulator_factory, start_simulator

ATARI_KWARGS = {
    "frameskip",
    "repeat_action_probability",
    "full_action_space",
    "max_num_frames_per_episode",
    "mode",
    "difficulty",
    "obs_type",
}

Observations = Literal["rgb", "grey84", "ram"]


class ReplayEnvironment(Protocol):
    """The optional methods are `render`, which returns an RGB array, and `observe`."""

    @property
    def actions(self) -> Sequence[str]: ...

    def step(self, action: int) -> StepResult: ...


class AtariReplayEnvironment:
    """An unmodified Gymnasium environment, independent of the search's simulator."""

    def __init__(self, trajectory: Trajectory, observations: Observations) -> None:
        import ale_py
        import gymnasium

        if unknown := set(trajectory.env_kwargs) - ATARI_KWARGS:
            raise GxError(f"env_kwargs has {min(unknown)!r}. Keep to: {', '.join(sorted(ATARI_KWARGS))}.")
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        env_id = games.get_env_id(games.find_game(trajectory.env_id))
        kwargs: dict[str, Any] = trajectory.env_kwargs | {
            "obs_type": "ram" if observations == "ram" else "rgb"
        }
        self.env: Any
        try:
            if observations == "grey84":
                import_extra("cv2", "datasets")
                kwargs["frameskip"] = 1
                base_env = gymnasium.make(env_id, **kwargs)
                self.env = gymnasium.wrappers.AtariPreprocessing(
                    base_env, noop_max=0, frame_skip=trajectory.frame_skip
                )
            else:
                self.env = gymnasium.make(env_id, **kwargs)
            self._observation = self.env.reset(seed=trajectory.seed)[0]
        except (gymnasium.error.Error, TypeError, ValueError, RuntimeError, AssertionError) as error:
            raise GxError(f"Cannot make {env_id}. Correct env_kwargs or the seed: {error}") from None
        self.actions = self.env.unwrapped.get_action_meanings()
        self.lives = self.env.unwrapped.ale.lives
        self.render = self.env.unwrapped.ale.getScreenRGB

    def step(self, action: int) -> StepResult:
        self._observation, reward, terminated, truncated, _ = self.env.step(action)
        return float(reward), bool(terminated), bool(truncated)

    def observe(self) -> Any:
        return self._observation


def create_replay_environment(
    trajectory: Trajectory, simulator: Code | None, observations: Observations = "ram"
) -> ReplayEnvironment:
    """Return the environment of `trajectory`, in its start state."""
    game = games.find_game(trajectory.env_id)
    if games.is_atari(game):
        return AtariReplayEnvironment(trajectory, observations)
    environment: Any = start_simulator(create_simulator_factory(game, simulator, trajectory.env_kwargs))
    if games.is_env_id(game):
        environment.reset(trajectory.seed)
    return environment  # type: ignore[no-any-return]


def require_method(environment: ReplayEnvironment, name: str) -> Any:
    if not hasattr(environment, name):
        raise GxError(
            f"This format needs the simulator's {name}() method. Add one, or choose another format."
        )
    return getattr(environment, name)
