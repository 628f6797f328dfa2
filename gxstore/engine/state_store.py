"""The state of each node: cached in memory, stored in zarr, or replayed from an ancestor's."""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from gxstore.engine.simulator_bundle import SimulatorBundle
from gxstore.errors import MismatchError
from gxstore.progress import Progress, ProgressCallback, track_progress
from gxstore.schemas.manifest import CHUNK_ROWS
from gxstore.simulators.codec import StateCodec
from gxstore.simulators.protocol import Simulator, play_actions
from gxstore.store import chunks, reader
from gxstore.store.writer import Writer
from gxstore.trajectories.tree import NO_PARENT, Tree

# The cache entry of a needed state that has not been read yet.
UNREAD = b""
# The object overhead of one cache entry.
ENTRY_BYTES = 75
MISMATCH_REMEDY = (
    "The simulator differs from the one that made this run, or its clone() and restore() omit part of its "
    "state. Use the code that made the run, with the versions that `gxstore status --json` lists."
)


class RestorePath(NamedTuple):
    """A packed state, or None for reset, and the actions from there."""

    state: bytes | None
    actions: list[int]

    def apply(self, simulator: Simulator, codec: StateCodec) -> None:
        if self.state:
            simulator.restore(codec.unpack(self.state))
        else:
            simulator.reset()
        play_actions(simulator, self.actions)


class StateStore:
    """The states of a run that is being written. Every state passed in or returned is packed.

    Row n of the array is node n's state XOR the reference state, or zeros if that state is not stored.
    """

    def __init__(
        self,
        writer: Writer,
        bundle: SimulatorBundle,
        get_tree: Callable[[], Tree],
        progress_callback: ProgressCallback,
    ) -> None:
        self._writer = writer
        self._bundle = bundle
        self._get_tree = get_tree
        self._progress_callback = progress_callback
        self.codec = bundle.codec
        self._node_count = 0
        self._cache: dict[int, bytes] = {}
        self._cached_bytes = 0
        self._unwritten: dict[int, list[bytes | None]] = {}
        self._get_chunk = lru_cache(4)(lambda index: reader.read_chunk(writer.directory, writer.draft, index))

    def load(self, node_count: int, needed_nodes: Iterable[int]) -> None:
        """Open the stored array, and replay each of the first `node_count` nodes that it lacks."""
        self._node_count = node_count
        self.keep_only(needed_nodes)
        array = self._writer.draft.states
        last_index, partial_row_count = divmod(array.rows, CHUNK_ROWS)
        if partial_row_count and array.chunks[last_index]:
            self._unwritten[last_index] = [
                self._read_state(node) for node in range(array.rows - partial_row_count, array.rows)
            ]
        missing_chunks = [index for index, chunk_hash in enumerate(array.chunks) if not chunk_hash]
        missing_nodes = [node for index in missing_chunks for node in get_chunk_nodes(index, array.rows)]
        missing_nodes += range(array.rows, node_count)
        for node in track_progress(
            missing_nodes, "Rebuilding states", len(missing_nodes), self._progress_callback
        ):
            state = self._replay_node(node)
            self._unwritten.setdefault(node // CHUNK_ROWS, []).append(state)

    def add(self, state: bytes) -> None:
        """Append the state of the next node, and cache it."""
        self._unwritten.setdefault(self._node_count // CHUNK_ROWS, []).append(state)
        self._cache[self._node_count] = state
        self._cached_bytes += len(state)
        self._node_count += 1

    def release(self, node: int) -> None:
        """Remove the state of `node` from the cache."""
        self._cached_bytes -= len(self._cache.pop(node, UNREAD))

    def discard(self, node: int) -> None:
        """Omit the state of `node` from the array, unless its chunk is already written."""
        index, row = divmod(node, CHUNK_ROWS)
        if index in self._unwritten:
            self._unwritten[index][row] = None

    def keep_only(self, nodes: Iterable[int]) -> None:
        """Restrict the cache to `nodes`. Those that are not in it yet are read on demand."""
        self._cache = {node: self._cache.get(node, UNREAD) for node in nodes}
        self._cached_bytes = sum(map(len, self._cache.values()))

    def get(self, node: int) -> bytes:
        return self._find_state(node) or self._replay_node(node)

    def get_cached(self, node: int) -> bytes | None:
        """Return the state of `node` if it is in memory."""
        return self._cache.get(node) or None

    def get_restore_path(self, node: int, extra_actions: Sequence[int] = ()) -> RestorePath:
        """Return the path to `node` followed by `extra_actions`, for a worker to replay.

        NO_PARENT denotes the state after reset.
        """
        if node != NO_PARENT and (state := self._find_state(node)):
            return RestorePath(state, [*extra_actions])
        tree = self._get_tree()
        start, path = self._find_replay_path(node)
        return RestorePath(start, [*chain.from_iterable(map(tree.get_edge_actions, path)), *extra_actions])

    def write(self, include_partial: bool) -> None:
        """Write the full chunks and, with `include_partial`, the last one, which must later be rewritten."""
        writable_chunks = {
            index: states
            for index, states in self._unwritten.items()
            if len(states) == CHUNK_ROWS
            or (include_partial and index * CHUNK_ROWS + len(states) == self._node_count)
        }
        array = self._writer.draft.states
        row_count = max(
            (index * CHUNK_ROWS + len(states) for index, states in writable_chunks.items()), default=0
        )
        if row_count > array.rows or any(not array.chunks[index] for index in writable_chunks):
            self._writer.write_chunks(
                {index: self._encode_chunk(states) for index, states in writable_chunks.items()}, row_count
            )
            self._get_chunk.cache_clear()
        self._unwritten = {
            index: states for index, states in self._unwritten.items() if len(states) < CHUNK_ROWS
        }

    def estimate_memory(self) -> int:
        decoded = self._get_chunk.cache_info().currsize * CHUNK_ROWS * len(self.codec.reference)
        return self._cached_bytes + sys.getsizeof(self._cache) + ENTRY_BYTES * len(self._cache) + decoded

    def _find_state(self, node: int) -> bytes | None:
        if state := self._cache.get(node):
            return state
        index, row = divmod(node, CHUNK_ROWS)
        if index in self._unwritten:
            return self._unwritten[index][row] if row < len(self._unwritten[index]) else None
        if state is None:
            return self._read_state(node)
        # Decoding the chunk dominates the cost, so all its needed states are cached at once.
        for neighbour in get_chunk_nodes(index, self._node_count):
            if self._cache.get(neighbour) == UNREAD:
                self._cache_state(neighbour, self._read_state(neighbour))
        return self._cache[node] or None

    def _read_state(self, node: int) -> bytes | None:
        difference = get_state_row(self._get_chunk(node // CHUNK_ROWS), node)
        return difference and self.codec.compress(difference)

    def _cache_state(self, node: int, state: bytes | None) -> None:
        if state and self._cache.get(node) == UNREAD:
            self._cache[node] = state
            self._cached_bytes += len(state)

    def _find_replay_path(self, node: int) -> tuple[bytes | None, list[int]]:
        """Return the state of the nearest ancestor that has one (None for reset), and the nodes after it."""
        tree = self._get_tree()
        path = []
        start = None
        while node != NO_PARENT and not start:
            path.append(node)
            node = tree.get_parent(node)
            start = None if node == NO_PARENT else self._find_state(node)
        return start, path[::-1]

    def _replay_node(self, node: int) -> bytes:
        tree = self._get_tree()
        simulator = self._bundle.simulator
        start, path = self._find_replay_path(node)
        RestorePath(start, []).apply(simulator, self.codec)
        for replayed_count, path_node in enumerate(path):
            if replayed_count % 16 == 15:
                self._progress_callback(Progress("Rebuilding states", replayed_count, len(path)))
            replay_edge(self._bundle, tree, path_node)
            state = self.codec.pack(simulator.clone())
            self._cache_state(path_node, state)
        return state

    def _encode_chunk(self, states: list[bytes | None]) -> bytes:
        chunk = np.zeros((CHUNK_ROWS, len(self.codec.reference)), np.uint8)
        for row, packed in zip(chunk, states, strict=False):
            if packed and len(difference := self.codec.decompress(packed)) == len(row):
                row[:] = np.frombuffer(difference, np.uint8)
        return chunks.encode_chunk(chunk)


def get_chunk_nodes(index: int, node_count: int) -> range:
    return range(index * CHUNK_ROWS, min((index + 1) * CHUNK_ROWS, node_count))


def get_state_row(chunk: chunks.Chunk | None, node: int) -> bytes | None:
    """Return the row of `node` in `chunk`, or None if its state is not stored."""
    row = None if chunk is None else chunk[node % CHUNK_ROWS]
    return bytes(row) if row is not None and row.any() else None


def replay_edge(bundle: SimulatorBundle, tree: Tree, node: int) -> bool:
    """Step the simulator from the parent of `node` to `node`. Return whether the episode is then over.

    Raises MismatchError if the score is not the logged one, or if the episode ends before the last action.
    """
    parent = tree.get_parent(node)
    score = 0.0 if parent == NO_PARENT else tree.get_score(parent)
    is_over = False
    for action in tree.get_edge_actions(node):
        if is_over:
            raise MismatchError(f"The episode now ends before node {node}. {MISMATCH_REMEDY}")
        reward, terminated, truncated = bundle.simulator.step(action)
        score += reward
        is_over = terminated or truncated
    if score != tree.get_score(node):
        raise MismatchError(
            f"Node {node} scored {tree.get_score(node):.10g} and now scores {score:.10g}. {MISMATCH_REMEDY}"
        )
    return is_over
