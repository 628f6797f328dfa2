"""The lookahead tree of one episode. The subtree of the played action is kept for the next decision."""

import math
from collections import Counter
from numbers import Integral
from operator import attrgetter

from gxstore.engine.rng import Random, sample_integer
from gxstore.planning.context import PlannerContext
from gxstore.planning.node import Evaluator, Node
from gxstore.planning.novelty import NoveltyTable


class Lookahead:
    """`root` is the episode's current state. `random()` returns a float in [0, 1), seeded per episode."""

    # Statistics of the current decision. A call is one simulator step, and `max_depth` counts from `root`.
    call_count: int
    generated_nodes: list[Node]
    pruned_count: int
    max_depth: int

    def __init__(self, context: PlannerContext, evaluator: Evaluator, random: Random) -> None:
        self._context = context
        self.settings = context.settings
        self.evaluator = evaluator
        self.random = random
        self.action_count = context.action_count
        self.root = context.create_root()
        evaluator.evaluate_node(self.root)
        # pi-HIW: the number of selections of each region.
        self.region_counts: Counter[int | None] = Counter()
        # UCB1: the scale of the exploration term.
        self.max_absolute_return = 0.0
        self._horizon = self.settings.horizon or math.inf
        self._max_nodes = self.settings.max_nodes or math.inf
        # The node whose state the simulator is in, if any.
        self._current_node: Node | None = None
        self._serial_number = 0
        self._begin_decision()

    @property
    def is_budget_exhausted(self) -> bool:
        """Whether the decision has reached `calls_per_decision` or `max_nodes`."""
        return self.call_count >= self.settings.calls_per_decision or (
            self.root.subtree_size + len(self.generated_nodes) >= self._max_nodes
        )

    def can_expand(self, node: Node) -> bool:
        """Return False if the episode ends at `node`, or if `node` is at the horizon."""
        return not node.done and node.depth - self.root.depth < self._horizon

    def create_novelty_table(self) -> NoveltyTable:
        is_by_depth = self.settings.novelty == "depth"
        return NoveltyTable(self._context.atom_extractor, self.settings.width, is_by_depth)

    def check_novelty(self, table: NoveltyTable, node: Node) -> bool:
        """Insert `node`, which must not be done, into `table`. Return whether it was novel."""
        is_novel = table.insert(node.features, node.depth - self.root.depth)
        is_new = node.serial_number > self._serial_number - len(self.generated_nodes)
        self.pruned_count += is_new and not is_novel
        return is_novel

    def validate_action(self, action: object) -> int:
        """Return `action` as an int. Raise ValueError unless it is in range(action_count)."""
        if isinstance(action, int | Integral) and 0 <= int(action) < self.action_count:
            return int(action)
        raise ValueError(f"the action {action!r:.80} is not an integer from 0 to {self.action_count - 1}")

    def get_child(self, node: Node, action: int) -> Node:
        """Return the successor of `node` by `action`. Generating it costs one call."""
        if child := node.children.get(action):
            return child
        action = self.validate_action(action)
        if node.done:
            raise ValueError("the episode ends at this node, so it has no child. Test tree.can_expand(node)")
        if self._current_node is not node:
            self._context.restore_node(node)
        reward, terminated, truncated = self._context.simulator.step(action)
        self.call_count += 1
        self._serial_number += 1
        child = Node(node, action, float(reward), terminated, truncated, self._serial_number)
        node.children[action] = child
        self._current_node = child
        self.generated_nodes.append(child)
        # A network estimates the value of a truncated state, too.
        if not child.done or (self.settings.network_type and not terminated):
            self._context.capture_state(child, node)
            self.evaluator.evaluate_node(child)
        return child

    def simulate_random_walk(self, node: Node, max_steps: int) -> float:
        """Return the discounted return of random actions from `node`. Each costs a call and adds no node."""
        is_done = node.done
        if not is_done and self._current_node is not node:
            self._context.restore_node(node)
        self._current_node = None
        discounted_return = 0.0
        weight = 1.0
        step_count = 0
        while step_count < max_steps and not is_done:
            action = sample_integer(self.action_count, self.random)
            reward, terminated, truncated = self._context.simulator.step(action)
            is_done = terminated or truncated
            discounted_return += weight * float(reward)
            weight *= self.settings.discount
            step_count += 1
        self.call_count += step_count
        self.max_depth = max(self.max_depth, node.depth + step_count - self.root.depth)
        return discounted_return

    def get_q_value(self, child: Node) -> float:
        """Return the value of the action that leads to `child`, as of the latest backup."""
        return child.reward + self.settings.discount * child.value

    def back_up_values(self, optimistic: bool = False) -> None:
        """Update the new nodes and their ancestors. If `optimistic`, no value is below `value_estimate`."""
        self.evaluator.evaluate_leaves(
            [node for node in self.generated_nodes if not node.children and not node.terminated]
        )
        changed_nodes: dict[Node, None] = {}
        for generated in self.generated_nodes:
            ancestor: Node | None = generated
            while ancestor and ancestor not in changed_nodes:
                changed_nodes[ancestor] = None
                ancestor = ancestor.parent
        for node in sorted(changed_nodes, key=attrgetter("depth"), reverse=True):
            node.value = node.value_estimate
            if children := node.children.values():
                max_q_value = max(map(self.get_q_value, children))
                node.value = max(max_q_value, node.value_estimate) if optimistic else max_q_value
                node.subtree_size = 1 + sum(child.subtree_size for child in children)
                node.height = 1 + max(child.height for child in children)
        self.max_depth = max(self.max_depth, self.root.height)

    def count_nodes_per_depth(self) -> list[int]:
        """Return the number of nodes that this decision generated at each depth from 1."""
        counts = Counter(node.depth - self.root.depth for node in self.generated_nodes)
        return [counts[depth] for depth in range(1, max(counts, default=0) + 1)]

    def advance_root(self, action: int) -> None:
        """Make the child by `action` the root, and begin the next decision."""
        previous_root = self.root
        self.root = previous_root.children.pop(action)
        self.root.parent = None
        # Reference cycles would keep the discarded nodes until the next garbage collection.
        for discarded in list(previous_root.iterate_descendants()):
            discarded.parent = None
        self._begin_decision()

    def _begin_decision(self) -> None:
        self.call_count = 0
        self.generated_nodes = []
        self.pruned_count = 0
        self.max_depth = 0
