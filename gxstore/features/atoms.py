"""Atoms: the Boolean features of a state, by which a width-based search tests its novelty."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gxstore.features.downscale import Grid
from gxstore.features.pixel_cells import PixelCells
from gxstore.simulators.atari import Atari

FRAME_GRID = Grid(84, 84, 255)
TILE_COLUMNS = 16
TILE_ROWS = 14
COLOR_COUNT = 128


class AtomExtractor(NamedTuple):
    # Returns the compact features of the simulator's current state, which a node stores.
    extract_features: Callable[[], Any]
    # Returns the true atoms of such features. With `atom_count`, they are an array of integers below it.
    get_atoms: Callable[[Any], Any]
    atom_count: int | None = None


def create_byte_extractor(
    read_bytes: Callable[[], bytes], length: int, value_count: int = 256
) -> AtomExtractor:
    """An atom is an (offset, value) pair, numbered by value first: a uniform background is contiguous."""
    offsets = np.arange(length)
    stride = np.intp(length)
    return AtomExtractor(
        extract_features=read_bytes,
        get_atoms=lambda features: np.frombuffer(features, np.uint8) * stride + offsets,
        atom_count=value_count * length,
    )


def create_pixel_extractor(atari: Atari) -> AtomExtractor:
    return create_byte_extractor(
        PixelCells(FRAME_GRID, atari).compute_levels, FRAME_GRID.width * FRAME_GRID.height
    )


def create_ram_extractor(atari: Atari) -> AtomExtractor:
    return create_byte_extractor(lambda: atari.ram().tobytes(), len(atari.ram()))


def create_tile_extractor(atari: Atari) -> AtomExtractor:
    """An atom is a (tile, colour) pair, which is true if a pixel of the tile has the colour."""
    height, width = atari.screen().shape
    rows, columns = np.indices((height, width))
    tiles = (rows * TILE_ROWS // height * TILE_COLUMNS + columns * TILE_COLUMNS // width).ravel()
    is_tile_boundary = np.diff(tiles) != 0
    atom_count = TILE_COLUMNS * TILE_ROWS * COLOR_COUNT

    def extract_features() -> NDArray[np.int16]:
        pixels = atari.screen().ravel()
        # Only the first pixel of a run of one colour within a tile can add an atom.
        run_starts = np.append(0, 1 + np.flatnonzero(is_tile_boundary | (pixels[1:] != pixels[:-1])))
        is_true = np.zeros(atom_count, bool)
        is_true[tiles[run_starts] * COLOR_COUNT + pixels[run_starts] // 2] = True
        return np.flatnonzero(is_true).astype(np.int16)

    return AtomExtractor(extract_features, np.asarray, atom_count)


def create_custom_extractor(simulator: Any) -> AtomExtractor:
    """The atoms are the parts of `simulator.atoms()` or, without that method, of `simulator.cell()`."""
    get_value = getattr(simulator, "atoms", None) or simulator.cell
    return AtomExtractor(lambda: _flatten_to_atoms(get_value()), list)


ATARI_EXTRACTORS = {
    "pixels": create_pixel_extractor,
    "ram": create_ram_extractor,
    "tiles": create_tile_extractor,
}


def _flatten_to_atoms(value: Any) -> list[Hashable]:
    """Return a set's members, or the (key, value) pairs of a sequence or mapping, recursively."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, set | frozenset):
        return list(value)
    if isinstance(value, Sequence) and not isinstance(value, str):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        return [(key, atom) for key, item in value.items() for atom in _flatten_to_atoms(item)]
    return [value]
