"""A training task's checkpoint: named byte strings in one safetensors file."""

import time
from collections.abc import Mapping

import numpy as np
import safetensors.numpy

MIN_CHECKPOINT_SECONDS = 0.25
MAX_CHECKPOINT_SECONDS = 2.0


def encode_checkpoint(parts: Mapping[str, bytes]) -> bytes:
    return safetensors.numpy.save({name: np.frombuffer(part, np.uint8) for name, part in parts.items()})


def decode_checkpoint(checkpoint: bytes | None) -> dict[str, bytes]:
    arrays = safetensors.numpy.load(checkpoint) if checkpoint else {}
    return {name: array.tobytes() for name, array in arrays.items()}


class CheckpointTimer:
    """The first checkpoint is due at once, so that a short invocation makes progress.

    The period then doubles from MIN_CHECKPOINT_SECONDS up to MAX_CHECKPOINT_SECONDS.
    """

    def __init__(self) -> None:
        self._period = MIN_CHECKPOINT_SECONDS
        self._deadline = time.monotonic()

    def is_due(self) -> bool:
        return time.monotonic() >= self._deadline

    def start_next_period(self) -> None:
        self._deadline = time.monotonic() + self._period
        self._period = min(2 * self._period, MAX_CHECKPOINT_SECONDS)
