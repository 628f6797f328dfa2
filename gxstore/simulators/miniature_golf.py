"""Miniature Golf's reward counters, which ale-py 0.12.1 serialises as booleans but loads as integers."""

import struct
from typing import Any

# The five counters are followed by ALE's has-generator flag and the two paddle limits.
COUNTER_FORMAT = struct.Struct("<5i")
COUNTER_OFFSET = -COUNTER_FORMAT.size - 12
# RAM indices of three BCD values.
LEFT_DISPLAY_INDEX = 0x07
RIGHT_DISPLAY_INDEX = 0x08
HOLE_INDEX = 0x2F


class GolfCounters:
    """A copy of ALE's private counters, updated from RAM after every frame.

    `write_counters` puts their true values into a serialised state, which plain ALE then loads correctly.
    """

    def __init__(self, ale: Any) -> None:
        self._ale = ale
        self.reset_counters()

    def reset_counters(self) -> None:
        """Call when the emulator is in the start state."""
        self._hole = 0
        self._par = 0
        self._wrapped_strokes = 0
        self._strokes = 0
        self._strokes_before_hole = 0
        self._update_counters()

    def run_frame(self, action: Any) -> int:
        """Emulate one frame with the ALE action `action`, and return its reward."""
        reward: int = self._ale.act(action)
        self._update_counters()
        return reward

    def write_counters(self, state: bytes) -> bytes:
        """Return a copy of the emulator's current `state` with integer counters."""
        patched = bytearray(state)
        counters = (self._hole, self._par, self._wrapped_strokes, self._strokes, self._strokes_before_hole)
        COUNTER_FORMAT.pack_into(patched, COUNTER_OFFSET, *counters)
        return bytes(patched)

    def read_counters(self, state: bytes) -> None:
        """Load the counters from a `state` that `write_counters` returned."""
        counters = COUNTER_FORMAT.unpack_from(state, COUNTER_OFFSET)
        self._hole, self._par, self._wrapped_strokes, self._strokes, self._strokes_before_hole = counters

    def _update_counters(self) -> None:
        ram = self._ale.getRAM().tobytes()
        hole = _decode_bcd(ram[HOLE_INDEX])
        if hole != self._hole:
            self._hole = hole
            self._wrapped_strokes = 0
            self._strokes_before_hole = self._strokes
        # The right display is the par before a hole's first stroke, and 0 afterwards.
        if par := _decode_bcd(ram[RIGHT_DISPLAY_INDEX]):
            self._par = par
            return
        strokes = _decode_bcd(ram[LEFT_DISPLAY_INDEX])
        if strokes < self._strokes:
            self._wrapped_strokes += self._strokes
        self._strokes = strokes


def _decode_bcd(value: int) -> int:
    return 10 * (value >> 4) + (value & 0x0F)
