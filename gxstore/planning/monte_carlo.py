"""Tree growth by sampling: Monte Carlo tree search, RTDP, and sampling from the policy."""

import random
from collections.abc import Callable, Generator
from math import log, sqrt

from gxstore.engine.rng import sample_integer, sample_item, sample_weighted_index
from gxstore.planning.action_selection import sample_argmax
from gxstore.planning.node import Node
from gxstore.planning.tree import Lookahead

# AlphaZero's Dirichlet noise at the root.
NOISE_FRACTION = 0.25
NOISE_CONCENTRATION = 0.03


def sample_policy_action(tree: Lookahead) -> None:
    """Generate the child of one action sampled from the policy, which is then the only choice."""
    if prior := tree.evaluator.get_prior(tree.root):
        action = sample_weighted_index(prior, tree.random)
    else:
        action = sample_integer(tree.action_count, tree.random)
    tree.get_child(tree.root, action)


def grow_rtdp(tree: Lookahead) -> Generator[None]:
    """Generate each child of the root, and estimate its value by one random walk."""
    for action in range(tree.action_count):
        child = tree.get_child(tree.root, action)
        child.value_estimate = tree.simulate_random_walk(child, tree.settings.walk_steps)
        yield


def grow_ucb1(tree: Lookahead) -> Generator[None]:
    def select_action(node: Node) -> int:
        if untried := [action for action in range(tree.action_count) if action not in node.children]:
            return sample_item(untried, tree.random)
        children = [node.children[action] for action in range(tree.action_count)]
        # Rounded, since logarithms differ in the last bit between machines.
        log_visit_count = round(log(sum(child.visit_count for child in children)), 9)
        coefficient = tree.settings.curiosity * (tree.max_absolute_return or 1)
        upper_bounds = [
            child.return_sum / child.visit_count + coefficient * sqrt(log_visit_count / child.visit_count)
            for child in children
        ]
        return sample_argmax(upper_bounds, tree.random)

    def evaluate_leaf(leaf: Node) -> float:
        if not tree.can_expand(leaf):
            return 0.0
        remaining_calls = tree.settings.calls_per_decision - tree.call_count
        return tree.simulate_random_walk(leaf, min(tree.settings.walk_steps, remaining_calls))

    return _run_simulations(tree, select_action, evaluate_leaf)


def grow_puct(tree: Lookahead) -> Generator[None]:
    """Run AlphaZero's search, for one player."""
    sample_gamma = random.Random(tree.random()).gammavariate

    def select_action(node: Node) -> int:
        prior = tree.evaluator.get_prior(node) or []
        if node is tree.root:
            noise = [sample_gamma(NOISE_CONCENTRATION, 1) for _ in prior]
            noise_scale = NOISE_FRACTION / (sum(noise) or 1)
            prior = [
                (1 - NOISE_FRACTION) * probability + noise_scale * sample
                for probability, sample in zip(prior, noise, strict=True)
            ]
        edges = {action: (child.visit_count, child.return_sum) for action, child in node.children.items()}
        coefficient = tree.settings.curiosity * sqrt(len(prior) + sum(count for count, _ in edges.values()))
        upper_bounds: list[float] = []
        for action, probability in enumerate(prior):
            visit_count, return_sum = edges.get(action, (0, 0.0))
            mean_return = (return_sum + node.value_estimate) / (visit_count + 1)
            upper_bounds.append(mean_return + coefficient * probability / (visit_count + 2))
        return sample_argmax(upper_bounds, tree.random)

    return _run_simulations(tree, select_action, lambda leaf: leaf.value_estimate)


def _run_simulations(
    tree: Lookahead, select_action: Callable[[Node], int], evaluate_leaf: Callable[[Node], float]
) -> Generator[None]:
    # A simulation that revisits a terminal node makes no call, so the budget also limits their number.
    for _ in range(tree.settings.calls_per_decision):
        if tree.is_budget_exhausted:
            return
        node = tree.get_child(tree.root, select_action(tree.root))
        while node.visit_count and tree.can_expand(node):
            node = tree.get_child(node, select_action(node))
        discounted_return = evaluate_leaf(node)
        while node.parent:
            discounted_return = node.reward + tree.settings.discount * discounted_return
            node.visit_count += 1
            node.return_sum += discounted_return
            tree.max_absolute_return = max(tree.max_absolute_return, abs(discounted_return))
            node = node.parent
        yield
