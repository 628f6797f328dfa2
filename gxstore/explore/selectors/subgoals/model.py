"""What the subgoal selector has learned under one spatial layout, and its current subgoals."""

from itertools import pairwise
from typing import Any

from gxstore.archive.cells import Archive
from gxstore.engine.rng import Random
from gxstore.explore.selectors.samplers import SumTree
from gxstore.explore.selectors.subgoals.coverage import CoverageIndex
from gxstore.explore.selectors.subgoals.displacement_model import DisplacementModel
from gxstore.explore.selectors.subgoals.goals import RANDOM_GOAL, Subgoal, iterate_subgoals
from gxstore.explore.selectors.subgoals.path_library import PathLibrary
from gxstore.explore.selectors.subgoals.room_graph import RoomGraph
from gxstore.features.ram_cells import ROOM_UNIT, compute_offset
from gxstore.schemas.events.explore import STATE, RolloutIssued, RolloutMerged

# A subgoal's weight is its priority / (ATTEMPT_PRIOR + its attempts) ** 2.
ATTEMPT_PRIOR = 10
WEIGHT_UNIT = 2**32
# The subgoals are listed again after so many rollouts, plus one for each so many coverage entries.
MIN_REFRESH_INTERVAL = 8
ENTRIES_PER_ROLLOUT = 200


class SubgoalModel:
    def __init__(self, archive: Archive, state: dict[str, Any]) -> None:
        self.coverage = CoverageIndex(archive)
        self.graph = RoomGraph(state.get("graph", {}))
        self.paths = PathLibrary(state["paths"])
        self.displacements = DisplacementModel(state.get("displacements", {}))
        # Since an inventory last entered a room for the first time.
        self.rollouts_since_new_room: int = state.get("rollouts_since_new_room", 0)
        self._refresh_countdown: int = state.get("refresh_countdown", 0)
        self._attempt_counts: dict[int | None, int] = state.get("attempt_counts", {})
        self._set_subgoals([Subgoal(*subgoal) for subgoal in state.get("subgoals", [])])

    def state_dict(self) -> dict[str, Any]:
        return {
            "graph": self.graph.state_dict(),
            "paths": self.paths.state_dict(),
            "displacements": self.displacements.totals,
            "rollouts_since_new_room": self.rollouts_since_new_room,
            "refresh_countdown": self._refresh_countdown,
            "attempt_counts": self._attempt_counts,
            "subgoals": self.subgoals,
        }

    def replace_archive(self, archive: Archive) -> None:
        """Follow a rebuild that keeps the meaning of rooms and positions."""
        self.graph.retain_levels(set(self.coverage.archive.level))
        self.coverage = CoverageIndex(archive)

    def sample_subgoal(self, random: Random) -> Subgoal:
        return self.subgoals[self._weights.sample_index(random)]

    def record_attempt(self, subgoal_id: int | None) -> None:
        if (slot := self._slots.get(subgoal_id)) is not None:
            self._attempt_counts[subgoal_id] = self._attempt_counts.get(subgoal_id, 0) + 1
            self._update_weight(slot)

    def record_rollout(self, request: RolloutIssued, event: RolloutMerged, in_flight_count: int) -> None:
        archive = self.coverage.archive
        indices = (cell - archive.first_cell for cell in (request.cell, *event.visited_cells))
        path = [index for index in indices if archive.kind[index] == STATE]
        self.graph.record_collections(archive, path)
        self._record_exemplars(request.rollout_id, path)
        if request.subgoal_id is not None:
            self._record_displacement(request, path)
            slot = self._slots.get(request.subgoal_id)
            if event.positive_reward_count and slot is not None and self.subgoals[slot].goal == RANDOM_GOAL:
                # More rewards may follow, in a level too low for other selectors.
                self._attempt_counts.pop(request.subgoal_id, None)
                self._update_weight(slot)
        self._refresh_countdown -= 1
        self.rollouts_since_new_room += 1
        if self._refresh_countdown < 0 and self.graph.has_rooms:
            # With a wide window, a new list would be out of date before its first result anyway.
            cost = self.coverage.count_entries() // ENTRIES_PER_ROLLOUT
            self._refresh_countdown = MIN_REFRESH_INTERVAL + max(cost, in_flight_count)
            self._set_subgoals(list(iterate_subgoals(self.coverage, self.graph)))

    def _record_exemplars(self, rollout_id: int, path: list[int]) -> None:
        archive = self.coverage.archive
        won_indices = [index for index in path[1:] if archive.exploration[index] == rollout_id]
        for previous, index in pairwise([*path[:1], *sorted(won_indices, key=archive.node.__getitem__)]):
            if goal := self.graph.find_goal_between(archive, previous, index):
                self.paths.add_exemplar(*goal, archive.node[index])

    def _record_displacement(self, request: RolloutIssued, path: list[int]) -> None:
        """Attribute the move over the first two new cells to the first action of the prefix but the no-op."""
        if action := next(filter(None, request.action_prefix), 0):
            keys = self.coverage.archive.key
            start = keys[path[0]]
            next_keys = [keys[index] for index in path[1:4] if keys[index] != start][:2]
            end = next_keys[-1] if next_keys and next_keys[-1] // ROOM_UNIT == start // ROOM_UNIT else start
            self.displacements.record_displacement(action, compute_offset(start % ROOM_UNIT, end % ROOM_UNIT))

    def _set_subgoals(self, subgoals: list[Subgoal]) -> None:
        self.subgoals = list({subgoal.subgoal_id: subgoal for subgoal in subgoals}.values())
        self._slots: dict[int | None, int] = {
            subgoal.subgoal_id: slot for slot, subgoal in enumerate(self.subgoals)
        }
        self._attempt_counts = {
            key: count for key, count in self._attempt_counts.items() if key in self._slots
        }
        self._weights = SumTree()
        for _ in self.subgoals:
            self._update_weight(self._weights.append())

    def _update_weight(self, slot: int) -> None:
        subgoal = self.subgoals[slot]
        penalty = (ATTEMPT_PRIOR + self._attempt_counts.get(subgoal.subgoal_id, 0)) ** 2
        self._weights.set_weight(slot, subgoal.priority * WEIGHT_UNIT // penalty + 1)
