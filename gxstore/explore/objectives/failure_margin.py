"""Discarding the last states before a failure, from which it is mostly unavoidable."""

from pydantic import Field

from gxstore.archive.cells import PRE_FAILURE_KEY
from gxstore.explore.component import Component, ComponentConfig
from gxstore.explore.step import Candidate
from gxstore.schemas.events.explore import PRE_FAILURE, STATE


class FailureMargin(Component):
    """A rewarded state in the margin moves to the pre-failure cell, so that its score is not lost."""

    name = "failure-margin"

    class Config(ComponentConfig, frozen=True):
        failure_margin_steps: int = Field(
            0, ge=0, le=50, description="Steps before a lost life or the episode's end that are not archived."
        )

    config: Config

    def finalize_candidate(
        self, candidate: Candidate, survived_steps: int, has_failed: bool
    ) -> Candidate | None:
        if not has_failed or candidate.kind != STATE or survived_steps > self.config.failure_margin_steps:
            return candidate
        if not candidate.is_rewarded:
            return None
        return candidate._replace(kind=PRE_FAILURE, key=PRE_FAILURE_KEY, tie_break_lives=0, survival_steps=0)
