"""Nature's random search for a grid that maps n screens uniformly to about n / 8 cells."""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gxstore.features.downscale import Grid, compute_overlaps, create_level_table

TARGET_CELL_FRACTION = 0.125
MIN_GRID = Grid(1, 1, 2)
MAX_GRID = Grid(159, 209, 255)
MIN_MEANS = (8, 10.5, 12)

Screen = NDArray[np.uint8]


class ScreenSample:
    """Screens stored as ids of their distinct rows, since Atari screens share most rows."""

    def __init__(self, screens: Iterable[Screen]) -> None:
        row_ids: dict[bytes, int] = {}
        screen_row_ids = [
            [row_ids.setdefault(row.tobytes(), len(row_ids)) for row in screen] for screen in screens
        ]
        self._row_ids = np.array(screen_row_ids, np.int32)
        self._rows = np.frombuffer(b"".join(row_ids), np.uint8).reshape(len(row_ids), -1).astype(np.float32)
        self.size, self._height = self._row_ids.shape
        # Fixed odd multipliers, so that sums of products hash without any dependence on numpy's generators.
        self._multipliers = np.cumprod(np.full(65_536, 0x9E3779B97F4A7C15, np.uint64))
        hashes = _mix_bits(self._row_ids.astype(np.uint64) + self._multipliers[: self._height])
        self._prefix_hashes = np.pad(hashes.cumsum(axis=1), ((0, 0), (1, 0))).T.copy()
        self._get_bands = lru_cache(1024)(self._find_distinct_bands)
        self._downscale_rows = lru_cache(16)(
            lambda width: self._rows @ compute_overlaps(width, self._rows.shape[1]).T
        )

    def count_cell_sizes(self, grid: Grid, max_cell_count: float = math.inf) -> NDArray[np.int64] | None:
        """Return the sorted screen counts of the cells, or None once `max_cell_count` must be exceeded."""
        downscaled_rows = self._downscale_rows(grid.width)
        area = self._height * self._rows.shape[1]
        level_table = np.array(list(create_level_table(grid.depth)), np.uint64)
        keys = np.zeros(self.size, np.uint64)
        row_weights = compute_overlaps(grid.height, self._height)
        # Central rows vary most, so starting there rejects a grid that is too fine soonest.
        for iteration, row in enumerate(
            sorted(range(grid.height), key=lambda row: abs(2 * row - grid.height))
        ):
            covered = np.flatnonzero(row_weights[row])
            bands, band_indices = self._get_bands(covered[0], covered[-1] + 1)
            sums = row_weights[row, covered] @ downscaled_rows.take(
                self._row_ids[bands, covered[0] : covered[-1] + 1], 0
            )
            levels = level_table.take((sums.astype(np.int32) + area // 2) // area)
            keys += _mix_bits(levels @ self._multipliers[: grid.width] + self._multipliers[-1 - row])[
                band_indices
            ]
            if (
                iteration & (iteration + 1) == 0
                and np.count_nonzero(np.diff(np.sort(keys))) >= max_cell_count
            ):
                return None
        sorted_keys = np.sort(keys)
        return np.sort(np.diff(np.flatnonzero(np.diff(sorted_keys)), prepend=-1, append=self.size - 1))

    def _find_distinct_bands(self, top: int, bottom: int) -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
        """Return a screen index for each distinct band `top:bottom`, and the band index of each screen."""
        hashes = self._prefix_hashes[bottom] - self._prefix_hashes[top]
        _, screen_indices, band_indices = np.unique(hashes, return_index=True, return_inverse=True)
        return screen_indices.astype(np.uint16), band_indices.astype(np.uint16)


def compute_objective(cell_sizes: NDArray[np.int64]) -> float:
    """Return the cells' normalised entropy, discounted by their count's distance from the target."""
    screen_count = int(cell_sizes.sum())
    cell_count = len(cell_sizes)
    if cell_count == 1:
        return 0.0
    fractions = cell_sizes / screen_count
    normalized_entropy = -float((fractions * np.log(fractions)).sum()) / math.log(cell_count)
    # Rounded, since logarithms differ in the last bit between machines.
    return round(
        normalized_entropy / math.sqrt(abs(cell_count / (TARGET_CELL_FRACTION * screen_count) - 1) + 1), 10
    )


def fit_grid(
    sample: ScreenSample, rounds: Iterable[int], random: Callable[[], float], values: list[float]
) -> Grid:
    """Try one grid per round, each drawn around the best so far.

    `values` holds the objective of each round, or -1 for a rejected grid. Rounds that it already covers are
    not evaluated again, and the others are appended.
    """
    best = Grid(
        *(low + int(random() * (high - low + 1)) for low, high in zip(MIN_GRID, MAX_GRID, strict=True))
    )
    best_value = 0.0
    evaluated_grids = set[Grid]()
    for round_index in rounds:
        grid = best
        while grid in evaluated_grids:
            means = map(max, (best.width + 1, best.height + 1, best.depth), MIN_MEANS, strict=True)
            grid = Grid(
                *(
                    _sample_geometric(*parameters, random)
                    for parameters in zip(means, MIN_GRID, MAX_GRID, strict=True)
                )
            )
        evaluated_grids.add(grid)
        if round_index == len(values):
            # Normalised entropy is at most 1, so a grid with more cells cannot reach best_value.
            max_cell_count = (
                TARGET_CELL_FRACTION * sample.size / best_value**2 + 1 if best_value else math.inf
            )
            sizes = sample.count_cell_sizes(grid, max_cell_count)
            values.append(-1.0 if sizes is None else compute_objective(sizes))
        if (value := values[round_index]) >= best_value:
            best = grid
            best_value = value
    return best


def _sample_geometric(mean: float, low: int, high: int, random: Callable[[], float]) -> int:
    while not low <= (value := 1 + int(math.log(1 - random()) / math.log(1 - 1 / mean))) <= high:
        pass
    return value


def _mix_bits(values: NDArray[Any]) -> NDArray[np.uint64]:
    for _ in range(2):
        values = (values ^ (values >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93)
    return values
