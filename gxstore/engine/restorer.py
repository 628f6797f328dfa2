"""Restoration of a simulator to a node of a read-only run."""

from functools import lru_cache

from gxstore.engine.recorder import get_compatible_states
from gxstore.engine.simulator_bundle import SimulatorBundle
from gxstore.engine.state_store import get_state_row, replay_edge
from gxstore.errors import DamageError
from gxstore.schemas.manifest import CHUNK_ROWS
from gxstore.store import chunks, manifests, reader
from gxstore.trajectories.tree import NO_PARENT, Tree


class StateRestorer:
    def __init__(
        self, commit: reader.Commit, bundle: SimulatorBundle, tree: Tree, use_stored_states: bool = True
    ) -> None:
        self._use_stored_states = use_stored_states
        self._directory = commit.directory
        self._bundle = bundle
        self._tree = tree
        self._manifest = commit.manifest.model_copy(
            update={"states": get_compatible_states(commit.manifest.states, bundle)}
        )
        self._get_chunk = lru_cache(32)(self._read_chunk)
        self._replayed_states: dict[int, bytes] = {}

    def get_stored_state(self, node: int) -> bytes | None:
        """Return the unpacked state that the array has for `node`, or None."""
        difference = get_state_row(self._get_chunk(node // CHUNK_ROWS), node)
        return difference and self._bundle.codec.xor_with_reference(difference)

    def restore_node(self, node: int) -> bool:
        """Replay from the nearest ancestor with a known state, and return whether the episode is over.

        At least one step is played unless the depth is 0, so the screen is valid afterwards. Raises
        MismatchError if a score differs from the log's.
        """
        bundle = self._bundle
        path = [node]
        while (parent := self._tree.get_parent(path[-1])) != NO_PARENT:
            if self._tree.depths[parent] < self._tree.depths[node] and (state := self._find_state(parent)):
                break
            path.append(parent)
        if parent == NO_PARENT:
            bundle.simulator.reset()
        else:
            bundle.simulator.restore(state or b"")
        for path_node in reversed(path):
            is_over = replay_edge(bundle, self._tree, path_node)
            if not (self._use_stored_states and self.get_stored_state(path_node)):
                self._replayed_states[path_node] = bundle.codec.pack(bundle.simulator.clone())
        return is_over

    def _find_state(self, node: int) -> bytes | None:
        if node in self._replayed_states:
            return self._bundle.codec.unpack(self._replayed_states[node])
        return self.get_stored_state(node) if self._use_stored_states else None

    def _read_chunk(self, index: int) -> chunks.Chunk | None:
        try:
            return reader.read_chunk(self._directory, self._manifest, index)
        except DamageError:
            if manifests.read_newest_manifest(self._directory)[0].commit == self._manifest.commit:
                raise
            return None  # A live writer has replaced it.
