"""Bootstrap intervals, as the thesis computes them."""

from statistics import mean
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gxstore.extras import import_extra

RESAMPLE_COUNT = 10_000


def compute_mean_interval(samples: ArrayLike) -> tuple[Any, Any]:
    """Return the seeded 95% percentile interval of the mean along the last axis (length 2 or more)."""
    result = import_extra("scipy.stats", "stats").bootstrap(
        (np.sort(samples),),
        np.mean,
        n_resamples=RESAMPLE_COUNT,
        batch=1_000,
        axis=-1,
        method="percentile",
        rng=np.random.default_rng(0),
    )
    # Rounding in a sum can put a mean outside the range of its sample.
    values = np.asarray(samples, float)
    low, high = np.clip(np.asarray(result.confidence_interval), values.min(axis=-1), values.max(axis=-1))
    return low, high


def summarize_sample(values: list[float | None], missing: float = np.inf) -> dict[str, float | None]:
    """Return the mean, median, low and high of `values`. Undefined statistics are None.

    A value of None ranks as `missing`, and makes all but the median undefined.
    """
    samples = np.array([missing if value is None else value for value in values], float)
    metrics = {"mean": np.nan, "median": np.median(samples), "low": np.nan, "high": np.nan}
    if np.isfinite(samples).all():
        # Unlike NumPy's mean, this one rounds once, so a constant sample's mean is that constant.
        metrics["mean"] = mean(samples.tolist())
        if len(samples) > 1:
            low, high = compute_mean_interval(samples)
            metrics["low"] = min(low, metrics["mean"])
            metrics["high"] = max(high, metrics["mean"])
    return {name: float(value) if np.isfinite(value) else None for name, value in metrics.items()}
