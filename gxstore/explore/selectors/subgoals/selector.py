"""Rollouts aimed at a position in a room.

Without them, each reward has the search revisit every room at random.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from pydantic import Field

from gxstore.archive.cells import ScoreLevel
from gxstore.engine.rng import Random, sample_integer, sample_weighted_index
from gxstore.explore.component import ComponentConfig, RolloutRequest, Selector
from gxstore.explore.modifiers.noop_starts import NOOP
from gxstore.explore.requirements import POSITIONS, RANDOM_POLICY, SCORE_LEVELS
from gxstore.explore.selectors.subgoals import goals
from gxstore.explore.selectors.subgoals.coverage import BYTES_PER_ENTRY, CellsByPosition, list_frontier
from gxstore.explore.selectors.subgoals.model import SubgoalModel
from gxstore.explore.step import Step
from gxstore.features.cell_scheme import parse_cell_scheme
from gxstore.features.ram_cells import (
    ROOM_UNIT,
    RamLayout,
    compute_distance,
    compute_offset,
    is_transition_step,
)
from gxstore.schemas.events import explore as events

# Without a new room, the subgoal probability decays to a third on this scale of rollouts.
DECAY_ROLLOUTS = 1_000
MAX_SUBGOAL_DRAWS = 4
MAX_NOOP_STEPS = 32
# A steered prefix has so many actions, each held for up to MAX_SEGMENT_STEPS.
SEGMENT_COUNT = 3
MAX_SEGMENT_STEPS = 16
STEPS_AFTER_PREFIX = 20
UNSTEERED_STEPS = 45
# A reused path's weight is divided by this plus its steps.
PATH_STEPS_PRIOR = 10


class Assignment(NamedTuple):
    subgoal_id: int
    room: int
    goal: int
    starts: CellsByPosition
    # One of the start cells, and the actions that led another node from its position to the goal.
    path: tuple[int, list[int]] | None


class SubgoalSelector(Selector):
    """It also admits a cell in an evicted level, unless a better level has its position and inventory."""

    name = "subgoals"
    version = 2
    switch = "subgoal_probability"
    requirements = (SCORE_LEVELS, POSITIONS, RANDOM_POLICY)

    class Config(ComponentConfig, frozen=True):
        subgoal_probability: float = Field(
            0.9,
            ge=0,
            le=1,
            description="The highest probability that a rollout has a subgoal, in games with rooms.",
        )
        subgoal_ramp_rollouts: int = Field(
            100, ge=1, description="It has half of that after so many rollouts without an improvement."
        )
        path_reuse_probability: float = Field(
            0.7, ge=0, le=1, description="Of reusing a known path to the goal."
        )
        subgoal_noop_probability: float = Field(0.55, ge=0, le=1, description="Of beginning with no-ops.")
        subgoal_steering_probability: float = Field(
            0.8, ge=0, le=1, description="Of steering, without a path."
        )
        subgoal_ignore_life_loss_probability: float = Field(
            0.03, ge=0, le=1, description="At full stagnation, of ignoring lost lives, without a path."
        )

    config: Config

    def initialize(self) -> None:
        self._load_model(None)

    def state_dict(self) -> dict[str, Any]:
        return {"model": self._model and self._model.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._load_model(state["model"])

    def estimate_memory(self) -> int:
        return BYTES_PER_ENTRY * self._model.coverage.count_entries() if self._model else 0

    def on_archive_rebuilt(self, event: events.ArchiveRebuilt) -> None:
        previous_layout = self._get_spatial_layout(self.search.state.previous_representation)
        if self._model and previous_layout == self._get_spatial_layout(event.representation):
            self._model.replace_archive(self.archive)
        else:
            self._load_model(None)

    def on_cell_discovered(self, event: events.CellDiscovered) -> None:
        if (model := self._model) and event.cell_kind == events.STATE:
            is_new_room = model.coverage.add_cell(event.cell - model.coverage.archive.first_cell)
            model.rollouts_since_new_room *= not is_new_room

    def on_entry_reinserted(self, event: events.EntryReinserted) -> None:
        if (model := self._model) and event.cell_kind == events.STATE:
            model.coverage.add_cell(event.cell - model.coverage.archive.first_cell)

    def on_rollout_issued(self, event: events.RolloutIssued) -> None:
        if self._model:
            self._model.record_attempt(event.subgoal_id)

    def on_rollout_merged(self, event: events.RolloutMerged) -> None:
        if self._model:
            state = self.search.state
            self._model.record_rollout(state.merged_rollout.request, event, len(state.pending))

    def on_room_crossed(self, event: events.RoomCrossed) -> None:
        if self._model:
            self._model.graph.record_transition(event.from_key, event.to_key)

    def begin_rollout(self, step: Step) -> None:
        # The latest key that was not that of a transition step.
        self._stable_key = step.key
        self._transitions: list[tuple[int, int]] = []

    def observe_step(self, step: Step) -> None:
        if (
            step.key != self._stable_key
            and step.scheme.ram_layout
            and not is_transition_step(step.previous_key, step.key)
        ):
            if step.key // ROOM_UNIT != self._stable_key // ROOM_UNIT:
                self._transitions.append((self._stable_key, step.key))
            self._stable_key = step.key

    def end_rollout(self, step: Step) -> list[tuple[int, int]] | None:
        return self._transitions or None

    def merge_rollout_data(
        self, data: Any, start_node: int, actions: list[int]
    ) -> Iterator[events.RoomCrossed]:
        for from_key, to_key in data:
            if self._model and self._model.graph.is_new_transition(from_key, to_key):
                yield events.RoomCrossed(from_key=from_key, to_key=to_key)

    def admits_cell(self, key: int, level: ScoreLevel) -> bool:
        return self._model is not None and self._model.coverage.is_undominated(key, level)

    def retains_cell(self, key: int, level: ScoreLevel) -> bool:
        return self._model is not None and self._model.graph.has_rooms and self.admits_cell(key, level)

    def select(self, random: Random) -> RolloutRequest | None:
        config = self.config
        if not (model := self._model):
            return None
        idle_count = self.counters.rollouts_since_improvement
        # Subgoals that lead to no new room suggest that the rooms were misread.
        decay = (DECAY_ROLLOUTS + model.rollouts_since_new_room / 3) / (
            DECAY_ROLLOUTS + model.rollouts_since_new_room
        )
        if (
            random() * (idle_count + config.subgoal_ramp_rollouts)
            >= config.subgoal_probability * decay * idle_count
        ):
            return None
        if not (assignment := self._sample_assignment(model, random)):
            return None
        noops = (
            [NOOP] * sample_integer(MAX_NOOP_STEPS, random)
            if random() < config.subgoal_noop_probability
            else []
        )
        path = assignment.path if random() < config.path_reuse_probability else None
        index, actions = path or self._sample_steered_path(model, assignment, random)
        steps = len(actions) + STEPS_AFTER_PREFIX
        ignore_life_loss = False
        if not path:
            ignore_life_loss = (
                random() < config.subgoal_ignore_life_loss_probability * self.counters.stagnation
            )
            if random() >= config.subgoal_steering_probability:
                actions = []
                steps = UNSTEERED_STEPS
        return RolloutRequest(
            index,
            len(noops) + steps,
            noops + actions,
            ignore_life_loss=ignore_life_loss,
            subgoal_id=assignment.subgoal_id,
        )

    def _load_model(self, state: dict[str, Any] | None) -> None:
        """There is no model while cells come from a grid, before the first calibration."""
        initial_state = {"paths": {"first_node": self.counters.node_count}}
        self._model = SubgoalModel(self.archive, state or initial_state) if self.scheme.ram_layout else None

    def _get_spatial_layout(self, description: str) -> RamLayout | None:
        layout = parse_cell_scheme(description, self.settings.game).ram_layout
        return layout and layout.get_spatial_layout()

    def _sample_assignment(self, model: SubgoalModel, random: Random) -> Assignment | None:
        """A goal whose known paths cross none of the start cells is probably blocked, so it is redrawn."""
        assignment = None
        for _ in range(MAX_SUBGOAL_DRAWS if model.subgoals else 0):
            subgoal_id, _, group, room, goal, site_id = model.sample_subgoal(random)
            if not (starts := goals.get_start_cells(model.coverage, model.graph, group, room, site_id)):
                return None
            if goal == goals.RANDOM_GOAL:
                frontier = list_frontier(starts)
                weights = [
                    goals.compute_frontier_priority(model.coverage, room, position)
                    + goals.MIN_FRONTIER_PRIORITY
                    for position in frontier
                ]
                goal = frontier[sample_weighted_index(weights, random)]
            assignment = Assignment(
                subgoal_id, room, goal, starts, self._sample_known_path(model, room, goal, starts, random)
            )
            if assignment.path or not model.paths.has_exemplars(room, goal):
                break
        return assignment

    def _sample_known_path(
        self, model: SubgoalModel, room: int, goal: int, starts: CellsByPosition, random: Random
    ) -> tuple[int, list[int]] | None:
        archive = self.archive
        sampled = model.paths.sample_paths(room, goal, self.search.context.get_tree(), random)
        paths = [(starts[position], actions) for position, actions in sampled if position in starts]
        weights = [
            (1 + archive.survival_steps[index])
            / ((1 + archive.selections[index]) ** 2 * (PATH_STEPS_PRIOR + len(actions)))
            for index, actions in paths
        ]
        return paths[sample_weighted_index(weights, random)] if paths else None

    def _sample_steered_path(
        self, model: SubgoalModel, assignment: Assignment, random: Random
    ) -> tuple[int, list[int]]:
        """Return a start cell, and a few held actions that have moved the player towards the goal before."""
        position = self._sample_start_position(assignment, random)
        action_count = len(self.search.context.simulator.actions)
        generated = model.displacements.generate_actions(
            compute_offset(position, assignment.goal), action_count, random
        )
        actions = []
        for action in islice(generated, SEGMENT_COUNT):
            actions += [action] * (1 + sample_integer(MAX_SEGMENT_STEPS, random))
        return assignment.starts[position], actions

    def _sample_start_position(self, assignment: Assignment, random: Random) -> int:
        """Prefer rarely seen cells near the goal. Better levels further back would take all the attempts."""
        archive = self.archive
        distances = [
            (compute_distance(position, assignment.goal), index)
            for position, index in assignment.starts.items()
        ]
        min_distance, nearest = min(distances)
        weights = [
            (archive.level[index] <= archive.level[nearest])
            * (1 + archive.survival_steps[index])
            / ((1 + archive.seen[index] + archive.selections[index]) * (2 + distance - min_distance)) ** 4
            for distance, index in distances
        ]
        return list(assignment.starts)[sample_weighted_index(weights, random)]
