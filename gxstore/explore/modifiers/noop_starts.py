"""Rollouts that begin with a random number of no-ops, to pass timed obstacles."""

from pydantic import Field

from gxstore.engine.rng import Random, sample_integer
from gxstore.explore.component import ComponentConfig, RequestModifier, RolloutRequest
from gxstore.explore.requirements import RANDOM_POLICY

NOOP = 0


class NoopStarts(RequestModifier):
    name = "noop-starts"
    switch = "noop_start_probability"
    requirements = (RANDOM_POLICY,)

    class Config(ComponentConfig, frozen=True):
        noop_start_probability: float = Field(
            0.0, ge=0, le=1, description="At full stagnation, of a rollout that begins with no-ops."
        )
        max_noop_steps: int = Field(32, ge=1, le=1000, description="It has fewer no-ops than this.")

    config: Config

    def adjust_request(
        self, request: RolloutRequest, has_default_length: bool, random: Random
    ) -> RolloutRequest:
        if (
            not has_default_length
            or random() >= self.config.noop_start_probability * self.counters.stagnation
        ):
            return request
        noop_count = sample_integer(
            min(self.config.max_noop_steps, request.steps or self.settings.steps), random
        )
        return request._replace(action_prefix=[NOOP] * noop_count)
