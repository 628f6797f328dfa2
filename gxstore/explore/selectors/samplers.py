"""Samplers of an index in proportion to its weight. An index of weight 0 is never drawn."""

from array import array
from collections.abc import Sequence
from math import frexp, ldexp

import numpy as np

from gxstore.engine.rng import Random, sample_integer


class Roulette:
    """Cumulative sums, rebuilt for each draw. It is O(n) on purpose: the thesis measures that cost."""

    def __init__(self, weights: Sequence[float] = ()) -> None:
        self.weights = array("d", weights)

    def set_weight(self, index: int, weight: float) -> None:
        """`index` is at most the number of weights so far."""
        if index == len(self.weights):
            self.weights.append(weight)
        self.weights[index] = weight

    def sample_index(self, random: Random) -> int | None:
        """Return None if all weights are 0."""
        cumulative = np.cumsum(self.weights)
        return int(cumulative.searchsorted(random() * cumulative[-1], "right")) if cumulative[-1] else None


class StochasticAcceptance:
    """Stochastic acceptance, in O(1) under any skew.

    Indices are grouped by the power of two just above their weight, which is the group's bound. A trial picks
    an index in proportion to its bound, so it is accepted with probability at least 1/2.
    """

    def __init__(self, weights: Sequence[float] = (), slots: Sequence[int] = ()) -> None:
        self.weights = array("d", weights)
        # The position of each index in its group. Draws depend on it, so it is part of the state.
        self.slots = array("i", [0]) * len(weights)
        self._groups: dict[int, array[int]] = {}
        for index in np.argsort(slots, kind="stable").tolist() if len(slots) else range(len(weights)):
            if weights[index]:
                self._insert(index, frexp(weights[index])[1])

    def set_weight(self, index: int, weight: float) -> None:
        """`index` is at most the number of weights so far."""
        if index == len(self.weights):
            self.weights.append(0)
            self.slots.append(0)
        old_weight = self.weights[index]
        self.weights[index] = weight
        if old_weight and weight and frexp(old_weight)[1] == frexp(weight)[1]:
            return
        if old_weight:
            self._remove(index, frexp(old_weight)[1])
        if weight:
            self._insert(index, frexp(weight)[1])

    def sample_index(self, random: Random) -> int | None:
        """Return None if all weights are 0."""
        groups = sorted(self._groups.items(), reverse=True)
        total = 0.0
        for exponent, members in groups:
            total += ldexp(len(members), exponent)
        while groups:
            offset = random() * total
            for exponent, members in groups:
                if (slot := int(ldexp(offset, -exponent))) < len(members):
                    if ldexp(random(), exponent) < self.weights[members[slot]]:
                        return members[slot]
                    break
                offset -= ldexp(len(members), exponent)
        return None

    def _insert(self, index: int, exponent: int) -> None:
        if exponent not in self._groups:
            self._groups[exponent] = array("i")
        members = self._groups[exponent]
        self.slots[index] = len(members)
        members.append(index)

    def _remove(self, index: int, exponent: int) -> None:
        members = self._groups[exponent]
        last = members.pop()
        if last != index:
            members[self.slots[index]] = last
            self.slots[last] = self.slots[index]
        if not members:
            del self._groups[exponent]
        self.slots[index] = 0


class SumTree:
    """A Fenwick tree of integer weights: O(log n), with an exact total, and no state but the weights."""

    __slots__ = ("_sums", "total", "weights")

    def __init__(self) -> None:
        self.weights: list[int] = []
        self.total = 0
        self._sums = [0]

    def append(self) -> int:
        """Add an index of weight 0, and return it."""
        position = len(self._sums)
        range_start = position & (position - 1)
        child = position - 1
        range_sum = 0
        while child > range_start:
            range_sum += self._sums[child]
            child &= child - 1
        self._sums.append(range_sum)
        self.weights.append(0)
        return position - 1

    def set_weight(self, index: int, weight: int) -> None:
        sums = self._sums
        size = len(sums)
        change = weight - self.weights[index]
        self.weights[index] = weight
        self.total += change
        position = index + 1
        while position < size:
            sums[position] += change
            position += position & -position

    def sample_index(self, random: Random) -> int:
        sums = self._sums
        offset = sample_integer(self.total, random)
        index = 0
        for bit in reversed(range(len(self.weights).bit_length())):
            if (position := index + (1 << bit)) < len(sums) and sums[position] <= offset:
                offset -= sums[position]
                index = position
        return index
