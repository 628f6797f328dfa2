"""A node of the lookahead tree, and the interface that evaluates nodes."""

from collections.abc import Iterator, Sequence
from typing import Any


class Node:
    """A simulator state. `reward` is that of the step `action` from `parent`; `depth` counts from reset."""

    __slots__ = (
        *("parent", "action", "reward", "terminated", "truncated", "done", "depth", "serial_number"),
        *("children", "state", "features", "frames", "region", "prior", "value_estimate", "value"),
        *("subtree_size", "height", "visit_count", "return_sum"),
    )
    # The packed state, the source of its atoms, a network's input, and its cell for pi-HIW. They are unset
    # in a terminated node, and in a truncated node of a planner without networks.
    state: bytes
    features: Any
    frames: tuple[bytes, ...]
    region: int | None

    def __init__(
        self,
        parent: Node | None,
        action: int,
        reward: float,
        terminated: bool = False,
        truncated: bool = False,
        serial_number: int = 0,
    ) -> None:
        self.parent = parent
        self.action = action
        self.reward = reward
        self.terminated = terminated
        self.truncated = truncated
        # In both cases the node is a leaf. Only a terminated node always has the value 0.
        self.done = terminated or truncated
        self.serial_number = serial_number
        self.depth: int = parent.depth + 1 if parent else 0
        self.children: dict[int, Node] = {}
        self.prior: Sequence[float] | None = None
        # The expected return from this state: from a network or a random walk, and backed up.
        self.value_estimate = 0.0
        self.value = 0.0
        self.subtree_size = 1
        self.height = 0
        # Monte Carlo statistics of the simulations that took this node's action.
        self.visit_count = 0
        self.return_sum = 0.0

    def iterate_descendants(self) -> Iterator[Node]:
        stack = list(self.children.values())
        while stack:
            node = stack.pop()
            yield node
            stack += node.children.values()


class Evaluator:
    """The evaluator without networks: a uniform policy, and a value estimate of 0."""

    def evaluate_node(self, node: Node) -> None:
        """Process a new node that is not terminated."""

    def get_prior(self, node: Node) -> Sequence[float] | None:
        """Return the probability of each action at `node`, or None for a uniform policy."""
        return node.prior

    def evaluate_leaves(self, leaves: list[Node]) -> None:
        """Set `value_estimate` of the decision's new `leaves`, before the backup."""
