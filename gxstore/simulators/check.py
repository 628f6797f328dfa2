"""A quick check that a simulator is deterministic and restores its states, and the encoding of cells."""

import json
import reprlib
from collections.abc import Sequence
from dataclasses import asdict, is_dataclass
from enum import Enum
from random import Random
from typing import Any

from gxstore.errors import GxError, UserCodeError
from gxstore.simulators.protocol import Simulator, SimulatorFactory
from gxstore.simulators.user_code import start_simulator

EPISODE_COUNT = 4
EPISODE_STEPS = 60
MAX_ACTIONS = 2**15 - 1


def check_simulator(factory: SimulatorFactory) -> None:
    """Raise GxError if two instances diverge on random episodes, from reset or after a restore."""
    first = start_simulator(factory)
    second = start_simulator(factory)
    if not 1 <= len(first.actions) <= MAX_ACTIONS:
        raise GxError(
            f"The simulator has {len(first.actions)} actions. It must have from 1 to {MAX_ACTIONS:,}."
        )
    for episode in range(EPISODE_COUNT):
        actions = Random(episode).choices(range(len(first.actions)), k=EPISODE_STEPS)
        first.reset()
        second.reset()
        states: list[bytes] = []
        expected = _record_trace(first, actions, states)
        if _record_trace(second, actions, []) != expected:
            raise GxError(
                "The simulator is not deterministic: the same actions from reset had two outcomes. "
                "Seed its randomness in reset(), and keep the generator in its state."
            )
        for step in range(0, len(states), 7):
            second.restore(states[step])
            if _record_trace(second, actions[step:], []) != expected[step:]:
                raise GxError(
                    f"The simulator does not restore: from its state after {step} steps, the same actions "
                    "had a different outcome. "
                    "Make clone() and restore() cover everything that step() changes."
                )


def serialize_cell(simulator: Any) -> bytes:
    """Return the simulator's current cell as bytes that are equal in every process."""
    return encode_cell(simulator.cell())


def encode_cell(cell: Any) -> bytes:
    """Return `cell` as JSON. Equal cells give the same bytes in every process."""
    try:
        return _encode(cell).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise UserCodeError(
            f"The cell {reprlib.repr(cell)} cannot be encoded: {error}. "
            "Return numbers, text, bytes, arrays and tuples from cell() or the cell function."
        ) from None


def _record_trace(simulator: Simulator, actions: Sequence[int], states: list[bytes]) -> list[Any]:
    """Return each step's result and cell until the episode ends. Append each prior state to `states`."""
    trace = []
    for action in actions:
        states.append(simulator.clone())
        step_result = simulator.step(action)
        trace.append((step_result, hasattr(simulator, "cell") and serialize_cell(simulator)))
        if step_result[1] or step_result[2]:
            break
    return trace


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(map(_encode, value))
    if isinstance(value, bytes | bytearray):
        return value.hex()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Enum):
        return value.name
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    raise TypeError(f"a cell cannot contain a {type(value).__name__}")


_encode = json.JSONEncoder(default=_convert_to_json, check_circular=False).encode
