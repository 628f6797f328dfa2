"""Ending a rollout at a lost life, or at whatever else the objective counts as a failure."""

from typing import Annotated, Literal

from pydantic import Field

from gxstore.engine.settings import Word
from gxstore.explore.component import ComponentConfig, Termination
from gxstore.explore.core_settings import CoreSettings
from gxstore.explore.requirements import require_setting
from gxstore.explore.step import Step

STOPS_AT_LIFE_LOSS = require_setting("deaths", "stop")


class LifeLoss(Termination):
    name = "life-loss"

    class Config(ComponentConfig, frozen=True):
        deaths: Annotated[Literal["ignore", "stop"], Word] = Field(
            "ignore", description="What a lost life does to a rollout: ignore or stop."
        )

    @classmethod
    def is_enabled(cls, settings: CoreSettings) -> bool:
        return STOPS_AT_LIFE_LOSS.is_met(settings)

    def check_step(self, step: Step) -> str | None:
        if step.failure_count <= 0 or step.request.ignore_life_loss:
            return None
        step.has_failed = True
        return "penalty" if self.settings.has_no_life_counter else "life-loss"
