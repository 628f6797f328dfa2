"""pi-HIW: a high-level search over regions, whose successors are found by Rollout-IW within each region."""

from collections import defaultdict
from collections.abc import Generator
from math import exp
from operator import attrgetter

from gxstore.engine.rng import sample_weighted_index
from gxstore.planning.node import Node
from gxstore.planning.tree import Lookahead
from gxstore.planning.width import RolloutSearch

COUNT_TEMPERATURE = 0.005


class HierarchicalSearch:
    """The search of one decision. An entry node is the root, or a node in another region than its parent."""

    def __init__(self, tree: Lookahead) -> None:
        self._tree = tree
        # The entry nodes from the root to each entry node, inclusive.
        self._paths: dict[Node, tuple[Node, ...]] = {}
        self._entry_by_region: dict[int | None, Node] = {}
        self._nodes_by_entry: defaultdict[Node, list[Node]] = defaultdict(list)
        # The open entry nodes. A value is None until the low-level search has started.
        self._open: dict[Node, RolloutSearch | None] = {}
        self._add_entry(tree.root, ())
        entry_by_node = {tree.root: tree.root}
        for node in sorted(tree.root.iterate_descendants(), key=attrgetter("serial_number")):
            if node.parent and not node.done:
                parent_entry = entry_by_node[node.parent]
                if node.region == parent_entry.region:
                    entry_by_node[node] = parent_entry
                    self._nodes_by_entry[parent_entry].append(node)
                else:
                    entry_by_node[node] = node
                    self._add_entry(node, self._paths[parent_entry])

    def grow_tree(self) -> Generator[None]:
        tree = self._tree
        while self._open and not tree.is_budget_exhausted:
            entry: Node | None = self._sample_entry()
            while entry in self._open and entry and not tree.is_budget_exhausted:
                tree.region_counts[entry.region] += 1
                entry = yield from self._find_successor(entry)

    def _sample_entry(self) -> Node:
        entries = list(self._open)
        counts = self._tree.region_counts
        weights = [exp(1 / (COUNT_TEMPERATURE * (counts[entry.region] + 1))) for entry in entries]
        return entries[sample_weighted_index(weights, self._tree.random)]

    def _find_successor(self, entry: Node) -> Generator[None, None, Node | None]:
        """Run rollouts from `entry` until one reaches a new entry node. Return that node, or None."""
        tree = self._tree
        search = self._open[entry] or RolloutSearch(tree, entry, [entry, *self._nodes_by_entry[entry]])
        self._open[entry] = search
        successor = None
        while not (successor or search.is_solved or tree.is_budget_exhausted):
            leaf = search.run_rollout()
            if not leaf.done and leaf.region != entry.region and leaf not in self._paths:
                successor = leaf
            yield
        if search.is_solved:
            del self._open[entry]
        if successor:
            self._add_entry(successor, self._paths[entry])
        return successor

    def _add_entry(self, entry: Node, parent_path: tuple[Node, ...]) -> None:
        """Keep each region's entry node with the shortest path. Close a replaced one and its descendants."""
        self._paths[entry] = (*parent_path, entry)
        previous = self._entry_by_region.get(entry.region)
        if previous and len(self._paths[previous]) <= len(self._paths[entry]):
            return
        self._entry_by_region[entry.region] = entry
        self._open = {node: self._open[node] for node in self._open if previous not in self._paths[node]}
        if self._tree.can_expand(entry):
            self._open[entry] = None


def grow_hierarchy(tree: Lookahead) -> Generator[None]:
    return HierarchicalSearch(tree).grow_tree()
