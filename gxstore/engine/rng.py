"""Random sampling that is identical on every machine and Python version."""

import random
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

# Python guarantees the same values for a seed across versions only for `random()`.
Random = Callable[[], float]


def create_random_stream(seed: int, number: int, purpose: str) -> Random:
    """Return a generator of floats in [0, 1) that depends only on the three arguments."""
    return random.Random(f"{seed}/{number}/{purpose}").random


def sample_integer(limit: int, random: Random) -> int:
    """Return a uniform integer from 0 to `limit` - 1."""
    return int(random() * 2**53) * limit >> 53


def sample_item[Item](items: Sequence[Item], random: Random) -> Item:
    return items[sample_integer(len(items), random)]


def sample_weighted_index(weights: Sequence[float], random: Random) -> int:
    """Return an index with probability proportional to its weight, or uniformly if all weights are 0."""
    cumulative_weights = list(accumulate(weights))
    if not cumulative_weights[-1]:
        return sample_integer(len(cumulative_weights), random)
    return min(
        bisect_right(cumulative_weights, random() * cumulative_weights[-1]), len(cumulative_weights) - 1
    )


def sample_permutation(count: int, random: Random) -> list[int]:
    return sorted(range(count), key=lambda _: random())


def generate_repeated_actions(count: int, repeat_probability: float, random: Random) -> Iterator[int]:
    """Yield actions below `count` without end, repeating the last one with `repeat_probability`."""
    while True:
        action = sample_integer(count, random)
        yield action
        while random() < repeat_probability:
            yield action
