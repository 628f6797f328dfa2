"""Life counts, corrected for the games in which ALE's `lives()` is not one."""

from collections.abc import Callable
from typing import Any

# ALE reports a constant 0 for these games.
CONSTANT_ZERO_GAMES = frozenset(
    """bowling boxing carnival double_dunk enduro fishing_derby freeway ice_hockey journey_escape koolaid
    laser_gates pong private_eye skiing tennis tetris""".split()  # noqa: SIM905
)
# ALE reports 1 until the episode terminates.
CONSTANT_ONE_GAMES = frozenset(
    """adventure backgammon basic_math blackjack casino crossbow darkchambers earthworld flag_capture hangman
    human_cannonball klax miniature_golf othello pitfall2 space_war superman surround tic_tac_toe_3d
    video_checkers video_chess video_cube word_zapper""".split()  # noqa: SIM905
)
GAMES_WITHOUT_LIFE_COUNTER = CONSTANT_ZERO_GAMES | CONSTANT_ONE_GAMES

AMIDAR_INITIAL_LIVES = 3
# (RAM index, bit mask, offset) of the life counter. ALE reads these only to detect termination.
RAM_LIFE_COUNTERS = {
    "air_raid": (0x27, 0xFF, 1),
    "entombed": (0x47, 0x03, 0),
    "kaboom": (0x21, 0xFF, 0),
}


def create_life_counter(game: str, ale: Any) -> Callable[[], int]:
    """Return a getter of the remaining lives in the emulator `ale`. It returns 0 without a counter."""
    if game in GAMES_WITHOUT_LIFE_COUNTER:
        return lambda: 0
    if game == "amidar":
        # Bit 3 of ALE's value is not part of the count, and the game sets the count in its first frame.
        return lambda: ale.lives() & 0x07 if ale.getEpisodeFrameNumber() else AMIDAR_INITIAL_LIVES
    if game in RAM_LIFE_COUNTERS:
        index, mask, offset = RAM_LIFE_COUNTERS[game]
        return lambda: (int(ale.getRAM()[index]) + offset) & mask
    return ale.lives  # type: ignore[no-any-return]
