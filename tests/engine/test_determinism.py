"""Determinism across workers and stops, and scores that replay."""

import random
import tempfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import zarr
from ale_py import ALEState
from helpers import get_digest, query_rows, query_scalar, replay_in_gymnasium
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_simulators import LargeGrid, SmallGrid, StepPenaltyGrid, VariableLengthStateGrid

import gxstore
from gxstore.explore import rollout_context
from gxstore.simulators.atari import Atari

RESTORE_EDGE_CASE_GAMES = [
    "qbert",
    "tetris",
    "tic_tac_toe_3d",
    "berzerk",
    "double_dunk",
    "solaris",
    "assault",
    "amidar",
    "koolaid",
    "pitfall2",
]


@pytest.mark.parametrize("workers", [1, 3])
def test_workers_do_not_change_the_digest(pacman_run, workers):
    run = gxstore.run("ms_pacman", out="run", preset="thesis", frames="30k", workers=workers)
    assert get_digest(run) == get_digest(pacman_run)


def test_an_extended_run_equals_one_asked_for_the_total(pacman_run):
    short = get_digest(gxstore.run("ms_pacman", out="run", preset="thesis", frames="11k", workers=2))
    assert short != get_digest(gxstore.resume("run", frames="30k", workers=2)) == get_digest(pacman_run)


def test_resuming_a_finished_run_changes_nothing(grid_run):
    before = grid_run.status()
    after = gxstore.resume(grid_run.folder, simulator=SmallGrid).status()
    assert (after["digest"], after["state"]) == (before["digest"], "finished")


def test_seeds_differ():
    assert (
        len({get_digest(gxstore.run(SmallGrid, frames=2000, seed=seed, workers=1)) for seed in range(3)}) == 3
    )


@settings(max_examples=8)
@given(
    simulator=st.sampled_from([LargeGrid, SmallGrid, VariableLengthStateGrid]),
    stops=st.lists(st.integers(1, 9_000), min_size=1, max_size=3),
    preset=st.sampled_from(["fast", "thesis", "nature"]),
)
def test_stops_do_not_change_the_digest(simulator, stops, **run_settings):
    with tempfile.TemporaryDirectory() as directory:
        uninterrupted = gxstore.run(
            simulator, out=Path(directory, "whole"), frames=10_000, workers=1, **run_settings
        )
        for frames in [*sorted(stops), 10_000]:
            resumed = gxstore.run(
                simulator, out=Path(directory, "parts"), resume=True, frames=frames, workers=1, **run_settings
            )
        assert get_digest(resumed) == get_digest(uninterrupted)
        assert query_rows(resumed, "SELECT * EXCLUDE run FROM cells") == query_rows(
            uninterrupted, "SELECT * EXCLUDE run FROM cells"
        )
        assert gxstore.verify(resumed.folder, simulator=simulator) == []


def test_worker_caches_do_not_change_the_digest(grid_run, monkeypatch):
    monkeypatch.setattr(rollout_context, "MAX_CACHED_RANKS", 0)
    assert get_digest(gxstore.run(SmallGrid, preset="thesis", frames=50_000, workers=1)) == get_digest(
        grid_run
    )


def test_sampled_nodes_score_the_same_in_plain_gymnasium(pacman_run):
    nodes = query_rows(pacman_run, "SELECT node, score, depth FROM nodes WHERE score > 0 ORDER BY node")
    for node in random.Random(0).sample(nodes, 8):
        trajectory = pacman_run.trajectory(node["node"])
        assert (replay_in_gymnasium(trajectory.model_dump()), len(trajectory.actions)) == (
            node["score"],
            node["depth"],
        )


@pytest.mark.parametrize("game", RESTORE_EDGE_CASE_GAMES)
def test_games_with_restore_edge_cases(game):
    first = gxstore.run(game, preset="thesis", frames=4_000, steps=30, window=3, workers=1)
    gxstore.run(game, out="parts", preset="thesis", frames=2_000, steps=30, window=3, workers=2)
    assert get_digest(gxstore.resume("parts", frames=4_000, workers=1)) == get_digest(first)
    deepest = first.trajectory(query_scalar(first, "SELECT arg_max(node, depth) FROM nodes"))
    assert replay_in_gymnasium(deepest.model_dump()) == deepest.score
    assert gxstore.verify(first.folder) == []


@pytest.mark.parametrize("game", ["qbert", "tetris", "tic_tac_toe_3d", "video_chess"])
def test_every_state_restores_even_in_mid_frame(game):
    reference = Atari(game, 4, 400_000)
    restoring = Atari(game, 4, 400_000)
    reference.reset()
    actions = random.Random(0).choices(range(len(reference.actions)), k=25)
    for action in actions:
        restoring.restore(reference.clone())
        assert restoring.step(action) == reference.step(action)
        assert (restoring.ram() == reference.ram()).all()


def test_a_restore_recomputes_the_masks_that_decide_collisions():
    run = gxstore.run("yars_revenge", preset="thesis", frames=7_200, workers=1)
    assert gxstore.verify(run.folder) == []


def test_an_episode_ends_at_the_cap_as_in_gymnasium():
    run = gxstore.run("boxing", preset="thesis", frames=8_000, max_episode_frames=600, workers=1)
    finished = run.best(finished=True)
    assert len(finished.actions) == query_scalar(run, "SELECT max(depth) FROM nodes") == 150
    assert replay_in_gymnasium(finished.model_dump()) == finished.score


def test_a_score_that_wraps_is_reported_as_gymnasium_gives_it():
    atari = Atari("montezuma_revenge", 4, 400_000)
    atari.reset()
    set_ram = atari._ale.setRAM
    rewards = []
    for digits in [(0x99, 0x99, 0x00), (0x00, 0x00, 0x00)]:
        for address, pair in zip((19, 20, 21), digits, strict=True):
            set_ram(address, pair)
        rewards.append(atari.step(0)[0])
    assert rewards == [999_900, -999_900]


def test_when_nothing_beats_the_start_the_best_is_a_finished_episode(caplog):
    best = gxstore.run(StepPenaltyGrid, frames=5_000, workers=1).best()
    assert best.score == -len(best.actions) == -5
    assert "best finished episode" in caplog.text


def test_plain_zarr_reads_a_state_that_plain_ale_restores(pacman_run):
    best = pacman_run.best()
    atari = Atari("ms_pacman", 4, 400_000)
    atari.reset()
    for action in best.actions:
        atari.step(action)
    env = gymnasium.make(best.env_id, **best.env_kwargs)
    env.reset(seed=best.seed)
    start = np.frombuffer(env.unwrapped.ale.cloneState().serialize(), np.uint8)
    row = zarr.open_array(pacman_run.folder / "states.zarr", mode="r")[best.source["node"]]
    assert ALEState((row ^ start).tobytes()).serialize() == atari.clone()


@pytest.mark.parametrize(
    ("limit", "reason", "metric"),
    [({"target_score": 40}, "target score", "best_score"), ({"max_cells": 900}, "cell limit", "cells")],
)
def test_other_limits(limit, reason, metric):
    status = gxstore.run(LargeGrid, workers=1, **limit).status()
    assert (status["state"], reason in status["reason"]) == ("finished", True)
    assert status[metric] >= max(limit.values())


def test_the_time_limit_is_for_one_invocation():
    status = gxstore.run(SmallGrid, out="run", max_seconds=0.3, frames="1B", workers=1).status()
    assert status["state"] == "stopped"
    assert (
        gxstore.resume("run", simulator=SmallGrid, frames=4 * status["frames"], workers=1).status()["state"]
        == "finished"
    )
