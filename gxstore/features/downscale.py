"""Area-averaged, quantised screens, in arithmetic that is exact on every machine."""

import re
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]


class Grid(NamedTuple):
    """The size of a downscaled screen. `depth` is its highest intensity level."""

    width: int
    height: int
    depth: int

    @classmethod
    def parse(cls, spec: str) -> Self | None:
        sizes = re.fullmatch(r"(\d+)x(\d+)x(\d+)", spec)
        return cls(*map(int, sizes.groups())) if sizes else None

    def __str__(self) -> str:
        return f"{self.width}x{self.height}x{self.depth}"


def compute_overlaps(bin_count: int, pixel_count: int) -> Matrix:
    """Return each pixel's overlap with each bin, in 1/`bin_count` pixels, shaped (bin_count, pixel_count).

    The weights are integers, and a weighted sum over a screen is below 2**24, so float32 products are exact.
    """
    bin_edges = np.arange(bin_count + 1)[:, None] * pixel_count
    pixel_edges = np.arange(pixel_count + 1) * bin_count
    overlaps = np.minimum(bin_edges[1:], pixel_edges[1:]) - np.maximum(bin_edges[:-1], pixel_edges[:-1])
    return np.array(overlaps.clip(0), np.float32)


def create_level_table(depth: int) -> bytes:
    """Return the intensity level of each of the 256 grey values."""
    return bytes(depth * grey // 255 for grey in range(256))


class Downscaler:
    """A level is floor(depth * rounded mean grey / 255), so a depth of 255 gives the mean grey."""

    def __init__(self, grid: Grid, shape: tuple[int, ...]) -> None:
        row_count, column_count = shape
        self.row_weights = compute_overlaps(grid.height, row_count)
        self._column_weights = np.ascontiguousarray(compute_overlaps(grid.width, column_count).T)
        self._area = np.float32(row_count * column_count)
        self._half_area = np.float32(row_count * column_count // 2)
        self._level_table = create_level_table(grid.depth)

    def compute_levels(self, grey: NDArray[np.uint8], row_weights: Matrix | None = None) -> bytes:
        """Return the levels of `grey` in row-major order.

        To downscale a band of the screen, pass the block of `self.row_weights` that covers it.
        """
        sums: Matrix = (
            (self.row_weights if row_weights is None else row_weights)
            .dot(grey.astype(np.float32))
            .dot(self._column_weights)
        )
        # No quotient is within float32's rounding error of an integer that it does not equal.
        return ((sums + self._half_area) / self._area).astype(np.uint8).tobytes().translate(self._level_table)
