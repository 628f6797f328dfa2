"""The subgoals that remain in a game with rooms, and their priorities."""

from collections.abc import Iterator
from typing import NamedTuple

from gxstore.explore.selectors.subgoals.coverage import (
    ALL_CELLS,
    NEIGHBOR_OFFSETS,
    TOP_SCORE,
    CellsByPosition,
    CoverageIndex,
)
from gxstore.explore.selectors.subgoals.room_graph import RoomGraph
from gxstore.features.keys import hash_key
from gxstore.features.ram_cells import compute_distance, get_inventory

# The goal of a subgoal that draws a new frontier position for each rollout.
RANDOM_GOAL = -1
NO_SITE = -1
# Priorities are integers, so that sums are exact.
PRIORITY_UNIT = 10**6
TOP_SCORE_PRIORITY = 2 * PRIORITY_UNIT
FRONTIER_PRIORITY = 3 * PRIORITY_UNIT
MIN_FRONTIER_PRIORITY = FRONTIER_PRIORITY // 100
ROOM_PRIORITY = 3 * PRIORITY_UNIT // 10
# An inventory's priority doubles with each of its items, up to MAX_ITEM_COUNT.
INVENTORY_PRIORITY = PRIORITY_UNIT // 2
MAX_ITEM_COUNT = 4
# They divide it in a room that a superset of the inventory has reached, and for a random goal.
DOMINATED_DIVISOR = 32
RANDOM_GOAL_DIVISOR = 64
# A frontier position's priority is this power of the fraction of rooms in which it has been reached.
ROOM_FRACTION_EXPONENT = 5
# An inventory's random goal in a room gets a new id for each so many positions that it has reached there.
POSITIONS_PER_STAGE = 8


class Subgoal(NamedTuple):
    """A position `goal` in `room`, for the cells of `group`. The id changes when the group gets closer."""

    subgoal_id: int
    priority: int
    group: int
    room: int
    goal: int
    site_id: int


def iterate_subgoals(coverage: CoverageIndex, graph: RoomGraph) -> Iterator[Subgoal]:
    yield from _iterate_frontier_subgoals(coverage)
    yield from _iterate_known_subgoals(coverage, graph, TOP_SCORE, TOP_SCORE_PRIORITY, set())
    inventories = sorted(group for group in coverage.rooms_by_group if group not in (TOP_SCORE, ALL_CELLS))
    for inventory in inventories:
        priority = INVENTORY_PRIORITY << min(inventory.bit_count(), MAX_ITEM_COUNT)
        supersets = (other for other in inventories if other != inventory and other & inventory == inventory)
        dominated_rooms = {room for other in supersets for room in coverage.rooms_by_group[other]}
        yield from _iterate_known_subgoals(coverage, graph, inventory, priority, dominated_rooms)
        for room, cells in coverage.rooms_by_group[inventory].items():
            if room not in dominated_rooms:
                stage = len(cells) // POSITIONS_PER_STAGE
                yield _create_subgoal(stage, priority // RANDOM_GOAL_DIVISOR, inventory, room)


def get_start_cells(
    coverage: CoverageIndex, graph: RoomGraph, group: int, room: int, site_id: int
) -> CellsByPosition:
    """Return the group's cells in the room, but for those that have already collected the site."""
    cells = coverage.get_cells(group, room)
    if site_id == NO_SITE:
        return cells
    archive = coverage.archive
    return {
        position: index
        for position, index in cells.items()
        if not graph.collected_masks.get((archive.level[index], get_inventory(archive.key[index])), 0)
        >> site_id
        & 1
    }


def compute_frontier_priority(coverage: CoverageIndex, room: int | None, position: int) -> int:
    """Rooms are alike: a position that is reachable in most of them probably is in this one."""
    rooms = coverage.rooms_by_group[ALL_CELLS]
    is_reached = room is not None and position in rooms.get(room, ())
    room_count = len(rooms) if is_reached else coverage.room_count_by_position[position]
    return int(FRONTIER_PRIORITY * room_count**ROOM_FRACTION_EXPONENT // len(rooms) ** ROOM_FRACTION_EXPONENT)


def _iterate_frontier_subgoals(coverage: CoverageIndex) -> Iterator[Subgoal]:
    priorities = {
        position: compute_frontier_priority(coverage, None, position)
        for position in coverage.room_count_by_position
    }
    likely_positions = sorted(
        position for position, value in priorities.items() if value > MIN_FRONTIER_PRIORITY
    )
    for room, cells in coverage.rooms_by_group[ALL_CELLS].items():
        yield _create_subgoal(0, ROOM_PRIORITY, ALL_CELLS, room)
        for position in likely_positions:
            if position not in cells and any(position + offset in cells for offset in NEIGHBOR_OFFSETS):
                yield _create_subgoal(0, priorities[position], ALL_CELLS, room, position)


def _iterate_known_subgoals(
    coverage: CoverageIndex, graph: RoomGraph, group: int, priority: int, dominated_rooms: set[int]
) -> Iterator[Subgoal]:
    """Yield the exits to rooms that the group has not reached, and the reward sites that are of use to it."""
    rooms = coverage.rooms_by_group[group]
    goals = [
        (room, position, NO_SITE) for (room, target), position in graph.exits.items() if target not in rooms
    ]
    goals += [
        (site.room, site.position, site_id)
        for site_id, site in enumerate(graph.sites)
        if group == TOP_SCORE or site.is_new_to(group)
    ]
    for room, goal, site_id in goals:
        if room not in rooms or not (starts := get_start_cells(coverage, graph, group, room, site_id)):
            continue
        distance, nearest = min(
            (compute_distance(position, goal), index) for position, index in starts.items()
        )
        needed_items = 0 if site_id == NO_SITE else graph.sites[site_id].delete_mask
        if not needed_items or needed_items & get_inventory(coverage.archive.key[nearest]):
            stage = (distance, coverage.top_score) if group == TOP_SCORE else distance
            divisor = DOMINATED_DIVISOR if room in dominated_rooms else 1
            yield _create_subgoal(stage, priority // divisor, group, room, goal, site_id)


def _create_subgoal(
    stage: object, priority: int, group: int, room: int, goal: int = RANDOM_GOAL, site_id: int = NO_SITE
) -> Subgoal:
    subgoal_id = hash_key(repr((stage, group, room, goal, site_id)).encode())
    return Subgoal(subgoal_id, priority, group, room, goal, site_id)
