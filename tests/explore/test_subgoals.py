"""What the subgoal selector learns of a game's rooms, and which goals follow from it."""

from collections import Counter
from itertools import islice, pairwise
from random import Random
from types import SimpleNamespace

import numpy as np
from helpers import build_tree

from gxstore.archive.cells import Archive, Elite
from gxstore.explore.selectors.subgoals.coverage import ALL_CELLS, TOP_SCORE, CoverageIndex
from gxstore.explore.selectors.subgoals.displacement_model import DisplacementModel
from gxstore.explore.selectors.subgoals.goals import RANDOM_GOAL, iterate_subgoals
from gxstore.explore.selectors.subgoals.path_library import PathLibrary
from gxstore.explore.selectors.subgoals.room_graph import RoomGraph
from gxstore.explore.selectors.subgoals.selector import SubgoalSelector
from gxstore.explore.settings import ExploreSettings
from gxstore.features.cell_scheme import parse_cell_scheme
from gxstore.features.ram_cells import INVENTORY_UNIT, ROOM_UNIT, X_UNIT, RamLayout, is_transition_step
from gxstore.features.ram_layout_fit import ByteStatistics, RamTrace, count_bit_changes, fit_ram_layout
from gxstore.store.plain_data import decode_data, encode_data

DOOR_KEY = 2


def list_goals(*paths):
    """Each path has (score, inventory, room, x) for its cells. Return each group's (room, x) goals."""
    archive = Archive()
    graph = RoomGraph({})
    for path in paths:
        cells = [
            (held * INVENTORY_UNIT + room * ROOM_UNIT + x * X_UNIT + 1, score, 0)
            for score, held, room, x in path
        ]
        for key, score, _ in cells:
            if (key, score, 0) not in archive.indices:
                archive.add("state", key, Elite(0, score, 0, score_level=score))
        graph.record_collections(archive, [archive.indices[cell] for cell in cells])
        for previous, cell in pairwise(cells):
            graph.record_transition(previous[0], cell[0])
    goals = {}
    for subgoal in iterate_subgoals(
        CoverageIndex(archive), RoomGraph(decode_data(encode_data(graph.state_dict())))
    ):
        if subgoal.goal != RANDOM_GOAL:
            goals.setdefault(subgoal.group, set()).add((subgoal.room, subgoal.goal // X_UNIT))
    return goals


def test_the_top_score_is_sent_to_the_rooms_and_rewards_that_it_lacks():
    goals = list_goals(
        [(0, 0, 1, 9), (0, 0, 1, 19), (0, 0, 2, 0)],
        [(0, 0, 1, 9), (100, 0, 1, 1)],
        [(0, 0, 1, 9), (500, 0, 1, 12)],
    )
    assert goals[TOP_SCORE] == {(1, 19), (1, 1)}


def test_an_entrance_is_tried_as_an_exit():
    assert (2, 0) in list_goals([(0, 0, 1, 19), (0, 0, 2, 0)], [(0, 0, 2, 9), (100, DOOR_KEY, 2, 10)])[
        DOOR_KEY
    ]


def test_a_kept_key_is_sent_to_the_door_that_another_opened():
    goals = list_goals(
        [(0, 0, 1, 9), (100, DOOR_KEY, 1, 1)],
        [(100, DOOR_KEY, 1, 1), (400, 0, 1, 18)],
        [(100, DOOR_KEY, 1, 1), (200, 6, 1, 10)],
    )
    assert (1, 18) in goals[6]
    assert (1, 18) not in goals.get(0, set()) | goals.get(DOOR_KEY, set())


def test_a_position_that_most_rooms_have_is_a_goal_in_the_others():
    complete_rooms = [[(0, 0, room, x) for x in range(5)] for room in range(4)]
    assert list_goals(*complete_rooms, [(0, 0, 9, 0), (0, 0, 9, 1)])[ALL_CELLS] == {(9, 2)}


def test_an_exit_is_where_a_rollout_left_the_room_after_turning_round():
    """In order of first visit, the last cell of room 1 is at x = 10. The player leaves at x = 19."""
    positions = [(1, x) for x in (*range(19, 9, -1), *range(11, 20))] + [(1, 0), (2, 0), (2, 0), (2, 1)]
    keys = [room * ROOM_UNIT + x * X_UNIT for room, x in positions]
    selector = SubgoalSelector(ExploreSettings.parse({"game": "pitfall", "cells": "domain"}), {})
    step = SimpleNamespace(key=keys[0], scheme=parse_cell_scheme("domain", "pitfall"))
    selector.begin_rollout(step)
    for step.previous_key, step.key in pairwise(keys):
        selector.observe_step(step)
    graph = RoomGraph({})
    for transition in selector.end_rollout(step):
        graph.record_transition(*transition)
    assert graph.exits == {(1, 2): 19 * X_UNIT, (2, 1): 0}


def test_a_path_leads_from_each_position_that_its_exemplar_passed_in_the_room():
    positions = [(1, 19), (2, 0), (2, 7), (2, 19), (3, 0)]
    tree = build_tree(([step], 0, room * ROOM_UNIT + x * X_UNIT) for step, (room, x) in enumerate(positions))
    library = PathLibrary({"first_node": 0})
    library.add_exemplar(2, 19 * X_UNIT, node=len(positions))
    paths = PathLibrary(library.state_dict()).sample_paths(2, 19 * X_UNIT, tree, Random(0).random)
    assert list(paths) == [(19 * X_UNIT, [4]), (7 * X_UNIT, [3, 4]), (0, [2, 3, 4])]


def test_a_jump_before_the_room_changes_is_a_transition():
    assert is_transition_step(ROOM_UNIT + 19 * X_UNIT, ROOM_UNIT)
    assert is_transition_step(ROOM_UNIT, 2 * ROOM_UNIT)
    assert not is_transition_step(ROOM_UNIT + 19 * X_UNIT, ROOM_UNIT + 18 * X_UNIT)


def test_the_displacement_model_learns_each_actions_direction():
    model = DisplacementModel({})
    random = Random(0).random
    for _ in range(30):
        for action, offset in {1: (0, -1), 2: (2, -1), 3: (-2, -1), 4: (0, 2), 5: (0, -1)}.items():
            model.record_displacement(action, offset)
    for offset, action in {(7, 0): 2, (-7, 0): 3, (0, 7): 4}.items():
        assert Counter(islice(model.generate_actions(offset, 6, random), 100))[action] > 90


def test_the_room_and_the_inventory_are_told_from_similar_bytes():
    x, y, room, direction, inventory, score = range(10, 16)
    steps = np.arange(4_000)
    distance = abs(steps - 2_000) * 2
    rewarded = steps % 400 == 210
    ram = np.zeros((len(steps), 128), np.uint8)
    ram[:, x] = distance % 160
    ram[:, y] = abs(steps % 60 - 30) * 2
    ram[:, room] = distance // 160 % 9
    ram[:, direction] = np.cumsum(np.diff(ram[:, room], prepend=0) != 0) > 25
    ram[:, inventory] = np.cumsum(rewarded) % 2 * DOOR_KEY
    ram[:, score] = np.cumsum(rewarded) * 3
    trace = RamTrace(ram, rewarded)
    statistics = ByteStatistics(
        [9 * (address in (x, y)) for address in range(128)], *count_bit_changes(trace).tolist()
    )
    layout = fit_ram_layout([trace], statistics, RamLayout(), 5, 8)
    assert (layout.x, layout.y, layout.room, layout.inventory) == (x, y, room, inventory)
