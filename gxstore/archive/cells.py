"""The archive: for each cell, the best node that has reached it, and its counts."""

import sys
from array import array
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gxstore.schemas.events.explore import STATE, CellKind

# The keys of the special cells, which SQL documents. Code tests a cell's kind instead.
TERMINAL_KEY = -1
PRE_FAILURE_KEY = -2
NO_ROLLOUT = -1
# The typecode of each numeric column.
TYPECODES = {
    "key": "q",
    "node": "i",
    "score": "d",
    "depth": "i",
    "tie_break_lives": "i",
    "survival_steps": "i",
    "visits": "q",
    "seen": "q",
    "selections": "q",
    "exploration": "q",
}
# The size of the objects of one entry in `indices`.
INDEX_ENTRY_BYTES = 160

# (key, score_level, level_lives). A special cell is shared by all score levels, and has zeros there.
type CellId = tuple[int, float, int]
# (score, tie_break_lives, survival_steps, -depth). Of two nodes in one cell, the greater rank wins.
type Rank = tuple[float, int, int, int]

TERMINAL_CELL: CellId = (TERMINAL_KEY, 0.0, 0)


class ScoreLevel(NamedTuple):
    """A partition of the archive. States in different levels never compete for a cell."""

    score: float
    lives: int


class Elite(NamedTuple):
    """The best node of a cell. The last four fields are 0 unless the objective sets them."""

    node: int
    score: float
    depth: int
    score_level: float = 0.0
    level_lives: int = 0
    tie_break_lives: int = 0
    survival_steps: int = 0

    @property
    def rank(self) -> Rank:
        return self.score, self.tie_break_lives, self.survival_steps, -self.depth

    @property
    def level(self) -> ScoreLevel:
        return ScoreLevel(self.score_level, self.level_lives)


class ArchiveEntry(NamedTuple):
    """An elite, with the counts that it keeps when the archive is rebuilt."""

    key: int
    elite: Elite
    seen_count: int = 0
    selection_count: int = 0
    kind: CellKind = STATE


def make_cell_id(kind: CellKind, key: int, score_level: float, level_lives: int) -> CellId:
    return (key, score_level, level_lives) if kind == STATE else (key, 0.0, 0)


class Archive:
    """Parallel sequences, by cell index. The cell that the log numbers `first_cell + i` has index i.

    Components may read every attribute, and must change none. A cell's rank never decreases.
    """

    kind: list[CellKind]
    key: array[int]
    # The fields of the elite.
    node: array[int]
    score: array[float]
    depth: array[int]
    level: list[ScoreLevel]
    tie_break_lives: array[int]
    survival_steps: array[int]
    # Steps spent in the cell, rollouts that visited it, and rollouts that started from it.
    visits: array[int]
    seen: array[int]
    selections: array[int]
    # The rollout that found the elite, or NO_ROLLOUT.
    exploration: array[int]

    def __init__(self, first_cell: int = 0, table: pa.Table | None = None) -> None:
        self.first_cell = first_cell
        # One object for each distinct level, which all its cells share.
        self._levels: dict[tuple[float, int], ScoreLevel] = {}
        self.kind = []
        self.level = []
        for name, typecode in TYPECODES.items():
            setattr(self, name, array(typecode, table[name].to_numpy().tobytes() if table else b""))
        if table:
            self.kind = list(map(sys.intern, table["cell_kind"].to_pylist()))  # type: ignore[arg-type]
            level_columns = (table[name].to_numpy().tolist() for name in ("score_level", "level_lives"))
            self.level = list(map(self._intern_level, *level_columns, strict=True))
        cells = enumerate(zip(self.kind, self.key, self.level, strict=True))
        self.indices = {make_cell_id(kind, key, *level): index for index, (kind, key, level) in cells}

    def __len__(self) -> int:
        return len(self.key)

    def add(
        self,
        kind: CellKind,
        key: int,
        elite: Elite,
        seen: int = 0,
        selections: int = 0,
        rollout_id: int = NO_ROLLOUT,
    ) -> int:
        """Append a cell, and return its index."""
        index = len(self.key)
        level = self._intern_level(elite.score_level, elite.level_lives)
        self.indices[make_cell_id(kind, key, *level)] = index
        self.kind.append(STATE if kind == STATE else kind)
        self.key.append(key)
        self.node.append(elite.node)
        self.score.append(elite.score)
        self.depth.append(elite.depth)
        self.level.append(level)
        self.tie_break_lives.append(elite.tie_break_lives)
        self.survival_steps.append(elite.survival_steps)
        self.visits.append(0)
        self.seen.append(seen)
        self.selections.append(selections)
        self.exploration.append(rollout_id)
        return index

    def replace_elite(self, index: int, elite: Elite, rollout_id: int) -> None:
        self.node[index] = elite.node
        self.score[index] = elite.score
        self.depth[index] = elite.depth
        self.level[index] = self._intern_level(elite.score_level, elite.level_lives)
        self.tie_break_lives[index] = elite.tie_break_lives
        self.survival_steps[index] = elite.survival_steps
        self.exploration[index] = rollout_id

    def get_index(self, cell: int) -> int:
        """Return the index of the cell that an event numbers `cell`."""
        return cell - self.first_cell

    def get_terminal_index(self) -> int | None:
        """Return the index of the cell with the best finished episode, if an episode has finished."""
        return self.indices.get(TERMINAL_CELL)

    def get_rank(self, index: int) -> Rank:
        return self.score[index], self.tie_break_lives[index], self.survival_steps[index], -self.depth[index]

    def get_elite(self, index: int) -> Elite:
        return Elite(
            self.node[index],
            self.score[index],
            self.depth[index],
            *self.level[index],
            self.tie_break_lives[index],
            self.survival_steps[index],
        )

    def get_entry(self, index: int) -> ArchiveEntry:
        return ArchiveEntry(
            self.key[index], self.get_elite(index), self.seen[index], self.selections[index], self.kind[index]
        )

    def iterate_state_indices(self) -> Iterator[int]:
        """Yield the indices of all but the special cells."""
        return (index for index, kind in enumerate(self.kind) if kind == STATE)

    def to_table(self) -> pa.Table:
        """Return the rows of the `cells` view."""
        levels = np.array(self.level, np.float64).reshape(-1, 2)
        return pa.table(
            {"cell": np.arange(self.first_cell, self.first_cell + len(self), dtype=np.int32)}
            | {name: np.array(getattr(self, name)) for name in TYPECODES}
            | {
                "cell_kind": pa.array(self.kind, pa.string()),
                "score_level": levels[:, 0],
                "level_lives": levels[:, 1].astype(np.int32),
            }
        )

    def estimate_memory(self) -> dict[str, int]:
        return {
            "archive": sum(sys.getsizeof(getattr(self, name)) for name in (*TYPECODES, "kind", "level")),
            "index": sys.getsizeof(self.indices) + INDEX_ENTRY_BYTES * len(self),
        }

    def _intern_level(self, score: float, lives: int) -> ScoreLevel:
        return self._levels.get((score, lives)) or self._levels.setdefault(
            (score, lives), ScoreLevel(score, lives)
        )
