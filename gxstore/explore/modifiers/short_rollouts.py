"""Shorter rollouts after repeated restarts, so that each stretch of the game is the best of more attempts."""

from pydantic import Field

from gxstore.engine.rng import Random
from gxstore.explore.component import ComponentConfig, RequestModifier, RolloutRequest
from gxstore.explore.maintenance.restarts import Restarts
from gxstore.explore.requirements import Requirement


class ShortRollouts(RequestModifier):
    """The length is (steps + rollouts since the last improvement) / `short_rollout_divisor`, up to steps."""

    name = "short-rollouts"
    switch = "short_rollouts_after_restarts"
    requirements = (Requirement("restarts", Restarts.is_enabled),)

    class Config(ComponentConfig, frozen=True):
        short_rollouts_after_restarts: int = Field(
            2, ge=0, description="Shorten rollouts after so many restarts."
        )
        short_rollout_divisor: int = Field(
            4, ge=1, description="Divides their length just after an improvement."
        )

    config: Config

    def adjust_request(
        self, request: RolloutRequest, has_default_length: bool, random: Random
    ) -> RolloutRequest:
        if not has_default_length or self.counters.restart_count < self.config.short_rollouts_after_restarts:
            return request
        steps = self.settings.steps
        short_steps = (
            steps + self.counters.rollouts_since_improvement
        ) // self.config.short_rollout_divisor + 1
        return request._replace(steps=min(steps, short_steps))
