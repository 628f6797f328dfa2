"""The published objective: every state is a candidate, and a higher score or else fewer steps wins."""

from gxstore.explore.component import Objective
from gxstore.explore.requirements import require_setting


class ScoreObjective(Objective):
    name = "score-objective"
    requirements = (require_setting("weighting", "thesis", "nature", "custom"),)
