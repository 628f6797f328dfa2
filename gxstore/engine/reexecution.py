"""Execution of logged transactions without writing, to check that the current code produces their events."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from types import GeneratorType
from typing import Any, NoReturn, cast

from gxstore.engine.algorithm import AlgorithmSpec, RunContext
from gxstore.engine.projection import Projection
from gxstore.engine.restorer import StateRestorer
from gxstore.engine.simulator_bundle import SimulatorBundle
from gxstore.engine.state_store import RestorePath
from gxstore.errors import MismatchError
from gxstore.schemas.events.engine import VersionsChanged
from gxstore.schemas.events.registry import EVENT_TYPES, Event, is_telemetry
from gxstore.store import reader
from gxstore.trajectories.tree import NO_PARENT, Tree, read_tree


class ReexecutionEnded(Exception):
    """The log is exhausted, the deadline has passed, or the next transaction is too costly to repeat."""


class ReplayedStates:
    """The interface of `StateStore` for a read-only run: each state comes from a replay."""

    def __init__(self, restorer: StateRestorer, bundle: SimulatorBundle) -> None:
        self._restorer = restorer
        self._simulator = bundle.simulator
        self.codec = bundle.codec

    def get(self, node: int) -> bytes:
        self._restorer.restore_node(node)
        return self.codec.pack(self._simulator.clone())

    def get_restore_path(self, node: int, extra_actions: Sequence[int] = ()) -> RestorePath:
        return RestorePath(None if node == NO_PARENT else self.get(node), [*extra_actions])

    def ignore(self, argument: object) -> None:
        """Nothing is stored."""

    add = release = discard = keep_only = ignore


class Reexecution:
    """Repeats the transactions after the position of `projection`, and implements their `RunContext`."""

    def __init__(
        self, spec: AlgorithmSpec, commit: reader.Commit, projection: Projection, bundle: SimulatorBundle
    ) -> None:
        self._spec = spec
        self._bundle = bundle
        self._projection = projection
        self._tree = read_tree(commit)
        self._logged_events: Iterator[Event] = (
            event for event in commit.read_events(projection.rows) if not is_telemetry(event)
        )
        self._task_contexts: dict[int, object] = {}
        self.simulator = bundle.simulator
        self.settings = projection.settings
        self.states = ReplayedStates(
            StateRestorer(commit, bundle, self._tree, use_stored_states=bool(bundle.identity)), bundle
        )
        manifest = commit.manifest
        self.weights = {
            name: reader.read_weights(commit.directory, manifest, name) for name in manifest.weights
        }

    def check_transaction(self, deadline: float) -> None:
        """Repeat the next transaction. Raises ReexecutionEnded if a task is unfinished at `deadline`."""
        if self._projection.get_changed_versions() or not self._has_all_code():
            self._end()
        if version_event := self._projection.create_version_event():
            if isinstance(logged := next(self._logged_events, None) or self._end(), VersionsChanged):
                self._projection.apply(logged)
                return
            # A log of format 1 has no such event.
            self._logged_events = chain([logged], self._logged_events)
            self._projection.logged_versions = json.loads(version_event.components)
        if not self._check_events(self._projection.algorithm.propose(cast(RunContext, self))):
            self.check_task(deadline)

    def check_task(self, deadline: float) -> Any:
        """Repeat the oldest task in flight and its merge, which must be next. Return its result."""
        algorithm = self._projection.algorithm
        context = cast(RunContext, self)
        result = algorithm.create_task(algorithm.merged, context).run(self._get_task_context())
        if isinstance(result, GeneratorType):
            result = _exhaust_generator(result, deadline)
        self._check_events(algorithm.merge(result, context))
        return result

    def get_tree(self) -> Tree:
        return self._tree

    def _end(self, *arguments: object) -> NoReturn:
        raise ReexecutionEnded

    map_tasks = iterate_events = _end
    journal = property(_end)

    def _has_all_code(self) -> bool:
        """Return whether the epoch's user code is loaded. A fork's origin may have used other code."""
        names = chain.from_iterable(self._projection.settings.get_code_names().values())
        return all(name in self._bundle.code for name in names)

    def _get_task_context(self) -> object:
        settings = self._projection.settings
        if id(settings) not in self._task_contexts:
            task_context = self._spec.set_up_worker(
                settings, self._bundle.factory, self._bundle.codec.reference, self._bundle.code
            )
            self._task_contexts = {id(settings): task_context}
        return self._task_contexts[id(settings)]

    def _check_events(self, events: Iterable[Event]) -> bool:
        """Compare each event with the log's, and apply it. Return whether there were any."""
        event_count = self._projection.events
        for event in events:
            if is_telemetry(event):
                continue
            logged = next(self._logged_events, None) or self._end()
            if isinstance(logged, VersionsChanged):
                self._end()
            if difference := _describe_difference(event, logged):
                raise MismatchError(f"event {self._projection.events} {difference}")
            self._projection.apply(logged)
        return self._projection.events > event_count


def _exhaust_generator(generator: Iterator[object], deadline: float) -> object:
    try:
        while time.monotonic() < deadline:
            next(generator)
    except StopIteration as stop:
        return stop.value
    raise ReexecutionEnded


def _describe_difference(event: Event, logged: Event) -> str | None:
    """Return how `event` differs from `logged`, ignoring the fields that format 1 did not record."""
    event_type = EVENT_TYPES[type(logged)]
    if type(event) is not type(logged):
        return f"was {event_type.kind!r}, and is now {EVENT_TYPES[type(event)].kind!r}"
    for name, logged_value, value in zip(event_type.columns, logged, event, strict=True):
        if logged_value != value and logged_value not in (None, "unknown"):
            return f"({event_type.kind}) had {name} = {logged_value!s:.60}, and now has {value!s:.60}"
    return None
