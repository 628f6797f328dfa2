"""A planner's state, as a fold over its events."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from gxstore.engine.algorithm import Tables
from gxstore.planning.settings import PlanSettings
from gxstore.schemas.events import planning as events
from gxstore.schemas.events.registry import Event

MAX_IN_FLIGHT = 1_024
BYTES_PER_NUMBER = 32


class EpisodeRecord(NamedTuple):
    """The training data of one episode. Its frames are rebuilt by replaying `actions`."""

    actions: list[int]
    rewards: list[float]
    policies: list[list[float]]
    game_over: bool
    # None if the log does not record them. Such an episode keeps the value targets that it was trained
    # with, so that retraining reproduces the logged weights: `game_over` is terminal, and returns end at 0.
    terminated: bool | None = None
    truncated: bool | None = None

    @property
    def ends_in_terminal_state(self) -> bool:
        return self.game_over if self.terminated is None else self.terminated


@dataclass
class Counters:
    """Totals of the run. The field names are snapshot keys."""

    rooted: bool = False
    calls: int = 0
    decisions: int = 0
    total_score: float = 0.0
    best_score: float | None = None


@dataclass
class TrainingSchedule:
    """The current training iteration. The field names are snapshot keys."""

    # The iteration's index, and its episode scores and decision count so far.
    interval: int = 0
    scores: list[float] = field(default_factory=list)
    decisions: int = 0
    weights: list[str] = field(default_factory=list)
    # The previous iteration's scores, for the t-test, and its weights, which a rejection restores.
    reference: list[float] = field(default_factory=list)
    fallback: list[str] = field(default_factory=list)


class PlanState:
    # Every node is replayed from reset, so no states are stored.
    node_count = 0

    def __init__(self, settings: PlanSettings, tables: Tables) -> None:
        self.settings = settings
        snapshot = tables["search"].to_pylist()[0] if tables else {}
        self.frames = snapshot.get("frames", 0)
        self.merged = snapshot.get("merged", 0)
        self.counters = Counters(**snapshot.get("tally", {}))
        self.schedule = TrainingSchedule(
            **snapshot.get("schedule", {"weights": (settings.start_weights or "").split()})
        )
        self.episodes = [EpisodeRecord(**episode) for episode in snapshot.get("lessons", [])]
        self._pending_decisions: list[events.ActionSelected] = []
        self._update_issued()

    def apply(self, event: Event) -> None:
        match event:
            case events.ActionSelected():
                self._pending_decisions.append(event)
                return
            case events.RootCreated():
                self.counters.rooted = True
            case events.EpisodeCompleted():
                self._on_episode_completed(event)
            case events.IterationCompleted():
                self._on_iteration_completed(event)
        self._update_issued()

    @property
    def is_training_due(self) -> bool:
        settings = self.settings
        schedule = self.schedule
        is_full = (
            schedule.decisions > settings.interval and len(schedule.scores) >= settings.interval_episodes
        )
        return settings.is_learning and is_full

    def get_metrics(self) -> dict[str, Any]:
        counters = self.counters
        return {
            "frames": self.frames,
            "best_score": counters.best_score,
            "mean_score": counters.total_score / self.merged if self.merged else None,
            "episodes": self.merged,
            "decisions": counters.decisions,
            "calls": counters.calls,
        } | ({"intervals": self.schedule.interval} if self.settings.network_type else {})

    def to_snapshot(self) -> dict[str, pa.Table]:
        snapshot = {"frames": self.frames, "merged": self.merged, "tally": asdict(self.counters)}
        snapshot |= {
            "schedule": asdict(self.schedule),
            "lessons": [episode._asdict() for episode in self.episodes],
        }
        return {"search": pa.Table.from_pylist([snapshot])}

    def get_needed_nodes(self) -> Sequence[int]:
        return []

    def get_needed_weights(self) -> Sequence[str]:
        return [*self.schedule.weights, *self.schedule.fallback]

    def estimate_memory(self) -> dict[str, int]:
        number_count = sum(len(episode.actions) * (3 + len(episode.policies[0])) for episode in self.episodes)
        return {"training_episodes": BYTES_PER_NUMBER * number_count}

    def _update_issued(self) -> None:
        """Issue episodes speculatively. Those past the iteration's end are cancelled when it is reached."""
        self.issued = self.merged + (
            MAX_IN_FLIGHT if self.counters.rooted and not self.is_training_due else 0
        )

    def _on_episode_completed(self, event: events.EpisodeCompleted) -> None:
        counters = self.counters
        decisions = self._pending_decisions
        self._pending_decisions = []
        self.frames = event.frames
        self.merged += 1
        counters.calls += event.call_count
        counters.decisions += event.depth
        counters.total_score += event.score
        counters.best_score = (
            event.score if counters.best_score is None else max(counters.best_score, event.score)
        )
        if self.settings.is_learning:
            self.schedule.scores.append(event.score)
            self.schedule.decisions += event.depth
            self.episodes.append(
                EpisodeRecord(
                    actions=event.actions,
                    rewards=[decision.reward for decision in decisions],
                    policies=[decision.policy_target for decision in decisions],
                    game_over=event.game_over,
                    terminated=event.terminated,
                    truncated=event.truncated,
                )
            )

    def _on_iteration_completed(self, event: events.IterationCompleted) -> None:
        completed = self.schedule
        self.schedule = TrainingSchedule(completed.interval + 1, weights=event.weights)
        if not event.accepted:
            del self.episodes[-len(completed.scores) :]
        elif self.settings.rejection_p:
            self.schedule.reference = completed.scores
            self.schedule.fallback = completed.weights
        # Keep the latest episodes that fill the replay buffer. A critical-path learner keeps none.
        free_capacity = 0 if self.settings.network_type == "critical-path" else self.settings.replay
        kept: list[EpisodeRecord] = []
        while self.episodes and free_capacity > 0:
            kept.append(self.episodes.pop())
            free_capacity -= len(kept[-1].actions)
        self.episodes = kept[::-1]
