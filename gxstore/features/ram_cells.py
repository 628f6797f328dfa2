"""Cells read from RAM: a region, and a binned position in it.

From its highest bits, a key holds the detail bytes, the inventory, the room, the x bin and the y bin.
A position is both bins as one integer. A region is everything above the position.
"""

from typing import NamedTuple, Self

from gxstore.features.keys import KeyFunction
from gxstore.simulators.atari import Atari

# The number of values of each coordinate, which leaves six bytes for the region.
BIN_COUNT = 128
# What an increment of each field adds to a key.
X_UNIT = BIN_COUNT
ROOM_UNIT = BIN_COUNT**2
INVENTORY_UNIT = ROOM_UNIT << 8
NO_ADDRESS = -1
# A change of room moves the player at least this Manhattan distance, in bins.
MIN_DISCONTINUITY = 5


class RamLayout(NamedTuple):
    """The RAM address of each field of a key, or NO_ADDRESS, and the size of the position's bins."""

    x: int = 0
    y: int = 0
    x_bin: int = 8
    y_bin: int = 8
    room: int = NO_ADDRESS
    inventory: int = NO_ADDRESS
    details: tuple[int, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Invert `str`. Empty text gives the default layout."""
        if not text:
            return cls()
        x, y, x_bin, y_bin, room, inventory, *details = map(int, text.split(","))
        return cls(x, y, x_bin, y_bin, room, inventory, tuple(details))

    def __str__(self) -> str:
        return ",".join(map(str, (*self[:-1], *self.details)))

    def get_spatial_layout(self) -> Self:
        """Return the part that gives rooms and positions their meaning."""
        return self._replace(inventory=NO_ADDRESS, details=())

    def create_key_function(self, atari: Atari) -> KeyFunction:
        ram = atari.ram().data
        x, y, x_bin, y_bin, room, inventory, details = self
        addresses = enumerate([room, inventory, *details])
        units = [(address, ROOM_UNIT << 8 * index) for index, address in addresses if address != NO_ADDRESS]

        def compute_key() -> int:
            atari.ram()
            key = ram[x] // x_bin * X_UNIT + ram[y] // y_bin
            for address, unit in units:
                key += ram[address] * unit
            return key

        return compute_key


# The one detail byte is the game's level.
DOMAIN_LAYOUTS = {
    "montezuma_revenge": RamLayout(x=42, y=43, y_bin=16, room=3, inventory=65, details=(57,)),
    "pitfall": RamLayout(x=97, y=105, y_bin=16, room=1),
}


def split_key(key: int) -> tuple[int, int, int]:
    """Return the inventory, the room and the position."""
    return key // INVENTORY_UNIT % 256, key // ROOM_UNIT % 256, key % ROOM_UNIT


def get_inventory(key: int) -> int:
    return key // INVENTORY_UNIT % 256


def compute_offset(start: int, end: int) -> tuple[int, int]:
    """Return the x and y displacement between two positions, in bins."""
    return end // X_UNIT - start // X_UNIT, end % X_UNIT - start % X_UNIT


def compute_distance(start: int, end: int) -> int:
    """Return the Manhattan distance between two positions, in bins."""
    return abs(end // X_UNIT - start // X_UNIT) + abs(end % X_UNIT - start % X_UNIT)


def is_discontinuity(start: int, end: int) -> bool:
    return compute_distance(start, end) >= MIN_DISCONTINUITY


def is_transition_step(previous_key: int, key: int) -> bool:
    """Return whether the region changed or the position jumped. RAM may then describe two rooms at once."""
    is_new_region = key // ROOM_UNIT != previous_key // ROOM_UNIT
    return is_new_region or is_discontinuity(previous_key % ROOM_UNIT, key % ROOM_UNIT)
