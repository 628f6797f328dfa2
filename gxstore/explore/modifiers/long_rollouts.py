"""Rollouts of heavy-tailed length that ignore lost lives, so that one life does not cap the score."""

from math import sqrt

from pydantic import Field

from gxstore.engine.rng import Random
from gxstore.engine.settings import Count
from gxstore.explore.component import ComponentConfig, RequestModifier, RolloutRequest
from gxstore.explore.core_settings import MAX_ROLLOUT_STEPS


class LongRollouts(RequestModifier):
    """With probability long_rollout_probability * stagnation, the length is steps / sqrt(uniform)."""

    name = "long-rollouts"
    switch = "long_rollout_probability"

    class Config(ComponentConfig, frozen=True):
        long_rollout_probability: float = Field(
            0.0, ge=0, le=1, description="At full stagnation, of a long rollout that ignores lost lives."
        )
        max_long_rollout_steps: Count = Field(
            4_000, ge=1, le=MAX_ROLLOUT_STEPS, description="Its most steps."
        )

    config: Config

    def adjust_request(
        self, request: RolloutRequest, has_default_length: bool, random: Random
    ) -> RolloutRequest:
        if (
            not has_default_length
            or random() >= self.config.long_rollout_probability * self.counters.stagnation
        ):
            return request
        steps = request.steps or self.settings.steps
        long_steps = min(int(steps / sqrt(1 - random())), self.config.max_long_rollout_steps)
        return request._replace(steps=max(steps, long_steps), ignore_life_loss=True)
