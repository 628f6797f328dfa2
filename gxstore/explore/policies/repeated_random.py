"""Uniformly random actions, each repeated for a geometric number of steps."""

import math

from pydantic import Field

from gxstore.explore.component import ComponentConfig, RolloutPolicy
from gxstore.explore.requirements import RANDOM_POLICY
from gxstore.explore.step import Step


class RepeatedRandomPolicy(RolloutPolicy):
    name = "repeated-random"
    requirements = (RANDOM_POLICY,)

    class Config(ComponentConfig, frozen=True):
        repeat_probability: float = Field(
            0.95, ge=0, le=1, description="Probability of repeating the last action."
        )
        low_repeat_fraction: float = Field(
            0.0, ge=0, le=1, description="Fraction of rollouts that use low_repeat_probability instead."
        )
        low_repeat_probability: float = Field(0.8, ge=0, le=1, description="Their probability of a repeat.")
        max_stationary_steps: int = Field(
            0,
            ge=0,
            le=1000,
            description="Resample the action after so many steps at one position. 0 for never.",
        )
        high_repeat_factor: int = Field(3, ge=1, description="Multiplies that in a high-repeat rollout.")

    config: Config

    def begin_rollout(self, step: Step) -> None:
        config = self.config
        high_repeat = step.request.high_repeat
        self._random = self.create_rng(step, "actions")
        is_low_repeat = (
            not high_repeat and config.low_repeat_fraction and self._random() < config.low_repeat_fraction
        )
        self._repeat_probability = (
            config.low_repeat_probability if is_low_repeat else config.repeat_probability
        )
        # A coarse grid stays the same while the player moves, so it cannot detect a stationary one.
        max_stationary_steps = math.inf if step.scheme.grid else config.max_stationary_steps or math.inf
        self._max_stationary_steps = max_stationary_steps * (config.high_repeat_factor if high_repeat else 1)
        self._region_size = step.scheme.region_size
        self._action_count = len(self.simulator.actions)
        self._action = -1
        self._position = -1
        self._stationary_steps = 0

    def select_action(self, step: Step) -> int:
        position = step.key % self._region_size
        self._stationary_steps = self._stationary_steps + 1 if position == self._position else 0
        self._position = position
        if (
            self._action < 0
            or self._stationary_steps >= self._max_stationary_steps
            or self._random() >= self._repeat_probability
        ):
            self._action = int(self._random() * self._action_count)
            self._stationary_steps = 0
        return self._action
