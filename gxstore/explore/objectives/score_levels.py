"""The objective that partitions states by their score after the last positive reward, and by their lives.

A higher score then does not overwrite a state that still holds a key, and a penalty opens no level.
"""

from pydantic import Field

from gxstore.explore.component import ComponentConfig, Objective
from gxstore.explore.requirements import SCORE_LEVELS, Requirement
from gxstore.explore.step import Candidate, Step
from gxstore.features.ram_cells import is_transition_step
from gxstore.schemas.events.explore import STATE


class ScoreLevelObjective(Objective):
    """At equal scores, more lives win, then more steps survived: a short path may end in mid-fall."""

    name = "score-level-objective"
    requirements = (
        SCORE_LEVELS,
        Requirement("a life counter", lambda settings: not settings.has_no_life_counter),
    )

    class Config(ComponentConfig, frozen=True):
        survival_horizon: int = Field(
            40, ge=0, le=999, description="Prefer a node that survived longer, up to so many steps."
        )

    config: Config

    def update_level(self, step: Step) -> None:
        if step.reward > 0:
            step.score_level = step.score
            step.level_lives = step.lives
        else:
            step.level_lives -= step.failure_count

    def get_tie_break(self, step: Step) -> tuple[int, int] | None:
        """An unrewarded step between rooms is no candidate, since its RAM may describe both."""
        has_moved = step.key != step.previous_key and step.scheme.ram_layout is not None
        if has_moved and step.reward <= 0 and is_transition_step(step.previous_key, step.key):
            return None
        return step.lives, self.config.survival_horizon

    def finalize_candidate(self, candidate: Candidate, survived_steps: int, has_failed: bool) -> Candidate:
        if candidate.kind == STATE and survived_steps < candidate.survival_steps:
            return candidate._replace(survival_steps=survived_steps)
        return candidate
