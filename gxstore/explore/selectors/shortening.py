"""In games without lives, each score level in turn searches for an earlier way to the next.

Most such games are timed, so the first way found to a reward is seldom good enough.
"""

from typing import NamedTuple

from pydantic import Field

from gxstore.engine.rng import Random, sample_weighted_index
from gxstore.explore.component import ComponentConfig, RolloutRequest, Selector
from gxstore.explore.requirements import NO_LIFE_COUNTER, SCORE_LEVELS
from gxstore.explore.selectors.earliness import compute_earliness_weight
from gxstore.explore.selectors.score_levels import ScoreLevelSelector

MIN_STEPS = 4
# A reward may extend a rollout by so many steps.
EXTENSION_STEPS = 30


class ShorteningTarget(NamedTuple):
    cell_indices: list[int]
    earliest_index: int
    # The depth at which the next level begins. Only an earlier reward is an improvement.
    deadline: int


class Shortening(Selector):
    name = "shortening"
    switch = "shortening_rollouts_per_level"
    requirements = (SCORE_LEVELS, NO_LIFE_COUNTER)

    class Config(ComponentConfig, frozen=True):
        shortening_rollouts_per_level: int = Field(
            40,
            ge=0,
            le=10_000,
            description="Rollouts that each level gets in its turn. A restart doubles it.",
        )

    config: Config

    def find_target(self) -> ShorteningTarget | None:
        """Return the lowest level that has had fewer rollouts than its budget, if any."""
        selector = self.search.get_component(ScoreLevelSelector)
        levels = selector.list_best_levels_by_score()
        budget = self.config.shortening_rollouts_per_level << self.counters.restart_count
        for rank, level in enumerate(levels):
            if selector.get_selection_count(level) < budget:
                get_depth = self.archive.depth.__getitem__
                cell_indices = selector.list_cells(level)
                earliest_index = min(cell_indices, key=get_depth)
                next_cells = selector.list_cells(levels[rank + 1]) if rank + 1 < len(levels) else []
                next_depth = min(map(get_depth, next_cells), default=2**31)
                deadline = max(next_depth, get_depth(earliest_index) + MIN_STEPS)
                return ShorteningTarget(cell_indices, earliest_index, deadline)
        return None

    def select(self, random: Random) -> RolloutRequest | None:
        if not (target := self.find_target()):
            return None
        archive = self.archive
        indices = [index for index in target.cell_indices if archive.depth[index] < target.deadline]
        weights = [
            (1 + archive.survival_steps[index])
            * compute_earliness_weight(archive.depth[index] - archive.depth[target.earliest_index])
            / (1 + archive.seen[index] + archive.selections[index]) ** 2
            for index in indices
        ]
        index = indices[sample_weighted_index(weights, random)]
        steps = min(max(target.deadline - archive.depth[index], MIN_STEPS), self.settings.steps)
        return RolloutRequest(index, steps, max_steps=steps + EXTENSION_STEPS)
