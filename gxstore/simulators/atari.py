"""Atari games, stepped directly on the emulator of the Gymnasium environment that replays them."""

import hashlib
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import ale_py
import numpy as np
from ale_py import roms
from ale_py.env import AtariEnv
from numpy.typing import NDArray

from gxstore.simulators.ale_lives import create_life_counter
from gxstore.simulators.ale_state import BUSY_LOOP_PROGRAM, CLEAR_SCREEN_PROGRAM, inject_program, is_mid_frame
from gxstore.simulators.games import SEED, get_atari_kwargs
from gxstore.simulators.miniature_golf import GolfCounters
from gxstore.simulators.protocol import StepResult
from gxstore.simulators.user_functions import InputGetters

SCREEN_BUFFER_COUNT = 2

ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)


def get_emulator_identity(game: str) -> dict[str, str]:
    """Return the ale-py version and the ROM hash, on which stored states depend."""
    rom_path = roms.get_rom_path(game)
    assert rom_path is not None
    return {"ale-py": ale_py.__version__, "rom_md5": hashlib.md5(rom_path.read_bytes()).hexdigest()}


def _create_start_emulator(game: str) -> Any:
    """Return an emulator in the start state, whose screen a restore cannot reproduce."""
    env = AtariEnv(game, repeat_action_probability=0.0)
    env.reset(seed=SEED)
    return env.ale


class Atari:
    """A simulator whose states are ALE's own. Call `reset` or `restore` first."""

    def __init__(self, game: str, frame_skip: int, max_episode_frames: int) -> None:
        self.game = game
        self._env = AtariEnv(game, **get_atari_kwargs(frame_skip, max_episode_frames))
        self._ale: Any = self._env.ale
        self._frame_actions = [[ale_action] * frame_skip for ale_action in self._ale.getMinimalActionSet()]
        self.actions = self._env.get_action_meanings()
        self.render = self._ale.getScreenRGB
        self.lives = create_life_counter(game, self._ale)
        self._golf_counters = GolfCounters(self._ale) if game == "miniature_golf" else None
        self._run_frame = self._golf_counters.run_frame if self._golf_counters else self._ale.act
        self._ram = np.empty(self._ale.getRAMSize(), np.uint8)
        self._screen = np.empty(self._ale.getScreenDims(), np.uint8)
        self._grey = np.empty_like(self._screen)
        self._is_reset = False
        # The emulator's current state, cached from the last clone or restore. None after a step.
        self._state: bytes | None = None

    def reset(self) -> None:
        # A seeded reset reloads the ROM, which is slow. An unseeded one is not repeatable in some games.
        if not self._is_reset or self._ale.getEpisodeFrameNumber():
            self._env.reset(seed=SEED)
            if self._golf_counters:
                self._golf_counters.reset_counters()
        self._is_reset = True
        self._state = None

    def step(self, action: int) -> StepResult:
        self._state = None
        ale = self._ale
        reward = float(sum(map(self._run_frame, self._frame_actions[action])))
        if not ale.game_over():
            return reward, False, False
        return reward, ale.game_over(with_truncation=False), ale.game_truncated()

    def clone(self) -> bytes:
        state: bytes = self._ale.cloneState().serialize()
        if self._golf_counters:
            state = self._golf_counters.write_counters(state)
        self._state = state
        return state

    def restore(self, state: bytes, buffer_count: int = SCREEN_BUFFER_COUNT) -> None:
        """Restore `state`, and clear `buffer_count` screen buffers.

        Clearing fewer is faster, but later screens may then contain edge pixels from before the restore.
        """
        self._run_frames(
            inject_program(CLEAR_SCREEN_PROGRAM, state),
            is_mid_frame(self._state or self.clone()) + buffer_count,
        )
        self._is_reset = False
        self._state = state
        if is_mid_frame(state):
            self._run_frames(inject_program(BUSY_LOOP_PROGRAM, state), 1)
        self._ale.restoreState(ale_py.ALEState(state))
        if self._golf_counters:
            self._golf_counters.read_counters(state)

    def ram(self) -> NDArray[np.uint8]:
        """Return the 128 bytes of RAM. As for the screens, the next call overwrites the array."""
        self._ale.getRAM(self._ram)
        return self._ram

    def screen(self) -> NDArray[np.uint8]:
        """Return the screen as palette indices. After a restore, screens are invalid until the next step."""
        self._ale.getScreen(self._screen)
        return self._screen

    def grey(self) -> NDArray[np.uint8]:
        self._ale.getScreenGrayscale(self._grey)
        return self._grey

    @cached_property
    def input_getters(self) -> InputGetters:
        """A getter for each input of a user's function. Each array that they return is a new one.

        The screens are valid in the start state, and after a restore once a step has been taken.
        """
        ale = self._ale
        start_emulator = cache(lambda: _create_start_emulator(self.game))

        def create_screen_getter(method_name: str) -> Callable[[], Any]:
            return lambda: getattr(ale if ale.getEpisodeFrameNumber() else start_emulator(), method_name)()

        return {
            "observation": create_screen_getter("getScreenRGB"),
            "info": lambda: {"lives": ale.lives(), "episode_frame_number": ale.getEpisodeFrameNumber()},
            "env": lambda: self._env,
            "lives": self.lives,
            "ram": lambda: self.ram().copy(),
            "screen": create_screen_getter("getScreenGrayscale"),
        }

    def _run_frames(self, state: bytes, frame_count: int) -> None:
        """Run `frame_count` frames, each from `state`: the injected program may trigger a game over."""
        ale_state = ale_py.ALEState(state)
        for _ in range(frame_count):
            self._ale.restoreState(ale_state)
            self._ale.act(0)
