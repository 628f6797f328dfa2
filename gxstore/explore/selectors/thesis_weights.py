"""The thesis's weight: visit_weight / sqrt(visits) + selection_weight / sqrt(selections + 1)."""

from math import sqrt
from typing import Self

from pydantic import Field, model_validator

from gxstore.explore.component import ComponentConfig
from gxstore.explore.requirements import require_setting
from gxstore.explore.selectors.weighted import WeightedSelector


class ThesisWeights(WeightedSelector):
    name = "thesis-weights"
    requirements = (require_setting("weighting", "thesis"),)

    class Config(ComponentConfig, frozen=True):
        visit_weight: float = Field(0.1, ge=0, le=1e6, description="The weight of 1 / sqrt(visits).")
        selection_weight: float = Field(
            0.3, ge=0, le=1e6, description="The weight of 1 / sqrt(selections + 1)."
        )

        @model_validator(mode="after")
        def _check_sum(self) -> Self:
            if self.visit_weight + self.selection_weight < 1e-9:
                raise ValueError(
                    "visit_weight and selection_weight are both 0. Raise one, or select uniformly"
                )
            return self

    config: Config

    def compute_weight(self, index: int) -> float:
        archive = self.search.state.archive
        visit_term = self.config.visit_weight / sqrt(archive.visits[index] or 1)
        return visit_term + self.config.selection_weight / sqrt(archive.selections[index] + 1)
