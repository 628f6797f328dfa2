"""The parsed form of a representation's description in the log. No other module reads that text.

A description is the `cells` setting, then a colon and the parameters that the run has fitted, if any.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from gxstore.features.downscale import Grid
from gxstore.features.keys import KeyFunction, hash_key
from gxstore.features.pixel_cells import PixelCells
from gxstore.features.ram_cells import DOMAIN_LAYOUTS, ROOM_UNIT, RamLayout
from gxstore.simulators.check import serialize_cell
from gxstore.simulators.games import is_atari


class CellScheme(NamedTuple):
    """How states map to keys: by `grid`, by `ram_layout` or, with neither, by user code."""

    description: str
    # The `cells` setting that it came from.
    family: str
    grid: Grid | None = None
    ram_layout: RamLayout | None = None

    @property
    def is_custom(self) -> bool:
        return self.grid is None and self.ram_layout is None

    @property
    def region_size(self) -> int:
        """A key's region is `key // region_size`. Only RAM cells have more than one."""
        return ROOM_UNIT if self.ram_layout else 2**63

    def create_key_function(self, simulator: Any) -> KeyFunction:
        if self.grid:
            return PixelCells(self.grid, simulator)
        if self.ram_layout:
            return self.ram_layout.create_key_function(simulator)
        return lambda: hash_key(serialize_cell(simulator))


@lru_cache(16)
def parse_cell_scheme(description: str, game: str) -> CellScheme:
    family, _, parameters = description.partition(":")
    if not description or family == "custom" or not is_atari(game):
        return CellScheme(description, family)
    if grid := Grid.parse(parameters or family):
        return CellScheme(description, family, grid=grid)
    ram_layout = DOMAIN_LAYOUTS[game] if family == "domain" else RamLayout.parse(parameters)
    return CellScheme(description, family, ram_layout=ram_layout)
