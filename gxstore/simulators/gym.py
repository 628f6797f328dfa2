"""Gymnasium environments whose state can be copied."""

import math
from contextlib import suppress
from typing import Any

import gymnasium

from gxstore.errors import GxError
from gxstore.simulators.games import SEED
from gxstore.simulators.gym_state import StateSerializer
from gxstore.simulators.protocol import StepResult


class GymSimulator:
    """A state is the pickled attributes of every wrapper, generator included. It is never stored."""

    def __init__(self, env_id: str, env_kwargs: dict[str, Any]) -> None:
        try:
            self.env = gymnasium.make(env_id, disable_env_checker=True, **env_kwargs)
        except (gymnasium.error.Error, ImportError, TypeError, KeyError) as error:
            raise GxError(f"Cannot make {env_id}. Check its name and env_kwargs: {error}") from None
        space = self.env.action_space
        if not isinstance(space, gymnasium.spaces.Discrete) or space.start:
            raise GxError(
                f"{env_id} has the actions {space}. Choose an environment with Discrete ones from 0."
            )
        self.actions = [str(action) for action in range(space.n)]
        self._info: dict[str, Any] = {}
        self._observation: Any = None
        self._step_count = 0
        self._serializer = StateSerializer(self.env)
        # None if the environment cannot be copied. It can still replay actions.
        self._state_before_reset: bytes | None = None
        with suppress(GxError):
            self._state_before_reset = self.clone()

    def reset(self, seed: int = SEED) -> None:
        """Start the episode that a new instance would: attributes left by earlier episodes are discarded."""
        if self._state_before_reset:
            self.restore(self._state_before_reset)
        self._observation, self._info = self.env.reset(seed=seed)
        self._step_count = 0

    def step(self, action: int) -> StepResult:
        self._observation, reward, terminated, truncated, self._info = self.env.step(action)
        self._step_count += 1
        with suppress(TypeError, OverflowError):
            if math.isfinite(reward):
                return float(reward), bool(terminated), bool(truncated)
        raise GxError(
            f"{self.env.unwrapped} returned the reward {reward!r} at step {self._step_count} of the episode. "
            "Make step() return a finite number."
        )

    def clone(self) -> bytes:
        return self._serializer.dump_state((self._observation, self._info, self._step_count))

    def restore(self, state: bytes) -> None:
        self._observation, self._info, self._step_count = self._serializer.load_state(state)

    def cell(self) -> Any:
        return self._observation

    def get_info(self) -> dict[str, Any]:
        return self._info

    def has_discrete_observations(self) -> bool:
        dtype = self.env.observation_space.dtype
        return dtype is None or dtype.kind != "f"

    def observe(self) -> Any:
        return self._observation

    def features(self) -> Any:
        """Return the observation as a flat network input, with discrete parts one-hot encoded."""
        return gymnasium.spaces.flatten(self.env.observation_space, self._observation)

    def render(self) -> Any:
        self.env.unwrapped.render_mode = "rgb_array"
        try:
            return self.env.unwrapped.render()
        except gymnasium.error.DependencyNotInstalled as error:
            raise GxError(str(error)) from None
