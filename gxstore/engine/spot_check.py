"""A running search's check of its own restores, by replays from reset."""

import time
from collections.abc import Iterator

from gxstore.engine.recorder import Recorder
from gxstore.engine.reset_replay import replay_from_reset
from gxstore.engine.simulator_bundle import SimulatorBundle

MAX_FRAME_FRACTION = 0.008
# The check runs in the coordinator, which on a large machine is the bottleneck.
MAX_TIME_FRACTION = 0.01
MIN_BUDGET_STEPS = 64
MAX_SECONDS_PER_CALL = 0.1
# What it costs to create an Atari environment. The first check waits until the time budget covers that.
EMULATOR_START_SECONDS = 0.25


class SpotChecker:
    """Replays the best node and the newest node in turn, a few steps at a time."""

    def __init__(self, recorder: Recorder, bundle: SimulatorBundle, frame_skip: int) -> None:
        self._recorder = recorder
        self._bundle = bundle
        self._frame_skip = frame_skip
        self._first_frame = recorder.projection.algorithm.frames
        self._start_time = time.monotonic()
        self._seconds = EMULATOR_START_SECONDS if bundle.plain_environment else 0.0
        self._steps = self._replay_nodes()
        self.step_count = 0

    def advance(self) -> None:
        """Replay the steps that the budget allows.

        Call it between transactions. Raises MismatchError if a replay differs from the log.
        """
        frames = self._recorder.projection.algorithm.frames - self._first_frame
        max_step_count = int(MAX_FRAME_FRACTION * frames / self._frame_skip)
        if max_step_count - self.step_count < MIN_BUDGET_STEPS:
            return
        now = time.monotonic()
        if self._seconds > MAX_SECONDS_PER_CALL + MAX_TIME_FRACTION * (now - self._start_time):
            return
        while self.step_count < max_step_count and time.monotonic() < now + MAX_SECONDS_PER_CALL:
            next(self._steps)
            self.step_count += 1
        self._seconds += time.monotonic() - now

    def _replay_nodes(self) -> Iterator[None]:
        tree = self._recorder.get_tree()
        checked_best = None
        while True:
            if (best := tree.get_best_node()) != checked_best:
                checked_best = best
                yield from replay_from_reset(self._bundle, tree, best, self._get_state)
            yield from replay_from_reset(self._bundle, tree, len(tree) - 1, self._get_state)
            yield

    def _get_state(self, node: int) -> bytes | None:
        packed = self._recorder.states.get_cached(node)
        return packed and self._bundle.codec.unpack(packed)
