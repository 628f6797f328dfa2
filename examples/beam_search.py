"""Two planners: a function, and a class.

gxstore plan breakout --planner examples/beam_search.py:BeamSearch --episodes 2 --max-decisions 50
"""

from collections.abc import Generator

from gxstore.planning.planner import Lookahead, Planner


def search_one_step(tree: Lookahead) -> None:
    """Generate every child of the root. The action with the highest reward is then played."""
    for action in range(tree.action_count):
        tree.get_child(tree.root, action)


class BeamSearch(Planner):
    """Expand only the `beam_width` nodes of each depth that have the highest return."""

    version = 1
    beam_width = 3

    def grow_tree(self, tree: Lookahead) -> Generator[None]:
        beam = {tree.root: 0.0}
        while beam:
            returns = {}
            for node, path_return in beam.items():
                for action in range(tree.action_count):
                    if tree.is_budget_exhausted:
                        return
                    child = tree.get_child(node, action)
                    if tree.can_expand(child):
                        returns[child] = path_return + child.reward
                yield
            ranked = sorted(returns.items(), key=lambda item: (-item[1], tree.random()))
            beam = dict(ranked[: self.beam_width])
