"""In games without lives, a preference for cells soon after their level's reward."""

from pydantic import Field

from gxstore.engine.rng import Random, sample_weighted_index
from gxstore.explore.component import ComponentConfig, RolloutRequest, Selector
from gxstore.explore.requirements import NO_LIFE_COUNTER, SCORE_LEVELS
from gxstore.explore.selectors.score_levels import ScoreLevelSelector

# The weight falls to an eighth after so many steps.
DELAY_SCALE = 16
# With only penalties, the deepest of so many draws is taken.
DEPTH_SAMPLE_SIZE = 4


def compute_earliness_weight(delay_steps: int) -> float:
    return 1 / (DELAY_SCALE + max(delay_steps, 0)) ** 3


class Earliness(Selector):
    name = "earliness"
    switch = "earliness_sample_size"
    requirements = (SCORE_LEVELS, NO_LIFE_COUNTER)

    class Config(ComponentConfig, frozen=True):
        earliness_sample_size: int = Field(
            16, ge=0, le=1000, description="Resample so many draws from the score levels by their earliness."
        )

    config: Config

    def select(self, random: Random) -> RolloutRequest:
        archive = self.archive
        levels = self.search.get_component(ScoreLevelSelector)
        indices = [levels.sample_cell(random) for _ in range(self.config.earliness_sample_size)]
        if not self.counters.positive_reward_count and all(archive.score[index] < 0 for index in indices):
            # Only a finished episode is then a result.
            return RolloutRequest(max(indices[:DEPTH_SAMPLE_SIZE], key=archive.depth.__getitem__))
        delays = (
            archive.depth[index] - archive.depth[levels.get_first_cell(archive.level[index])]
            for index in indices
        )
        return RolloutRequest(
            indices[sample_weighted_index(list(map(compute_earliness_weight, delays)), random)]
        )
