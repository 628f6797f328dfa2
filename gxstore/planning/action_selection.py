"""Rules that select the action to play from a lookahead tree whose values are backed up."""

from collections.abc import Callable, Sequence
from math import exp
from typing import NamedTuple

from gxstore.engine.rng import Random, sample_item, sample_weighted_index
from gxstore.planning.node import Node
from gxstore.planning.tree import Lookahead

TIE_TOLERANCE = 1e-7
TEMPERATURE = 0.01
SAMPLED_DECISION_COUNT = 30


class ActionChoice(NamedTuple):
    action: int
    # One entry per action. None for an action without a child.
    action_values: Sequence[float | None]
    # The policy network's training target. Empty if the target is `action`.
    policy_target: Sequence[float] = ()


def sample_argmax(values: Sequence[float | None], random: Random) -> int:
    """Return the index of a maximum of `values`, with ties broken uniformly."""
    return sample_item(_find_argmax_indices(values), random)


def map_root_children(tree: Lookahead, function: Callable[[Node], float]) -> list[float | None]:
    """Return `function(child)` for each action at the root, or None where the child is not generated."""
    children = tree.root.children
    return [function(children[action]) if action in children else None for action in range(tree.action_count)]


def select_by_value(tree: Lookahead) -> ActionChoice:
    values = map_root_children(tree, tree.get_q_value)
    return ActionChoice(sample_argmax(values, tree.random), values)


def select_by_mean_return(tree: Lookahead) -> ActionChoice:
    values = map_root_children(tree, _get_mean_return)
    return ActionChoice(sample_argmax(values, tree.random), values)


def select_by_value_with_target(tree: Lookahead) -> ActionChoice:
    """Select as `select_by_value` does. The policy target is uniform over the actions of maximum value."""
    choice = select_by_value(tree)
    best_actions = _find_argmax_indices(choice.action_values)
    target = [(action in best_actions) / len(best_actions) for action in range(tree.action_count)]
    return choice._replace(policy_target=target)


def select_by_softmax(tree: Lookahead) -> ActionChoice:
    """Sample from a softmax of Q-value / TEMPERATURE + subtree size."""
    values = map_root_children(tree, tree.get_q_value)
    children = list(tree.root.children.values())
    probabilities = _compute_softmax(
        [tree.get_q_value(child) / TEMPERATURE + child.subtree_size for child in children]
    )
    target = _compute_softmax(
        [(tree.root.value_estimate if value is None else value) / TEMPERATURE for value in values]
    )
    return ActionChoice(children[sample_weighted_index(probabilities, tree.random)].action, values, target)


def select_by_visit_count(tree: Lookahead) -> ActionChoice:
    """Sample by visit count for the first SAMPLED_DECISION_COUNT decisions, and then take the maximum."""
    counts = [count or 0 for count in map_root_children(tree, lambda child: child.visit_count)]
    sample = sample_weighted_index if tree.root.depth < SAMPLED_DECISION_COUNT else sample_argmax
    return ActionChoice(
        action=sample(counts, tree.random),
        action_values=map_root_children(tree, _get_mean_return),
        policy_target=[count / sum(counts) for count in counts],
    )


def _find_argmax_indices(values: Sequence[float | None]) -> list[int]:
    threshold = max(value for value in values if value is not None) - TIE_TOLERANCE
    return [index for index, value in enumerate(values) if value is not None and value >= threshold]


def _get_mean_return(child: Node) -> float:
    return child.return_sum / child.visit_count


def _compute_softmax(logits: list[float]) -> list[float]:
    max_logit = max(logits)
    weights = [exp(logit - max_logit) for logit in logits]
    return [round(weight / sum(weights), 6) for weight in weights]
