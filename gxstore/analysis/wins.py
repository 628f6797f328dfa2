"""Pairwise comparison of methods: the fraction of games in which one has the higher mean."""

import math
from collections.abc import Iterator, Mapping, Set
from itertools import permutations

import pyarrow as pa

from gxstore.analysis.published import CLASSES

# By method, then game.
Means = Mapping[str, Mapping[str, float]]

SCHEMA = pa.schema(
    {"method": pa.string(), "against": pa.string(), "class": pa.string()}
    | dict.fromkeys(("games", "wins", "ties", "losses"), pa.int64())
    | {"share": pa.float64()}
)


def count_wins(measured: Means, published: Means, classes: Mapping[str, Set[str]]) -> pa.Table:
    """Return a row for each measured method, other method and class, over the games that both have."""
    rows = []
    pairs = [
        *permutations(measured.items(), 2),
        *((own, other) for own in measured.items() for other in published.items()),
    ]
    for (method, means), (against, other_means) in pairs:
        for name in ("all", *(name for name in CLASSES if classes)):
            if differences := [
                _compute_difference(means[game], other_means[game])
                for game in means
                if game in other_means and game in classes.get(name, means)
            ]:
                win_count = sum(difference > 0 for difference in differences)
                tie_count = differences.count(0)
                rows.append(
                    (
                        method,
                        against,
                        name,
                        len(differences),
                        win_count,
                        tie_count,
                        len(differences) - win_count - tie_count,
                        win_count / len(differences),
                    )
                )
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)


def _compute_difference(mean: float, other_mean: float) -> float:
    """Return the difference of two means, or 0 if it is only rounding error."""
    return 0 if math.isclose(mean, other_mean, rel_tol=1e-12, abs_tol=1e-12) else mean - other_mean


def describe_mismatches(measured: Means, published: Means, classes: Mapping[str, Set[str]]) -> Iterator[str]:
    """Yield a note for the games that are missing from `measured`, `published` or `classes`."""
    measured_games = {game for means in measured.values() for game in means}
    for method, means in published.items():
        if missing := sorted(measured_games - means.keys()):
            yield f"{method} has no published score for: {', '.join(missing)}."
    if unmeasured_games := sorted({game for means in published.values() for game in means} - measured_games):
        yield f"There are published scores but no runs for: {', '.join(unmeasured_games)}."
    if classes and (missing := sorted(measured_games - classes[""])):
        yield f"The taxonomy lacks these games, which are in no class: {', '.join(missing)}."
