"""Extending a rollout after each positive reward, so that a new score starts with more than one cell."""

from pydantic import Field

from gxstore.engine.settings import Count
from gxstore.explore.component import ComponentConfig, Termination
from gxstore.explore.core_settings import MAX_ROLLOUT_STEPS
from gxstore.explore.step import Step


class RewardExtension(Termination):
    name = "reward-extension"
    switch = "steps_after_reward"

    class Config(ComponentConfig, frozen=True):
        steps_after_reward: Count = Field(
            0,
            ge=0,
            le=MAX_ROLLOUT_STEPS,
            description="Continue so many steps past each reward, up to max_steps.",
        )

    config: Config

    def check_step(self, step: Step) -> None:
        if step.reward > 0:
            extended_index = min(step.index + self.config.steps_after_reward, step.request.max_steps)
            step.last_index = max(step.last_index, extended_index)
