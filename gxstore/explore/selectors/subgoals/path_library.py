"""The paths by which exits and reward sites have been reached, for other groups of cells to reuse."""

from collections.abc import Iterator
from typing import Any

from gxstore.engine.rng import Random, sample_item
from gxstore.features.ram_cells import split_key
from gxstore.trajectories.tree import Tree

EXEMPLARS_PER_GOAL = 16
MAX_PATH_STEPS = 120


class PathLibrary:
    def __init__(self, state: dict[str, Any]) -> None:
        # The keys of earlier nodes are under another spatial layout.
        self._first_node: int = state["first_node"]
        # By (room, goal), the latest nodes that had just passed that exit or collected that reward.
        self._exemplars: dict[tuple[int, int], list[int]] = state.get("exemplars", {})

    def state_dict(self) -> dict[str, Any]:
        return {"first_node": self._first_node, "exemplars": self._exemplars}

    def has_exemplars(self, room: int, goal: int) -> bool:
        return (room, goal) in self._exemplars

    def add_exemplar(self, room: int, goal: int, node: int) -> None:
        self._exemplars[room, goal] = [*self._exemplars.get((room, goal), []), node][-EXEMPLARS_PER_GOAL:]

    def sample_paths(
        self, room: int, goal: int, tree: Tree, random: Random
    ) -> Iterator[tuple[int, list[int]]]:
        """Yield each position that a random exemplar passed in the room, with its actions from there on."""
        node = sample_item(self._exemplars.get((room, goal), [0]), random)
        actions: list[int] = []
        while node > self._first_node and len(actions) < MAX_PATH_STEPS:
            actions = tree.get_edge_actions(node) + actions
            node = tree.get_parent(node)
            _, node_room, position = split_key(tree.get_key(node))
            if node < self._first_node or node_room != room:
                return
            yield position, actions
