"""The episode loop of every planner: grow the tree, back up values, play an action, and keep its subtree."""

from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from gxstore.engine.rng import create_random_stream
from gxstore.planning.action_selection import ActionChoice, map_root_children
from gxstore.planning.built_in import BUILT_IN_PLANNERS, PolicySampling
from gxstore.planning.context import PlannerContext
from gxstore.planning.node import Evaluator
from gxstore.planning.planner import Planner
from gxstore.planning.tree import Lookahead
from gxstore.planning.user_planner import UserPlanner
from gxstore.schemas.events.planning import ActionSelected
from gxstore.simulators.user_code import create_untrusted_code_error
from gxstore.workers.protocol import TaskProgress


class EpisodeResult(NamedTuple):
    decisions: list[ActionSelected]
    score: float
    # Whether the simulator ended the episode, by termination or by truncation.
    game_over: bool
    terminated: bool
    # By the simulator's time limit, or by `max_decisions`.
    truncated: bool


class EpisodeTask(NamedTuple):
    episode: int
    # One safetensors file per network. Empty before the first training.
    weights: list[bytes]

    def __str__(self) -> str:
        return f"episode {self.episode}"

    def run(self, context: PlannerContext) -> Generator[TaskProgress, None, EpisodeResult]:
        settings = context.settings
        planner = _create_planner(context)
        decisions: list[ActionSelected] = []
        score = 0.0
        call_count = 0
        with self._open_evaluator(context) as evaluator:
            tree = Lookahead(context, evaluator, create_random_stream(settings.seed, self.episode, "episode"))
            while len(decisions) < settings.max_decisions and not tree.root.done:
                message = f"{self} at decision {len(decisions):,}, score {score:,.10g}"
                for _ in planner.grow_tree(tree) or ():
                    yield TaskProgress((call_count + tree.call_count) * settings.frame_skip, message)
                choice = _select_action(planner, tree)
                decision = self._create_event(len(decisions), choice, tree)
                decisions.append(decision)
                score += decision.reward
                call_count += tree.call_count
                tree.advance_root(choice.action)
                yield TaskProgress(call_count * settings.frame_skip, message)
        return EpisodeResult(
            decisions=decisions,
            score=score,
            game_over=bool(tree.root.done),
            terminated=bool(tree.root.terminated),
            truncated=bool(tree.root.truncated or not tree.root.done),
        )

    def _create_event(self, decision: int, choice: ActionChoice, tree: Lookahead) -> ActionSelected:
        return ActionSelected(
            episode=self.episode,
            decision=decision,
            action=choice.action,
            reward=tree.root.children[choice.action].reward,
            call_count=tree.call_count,
            generated_count=len(tree.generated_nodes),
            pruned_count=tree.pruned_count,
            max_depth=tree.max_depth,
            nodes_per_depth=tree.count_nodes_per_depth(),
            action_values=[None if value is None else float(value) for value in choice.action_values],
            policy_target=list(choice.policy_target),
        )

    def _open_evaluator(self, context: PlannerContext) -> AbstractContextManager[Evaluator]:
        """Return the evaluator. A critical-path learner uses no network before its first training."""
        network_type = context.settings.network_type
        if not network_type or (network_type == "critical-path" and not self.weights):
            return nullcontext(Evaluator())
        from gxstore.planning.learning.evaluators import open_evaluator

        return open_evaluator(context, self.weights)


def _create_planner(context: PlannerContext) -> Planner:
    name = context.settings.planner
    if not context.settings.lookahead:
        return PolicySampling()
    if name in BUILT_IN_PLANNERS:
        return BUILT_IN_PLANNERS[name]()
    if name not in context.code:
        raise create_untrusted_code_error(f"the planner {name!r}", "--planner")
    return UserPlanner(context.code[name], name)


def _select_action(planner: Planner, tree: Lookahead) -> ActionChoice:
    """Back up `tree`, and return the choice of `planner`. The chosen child is generated if it is missing."""
    tree.back_up_values(planner.optimistic_backup)
    choice = planner.select_action(tree)
    action = choice.action if isinstance(choice, ActionChoice) else choice
    if action not in tree.root.children:
        tree.get_child(tree.root, action)
        tree.back_up_values(planner.optimistic_backup)
    if isinstance(choice, ActionChoice):
        return choice
    return ActionChoice(action, map_root_children(tree, tree.get_q_value))
