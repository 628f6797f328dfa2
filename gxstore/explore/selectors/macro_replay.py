"""Replaying the actions from one reward to the next. Games without lives mostly start each point alike."""

from collections.abc import Iterator

from pydantic import Field

from gxstore.engine.rng import Random, sample_integer
from gxstore.explore.component import ComponentConfig, RolloutRequest, Selector
from gxstore.explore.requirements import RANDOM_POLICY, Requirement
from gxstore.explore.selectors.shortening import Shortening
from gxstore.trajectories.tree import Tree

MAX_MACRO_STEPS = 400
# Macros are taken from this many steps before a node.
HISTORY_STEPS = 3_200
MAX_SHIFT_STEPS = 4
REPEAT_COUNT = 3
STEPS_AFTER_MACRO = 10

# The actions from one positive reward to the next.
type Macro = tuple[int, ...]


class MacroReplay(Selector):
    """The first rollouts from the earliest cell of the level that is being shortened play known macros."""

    name = "macro-replay"
    switch = "macro_replay_count"
    requirements = (Requirement("shortening", Shortening.is_enabled), RANDOM_POLICY)

    class Config(ComponentConfig, frozen=True):
        macro_replay_count: int = Field(
            12, ge=0, le=1000, description="Rollouts from a level's earliest cell that replay a macro."
        )
        max_macro_count: int = Field(6, ge=1, le=1000, description="They use so many of the shortest macros.")

    config: Config

    def select(self, random: Random) -> RolloutRequest | None:
        archive = self.archive
        target = self.search.get_component(Shortening).find_target()
        if (
            not target
            or (attempt := archive.selections[target.earliest_index]) >= self.config.macro_replay_count
        ):
            return None
        index = target.earliest_index
        tree = self.search.context.get_tree()
        end_indices = (index, archive.get_terminal_index())
        nodes = [archive.node[end_index] for end_index in end_indices if end_index is not None]
        known = dict.fromkeys(macro for node in nodes for macro in iterate_macros(node, tree))
        macros = sorted(
            (macro for macro in known if len(macro) < target.deadline - archive.depth[index]), key=len
        )
        if not macros:
            return None
        actions = sample_macro(macros[: self.config.max_macro_count], attempt, random)
        prefix = actions * REPEAT_COUNT
        return RolloutRequest(
            index, len(actions) + STEPS_AFTER_MACRO, prefix, len(prefix) + STEPS_AFTER_MACRO
        )


def iterate_macros(node: int, tree: Tree) -> Iterator[Macro]:
    """Yield the macros on the path to `node`, latest first."""
    actions: list[int] = []
    step_count = 0
    while node and step_count < HISTORY_STEPS:
        edge_actions = tree.get_edge_actions(node)
        if actions or _is_rewarded(node, tree):
            actions = edge_actions + actions
        node = tree.get_parent(node)
        step_count += len(edge_actions)
        if actions and (not node or _is_rewarded(node, tree)):
            if len(actions) <= MAX_MACRO_STEPS:
                yield tuple(actions)
            actions = []


def sample_macro(macros: list[Macro], attempt: int, random: Random) -> list[int]:
    """Return each macro in turn and, on later attempts, each shifted by up to MAX_SHIFT_STEPS either way."""
    macro = macros[attempt % len(macros)]
    shift = sample_integer(2 * MAX_SHIFT_STEPS + 1, random) - MAX_SHIFT_STEPS if attempt >= len(macros) else 0
    return [*macro[:1] * shift, *macro[max(-shift, 0) :]]


def _is_rewarded(node: int, tree: Tree) -> bool:
    return tree.get_score(node) > tree.get_score(tree.get_parent(node))
