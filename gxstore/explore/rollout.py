"""The rollout loop: restore a state, then step until the episode, a termination or the length ends it."""

import operator
from typing import Any, NamedTuple

from gxstore.archive.cells import PRE_FAILURE_KEY, TERMINAL_CELL, TERMINAL_KEY, CellId, Elite
from gxstore.engine.state_store import RestorePath
from gxstore.errors import InvalidStepError, UserCodeError
from gxstore.explore.candidates import CandidateSet
from gxstore.explore.rollout_context import RolloutContext
from gxstore.explore.step import Step
from gxstore.schemas.events.explore import PRE_FAILURE, STATE, TERMINAL, RolloutIssued
from gxstore.simulators.protocol import play_actions


class RolloutResult(NamedTuple):
    actions: list[int]
    stop_reason: str
    terminated: bool
    truncated: bool
    positive_reward_count: int
    # The steps spent in each cell, in order of first visit.
    step_counts: dict[CellId, int]
    # The fields of each `Candidate`. Plain tuples unpickle several times faster.
    candidates: list[tuple[Any, ...]]
    # What each component's `end_rollout` returned, by component name.
    data: dict[str, Any]


class RolloutTask(NamedTuple):
    request: RolloutIssued
    start: Elite
    # `path` and then `screen_actions` lead to the start. Playing the latter redraws the screen.
    path: RestorePath
    screen_actions: list[int]
    representation: str
    first_cell: int
    data: dict[str, Any]

    def __str__(self) -> str:
        return f"exploration {self.request.rollout_id}"

    def run(self, context: RolloutContext) -> RolloutResult:
        compute_key = context.get_key_function(self.representation)
        step = self._begin_rollout(context)
        best_ranks = context.get_best_ranks(self.request.rollout_id, self.first_cell)
        candidates = CandidateSet(context.simulator.clone, best_ranks, self.start.depth)
        actions: list[int] = []
        step_counts: dict[CellId, int] = {}
        positive_reward_count = 0
        stop_reason = None

        while stop_reason is None:
            actions.append(action := self._select_action(step, context))
            terminated, truncated = self._take_action(action, step, context)
            positive_reward_count += step.reward > 0
            context.update_level(step)
            for check_step in context.termination_checks:
                stop_reason = check_step(step) or stop_reason
            if terminated or truncated:
                stop_reason = "terminated" if terminated else "truncated"
                step.has_failed = True
            if step.has_failed:
                break
            step.previous_key = step.key
            step.key = compute_key()
            cell_id = (step.key, step.score_level, step.level_lives)
            step_counts[cell_id] = step_counts.get(cell_id, 0) + 1
            if (tie_break := context.get_tie_break(step)) is not None:
                candidates.add(step, STATE, step.key, tie_break)
            for observe_step in context.step_observers:
                observe_step(step)
            if step.index >= step.last_index:
                stop_reason = stop_reason or "step-limit"

        data = {name: value for name, end in context.end_hooks.items() if (value := end(step)) is not None}
        if terminated or truncated:
            step_counts[TERMINAL_CELL] = 1
            candidates.add(step, TERMINAL, TERMINAL_KEY)
        elif step.has_failed and step.reward > 0:
            candidates.add(step, PRE_FAILURE, PRE_FAILURE_KEY)
        elif step.final_cell:
            candidates.add(step, *step.final_cell)
        end_index = (step.has_failed and step.failure_onset) or step.index
        return RolloutResult(
            actions=actions,
            stop_reason=str(stop_reason or "failure"),
            terminated=terminated,
            truncated=truncated,
            positive_reward_count=positive_reward_count,
            step_counts=step_counts,
            candidates=candidates.finalize(
                end_index, step.has_failed, context.candidate_finalizers, context.codec.pack
            ),
            data=data,
        )

    def _begin_rollout(self, context: RolloutContext) -> Step:
        scheme = context.get_scheme(self.representation)
        state = self.path.state
        if state is None or self.path.actions:
            # The restore below clears the screen, so that it does not depend on which states were stored.
            self.path.apply(context.simulator, context.codec)
            state = context.codec.pack(context.simulator.clone())
        context.restore_state(state, scheme)
        play_actions(context.simulator, self.screen_actions)
        step = Step(
            request=self.request,
            start=self.start,
            scheme=scheme,
            data=self.data,
            score=self.start.score,
            lives=context.count_lives(),
            key=context.get_key_function(self.representation)() if scheme.ram_layout else 0,
            score_level=self.start.score_level,
            level_lives=self.start.level_lives,
            last_index=self.request.steps,
        )
        for begin_rollout in context.begin_hooks:
            begin_rollout(step)
        return step

    def _select_action(self, step: Step, context: RolloutContext) -> int:
        if step.index < len(prefix := self.request.action_prefix):
            return prefix[step.index]
        action = context.select_action(step)
        action_count = len(context.simulator.actions)
        try:
            if 0 <= (index := int(operator.index(action))) < action_count:
                return index
        except TypeError:
            pass
        raise UserCodeError(
            f"The policy {context.policy_name} returned the action {action!r:.60}. "
            f"Return an integer from 0 to {action_count - 1}."
        )

    def _take_action(self, action: int, step: Step, context: RolloutContext) -> tuple[bool, bool]:
        """Step the simulator, update `step`, and return terminated and truncated."""
        step.index += 1
        step.action = action
        try:
            step.reward, terminated, truncated = context.simulator.step(action)
        except InvalidStepError as error:
            raise InvalidStepError(error.problem, self.start.depth + step.index, is_restored=False) from None
        step.score += step.reward
        lives = context.count_lives()
        step.failure_count = step.lives - lives
        step.lives = lives
        return terminated, truncated
