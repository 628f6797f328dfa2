"""Restarting from a random node of the best finished episode, when every active level ends in game over.

With frequent rewards, the levels from before a fatal mistake have long been evicted.
"""

from collections.abc import Iterator
from math import inf
from typing import Any

from pydantic import Field

from gxstore.archive.cells import ArchiveEntry, Elite
from gxstore.engine.rng import create_random_stream, sample_item
from gxstore.engine.settings import Count
from gxstore.explore.component import ComponentConfig, Maintenance
from gxstore.explore.rebuilding import rebuild_archive
from gxstore.explore.requirements import SCORE_LEVELS
from gxstore.explore.selectors.score_levels import ScoreLevelSelector
from gxstore.schemas.events.explore import TERMINAL, ArchiveRebuilt, RolloutIssued, RolloutMerged
from gxstore.schemas.events.registry import Event


class Restarts(Maintenance):
    name = "restarts"
    switch = "restart_after_rollouts"
    requirements = (SCORE_LEVELS,)

    class Config(ComponentConfig, frozen=True):
        restart_after_rollouts: Count | None = Field(
            None, ge=1, description="Leave a dead end after so many rollouts without an improvement."
        )
        max_restart_subgoal_fraction: float = Field(
            0.1, ge=0, le=1, description="No restart once this fraction of all rollouts has had a subgoal."
        )
        no_lives_restart_divisor: int = Field(
            4, ge=1, description="Divides restart_after_rollouts in games without lives."
        )

    config: Config

    def initialize(self) -> None:
        self._levels = self.search.get_component(ScoreLevelSelector)
        self._has_no_life_counter = self.settings.has_no_life_counter
        self._subgoal_rollout_count = 0
        # The best level score from which a rollout that stops at failures has reached the episode's end.
        self._best_ending_score = -inf

    def state_dict(self) -> dict[str, Any]:
        return {
            "subgoal_rollout_count": self._subgoal_rollout_count,
            "best_ending_score": self._best_ending_score,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._subgoal_rollout_count = state["subgoal_rollout_count"]
        self._best_ending_score = state["best_ending_score"]

    def on_rollout_issued(self, event: RolloutIssued) -> None:
        self._subgoal_rollout_count += event.subgoal_id is not None

    def on_rollout_merged(self, event: RolloutMerged) -> None:
        state = self.search.state
        if (
            event.visited_cells
            and state.archive.kind[event.visited_cells[-1] - state.archive.first_cell] == TERMINAL
        ):
            request, start = state.merged_rollout
            if not request.ignore_life_loss:
                self._best_ending_score = max(start.score_level, self._best_ending_score)

    def on_archive_rebuilt(self, event: ArchiveRebuilt) -> None:
        self._best_ending_score = -inf

    def is_due(self) -> bool:
        """The threshold grows by a quarter at each restart, so a hard obstacle gets its time."""
        state = self.search.state
        counters = state.counters
        multiplier = self.config.no_lives_restart_divisor if self._has_no_life_counter else 1
        rollout_count = multiplier * counters.rollouts_since_improvement
        threshold = self.config.restart_after_rollouts or inf
        if rollout_count * 4**counters.restart_count <= threshold * 5**counters.restart_count:
            return False
        terminal_index = state.archive.get_terminal_index()
        if terminal_index is None or state.generation.best_index is None:
            return False
        if self._has_no_life_counter:
            return self._best_ending_score >= self._levels.get_best_level().score
        # While the root's level is active, selection falls back to earlier states by itself.
        can_fall_back = not self._levels.is_full() and not counters.restart_count
        has_ended = state.archive.score[terminal_index] >= state.archive.score[state.generation.best_index]
        uses_subgoals = (
            self._subgoal_rollout_count >= self.config.max_restart_subgoal_fraction * counters.merged
        )
        return has_ended and not can_fall_back and not uses_subgoals

    def maintain(self) -> Iterator[Event]:
        tree = self.search.context.get_tree()
        path = tree.get_path(self.archive.node[self.archive.get_terminal_index() or 0])
        node = sample_item(
            path[:-1], create_random_stream(self.settings.seed, self.counters.merged, "retreat")
        )
        elite = Elite(node, tree.get_score(node), int(tree.depths[node]), score_level=tree.get_score(node))
        return rebuild_archive(self, "restart", [ArchiveEntry(key=0, elite=elite)], self.scheme.description)
