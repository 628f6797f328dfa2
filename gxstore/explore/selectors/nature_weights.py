"""Nature's weight, 1 / sqrt(seen + 1), with its extra terms for the domain cells of Montezuma's Revenge."""

from collections import defaultdict
from math import sqrt

from gxstore.archive.cells import Archive
from gxstore.explore.requirements import require_setting
from gxstore.explore.selectors.weighted import WeightedSelector
from gxstore.features.ram_cells import BIN_COUNT, INVENTORY_UNIT, ROOM_UNIT, X_UNIT
from gxstore.schemas.events.explore import STATE, CellDiscovered, EntryReinserted

# The first room of each row of the game's pyramid, and the first that would follow.
ROW_STARTS = (0, 3, 8, 15, 24)
MAX_X_BIN = 19
# The bits of the inventory that are keys to doors.
DOOR_KEY_MASK = 0x1E
GAME_LEVEL_UNIT = INVENTORY_UNIT << 8


class NatureWeights(WeightedSelector):
    name = "nature-weights"
    requirements = (require_setting("weighting", "nature"),)

    def initialize(self) -> None:
        has_terms = self.settings.game == "montezuma_revenge" and self.scheme.family == "domain"
        self._domain_terms = MontezumaDomainTerms(self.archive) if has_terms else None
        super().initialize()

    def on_cell_discovered(self, event: CellDiscovered | EntryReinserted) -> None:
        if self._domain_terms and event.cell_kind == STATE:
            for index in self._domain_terms.add_cell(self.archive.get_index(event.cell)):
                self.update_weight(index)
        super().on_cell_discovered(event)

    def compute_weight(self, index: int) -> float:
        novelty = 1 / sqrt(self.search.state.archive.seen[index] + 1)
        return self._domain_terms.compute_weight(index, novelty) if self._domain_terms else novelty


class MontezumaDomainTerms:
    """A bonus for each missing horizontal neighbour and for the most door keys, and 10 times per level."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._indices_by_location: defaultdict[int, list[int]] = defaultdict(list)
        for index in archive.iterate_state_indices():
            self._indices_by_location[_remove_inventory(archive.key[index])].append(index)

    def add_cell(self, index: int) -> list[int]:
        """Return the indices of the cells whose terms the new cell may change."""
        key = self._archive.key[index]
        colocated = self._indices_by_location[_remove_inventory(key)]
        changed = colocated + self._find_neighbors(key)
        colocated.append(index)
        return changed

    def compute_weight(self, index: int, novelty: float) -> float:
        keys = self._archive.key
        key = keys[index]
        colocated = self._indices_by_location[_remove_inventory(key)]
        max_door_keys = max(_count_door_keys(keys[other]) for other in colocated)
        bonus = (2 - len(self._find_neighbors(key))) / 10 + (_count_door_keys(key) == max_door_keys)
        # In the same proportions as the published 0.1 ** (top level - level).
        return float(10 ** (key // GAME_LEVEL_UNIT) * (novelty + bonus))

    def _find_neighbors(self, key: int) -> list[int]:
        x = key // X_UNIT % BIN_COUNT
        room = key // ROOM_UNIT % 256
        keys = []
        if x or room not in ROW_STARTS:
            keys.append(key - X_UNIT if x else key - ROOM_UNIT + MAX_X_BIN * X_UNIT)
        if x < MAX_X_BIN or room + 1 not in ROW_STARTS:
            keys.append(key + X_UNIT if x < MAX_X_BIN else key + ROOM_UNIT - x * X_UNIT)
        indices = (self._archive.indices.get((other, 0.0, 0)) for other in keys)
        return [index for index in indices if index is not None]


def _remove_inventory(key: int) -> int:
    return key & ~(255 * INVENTORY_UNIT)


def _count_door_keys(key: int) -> int:
    return (key // INVENTORY_UNIT & DOOR_KEY_MASK).bit_count()
