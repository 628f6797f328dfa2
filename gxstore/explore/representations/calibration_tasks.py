"""The experiments of a calibration, which run in workers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gxstore.engine.state_store import RestorePath
from gxstore.features.ram_layout_fit import RamTrace
from gxstore.simulators.protocol import play_actions

# An intervention holds each action for so many steps. A trace keeps a state at the same interval.
INTERVENTION_STEPS = 8


class RamTraceTask(NamedTuple):
    """Plays `actions` from `start` until a life is lost. Returns the trace, and packed states along it."""

    start: RestorePath
    actions: list[int]

    def __str__(self) -> str:
        return "a calibration"

    def run(self, context: Any) -> tuple[RamTrace, list[bytes]]:
        atari = context.simulator
        self.start.apply(atari, context.codec)
        lives = atari.lives()
        rams = []
        rewarded = []
        states = [context.codec.pack(atari.clone())]
        for step_index, action in enumerate(self.actions, start=1):
            reward, terminated, truncated = atari.step(action)
            rewarded.append(reward > 0)
            rams.append(atari.ram().copy())
            if terminated or truncated or atari.lives() < lives:
                break
            if step_index % INTERVENTION_STEPS == 0:
                states.append(context.codec.pack(atari.clone()))
        return RamTrace(np.array(rams), np.array(rewarded)), states


class InterventionTask(NamedTuple):
    """Returns which bytes of RAM differ after holding one action or the other from `state`."""

    state: bytes
    actions: tuple[int, int]

    def __str__(self) -> str:
        return "a calibration"

    def run(self, context: Any) -> NDArray[np.bool_]:
        rams = []
        for action in self.actions:
            context.restore_state(self.state)
            play_actions(context.simulator, [action] * INTERVENTION_STEPS)
            rams.append(context.simulator.ram().copy())
        differs: NDArray[np.bool_] = rams[0] != rams[1]
        return differs


class LifeLossTask(NamedTuple):
    """Returns the RAM at `state` and after each step before a lost life, and whether one was lost."""

    state: bytes
    actions: list[int]

    def __str__(self) -> str:
        return "a calibration"

    def run(self, context: Any) -> tuple[NDArray[np.uint8], bool]:
        context.restore_state(self.state)
        atari = context.simulator
        lives = atari.lives()
        rams = [atari.ram().copy()]
        for action in self.actions if lives else ():
            _, terminated, truncated = atari.step(action)
            if terminated or truncated or atari.lives() < lives:
                return np.array(rams), True
            rams.append(atari.ram().copy())
        return np.array(rams), False
