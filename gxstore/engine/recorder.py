"""A run that is open for writing: its projection, its states and its uncommitted events."""

from collections.abc import Iterable
from typing import Any

from xxhash import xxh3_64_hexdigest

from gxstore.engine.journal import Journal
from gxstore.engine.projection import Projection
from gxstore.engine.simulator_bundle import SimulatorBundle
from gxstore.engine.state_store import StateStore
from gxstore.engine.weight_store import WeightStore
from gxstore.progress import ProgressCallback
from gxstore.schemas.events.registry import EVENT_TYPES, Event
from gxstore.schemas.manifest import StateArray
from gxstore.store import reader, rows
from gxstore.store.writer import Writer
from gxstore.trajectories.tree import Tree, read_tree

# The most rows after the last snapshot, which a resume must fold: after a kill, and after a clean stop.
SNAPSHOT_ROWS = 20_000
CLOSING_SNAPSHOT_ROWS = 2_000


class Recorder:
    """Applies transactions to `projection`, and buffers their events until the next commit."""

    def __init__(
        self,
        writer: Writer,
        projection: Projection,
        bundle: SimulatorBundle,
        progress_callback: ProgressCallback,
    ) -> None:
        self.writer = writer
        self.projection = projection
        self.states = StateStore(writer, bundle, self.get_tree, progress_callback)
        self.weights = WeightStore(writer)
        self.journal = Journal(writer)
        # False while a transaction or a commit is partial. Nothing may be committed in that state.
        self.is_consistent = True
        self._buffer: list[Event] = []
        self._tree: Tree | None = None

    def load_states(self) -> None:
        """Open the stored states, and rebuild the missing ones by replay."""
        algorithm = self.projection.algorithm
        self.states.load(algorithm.node_count, algorithm.get_needed_nodes())

    def record(self, transaction: Iterable[Event]) -> bool:
        """Apply and buffer the events of `transaction`. Return whether there were any."""
        # The buffer's length is no substitute: `transaction` may commit, which empties the buffer.
        row_count = self.projection.rows
        event_count = self.projection.events
        for event in transaction:
            self.is_consistent = False
            self.projection.apply(event)
            self._buffer.append(event)
            if self._tree is not None and EVENT_TYPES[type(event)].creates_node:
                self._tree.add(event)
        self.is_consistent = True
        if self.projection.events != event_count:
            self.journal.clear()
        return self.projection.rows != row_count

    def get_tree(self) -> Tree:
        if self._tree is None:
            self._tree = read_tree(self.get_commit())
        return self._tree

    def get_commit(self) -> reader.Commit:
        """Return a commit with every event so far, committing first if any are buffered."""
        if self._buffer:
            self.commit()
        return reader.Commit(self.writer.directory, self.writer.committed)

    def commit(self, closing: bool = False, **changes: Any) -> None:
        """Publish the buffered events, and a snapshot if one is due. `changes` are fields of the manifest.

        With `closing`, the last, partial chunk of states is written too.
        """
        writer = self.writer
        algorithm = self.projection.algorithm
        position = self.projection.get_position()
        self.is_consistent = False
        self.states.write(include_partial=closing)
        self.weights.write(algorithm.get_needed_weights())
        self.journal.write()
        if self._buffer:
            writer.append(rows.to_table(self._buffer, writer.draft.position.events))
            writer.merge_small_segments()
            self._buffer.clear()
        metrics = algorithm.get_metrics()
        snapshot = writer.draft.snapshot
        is_current = snapshot and snapshot.versions == self.projection.versions
        rows_since_snapshot = position.rows - (snapshot.position.rows if snapshot and is_current else 0)
        # The interval grows with the archive, which keeps the snapshot cost per event constant.
        if rows_since_snapshot > (
            CLOSING_SNAPSHOT_ROWS if closing else SNAPSHOT_ROWS + metrics.get("cells", 0) // 8
        ):
            writer.write_snapshot(algorithm.to_snapshot(), position, self.projection.versions)
        writer.commit(position=position, figures=metrics, **changes)
        self.is_consistent = True

    def estimate_memory(self) -> dict[str, int]:
        """Return the bytes held, by part."""
        tree_bytes = self._tree.estimate_memory() if self._tree else 0
        sizes = {
            "states": self.states.estimate_memory(),
            "tree": tree_bytes,
            "weights": sum(map(len, self.weights.values())),
        }
        return self.projection.algorithm.estimate_memory() | sizes


def get_compatible_states(array: StateArray, bundle: SimulatorBundle) -> StateArray:
    """Return `array`, or an empty array if its simulator or reference state is not that of `bundle`."""
    reference_state = bundle.codec.reference
    empty = StateArray(
        simulator=bundle.identity, start=xxh3_64_hexdigest(reference_state), width=len(reference_state)
    )
    return array if (array.simulator, array.start) == (empty.simulator, empty.start) else empty
