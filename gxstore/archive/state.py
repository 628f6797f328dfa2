"""The fold of Go-Explore's events into an archive. It needs no component, so reading a run needs none."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple

import pyarrow as pa

from gxstore.archive.cells import NO_ROLLOUT, Archive, Elite
from gxstore.archive.counters import ArchiveGeneration, SearchCounters
from gxstore.schemas.events.explore import (
    STATE,
    ArchiveRebuilt,
    CellDiscovered,
    CellUpdated,
    EntryReinserted,
    RepresentationFitted,
    RolloutIssued,
    RolloutMerged,
)
from gxstore.store.plain_data import decode_data, encode_data

# Raise it when the fold or its snapshot changes.
ARCHIVE_VERSION = 1


class PendingRollout(NamedTuple):
    """A rollout in flight, with its start. By the time it is merged, its cell may have another elite."""

    request: RolloutIssued
    start: Elite


class ArchiveState:
    """The archive, the counters and the rollouts in flight.

    Without `has_score_levels`, counts follow the published rules: an update resets `seen` and `selections`, a
    rollout's start cell counts as seen, and a cell found in the current batch of `batch_size` does not.
    """

    def __init__(
        self,
        has_score_levels: bool,
        batch_size: int,
        cells: pa.Table | None = None,
        saved: bytes | None = None,
    ) -> None:
        self._has_score_levels = has_score_levels
        self._batch_size = batch_size
        state = decode_data(saved) if saved else {}
        self.counters = SearchCounters(**state.get("counters", {}))
        self.generation = ArchiveGeneration(**state.get("generation", {}))
        self.archive = Archive(self.generation.first_cell, cells)
        pending = [
            PendingRollout(RolloutIssued(*request), Elite(*start))
            for request, start in state.get("pending", [])
        ]
        self.pending = {rollout.request.rollout_id: rollout for rollout in pending}
        # Valid while components handle the RolloutMerged or the ArchiveRebuilt event, respectively.
        self.merged_rollout: PendingRollout
        self.previous_archive = self.archive
        self.previous_representation = ""

    def get_handlers(self) -> dict[type, Callable[[Any], None]]:
        """Return the function that folds each event type."""
        return {
            RolloutIssued: self._issue_rollout,
            RolloutMerged: self._merge_rollout,
            CellDiscovered: self._discover_cell,
            CellUpdated: self._update_cell,
            RepresentationFitted: self._count_frames,
            ArchiveRebuilt: self._rebuild_archive,
            EntryReinserted: self._reinsert_entry,
        }

    def serialize(self) -> bytes:
        """Return all but the archive's cells."""
        return encode_data(
            {
                "counters": asdict(self.counters),
                "generation": asdict(self.generation),
                "pending": list(self.pending.values()),
            }
        )

    def _issue_rollout(self, event: RolloutIssued) -> None:
        archive = self.archive
        self.previous_archive = archive
        index = event.cell - archive.first_cell
        self.pending[event.rollout_id] = PendingRollout(event, archive.get_elite(index))
        self.counters.issued += 1
        archive.selections[index] += 1

    def _merge_rollout(self, event: RolloutMerged) -> None:
        archive = self.archive
        self.merged_rollout = self.pending.pop(event.rollout_id)
        self.counters.merged += 1
        self.counters.frames = event.frames
        self.counters.positive_reward_count += event.positive_reward_count
        step_counts = dict(zip(event.visited_cells, event.step_counts, strict=True))
        if not self._has_score_levels:
            step_counts.setdefault(event.cell, 0)
        batch_start = event.rollout_id - event.rollout_id % self._batch_size
        for cell, step_count in step_counts.items():
            index = cell - archive.first_cell
            archive.visits[index] += step_count
            archive.seen[index] += self._has_score_levels or archive.exploration[index] < batch_start

    def _discover_cell(self, event: CellDiscovered) -> None:
        self._record_node(event, len(self.archive))
        rollout_id = NO_ROLLOUT if event.rollout_id is None else event.rollout_id
        self.archive.add(event.cell_kind, event.key, _get_elite(event), rollout_id=rollout_id)

    def _update_cell(self, event: CellUpdated) -> None:
        archive = self.archive
        index = event.cell - archive.first_cell
        self._record_node(event, index)
        archive.replace_elite(index, _get_elite(event), event.rollout_id)
        if not self._has_score_levels:
            archive.seen[index] = 0
            archive.selections[index] = 0

    def _record_node(self, event: CellDiscovered | CellUpdated, index: int) -> None:
        """Call it before the archive changes."""
        generation = self.generation
        self.counters.record_node(event.score)
        generation.last_insertion_rollout = self.counters.merged
        best_index = generation.best_index
        if event.cell_kind == STATE and (best_index is None or event.score > self.archive.score[best_index]):
            generation.best_index = index
            generation.new_best_node = event.node or None

    def _count_frames(self, event: RepresentationFitted) -> None:
        self.counters.frames = event.frames

    def _rebuild_archive(self, event: ArchiveRebuilt) -> None:
        if event.cause == "restart":
            self.counters.record_restart()
        self.previous_archive = self.archive
        self.previous_representation = self.generation.representation
        self.archive = Archive(event.first_cell)
        self.generation = ArchiveGeneration(
            representation=event.representation,
            has_score_levels=self._has_score_levels,
            first_cell=event.first_cell,
            first_frame=event.frames,
            last_insertion_rollout=self.counters.merged,
        )

    def _reinsert_entry(self, event: EntryReinserted) -> None:
        """Entries arrive in order of rank, so the first ordinary one has the best score."""
        self.generation.reinserted_count += 1
        if self.generation.best_index is None and event.cell_kind == STATE:
            self.generation.best_index = len(self.archive)
        self.archive.add(
            event.cell_kind, event.key, _get_elite(event), event.seen_count, event.selection_count
        )


def _get_elite(event: CellDiscovered | CellUpdated | EntryReinserted) -> Elite:
    return Elite(
        event.node,
        event.score,
        event.depth,
        event.score_level,
        event.level_lives,
        event.tie_break_lives,
        event.survival_steps,
    )
