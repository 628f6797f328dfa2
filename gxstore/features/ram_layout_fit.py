"""Inference of the RAM addresses of the player's position, room and inventory, for any game."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gxstore.features.ram_cells import NO_ADDRESS, RamLayout

MAX_SMOOTH_DELTA = 12
MIN_JUMP_DISTANCE = 64
# A region byte's mean steps between changes exceed this.
MIN_REGION_CHANGE_INTERVAL = 20
# The minimum mean number of slow bytes that change in the same step as a secondary region byte.
MIN_COCHANGE_COUNT = 6
MAX_REGION_BYTES = 5
# The room byte may also toggle while the player is at a room boundary.
MAX_CHANGES_PER_JUMP = 4
# A new position or room address invalidates the room graph, so it must score higher by this factor.
HYSTERESIS_FACTOR = 1.5

Array = NDArray[Any]


class RamTrace(NamedTuple):
    """The RAM after each step of a trajectory, and whether the step was rewarded."""

    ram: NDArray[np.uint8]
    rewarded: NDArray[np.bool_]


class ByteStatistics(NamedTuple):
    """Counts per RAM address, accumulated over calibrations. `RepresentationFitted` defines them."""

    action_response_counts: list[int]
    bit_set_counts: list[int]
    bit_clear_counts: list[int]


def count_bit_changes(trace: RamTrace) -> Array:
    """Return, per address, the rewards that only set bits and those that only cleared bits, less violations.

    A reward either sets or clears bits of an inventory byte, whereas it may do both to a score byte.
    """
    before = trace.ram[:-1]
    after = trace.ram[1:]
    rewarded = trace.rewarded[1:, None]
    sets = (after & ~before) > 0
    clears = (before & ~after) > 0
    set_at_reward = rewarded & sets & ~clears
    cleared_at_reward = rewarded & clears & ~sets
    # An item may expire without a reward, so only other bit sets count as violations.
    violation_counts = (sets & ~set_at_reward).sum(axis=0)
    return np.array(
        [set_at_reward.sum(axis=0) - violation_counts, cleared_at_reward.sum(axis=0) - violation_counts]
    )


def fit_ram_layout(
    traces: Sequence[RamTrace],
    statistics: ByteStatistics,
    previous_layout: RamLayout,
    max_region_bytes: int,
    bin_size: int,
) -> RamLayout:
    """Return the layout that best fits `traces`, preferring the addresses of `previous_layout`."""
    ram = np.concatenate([trace.ram[1:] for trace in traces]).astype(int)
    deltas = np.concatenate([np.diff(trace.ram.astype(int), axis=0) for trace in traces])
    rewarded = np.concatenate([trace.rewarded[1:] for trace in traces])
    hysteresis = np.where(
        np.isin(range(ram.shape[1]), [previous_layout.x, previous_layout.y, previous_layout.room]),
        HYSTERESIS_FACTOR,
        1,
    )
    x, y = sorted(_find_position_addresses(ram, deltas, hysteresis * statistics.action_response_counts))
    inventory_scores = np.minimum(statistics.bit_set_counts, statistics.bit_clear_counts)
    inventory = int(inventory_scores.argmax()) if inventory_scores.max() > 0 else NO_ADDRESS
    room = (
        _find_room_address(ram, deltas != 0, deltas[:, [x, y]], rewarded, hysteresis)
        if max_region_bytes
        else NO_ADDRESS
    )
    region_addresses = [
        byte for byte in _find_region_addresses(ram, deltas != 0) if byte not in (room, inventory)
    ]
    return RamLayout(
        x,
        y,
        bin_size,
        bin_size,
        room,
        inventory,
        tuple(sorted(region_addresses[: max(max_region_bytes - 1, 0)])),
    )


def _find_position_addresses(ram: Array, deltas: Array, response_counts: Array) -> list[int]:
    """Return the two addresses that score best as coordinates.

    A coordinate responds to actions, changes by small deltas in both directions, rarely wraps, and has high
    entropy given the other coordinate.
    """
    change_counts = (deltas != 0).sum(axis=0) + 1
    increase_counts, decrease_counts = (
        ((steps > 0) & (steps <= MAX_SMOOTH_DELTA)).sum(axis=0) for steps in (deltas, -deltas)
    )
    smoothness = ((increase_counts + decrease_counts) / change_counts) ** 4
    symmetry = np.minimum(1, 4 * np.minimum(increase_counts, decrease_counts) / change_counts)
    wrap_counts = (abs(deltas) > 255 - MAX_SMOOTH_DELTA).sum(axis=0)
    scores = response_counts * smoothness * symmetry / (1 + wrap_counts)
    addresses = []
    known_bins = np.zeros(len(ram), int)
    for _ in range(2):
        information_gain = np.array(
            [_compute_entropy(known_bins * 32 + byte // 8) for byte in ram.T]
        ) - _compute_entropy(known_bins)
        addresses.append(_rank_addresses(scores * information_gain**2)[0])
        known_bins = ram[:, addresses[-1]] // 8
    return addresses


def _find_region_addresses(ram: Array, changed: Array) -> list[int]:
    """Return, best first, high-entropy addresses that change rarely and together with other slow ones."""
    change_counts = changed.sum(axis=0) + 1
    is_slow = change_counts < len(changed) / MIN_REGION_CHANGE_INTERVAL
    cochange_counts = changed[:, is_slow].sum(axis=1) @ changed / change_counts * is_slow
    best, *others = _rank_addresses(cochange_counts * [_compute_entropy(byte) for byte in ram.T])[
        :MAX_REGION_BYTES
    ]
    return [best, *(byte for byte in others if cochange_counts[byte] >= MIN_COCHANGE_COUNT)]


def _find_room_address(
    ram: Array, changed: Array, displacements: Array, rewarded: Array, hysteresis: Array
) -> int:
    """Return the address that changes at position jumps and distinguishes most targets, or NO_ADDRESS."""
    is_jump = abs(displacements).sum(axis=1) >= MIN_JUMP_DISTANCE
    is_near_jump = np.convolve(is_jump, [1, 1, 1])[1:-1] > 0
    change_counts = changed.sum(axis=0)
    jump_change_counts = changed[is_near_jump].sum(axis=0)
    is_candidate = (
        (2 * jump_change_counts > is_jump.sum()) & (change_counts < MAX_CHANGES_PER_JUMP * jump_change_counts)
    ) & ~changed[rewarded & ~is_near_jump].any(axis=0)
    # Count values per direction, since a byte may encode only the direction of the jump.
    directions = np.sign((displacements[is_jump] / MIN_JUMP_DISTANCE).round()) @ [3, 1]
    ram_after_jump = np.roll(ram, -1, axis=0)[is_jump]
    values = [
        len(set(zip(directions, byte, strict=True))) - len(set(directions)) + 0.5 for byte in ram_after_jump.T
    ]
    agreement = np.minimum(jump_change_counts, is_jump.sum()) * jump_change_counts / (change_counts + 1)
    return (
        _rank_addresses(is_candidate * agreement * values * hysteresis)[0]
        if is_candidate.any()
        else NO_ADDRESS
    )


def _compute_entropy(values: Array) -> float:
    counts = np.bincount(values)
    fractions = counts[counts > 0] / len(values)
    return -float((fractions * np.log2(fractions)).sum())


def _rank_addresses(scores: Array) -> list[int]:
    # Rounded, since logarithms and powers differ in the last bit between machines.
    return list(map(int, np.argsort(-scores.round(9), kind="stable")))
