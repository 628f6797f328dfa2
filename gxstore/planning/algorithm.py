"""The planners' coordinator: it issues episodes, and trains at the end of each iteration."""

from collections.abc import Iterator
from math import fsum

from gxstore.engine.algorithm import RunContext
from gxstore.planning.episode import EpisodeResult, EpisodeTask
from gxstore.planning.state import PlanState
from gxstore.planning.training import recover_weights, train_networks
from gxstore.planning.welch import compute_welch_test
from gxstore.schemas.events.planning import EpisodeCompleted, IterationCompleted, IterationTimed, RootCreated
from gxstore.schemas.events.registry import Event


class PlanAlgorithm(PlanState):
    def propose(self, context: RunContext) -> Iterator[Event]:
        if not self.counters.rooted:
            yield RootCreated()
        elif self.is_training_due:
            event = self._complete_iteration(context)
            yield event
            yield IterationTimed(iteration=event.iteration, seconds=context.get_seconds())

    def create_task(self, task_id: int, context: RunContext) -> EpisodeTask:
        recover_weights(self.schedule.weights, context)
        return EpisodeTask(task_id, [context.weights[name] for name in self.schedule.weights])

    def merge(self, result: EpisodeResult, context: RunContext) -> Iterator[Event]:
        yield from result.decisions
        call_count = sum(decision.call_count for decision in result.decisions)
        yield EpisodeCompleted(
            episode=self.merged,
            iteration=self.schedule.interval if self.settings.is_learning else None,
            call_count=call_count,
            game_over=result.game_over,
            frames=self.frames + call_count * self.settings.frame_skip,
            parent=0,
            actions=[decision.action for decision in result.decisions],
            node=self.merged + 1,
            score=result.score,
            depth=len(result.decisions),
            terminated=result.terminated,
            truncated=result.truncated,
        )

    def _complete_iteration(self, context: RunContext) -> IterationCompleted:
        """Train, or restore the previous weights if the scores fell with p below `rejection_p`."""
        schedule = self.schedule
        t_statistic, p_value = (
            compute_welch_test(schedule.scores, schedule.reference) if schedule.reference else (None, None)
        )
        is_accepted = (
            t_statistic is None or p_value is None or t_statistic >= 0 or p_value >= self.settings.rejection_p
        )
        weights = schedule.fallback
        losses: dict[str, float] = {}
        if is_accepted:
            recover_weights(schedule.weights, context)
            files, losses = train_networks(self, context.weights, context)
            weights = context.weights.add(files)
        return IterationCompleted(
            iteration=schedule.interval,
            frames=self.frames,
            mean_score=fsum(schedule.scores) / len(schedule.scores),
            t_statistic=t_statistic,
            p_value=p_value,
            accepted=is_accepted,
            policy_loss=losses.get("policy"),
            value_loss=losses.get("value"),
            weights=weights,
        )
