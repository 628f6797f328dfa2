"""A worker's state between planner tasks: the simulator, its feature extractors, and the user's code."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gxstore.errors import GxError
from gxstore.features import atoms
from gxstore.features.cell_scheme import parse_cell_scheme
from gxstore.planning.node import Node
from gxstore.planning.settings import TRUE_ATOM_COUNTS, PlanSettings
from gxstore.simulators.atari import Atari
from gxstore.simulators.codec import StateCodec
from gxstore.simulators.protocol import Simulator
from gxstore.simulators.user_code import UserCode

STACKED_FRAMES = 4
REGION_GRID = "8x11x31"


def _return_none() -> Any:
    return None


class PlannerContext:
    def __init__(
        self, settings: PlanSettings, simulator: Simulator, codec: StateCodec, code: UserCode
    ) -> None:
        self.settings = settings
        self.simulator = simulator
        self.codec = codec
        self.code = code
        self.action_count = len(simulator.actions)
        self.is_atari = isinstance(simulator, Atari)
        simulator.reset()
        self.atom_extractor = (
            _create_atom_extractor(settings, simulator) if settings.novelty and settings.lookahead else None
        )
        self._extract_features = self.atom_extractor.extract_features if self.atom_extractor else _return_none
        self._compute_region = (
            parse_cell_scheme(REGION_GRID, settings.game).create_key_function(simulator)
            if settings.planner == "pi-hiw"
            else _return_none
        )
        # Returns the networks' input for the current state.
        self.capture_frame: Callable[[], bytes] = _return_none
        if settings.network_type and isinstance(simulator, Atari):
            self.capture_frame = (
                self._extract_features
                if self.atom_extractor and settings.atoms == "pixels"
                else atoms.create_pixel_extractor(simulator).extract_features
            )
        elif settings.network_type:
            self.capture_frame = lambda: _encode_observation(simulator)
        # Cached, since a restored state has no screen and a reset is slow.
        self._root_state = codec.pack(simulator.clone())
        self._root_features = self._extract_features()
        self._root_frame = self.capture_frame()
        self._root_region = self._compute_region()
        # The compressed frames of the latest training's episodes, by their actions.
        self.frame_cache: dict[tuple[int, ...], bytes] = {}

    def create_root(self) -> Node:
        root = Node(parent=None, action=-1, reward=0.0)
        root.state = self._root_state
        root.features = self._root_features
        root.region = self._root_region
        root.frames = (self._root_frame,) * (STACKED_FRAMES if self.is_atari else 1)
        return root

    def restore_node(self, node: Node) -> None:
        state = self.codec.unpack(node.state)
        # Only the root resets all screen buffers, so their stale pixels depend on this episode alone.
        if node.depth and isinstance(self.simulator, Atari):
            self.simulator.restore(state, buffer_count=1)
        else:
            self.simulator.restore(state)

    def capture_state(self, node: Node, parent: Node) -> None:
        """Store the simulator's current state and its features in `node`."""
        node.state = self.codec.pack(self.simulator.clone())
        node.features = self._extract_features()
        node.region = self._compute_region()
        if self.capture_frame is not _return_none:
            frame = node.features if self.capture_frame is self._extract_features else self.capture_frame()
            node.frames = (*parent.frames[1:], frame)


def _create_atom_extractor(settings: PlanSettings, simulator: Any) -> atoms.AtomExtractor:
    if settings.atoms == "learnt":  # The evaluator sets each node's features.
        return atoms.create_byte_extractor(_return_none, TRUE_ATOM_COUNTS["learnt"], value_count=2)
    return atoms.ATARI_EXTRACTORS.get(settings.atoms or "", atoms.create_custom_extractor)(simulator)


def _encode_observation(simulator: Any) -> bytes:
    """Return the current observation as float32 bytes."""
    method_name = next(name for name in ("features", "observe", "cell") if hasattr(simulator, name))
    value = getattr(simulator, method_name)()
    try:
        return np.array(list(value) if isinstance(value, bytes) else value, np.float32).tobytes()
    except TypeError, ValueError:
        raise GxError(
            f"A network needs numbers, but {method_name}() returned {value!r:.80}. "
            "Give your simulator an observe() that returns an array."
        ) from None
