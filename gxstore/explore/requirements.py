"""The conditions on a run's settings under which a component can act."""

from collections.abc import Callable
from typing import NamedTuple

from gxstore.explore.core_settings import CELL_FAMILIES, CoreSettings
from gxstore.simulators.games import is_atari


class Requirement(NamedTuple):
    # Completes the sentence "It needs ...".
    description: str
    is_met: Callable[[CoreSettings], bool]


def require_setting(name: str, *values: str) -> Requirement:
    """Return the requirement that the setting `name` has one of `values`."""
    description = f"--{name.replace('_', '-')} {' or '.join(values)}"
    return Requirement(description, lambda settings: getattr(settings, name) in values)


SCORE_LEVELS = require_setting("weighting", "score-levels")
RANDOM_POLICY = Requirement("the built-in random policy", lambda settings: settings.policy == "random")
NO_LIFE_COUNTER = Requirement("an Atari game without lives", lambda settings: settings.has_no_life_counter)
FIXED_GRID = Requirement("--cells WIDTHxHEIGHTxDEPTH", lambda settings: settings.cells not in CELL_FAMILIES)
POSITIONS = Requirement(
    "positions, from --cells auto or domain on Atari",
    lambda settings: is_atari(settings.game) and settings.cells in ("auto", "domain"),
)
