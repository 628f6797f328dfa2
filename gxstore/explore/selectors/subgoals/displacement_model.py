"""The mean displacement of the player under each action, learned from the first steps of subgoal rollouts."""

from collections.abc import Iterator
from statistics import median_low

from gxstore.engine.rng import Random, sample_integer, sample_weighted_index

# As if each action had been tried so often, with no displacement.
PRIOR_COUNT = 4
# One observation counts for at most so many bins on each axis.
MAX_DISPLACEMENT = 2
EXPLORATION_BONUS = 0.05


class DisplacementModel:
    def __init__(self, totals: dict[int, list[int]]) -> None:
        # By action: the count, and the summed displacement along x and along y.
        self.totals = totals

    def record_displacement(self, action: int, offset: tuple[int, int]) -> None:
        totals = self.totals.setdefault(action, [PRIOR_COUNT, 0, 0])
        totals[0] += 1
        for axis, bins in enumerate(offset, start=1):
            totals[axis] += max(-MAX_DISPLACEMENT, min(bins, MAX_DISPLACEMENT))

    def generate_actions(self, offset: tuple[int, int], action_count: int, random: Random) -> Iterator[int]:
        """Yield actions that move along `offset`, choosing each axis by its length. None is action 0."""
        weights_by_axis: dict[int, list[float]] = {}
        while True:
            axis = int(sample_integer(abs(offset[0]) + abs(offset[1]), random) >= abs(offset[0]))
            if axis not in weights_by_axis:
                sign = (offset[axis] > 0) - (offset[axis] < 0)
                weights_by_axis[axis] = self._compute_weights(axis, sign, action_count)
            yield 1 + sample_weighted_index(weights_by_axis[axis], random)

    def _compute_weights(self, axis: int, sign: int, action_count: int) -> list[float]:
        rows = [self.totals.get(action, (PRIOR_COUNT, 0, 0)) for action in range(1, action_count)]
        speeds = [sign * row[1 + axis] / row[0] for row in rows]
        # Relative to the median action, since a fall moves the player whatever it does.
        median_speed = median_low(speeds)
        advantages = (max(speed - median_speed, 0) for speed in speeds)
        return [
            value * value + EXPLORATION_BONUS / row[0] for value, row in zip(advantages, rows, strict=True)
        ]
