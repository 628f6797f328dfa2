"""Reconstruction of the emulator state that ALE's serialisation omits.

Serialised states omit the video chip's sprite masks, which decide collisions; its two screen buffers; and
whether its frame was finished. So after a plain restore, a game can diverge from a replay from reset. All
three can be set by running a frame of a short program, patched into a copy of the state.

That frame also makes ALE reread the RAM values that it caches but does not serialise: the timers of Hangman
and Video Cube, and the lives of Atlantis 2. The program must therefore not overwrite RAM from 0xDB upwards.
"""

import struct

RAM_ADDRESS = 0x80

# Recomputes the masks, and clears one screen buffer.
CLEAR_SCREEN_PROGRAM = bytes.fromhex(
    "a902"  # LDA #2
    "8501"  # STA VBLANK   draw black
    "852b"  # STA HMCLR    zero all sprite motion
    "8502"  # STA WSYNC
    "852a"  # STA HMOVE    applying the motion recomputes every mask
    "8502"  # STA WSYNC    repeat until the frame ends
    "d0fc"  # BNE back
)
# Leaves the frame unfinished, as the emulator does after 25,000 instructions.
BUSY_LOOP_PROGRAM = bytes.fromhex("4c8000")  # JMP here


def is_mid_frame(state: bytes) -> bool:
    """Return whether the frame of `state` is unfinished. The end of a frame sets the CPU's stop flag."""
    return not state[_find_field_offset(state, b"M6502Low", 13)] & 1


def inject_program(program: bytes, state: bytes) -> bytes:
    """Return a copy of `state` with the 6502 code `program` in RAM and the program counter at its start."""
    patched = bytearray(state)
    struct.pack_into(f"<{len(program)}i", patched, _find_field_offset(state, b"M6532", 1), *program)
    struct.pack_into(
        "<i", patched, _find_field_offset(state, b"M6502Low", 5), RAM_ADDRESS
    )  # The program counter.
    # Zero the clock at which drawing stops, or an emulator in mid-frame would overrun its screen buffer.
    struct.pack_into("<i", patched, _find_field_offset(state, b"TIA", 2), 0)
    return bytes(patched)


def _find_field_offset(state: bytes, device: bytes, field_index: int) -> int:
    """Return the byte offset of a field. A device's fields follow its name, as 32-bit integers."""
    name = struct.pack("<i", len(device)) + device
    return state.rindex(name) + len(name) + 4 * field_index
