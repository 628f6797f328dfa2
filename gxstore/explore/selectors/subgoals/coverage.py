"""For each group of cells, the positions that it has reached in each room."""

from collections import Counter, defaultdict
from math import inf

from gxstore.archive.cells import Archive, ScoreLevel
from gxstore.features.ram_cells import X_UNIT, split_key

# A group is the cells with one inventory, whose value is the group's id, or one of these.
TOP_SCORE = -1
ALL_CELLS = -2
# From a position to its four neighbours.
NEIGHBOR_OFFSETS = (X_UNIT, -X_UNIT, 1, -1)
BYTES_PER_ENTRY = 80

# By position, the index of the group's cell with the best score level there.
type CellsByPosition = dict[int, int]


class CoverageIndex:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.rooms_by_group: defaultdict[int, dict[int, CellsByPosition]] = defaultdict(dict)
        self.room_count_by_position: Counter[int] = Counter()
        self.top_score = -inf
        for index in archive.iterate_state_indices():
            self.add_cell(index)

    def add_cell(self, index: int) -> bool:
        """Add an ordinary cell. Return whether it is the first with its inventory in its room."""
        levels = self.archive.level
        level = levels[index]
        inventory, room, position = split_key(self.archive.key[index])
        is_first = room not in self.rooms_by_group[inventory]
        if level.score > self.top_score:
            self.top_score = round(level.score)
            self.rooms_by_group[TOP_SCORE] = {}
        for group in (ALL_CELLS, inventory, TOP_SCORE)[: 2 + (level.score == self.top_score)]:
            cells = self.rooms_by_group[group].setdefault(room, {})
            if position not in cells:
                cells[position] = index
                self.room_count_by_position[position] += group == ALL_CELLS
            elif level > levels[cells[position]]:
                cells[position] = index
        return is_first

    def get_cells(self, group: int, room: int) -> CellsByPosition:
        return self.rooms_by_group.get(group, {}).get(room, {})

    def is_undominated(self, key: int, level: ScoreLevel) -> bool:
        """Return whether no better level has reached the position of `key` with its inventory."""
        inventory, room, position = split_key(key)
        index = self.get_cells(inventory, room).get(position)
        return index is None or level >= self.archive.level[index]

    def count_entries(self) -> int:
        return sum(len(cells) for rooms in self.rooms_by_group.values() for cells in rooms.values())


def list_frontier(cells: CellsByPosition) -> list[int]:
    """Return the positions that are adjacent to `cells`, and not among them."""
    neighbors = {position + offset for position in cells for offset in NEIGHBOR_OFFSETS}
    return sorted(position for position in neighbors - cells.keys() if position >= 0)
