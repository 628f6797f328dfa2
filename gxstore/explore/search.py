"""Go-Explore's coordinator: it folds events, issues rollouts, and merges their candidates."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from gxstore.archive.cells import ArchiveEntry, ScoreLevel, make_cell_id
from gxstore.archive.state import ArchiveState
from gxstore.engine.algorithm import RunContext, Tables
from gxstore.engine.state_store import RestorePath
from gxstore.errors import GxError, UserCodeError
from gxstore.explore.component import Component, Maintenance, Representation
from gxstore.explore.core_settings import CoreSettings
from gxstore.explore.key_functions import create_key_function
from gxstore.explore.rebuilding import find_screen_path
from gxstore.explore.registry import ComponentSet
from gxstore.explore.rollout import RolloutResult, RolloutTask
from gxstore.explore.selection import Selection
from gxstore.explore.window import can_issue_rollout
from gxstore.features.cell_scheme import CellScheme, parse_cell_scheme
from gxstore.schemas.events import explore as events
from gxstore.schemas.events.registry import Event
from gxstore.simulators.games import is_atari
from gxstore.simulators.user_code import UserCode
from gxstore.store.plain_data import decode_data, encode_data

EVENT_METHODS = {
    events.RolloutIssued: "on_rollout_issued",
    events.RolloutMerged: "on_rollout_merged",
    events.CellDiscovered: "on_cell_discovered",
    events.CellUpdated: "on_cell_updated",
    events.ArchiveRebuilt: "on_archive_rebuilt",
    events.EntryReinserted: "on_entry_reinserted",
    events.FrameSampled: "on_frame_sampled",
    events.RoomCrossed: "on_room_crossed",
    events.RepresentationFitted: "on_representation_fitted",
}
ARCHIVE = "archive"


class GoExplore:
    """With `code` None it has no components, and folds only the archive."""

    context: RunContext

    def __init__(self, settings: CoreSettings, tables: Tables, code: UserCode | None) -> None:
        self.settings = settings
        saved = {row["name"]: row for row in tables["search"].to_pylist()} if tables else {}
        archive_state = saved[ARCHIVE]["state"] if saved else None
        self.state = ArchiveState(
            settings.has_score_levels, settings.batch or 1, tables.get("cells"), archive_state
        )
        self._counters = self.state.counters
        self._missing_code = {
            setting: names
            for setting, names in settings.get_code_names().items()
            if not set(code or ()) >= set(names)
        }
        components = ComponentSet([]) if code is None else ComponentSet.create(settings, code)
        self._components = components
        for component in components.components:
            component.search = self
            components.get_method(component, "initialize")()
            if row := saved.get(component.name):
                components.get_method(component, "load_state_dict")(decode_data(row["state"]))
        self._handlers: defaultdict[type, list[Callable[[Any], None]]] = defaultdict(list)
        for event_class, handler in self.state.get_handlers().items():
            self._handlers[event_class].append(handler)
        for event_class, method_name in EVENT_METHODS.items():
            self._handlers[event_class] += components.get_methods(method_name)
        self._selection = Selection(settings, self.state, components)
        self._maintenance = [
            (components.get_method(component, "is_due"), components.get_method(component, "maintain"))
            for component in components.filter_by_method("is_due", Maintenance)
        ]
        self._window_limits = components.get_methods("limit_window")
        self._admission_tests = components.get_methods("admits_cell")
        self._data_getters = self._get_methods_by_name("get_rollout_data")
        self._data_mergers = self._get_methods_by_name("merge_rollout_data")
        self._needs_start_screen = is_atari(settings.game) and any(
            component.needs_start_screen for component in components.components
        )

    @property
    def frames(self) -> int:
        return self._counters.frames

    @property
    def issued(self) -> int:
        return self._counters.issued

    @property
    def merged(self) -> int:
        return self._counters.merged

    @property
    def node_count(self) -> int:
        return self._counters.node_count

    def apply(self, event: Event) -> None:
        for handle_event in self._handlers[type(event)]:
            handle_event(event)

    def propose(self, context: RunContext) -> Iterator[Event]:
        self.context = context
        for setting, names in self._missing_code.items():
            raise GxError(f"These events need the {setting} {','.join(names)}. Fork the original run again.")
        if not self._counters.node_count:
            yield from self._create_root()
            return
        for is_due, maintain in self._maintenance:
            if is_due():
                if not self.state.pending:
                    yield from maintain()
                return
        if can_issue_rollout(self.settings, self.state, self._window_limits):
            yield self._selection.issue_rollout(len(context.simulator.actions))

    def create_task(self, task_id: int, context: RunContext) -> RolloutTask:
        request, start = self.state.pending[task_id]
        generation = self.state.generation
        screen_actions: list[int] = []
        if self._needs_start_screen and start.depth:
            ancestor, screen_actions = find_screen_path(context.get_tree(), start.node)
            path = context.states.get_restore_path(ancestor)
        else:
            path = RestorePath(context.states.get(start.node), [])
        data = {name: get_data(request) for name, get_data in self._data_getters.items()}
        return RolloutTask(
            request, start, path, screen_actions, generation.representation, generation.first_cell, data
        )

    def merge(self, result: RolloutResult, context: RunContext) -> Iterator[Event]:
        archive = self.state.archive
        request, start = self.state.pending[self._counters.merged]
        frames = self._counters.frames + len(result.actions) * self.settings.frame_skip
        yield from self._insert_candidates(result, frames, context)
        for name, data in result.data.items():
            yield from self._data_mergers[name](data, start.node, result.actions)
        step_counts = {
            archive.first_cell + index: step_count
            for cell_id, step_count in result.step_counts.items()
            if (index := archive.indices.get(cell_id)) is not None
        }
        yield events.RolloutMerged(
            rollout_id=request.rollout_id,
            frames=frames,
            cell=request.cell,
            node=start.node,
            strategy=request.strategy,
            stop_reason=result.stop_reason,
            steps=len(result.actions),
            positive_reward_count=result.positive_reward_count,
            visited_cells=list(step_counts),
            step_counts=list(step_counts.values()),
            terminated=result.terminated,
            truncated=result.truncated,
        )

    def get_component[T: Component](self, component_class: type[T]) -> T:
        return self._components.get_component(component_class)

    def list_retained_entries(self) -> list[ArchiveEntry]:
        archive = self.state.archive
        tests = self._components.get_methods("retains_cell")
        return [
            archive.get_entry(index)
            for index in archive.iterate_state_indices()
            if not tests or any(test(archive.key[index], archive.level[index]) for test in tests)
        ]

    def needs_screen_for_keys(self, scheme: CellScheme) -> bool:
        if scheme.is_custom and is_atari(self.settings.game):
            return self.get_component(Representation).needs_screen
        return scheme.grid is not None

    def get_metrics(self) -> dict[str, Any]:
        archive = self.state.archive
        terminal_index = archive.get_terminal_index()
        return {
            "frames": self._counters.frames,
            "best_score": self._counters.best_score,
            "best_finished_score": None if terminal_index is None else archive.score[terminal_index],
            "cells": len(archive),
            "nodes": self._counters.node_count,
            "explorations": self._counters.merged,
        }

    def to_snapshot(self) -> dict[str, pa.Table]:
        states = {ARCHIVE: self.state.serialize()}
        for name, get_state_dict in self._get_methods_by_name("state_dict").items():
            try:
                states[name] = encode_data(get_state_dict())
            except (TypeError, OverflowError) as error:
                raise UserCodeError(
                    f"{name}.state_dict() cannot be stored: {error}. "
                    "Use numbers, text, bytes, lists, dictionaries and numeric arrays."
                ) from None
        search = pa.table({"name": list(states), "state": list(states.values())})
        return {"cells": self.state.archive.to_table(), "search": search}

    def get_needed_nodes(self) -> Sequence[int]:
        return [*self.state.archive.node, *(rollout.start.node for rollout in self.state.pending.values())]

    def get_needed_weights(self) -> Sequence[str]:
        return []

    def estimate_memory(self) -> dict[str, int]:
        sizes = {
            name: int(estimate()) for name, estimate in self._get_methods_by_name("estimate_memory").items()
        }
        return self.state.archive.estimate_memory() | sizes

    def _get_methods_by_name(self, method_name: str) -> dict[str, Callable[..., Any]]:
        components = self._components.filter_by_method(method_name)
        return {
            component.name: self._components.get_method(component, method_name) for component in components
        }

    def _insert_candidates(self, result: RolloutResult, frames: int, context: RunContext) -> Iterator[Event]:
        """Yield a node for each candidate that wins its cell. Each is the child of the one before."""
        archive = self.state.archive
        request, start = self.state.pending[self._counters.merged]
        parent = start.node
        parent_step = 0
        for (
            step_index,
            kind,
            key,
            score,
            score_level,
            level_lives,
            lives,
            survival_steps,
            _,
            state,
        ) in result.candidates:
            depth = start.depth + step_index
            index = archive.indices.get(make_cell_id(kind, key, score_level, level_lives))
            if index is not None and (score, lives, survival_steps, -depth) <= archive.get_rank(index):
                continue
            if kind == events.STATE and not self._admits_cell(key, ScoreLevel(score_level, level_lives)):
                continue
            node = self._counters.node_count
            context.states.add(state)
            if index is None:
                event_class: Any = events.CellDiscovered
                cell_fields = {"cell": archive.first_cell + len(archive)}
            else:
                event_class = events.CellUpdated
                cell_fields = {"cell": archive.first_cell + index, "replaced_node": archive.node[index]}
                self._release_state(archive.node[index], context)
            yield event_class(
                rollout_id=request.rollout_id,
                frames=frames,
                parent=parent,
                actions=result.actions[parent_step:step_index],
                node=node,
                score=score,
                depth=depth,
                score_level=score_level,
                level_lives=level_lives,
                tie_break_lives=lives,
                survival_steps=survival_steps,
                cell_kind=kind,
                key=key,
                **cell_fields,
            )
            parent = node
            parent_step = step_index

    def _admits_cell(self, key: int, level: ScoreLevel) -> bool:
        for admits_cell in reversed(self._admission_tests):
            if admits_cell(key, level):
                return True
        return not self._admission_tests

    def _release_state(self, node: int, context: RunContext) -> None:
        context.states.release(node)
        # With score levels, a third of all nodes are replaced within seconds, so they are not worth storing.
        if node and self.settings.has_score_levels and not self._needs_start_screen:
            context.states.discard(node)

    def _create_root(self) -> Iterator[Event]:
        simulator = self.context.simulator
        description = self.get_component(Representation).get_description()
        simulator.reset()
        key = create_key_function(
            parse_cell_scheme(description, self.settings.game), self._components, simulator
        )()
        self.context.states.add(self.context.states.codec.pack(simulator.clone()))
        yield events.ArchiveRebuilt(frames=0, first_cell=0, representation=description, cause="start")
        yield events.CellDiscovered(
            rollout_id=None,
            frames=0,
            parent=None,
            actions=[],
            node=0,
            score=0.0,
            depth=0,
            score_level=0.0,
            level_lives=0,
            tie_break_lives=0,
            survival_steps=0,
            cell=0,
            cell_kind=events.STATE,
            key=key,
        )
