"""Selection by score level, then by region, then by cell."""

from array import array
from bisect import bisect_right
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

from pydantic import Field

from gxstore.archive.cells import ScoreLevel
from gxstore.engine.rng import Random, sample_integer
from gxstore.explore.component import ComponentConfig, RolloutRequest, Selector
from gxstore.explore.requirements import SCORE_LEVELS
from gxstore.explore.selectors.samplers import Roulette, SumTree
from gxstore.schemas.events import explore as events

# Weights are integers, so that sums are exact. These stand for 1.
CELL_UNIT = 2**44
REGION_UNIT = 2**32
LEVEL_UNIT = 2**64
BYTES_PER_CELL = 100
BYTES_PER_GROUP = 600


class RegionGroup(NamedTuple):
    """The cells of one region in one level. `slot` is the group's index in the level's tree."""

    slot: int
    cell_indices: list[int]
    tree: SumTree


class LevelIndex(NamedTuple):
    groups: list[RegionGroup]
    groups_by_region: dict[int, RegionGroup]
    tree: SumTree


class ScoreLevelSelector(Selector):
    """A cell's weight is the inverse of the product of

    - (1 + its seen and selection counts) ** cell_count_exponent,
    - (region_count_prior + its region's selections) ** region_count_exponent, and
    - its level's rank ** level_rank_exponent.

    Only the best `max_score_levels` levels are active. The worst active level only rises, so an evicted level
    never returns. Its public methods are queries for the components that build on score levels.
    """

    name = "score-levels"
    requirements = (SCORE_LEVELS,)

    class Config(ComponentConfig, frozen=True):
        max_score_levels: int = Field(
            32, ge=1, le=1024, description="How many of the best levels are active."
        )
        level_rank_exponent: int = Field(
            6, ge=0, le=12, description="A weight falls by this power of its level's rank,"
        )
        region_count_exponent: int = Field(
            1, ge=0, le=2, description="by this power of its region's selections,"
        )
        cell_count_exponent: int = Field(4, ge=0, le=8, description="and by this power of its own counts.")
        region_count_prior: int = Field(10, ge=1, le=10**4, description="Added to each region's selections.")

    config: Config

    def initialize(self) -> None:
        is_weighted = self.settings.selection != "uniform"
        self._cell_exponent = self.config.cell_count_exponent * is_weighted
        self._region_exponent = self.config.region_count_exponent * is_weighted
        ranks = range(1, self.config.max_score_levels + 1)
        level_exponent = self.config.level_rank_exponent * is_weighted
        self._rank_factors = [LEVEL_UNIT // rank**level_exponent + 1 for rank in ranks]
        self._archive = self.archive
        self._region_size = self.scheme.region_size
        self._levels: dict[ScoreLevel, LevelIndex] = {}
        self._best_first: list[ScoreLevel] = []
        # By cell index, its index in its group's tree.
        self._slots = array("i")
        self._region_selections: Counter[int] = Counter()
        self._level_selections: Counter[ScoreLevel] = Counter()
        # Weights are updated only before a draw, since other selectors may make most requests.
        self._stale_cells: set[int] = set()
        self._stale_regions: set[int] = set()
        self.evicted_cell_count = 0
        for index in range(len(self._archive)):
            self._add_cell(index)

    def estimate_memory(self) -> int:
        group_count = sum(len(level.groups) for level in self._levels.values())
        return BYTES_PER_CELL * (len(self._archive) - self.evicted_cell_count) + BYTES_PER_GROUP * group_count

    def on_archive_rebuilt(self, event: events.ArchiveRebuilt) -> None:
        self.initialize()

    def on_cell_discovered(self, event: events.CellDiscovered) -> None:
        self._add_cell(event.cell - self._archive.first_cell)

    def on_entry_reinserted(self, event: events.EntryReinserted) -> None:
        self._add_cell(event.cell - self._archive.first_cell)

    def on_rollout_issued(self, event: events.RolloutIssued) -> None:
        index = event.cell - self._archive.first_cell
        self._stale_cells.add(index)
        self._count_selections(index, 1)

    def on_rollout_merged(self, event: events.RolloutMerged) -> None:
        first_cell = self._archive.first_cell
        self._stale_cells.update([cell - first_cell for cell in event.visited_cells])

    def admits_cell(self, key: int, level: ScoreLevel) -> bool:
        return len(self._best_first) < self.config.max_score_levels or level >= self._best_first[-1]

    retains_cell = admits_cell

    def select(self, random: Random) -> RolloutRequest:
        return RolloutRequest(self.sample_cell(random))

    def sample_cell(self, random: Random) -> int:
        """Return a cell index, in O(log n) unless the sampler is roulette."""
        self._update_weights()
        levels = list(zip(map(self._levels.__getitem__, self._best_first), self._rank_factors, strict=False))
        if self.settings.selection == "roulette":
            return _sample_by_roulette(levels, random)
        cumulative = list(accumulate(level.tree.total * factor for level, factor in levels))
        level, _ = levels[bisect_right(cumulative, sample_integer(cumulative[-1], random))]
        group = level.groups[level.tree.sample_index(random)]
        return group.cell_indices[group.tree.sample_index(random)]

    def is_full(self) -> bool:
        """Return whether a new level would evict one."""
        return len(self._best_first) >= self.config.max_score_levels

    def get_best_level(self) -> ScoreLevel:
        return self._best_first[0]

    def list_best_levels_by_score(self) -> list[ScoreLevel]:
        """Return, for each score in ascending order, its active level with the most lives."""
        return list({level.score: level for level in reversed(self._best_first)}.values())

    def get_selection_count(self, level: ScoreLevel) -> int:
        return self._level_selections[level]

    def list_cells(self, level: ScoreLevel) -> list[int]:
        return [index for group in self._levels[level].groups for index in group.cell_indices]

    def get_first_cell(self, level: ScoreLevel) -> int:
        return self._levels[level].groups[0].cell_indices[0]

    def _add_cell(self, index: int) -> None:
        archive = self._archive
        key = archive.key[index]
        level = archive.level[index]
        if selection_count := archive.selections[index]:
            self._count_selections(index, selection_count)
        is_ordinary = archive.kind[index] == events.STATE
        if not is_ordinary or not self.admits_cell(key, level):
            self._slots.append(0)
            self.evicted_cell_count += is_ordinary
            return
        level_index = self._levels.get(level) or self._activate_level(level)
        if not (group := level_index.groups_by_region.get(region := key // self._region_size)):
            group = RegionGroup(level_index.tree.append(), [], SumTree())
            level_index.groups_by_region[region] = group
            level_index.groups.append(group)
        group.cell_indices.append(index)
        self._slots.append(group.tree.append())
        self._stale_cells.add(index)

    def _activate_level(self, level: ScoreLevel) -> LevelIndex:
        self._levels[level] = LevelIndex([], {}, SumTree())
        self._best_first = sorted(self._levels, reverse=True)
        if len(self._levels) > self.config.max_score_levels:
            evicted = self._levels.pop(self._best_first.pop())
            self.evicted_cell_count += sum(len(group.cell_indices) for group in evicted.groups)
        return self._levels[level]

    def _count_selections(self, index: int, count: int) -> None:
        region = self._archive.key[index] // self._region_size
        self._region_selections[region] += count
        self._level_selections[self._archive.level[index]] += count
        self._stale_regions.add(region)

    def _update_weights(self) -> None:
        archive = self._archive
        stale_groups = {
            (level, region)
            for region in self._stale_regions
            for level, level_index in self._levels.items()
            if region in level_index.groups_by_region
        }
        for index in self._stale_cells:
            if (level_index := self._levels.get(level := archive.level[index])) and archive.kind[
                index
            ] == events.STATE:
                region = archive.key[index] // self._region_size
                count = 1 + archive.seen[index] + archive.selections[index]
                weight = CELL_UNIT // count**self._cell_exponent + 1
                level_index.groups_by_region[region].tree.set_weight(self._slots[index], weight)
                stale_groups.add((level, region))
        for level, region in stale_groups:
            level_index = self._levels[level]
            group = level_index.groups_by_region[region]
            penalty = (
                self.config.region_count_prior + self._region_selections[region]
            ) ** self._region_exponent
            level_index.tree.set_weight(group.slot, group.tree.total * REGION_UNIT // penalty + 1)
        self._stale_cells.clear()
        self._stale_regions.clear()


def _sample_by_roulette(levels: list[tuple[LevelIndex, int]], random: Random) -> int:
    """Draw from the same distribution, with one flat list of all active cells."""
    cell_indices = []
    roulette = Roulette()
    for level, factor in levels:
        for group in level.groups:
            scale = factor * level.tree.weights[group.slot] / group.tree.total
            cell_indices += group.cell_indices
            roulette.weights.extend(scale * weight for weight in group.tree.weights)
    return cell_indices[roulette.sample_index(random) or 0]
