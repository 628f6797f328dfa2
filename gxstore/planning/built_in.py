"""The built-in planners, by the value of the setting `planner`."""

from gxstore.planning import action_selection, monte_carlo, width
from gxstore.planning.hierarchy import grow_hierarchy
from gxstore.planning.planner import Planner


class BreadthFirst(Planner):
    grow_tree = staticmethod(width.grow_breadth_first)


class RolloutIw(Planner):
    grow_tree = staticmethod(width.grow_rollout_iw)


class Uct(Planner):
    grow_tree = staticmethod(monte_carlo.grow_ucb1)
    select_action = staticmethod(action_selection.select_by_mean_return)


class Rtdp(Planner):
    grow_tree = staticmethod(monte_carlo.grow_rtdp)


class PolicySampling(Planner):
    grow_tree = staticmethod(monte_carlo.sample_policy_action)


class PiIw(RolloutIw):
    select_action = staticmethod(action_selection.select_by_value_with_target)


class PiIwPlus(Planner):
    optimistic_backup = True
    grow_tree = staticmethod(width.grow_rollout_iw_with_reinsertion)
    select_action = staticmethod(action_selection.select_by_softmax)


class PiHiw(PiIwPlus):
    grow_tree = staticmethod(grow_hierarchy)


class AlphaZero(Planner):
    grow_tree = staticmethod(monte_carlo.grow_puct)
    select_action = staticmethod(action_selection.select_by_visit_count)


BUILT_IN_PLANNERS: dict[str, type[Planner]] = {
    "iw": BreadthFirst,
    "bfs": BreadthFirst,
    "riw": RolloutIw,
    "mcts": Uct,
    "rtdp": Rtdp,
    "random": PolicySampling,
    "cpl": RolloutIw,
    "n-cpl": RolloutIw,
    "pi-iw": PiIw,
    "pi-iw-plus": PiIwPlus,
    "pi-hiw": PiHiw,
    "alphazero": AlphaZero,
}
