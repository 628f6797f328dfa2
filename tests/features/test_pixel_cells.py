import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gxstore.features.downscale import Downscaler, Grid
from gxstore.features.keys import hash_key
from gxstore.features.pixel_cells import PixelCells
from gxstore.simulators.atari import Atari


def compute_exact_levels(grey, grid):
    """Return the area-averaged levels by their definition, in integer arithmetic."""
    rows, columns = grey.shape
    row_sums = grey.astype(np.int64).repeat(grid.height, 0).reshape(grid.height, rows, columns).sum(1)
    sums = row_sums.repeat(grid.width, 1).reshape(grid.height, grid.width, columns).sum(2)
    return (2 * sums + grey.size) // (2 * grey.size) * grid.depth // 255


@given(
    st.builds(Grid, st.integers(1, 40), st.integers(1, 40), st.integers(1, 255)),
    st.sampled_from([210, 214, 230, 250]),
    st.integers(0, 255),
)
def test_downscaling_is_exact(grid, rows, min_grey):
    grey = np.random.default_rng(min_grey).integers(min_grey, 256, (rows, 160), np.uint8)
    assert (
        list(Downscaler(grid, grey.shape).compute_levels(grey))
        == compute_exact_levels(grey, grid).ravel().tolist()
    )


@pytest.mark.parametrize("grid", [Grid(8, 11, 8), Grid(3, 2, 255), Grid(50, 67, 16)])
def test_cached_bands_yield_the_key_of_the_full_screen(grid):
    atari = Atari("air_raid", 4, 400_000)
    atari.reset()
    compute_key = PixelCells(grid, atari)
    for action in random.Random(0).choices(range(6), k=60):
        atari.step(action)
        assert compute_key() == hash_key(compute_exact_levels(atari.grey(), grid).astype(np.uint8).tobytes())
