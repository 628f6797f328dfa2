"""The search tree: each node's parent, and the actions that link it to that parent."""

import sys
from array import array
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gxstore.errors import GxError
from gxstore.schemas.events.registry import COLUMN_TYPES
from gxstore.store.reader import Commit

NO_PARENT = -1
NODE_COLUMNS = ["parent", "actions", "score", "depth", "key"]


class Tree:
    """Parallel arrays, indexed by node. A parent always has a lower index than its children."""

    def __init__(self, nodes: pa.Table) -> None:
        edges = nodes["actions"].combine_chunks()
        self._parents = _to_growable_array(nodes["parent"].fill_null(NO_PARENT))
        self._scores = _to_growable_array(nodes["score"])
        self._depths = _to_growable_array(nodes["depth"])
        self._keys = _to_growable_array(nodes["key"].fill_null(0))
        self._offsets = _to_growable_array(edges.offsets)
        self._actions = _to_growable_array(edges.values)
        self._is_planned = bool(nodes["key"].null_count)

    def __len__(self) -> int:
        return len(self._parents)

    def add(self, event: Any) -> None:
        """Append the node of an event whose type has `creates_node`."""
        self._is_planned |= not hasattr(event, "key")
        self._parents.append(NO_PARENT if event.parent is None else event.parent)
        self._scores.append(event.score)
        self._depths.append(event.depth)
        self._keys.append(getattr(event, "key", 0))
        self._actions.extend(event.actions)
        self._offsets.append(len(self._actions))

    @property
    def results(self) -> range:
        """The nodes that count as results. A planner's start state does not."""
        return range(self._is_planned, len(self))

    @property
    def parents(self) -> NDArray[np.int32]:
        return np.asarray(self._parents)

    @property
    def scores(self) -> NDArray[np.float64]:
        return np.asarray(self._scores)

    @property
    def depths(self) -> NDArray[np.int32]:
        return np.asarray(self._depths)

    def check_node(self, node: int) -> int:
        if not 0 <= node < len(self):
            raise GxError(f"There is no node {node}. This run has nodes 0 to {len(self) - 1}.")
        return node

    def get_parent(self, node: int) -> int:
        return int(self._parents[node])

    def get_score(self, node: int) -> float:
        return float(self._scores[node])

    def get_key(self, node: int) -> int:
        """Return the key of the cell to which `node` was assigned when it was created."""
        return int(self._keys[node])

    def get_edge_actions(self, node: int) -> list[int]:
        """Return the actions from the parent of `node` to `node`."""
        return self._actions[self._offsets[node] : self._offsets[node + 1]].tolist()

    def get_path(self, node: int) -> list[int]:
        """Return the nodes from the root to `node`, inclusive."""
        path = [self.check_node(node)]
        while (node := self.get_parent(node)) != NO_PARENT:
            path.append(node)
        return path[::-1]

    def get_descendants(self, node: int) -> list[int]:
        subtree = {node}
        for child, parent in enumerate(self.parents[node + 1 :].tolist(), start=node + 1):
            if parent in subtree:
                subtree.add(child)
        return list(subtree - {node})

    def get_actions(self, node: int) -> list[int]:
        """Return the actions from reset to `node`."""
        return [action for path_node in self.get_path(node) for action in self.get_edge_actions(path_node)]

    def get_best_node(self) -> int:
        """Return the result with the top score. Ties go to the lowest depth, then the lowest index."""
        first = self.results.start
        top_nodes = first + np.flatnonzero(self.scores[first:] == self.scores[first:].max())
        return int(top_nodes[self.depths[top_nodes].argmin()])

    def estimate_memory(self) -> int:
        """Return the size of the arrays in bytes."""
        return sum(sys.getsizeof(part) for part in vars(self).values())


def _to_growable_array(column: pa.Array | pa.ChunkedArray) -> array[Any]:
    values = column.to_numpy()
    return array(values.dtype.char, values.tobytes())


def read_tree(commit: Commit) -> Tree:
    parts = [pa.schema([(name, COLUMN_TYPES[name]) for name in NODE_COLUMNS]).empty_table()]
    for table in commit.read_tables(columns=NODE_COLUMNS):
        if "actions" in table.column_names:
            parts.append(table.filter(table["actions"].is_valid()))
    return Tree(pa.concat_tables(parts, promote_options="default"))
