"""The public interface of a planner, which built-in planners and users' planners implement."""

from collections.abc import Generator

from gxstore.planning.action_selection import ActionChoice, select_by_value
from gxstore.planning.node import Node
from gxstore.planning.tree import Lookahead

__all__ = ["ActionChoice", "Lookahead", "Node", "Planner"]


class Planner:
    """A search that is run before each action. Each episode has its own instance, created without arguments.

    All randomness must come from `tree.random`, and no state may outlive the instance.
    """

    # Increment it when the planner's behaviour changes.
    version = 1
    # If True, a node's backed-up value is at least its own `value_estimate`.
    optimistic_backup = False

    def grow_tree(self, tree: Lookahead) -> Generator[None] | None:
        """Generate the nodes of one decision. In a generator, each `yield` lets the run report or stop."""
        raise NotImplementedError("a Planner must define grow_tree(self, tree)")

    def select_action(self, tree: Lookahead) -> int | ActionChoice:
        """Return the action to play. The values of `tree` are backed up."""
        if not tree.root.children:
            raise ValueError("the root has no child. Call tree.get_child, or return an action")
        return select_by_value(tree)
