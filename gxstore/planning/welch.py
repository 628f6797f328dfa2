"""Welch's t-test, which accepts or rejects a training iteration and classifies games."""

import statistics
from collections.abc import Sequence
from fractions import Fraction

from gxstore.extras import import_extra

# A score is a floating-point sum, so equal rewards in another order give scores that differ by this much.
RELATIVE_TOLERANCE = 1e-11
ABSOLUTE_TOLERANCE = 1e-12


def compute_welch_test(
    sample: Sequence[float], reference: Sequence[float]
) -> tuple[float, float] | tuple[None, None]:
    """Return t, which is positive if `sample` has the higher mean, and the two-sided p.

    Both are None if a sample has fewer than two scores, or all scores are equal within the tolerances.
    Means and variances are exact, so neither the order nor the number of scores adds a rounding error.
    """
    stats = import_extra("scipy.stats", "stats")
    if min(len(sample), len(reference)) < 2:
        return None, None
    scores = [*sample, *reference]
    magnitude = max(map(abs, scores))
    tolerance = max(RELATIVE_TOLERANCE * magnitude, ABSOLUTE_TOLERANCE)
    if max(scores) - min(scores) <= tolerance:
        return None, None
    difference = statistics.mean(map(Fraction, sample)) - statistics.mean(map(Fraction, reference))
    if abs(difference) <= tolerance:
        return 0.0, 1.0
    # Divided by `magnitude`, so that squares do not overflow.
    t_statistic, p_value = stats.ttest_ind_from_stats(
        mean1=float(difference / Fraction(magnitude)),
        std1=statistics.stdev(sample) / magnitude,
        nobs1=len(sample),
        mean2=0.0,
        std2=statistics.stdev(reference) / magnitude,
        nobs2=len(reference),
        equal_var=False,
    )
    # Rounded, since the last bits differ between machines.
    return float(f"{t_statistic:.9g}"), float(f"{p_value:.9g}")
