"""The interface between the driver and a search algorithm."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa

from gxstore.engine.journal import Journal
from gxstore.engine.settings import Settings
from gxstore.engine.state_store import StateStore
from gxstore.engine.weight_store import WeightStore
from gxstore.progress import Progress
from gxstore.schemas.events.registry import Event
from gxstore.schemas.manifest import Versions
from gxstore.schemas.views import View
from gxstore.simulators.codec import StateCodec
from gxstore.simulators.protocol import Simulator, SimulatorFactory
from gxstore.simulators.user_code import UserCode
from gxstore.trajectories.tree import Tree
from gxstore.workers.protocol import Task

type Tables = Mapping[str, pa.Table]


class RunContext(Protocol):
    """The driver's services. Call its methods before a transaction's first event: they may commit or stop."""

    simulator: Simulator
    states: StateStore
    weights: WeightStore
    journal: Journal
    # The settings of this invocation, for those that are no part of the history.
    settings: Settings

    def get_seconds(self) -> float:
        """Return the run's clock, for telemetry."""

    def iterate_events(self) -> Iterator[tuple[Algorithm, Event]]:
        """Yield each event so far, with the algorithm as it was before that event."""

    def tick(self, progress: Progress) -> None:
        """Report progress, and let the run commit or stop."""

    def get_tree(self) -> Tree:
        """Return all nodes so far."""

    def map_tasks(self, tasks: Iterable[Task], activity: str, total: int) -> Iterator[Any]:
        """Yield the results of `total` tasks, in order. No other task may be in flight.

        Results, and the checkpoints of long tasks, go through the journal, so both must be plain data.
        """


class Algorithm(Protocol):
    """A state that changes only in `apply`, so that folding a log gives the state that wrote it.

    It advances by transactions: the events of one call to `propose` or `merge`. Each event is applied before
    the next is requested. A run can stop between any two transactions. One that adds frames does so in its
    last event, which is where a fork cuts.
    """

    @property
    def frames(self) -> int: ...

    @property
    def issued(self) -> int:
        """Tasks with lower ids may run. If this decreases, the tasks in flight are cancelled."""

    @property
    def merged(self) -> int:
        """The id of the oldest task that is not merged."""

    @property
    def node_count(self) -> int:
        """The number of nodes that have a row of states."""

    def apply(self, event: Event) -> None:
        """Fold one search event. Event types of the engine must be ignored."""

    def propose(self, context: RunContext, /) -> Iterator[Event]:
        """Yield the next transaction that needs no result, or nothing if a task must be merged first."""

    def create_task(self, task_id: int, context: RunContext, /) -> Task:
        """Return a task that is issued and not yet merged."""

    def merge(self, result: Any, context: RunContext, /) -> Iterator[Event]:
        """Yield the transaction for the oldest task's result."""

    def get_metrics(self) -> dict[str, Any]:
        """Return what `status` shows and limits test: at least `frames` and `best_score`."""

    def to_snapshot(self) -> dict[str, pa.Table]:
        """Return the whole state."""

    def get_needed_nodes(self) -> Sequence[int]:
        """Return the nodes whose states a later transaction may request."""

    def get_needed_weights(self) -> Sequence[str]:
        """Return the names of the weights that a later transaction may request."""

    def estimate_memory(self) -> dict[str, int]:
        """Return the bytes held, by part."""


@dataclass(frozen=True)
class AlgorithmSpec:
    """A kind of run. Pass it to `gxstore.runs.registry.register_algorithm`.

    Where a function takes `UserCode | None`, None asks only for what a reader needs. With a dictionary,
    components whose code is not in it are left out of the fold, and the algorithm cannot propose.
    """

    name: str
    settings: type[Settings]
    # From the settings, a snapshot's tables (empty for a new run) and the user's code.
    create_algorithm: Callable[[Any, Tables, UserCode | None], Algorithm]
    # Returns the object that a worker passes to each task's `run`.
    create_task_context: Callable[[Any, Simulator, StateCodec, UserCode], object]
    # Returns the versions of what `create_algorithm` folds. Raise one when its events or its state change.
    get_versions: Callable[[Any, UserCode | None], Versions]
    # Whether a task is a whole episode. Such tasks are long, and only they count as results.
    episodic: bool = False
    # From the settings of each epoch of a run, returns a function of (tree, node, is_over). That is called
    # with the simulator at the node, and raises MismatchError if the log records something else about it.
    create_node_check: Callable[[list[Any], Simulator], Callable[[Tree, int, bool], None]] | None = None
    # SQL views besides the built-in ones.
    views: Mapping[str, View] = field(default_factory=dict)

    def set_up_worker(
        self, settings: Settings, factory: SimulatorFactory, reference_state: bytes, code: UserCode
    ) -> object:
        return self.create_task_context(settings, factory(), StateCodec(reference_state), code)
