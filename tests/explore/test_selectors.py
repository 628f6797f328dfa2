"""Each selector draws cells by its formula."""

from collections import Counter
from math import sqrt
from random import Random

import pytest
from helpers import build_tree, query_scalar
from hypothesis import given
from hypothesis import strategies as st
from toy_simulators import SmallGrid

import gxstore
from gxstore.archive.cells import TERMINAL_KEY
from gxstore.explore import Selector
from gxstore.explore.search import GoExplore
from gxstore.explore.selectors.macro_replay import iterate_macros, sample_macro
from gxstore.explore.selectors.samplers import StochasticAcceptance, SumTree
from gxstore.explore.selectors.score_levels import ScoreLevelSelector
from gxstore.explore.settings import ExploreSettings
from gxstore.features.ram_cells import INVENTORY_UNIT, ROOM_UNIT, X_UNIT
from gxstore.schemas.events.explore import ArchiveRebuilt, EntryReinserted

DRAW_COUNT = 10_000


def create_search(entries, **values):
    """`entries` has (key, score level, seen count, selection count) for each cell."""
    settings = ExploreSettings.parse(values)
    search = GoExplore(settings, {}, {})
    search.apply(ArchiveRebuilt(frames=0, first_cell=0, representation=settings.cells, cause="start"))
    for cell, (key, level, seen_count, selection_count) in enumerate(entries):
        kind = "terminal" if key == TERMINAL_KEY else "state"
        search.apply(
            EntryReinserted(0, cell, level, 0, level, 0, 0, 0, cell, kind, key, seen_count, selection_count)
        )
    return search


def assert_distribution(selector, weights):
    random = Random(0).random
    counts = Counter(selector.select(random).cell_index for _ in range(DRAW_COUNT))
    for index, weight in enumerate(weights):
        expected = DRAW_COUNT * weight / sum(weights)
        assert abs(counts[index] - expected) <= 4 * sqrt(expected)


@pytest.mark.parametrize("sampler", ["uniform", "roulette", "stochastic-acceptance"])
def test_thesis_weights(sampler):
    counts = [(1, 0), (4, 1), (100, 0), (10_000, 50), (10**6, 10**4)]
    cells = [(key, 0, 0, selections) for key, (_, selections) in enumerate(counts)]
    search = create_search([*cells, (TERMINAL_KEY, 0, 0, 0)], game="pong", preset="thesis", selection=sampler)
    selector = search.get_component(Selector)
    for index, (visits, _) in enumerate(counts):
        selector.archive.visits[index] = visits
        selector.update_weight(index)
    weights = [0.1 / sqrt(visits) + 0.3 / sqrt(selections + 1) for visits, selections in counts]
    assert_distribution(selector, [*([1] * 5 if sampler == "uniform" else weights), 0])


def test_nature_weights_in_montezumas_rooms():
    fields = [(0, 0, 4), (0, 0, 5), (0, 2, 5), (1, 0, 5)]
    keys = [
        (level << 8 | inventory) * INVENTORY_UNIT + ROOM_UNIT + x * X_UNIT for level, inventory, x in fields
    ]
    search = create_search(
        [(key, 0, 3, 0) for key in keys], game="montezuma_revenge", preset="nature", cells="domain"
    )
    expected = [0.5 + 0.1 + 1, 0.5 + 0.1, 0.5 + 0.2 + 1, 17]
    assert list(search.get_component(Selector).sampler.weights) == pytest.approx(expected)


@pytest.mark.parametrize("sampler", ["roulette", "stochastic-acceptance"])
def test_score_level_weights(sampler):
    cells = [
        (0, 0, 0, 0),
        (1, 5, 1, 0),
        (2, 5, 0, 0),
        (ROOM_UNIT + 1, 5, 0, 1),
        (3, 9, 0, 2),
        (ROOM_UNIT + 2, 9, 1, 0),
    ]
    settings = {
        "max_score_levels": 2,
        "level_rank_exponent": 1,
        "cell_count_exponent": 2,
        "selection": sampler,
    }
    search = create_search(cells, game="pitfall", cells="domain", **settings)
    weights = [0, 1 / 4 / 12 / 2, 1 / 12 / 2, 1 / 4 / 11 / 2, 1 / 9 / 12, 1 / 4 / 11]
    assert_distribution(search.get_component(ScoreLevelSelector), weights)


def test_stochastic_acceptance_needs_few_trials_under_any_skew():
    sampler = StochasticAcceptance([1e-3] + [1e-6] * 5_000)
    stream = Random(0)
    draws = []
    for _ in range(1_000):
        sampler.sample_index(lambda: draws.append(None) or stream.random())
    assert len(draws) < 4_500


@given(st.lists(st.tuples(st.integers(0, 9), st.sampled_from([0, 1e-9, 0.01, 0.3, 0.5, 1, 40])), max_size=60))
def test_a_reloaded_sampler_draws_the_same(changes):
    live = StochasticAcceptance([1] * 11)
    for index, weight in changes:
        live.set_weight(index, weight)
    loaded = StochasticAcceptance(live.weights, live.slots)
    draws = [live.sample_index(Random(seed).random) for seed in range(30)]
    assert draws == [loaded.sample_index(Random(seed).random) for seed in range(30)]
    assert all(live.weights[index] > 0 for index in draws)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=40).filter(any))
def test_a_sum_tree_samples_in_proportion(weights):
    tree = SumTree()
    for weight in weights:
        tree.set_weight(tree.append(), weight)
    drawn = [
        tree.sample_index(lambda offset=offset: (offset + 0.5) / tree.total) for offset in range(tree.total)
    ]
    assert drawn == [index for index, weight in enumerate(weights) for _ in range(weight)]


def test_a_batch_is_issued_whole():
    run = gxstore.run(SmallGrid, preset="nature", batch=10, frames=3_000, workers=1)
    kinds = run.sql("SELECT kind FROM events WHERE kind IN ('selected', 'explored') ORDER BY event")
    assert kinds[0].to_pylist()[:40] == (["selected"] * 10 + ["explored"] * 10) * 2


def test_exhaustive_search_tries_every_sequence():
    run = gxstore.run(
        SmallGrid, preset="thesis", full_width_depth=2, full_width_hold=1, frames=5_000, workers=1
    )
    assert (
        query_scalar(run, "SELECT count(DISTINCT script) FROM events WHERE strategy = 'exhaustive-search'")
        == 16
    )


def test_macros_run_from_one_reward_to_the_next():
    edges = [([1], 0), ([2], 1), ([3, 3], 1), ([4], 0), ([5], 2), ([6], 2)]
    tree = build_tree((actions, score, 0) for actions, score in edges)
    assert list(iterate_macros(len(edges), tree)) == [(3, 3, 4, 5), (1, 2)]


def test_macros_are_exact_at_first_and_then_shifted():
    macros = [(1, 2, 3, 4, 5, 6), (7, 8, 8, 8, 8, 9)]
    random = Random(0).random
    assert [tuple(sample_macro(macros, attempt, random)) for attempt in (0, 1)] == macros
    shifted = [sample_macro(macros, 2, random) for _ in range(100)]
    assert {len(actions) for actions in shifted} == set(range(2, 11))
    assert all(actions[-2:] == [5, 6] for actions in shifted)
