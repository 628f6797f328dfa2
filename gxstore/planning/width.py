"""Tree growth with novelty pruning: breadth first (IW), or by rollouts (Rollout-IW)."""

from collections import deque
from collections.abc import Generator, Iterable
from operator import attrgetter

from gxstore.engine.rng import sample_item, sample_permutation, sample_weighted_index
from gxstore.planning.node import Node
from gxstore.planning.tree import Lookahead


def grow_breadth_first(tree: Lookahead) -> Generator[None]:
    """Run IW(width), or a full search if `novelty` is None. Reused nodes are checked again, without calls."""
    table = tree.create_novelty_table()
    tree.check_novelty(table, tree.root)
    queue = deque([tree.root])
    while queue:
        node = queue.popleft()
        for action in sample_permutation(tree.action_count, tree.random):
            if tree.is_budget_exhausted:
                return
            child = tree.get_child(node, action)
            if tree.can_expand(child) and tree.check_novelty(table, child):
                queue.append(child)
        yield


def grow_rollout_iw(tree: Lookahead) -> Generator[None]:
    """Run Rollout-IW. Nodes reused from earlier decisions count as novel, and are not in the table."""
    return _run_rollouts(tree, [] if tree.root.depth else [tree.root])


def grow_rollout_iw_with_reinsertion(tree: Lookahead) -> Generator[None]:
    """Run Rollout-IW, with the reused nodes inserted into the table first."""
    return _run_rollouts(tree, [tree.root, *tree.root.iterate_descendants()])


def _run_rollouts(tree: Lookahead, initial_nodes: list[Node]) -> Generator[None]:
    search = RolloutSearch(tree, tree.root, initial_nodes)
    while not tree.is_budget_exhausted and not search.is_solved:
        search.run_rollout()
        yield


class RolloutSearch:
    """Rollout-IW for one decision, from `start` and within its region. `initial_nodes` fill the table."""

    def __init__(self, tree: Lookahead, start: Node, initial_nodes: Iterable[Node]) -> None:
        self._tree = tree
        self._start = start
        self._table = tree.create_novelty_table()
        nodes = sorted((node for node in initial_nodes if not node.done), key=attrgetter("serial_number"))
        self._is_novel = {node: tree.check_novelty(self._table, node) for node in nodes}
        # The actions whose children are missing or unsolved.
        self._open_actions: dict[Node, list[int]] = {}
        self.is_solved = False

    def run_rollout(self) -> Node:
        """Return the node at which the rollout ends."""
        tree = self._tree
        node = self._start
        while not tree.is_budget_exhausted:
            if node not in self._open_actions:
                self._open_actions[node] = list(range(tree.action_count))
            actions = self._open_actions[node]
            if prior := tree.evaluator.get_prior(node):
                action = actions[sample_weighted_index([prior[action] for action in actions], tree.random)]
            else:
                action = sample_item(actions, tree.random)
            is_new = action not in node.children
            node = tree.get_child(node, action)
            if not self._should_continue(node, is_new):
                self._mark_solved(node)
                break
        return node

    def _should_continue(self, node: Node, is_new: bool) -> bool:
        tree = self._tree
        if node.done or node.region != self._start.region:
            return False
        is_novel = True
        if is_new:
            is_novel = tree.check_novelty(self._table, node)
            self._is_novel[node] = is_novel
        elif node in self._is_novel:
            depth = node.depth - tree.root.depth
            is_novel = self._is_novel[node] and self._table.is_still_novel(node.features, depth)
        return is_novel and tree.can_expand(node)

    def _mark_solved(self, node: Node) -> None:
        """Close `node`, and each ancestor whose children are then all solved."""
        while node is not self._start and (parent := node.parent):
            self._open_actions[parent].remove(node.action)
            if self._open_actions[parent]:
                return
            node = parent
        self.is_solved = True
