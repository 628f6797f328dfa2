"""Score levels without lives: a level is the sum of the positive rewards, and a penalty is a failure."""

from gxstore.explore.objectives.score_levels import ScoreLevelObjective
from gxstore.explore.requirements import NO_LIFE_COUNTER, SCORE_LEVELS
from gxstore.explore.step import Candidate, Step


class RewardLevelObjective(ScoreLevelObjective):
    """A penalty that follows another is no failure: some games charge every step for the time that passes."""

    name = "reward-level-objective"
    requirements = (SCORE_LEVELS, NO_LIFE_COUNTER)

    def begin_rollout(self, step: Step) -> None:
        self._was_penalized = True

    def update_level(self, step: Step) -> None:
        is_penalized = step.reward < 0
        step.failure_count = int(is_penalized and not self._was_penalized)
        self._was_penalized = is_penalized
        step.score_level += max(step.reward, 0.0)
        step.level_lives -= step.failure_count

    def finalize_candidate(self, candidate: Candidate, survived_steps: int, has_failed: bool) -> Candidate:
        """Time is short in these games, so survival counts against a candidate only if a failure followed."""
        return super().finalize_candidate(candidate, survived_steps, has_failed) if has_failed else candidate
