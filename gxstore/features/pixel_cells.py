"""Cells from the downscaled screen."""

from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from gxstore.features.downscale import Downscaler, Grid, Matrix
from gxstore.features.keys import hash_key
from gxstore.simulators.atari import Atari

MAX_BAND_COUNT = 11
CACHE_BYTES_PER_BAND = 4_000_000
ENTRY_BYTES = 120
UNKNOWN_GREY = 255


class Band(NamedTuple):
    # A view of some rows of the screen, and the weights that reduce them to rows of the grid.
    pixels: memoryview
    row_weights: Matrix
    levels_by_hash: dict[int, bytes]


class PixelCells:
    """A key function on the downscaled screen. It caches the levels of each horizontal band by hash."""

    def __init__(self, grid: Grid, atari: Atari) -> None:
        self._atari = atari
        screen = atari.screen()
        self._downscaler = Downscaler(grid, screen.shape)
        self._palette = bytearray([UNKNOWN_GREY] * 256)
        self._bands = []
        for row_weights in np.array_split(self._downscaler.row_weights, min(grid.height, MAX_BAND_COUNT)):
            covered = np.flatnonzero(row_weights.any(axis=0))
            rows = slice(covered[0], covered[-1] + 1)
            self._bands.append(Band(screen[rows].data, row_weights[:, rows].copy(), {}))
        self._max_cache_entries = CACHE_BYTES_PER_BAND // (ENTRY_BYTES + len(row_weights) * grid.width)

    def __call__(self) -> int:
        return hash_key(self.compute_levels())

    def compute_levels(self) -> bytes:
        """Return the levels of the current screen in row-major order."""
        self._atari.screen()
        parts = [
            cache.get(band_hash := xxh3_64_intdigest(pixels))
            or self._downscale(pixels, row_weights, cache, band_hash)
            for pixels, row_weights, cache in self._bands
        ]
        return b"".join(parts)

    def _downscale(
        self, pixels: memoryview, row_weights: Matrix, cache: dict[int, bytes], band_hash: int
    ) -> bytes:
        greys = pixels.tobytes().translate(self._palette)
        if UNKNOWN_GREY in greys:  # ALE does not expose its palette; infer it from this screen.
            np.frombuffer(self._palette, np.uint8)[self._atari.screen()] = self._atari.grey()
            greys = pixels.tobytes().translate(self._palette)
        if len(cache) >= self._max_cache_entries:
            cache.clear()
        cache[band_hash] = self._downscaler.compute_levels(
            np.ndarray(pixels.shape or (), np.uint8, greys), row_weights
        )
        return cache[band_hash]
