"""Ending a rollout when RAM predicts a lost life.

Many games count one only after 15 to 50 steps of animation.
"""

from typing import Any

from pydantic import Field

from gxstore.explore.component import ComponentConfig, Termination
from gxstore.explore.requirements import require_setting
from gxstore.explore.step import Step
from gxstore.explore.terminations.life_loss import STOPS_AT_LIFE_LOSS
from gxstore.features.life_loss_predictors import LEAD_TOLERANCE, LifeLossPredictor
from gxstore.schemas.events.explore import RepresentationFitted, RolloutIssued


class LifeLossPrediction(Termination):
    """Each calibration fits the predictors. Those that already hold at a rollout's start are ignored."""

    name = "life-loss-prediction"
    switch = "max_life_loss_predictors"
    requirements = (require_setting("cells", "auto"), STOPS_AT_LIFE_LOSS)

    class Config(ComponentConfig, frozen=True):
        max_life_loss_predictors: int = Field(
            0, ge=0, le=16, description="Learn up to so many RAM predicates that precede a lost life."
        )
        ignore_predictions_interval: int = Field(
            8, ge=1, description="One rollout in so many ignores them, so that a false one blocks nothing."
        )

    config: Config

    def initialize(self) -> None:
        self._predictors: list[list[int]] = []

    def state_dict(self) -> dict[str, Any]:
        return {"predictors": self._predictors}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._predictors = state["predictors"]

    def on_representation_fitted(self, event: RepresentationFitted) -> None:
        self._predictors = event.life_loss_predictors

    def get_rollout_data(self, request: RolloutIssued) -> list[list[int]]:
        return [] if request.ignore_life_loss else self._predictors[: self.config.max_life_loss_predictors]

    def begin_rollout(self, step: Step) -> None:
        self._ram = self.simulator.ram().data
        predictors = map(LifeLossPredictor._make, step.data[self.name])
        self._active_predictors = [predictor for predictor in predictors if not predictor.matches(self._ram)]
        self._ignores_predictions = step.request.rollout_id % self.config.ignore_predictions_interval == 0
        # The last step at which the latest prediction can come true.
        self._deadline = 0

    def check_step(self, step: Step) -> str | None:
        if step.index <= self._deadline or not self._active_predictors:
            return None
        step.failure_onset = None
        self.simulator.ram()
        for predictor in self._active_predictors:
            if predictor.matches(self._ram):
                step.failure_onset = step.index
                self._deadline = step.index + predictor.lead_steps + LEAD_TOLERANCE
                if self._ignores_predictions:
                    return None
                step.has_failed = True
                return "predicted-life-loss"
        return None
