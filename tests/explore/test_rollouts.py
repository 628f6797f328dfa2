"""Terminations, objectives, modifiers and restarts, in whole searches."""

from types import SimpleNamespace

import numpy as np
import pytest
import zarr
from helpers import query_rows, query_scalar
from hypothesis import given
from hypothesis import strategies as st
from toy_simulators import LargeGrid, SmallGrid

import gxstore
from gxstore.explore.candidates import CandidateSet
from gxstore.explore.objectives.failure_margin import FailureMargin
from gxstore.explore.settings import ExploreSettings
from gxstore.features.life_loss_predictors import LifeLossPredictor, fit_life_loss_predictors
from gxstore.simulators.atari import Atari


class RewardAfterLifeLoss(SmallGrid):
    def lives(self):
        return 2 - (self.steps >= 30)

    def step(self, action):
        super().step(action)
        return 5 * (self.steps == 40), self.steps >= 50


class DeadEnd(LargeGrid):
    """Every step pays, and the action at step 120 decides whether the episode lasts 150 steps or 200."""

    def step(self, action):
        self.y = action if self.steps == 120 else self.y
        self.steps += 1
        return 1, self.steps >= (200 if self.y == 3 else 150)

    def lives(self):
        return 1


class EarlyRewards(DeadEnd):
    """Only the first steps pay, so most of an episode is in one score level."""

    def step(self, action):
        self.steps += 1
        return self.steps <= 5, self.steps >= 60

    def cell(self):
        return self.steps


def list_stop_reasons(run):
    return set(run.sql("SELECT stop_reason FROM explorations")[0].to_pylist())


def test_long_rollouts_play_through_a_lost_life():
    run = gxstore.run(RewardAfterLifeLoss, frames=30_000, workers=1)
    assert run.status()["best_score"] == 5
    assert list_stop_reasons(run) >= {"life-loss", "terminated"}
    without = gxstore.run(RewardAfterLifeLoss, frames=30_000, long_rollout_probability=0, workers=1)
    assert without.status()["best_score"] == 0


def test_a_restart_leaves_a_dead_end():
    settings = {"max_score_levels": 2, "window": 1, "steps": 150, "frames": 15_000, "workers": 1}
    run = gxstore.run(DeadEnd, restart_after_rollouts=5, **settings)
    without = gxstore.run(DeadEnd, restart_after_rollouts=None, **settings)
    assert query_scalar(run, "SELECT max(score) FROM cells") == 200 > without.status()["best_score"]
    assert gxstore.verify(run.folder, simulator=DeadEnd) == []


def test_a_restart_after_the_last_reward_is_followed_by_another():
    run = gxstore.run(
        EarlyRewards, restart_after_rollouts=5, max_score_levels=3, window=1, frames=8_000, workers=1
    )
    assert query_scalar(run, "SELECT count(*) FROM representations WHERE cause = 'restart'") > 5


def test_pruning_keeps_the_best_score():
    run = gxstore.run(LargeGrid, max_score_levels=2, max_evicted_cells=10, frames=8_000, workers=1)
    assert query_scalar(run, "SELECT count(*) FROM representations WHERE cause = 'prune'") > 0
    assert query_scalar(run, "SELECT max(score) FROM cells") == run.status()["best_score"]


@pytest.mark.parametrize("best_ranks", [{}, {(7, 5.0, 0): (5.0, 0, 99, 0)}])
def test_a_reward_before_a_failure_is_a_candidate_whatever_the_worker_has_seen(best_ranks):
    candidates = CandidateSet(bytes, best_ranks, start_depth=0)
    step = SimpleNamespace(index=3, score=5.0, reward=5.0, score_level=5.0, level_lives=0)
    candidates.add(step, "state", 7, tie_break=(0, 40))
    margin = FailureMargin(ExploreSettings.parse({"game": "pong"}), {})
    (candidate,) = candidates.finalize(4, True, [margin.finalize_candidate], bytes)
    assert candidate[1] == "pre-failure"


def test_rewards_extend_a_rollout():
    run = gxstore.run(LargeGrid, preset="thesis", steps=30, steps_after_reward=50, frames=3_000, workers=1)
    query = "SELECT min(steps) <= 30 AS has_short, max(steps) > 50 AS has_long FROM explorations"
    assert query_rows(run, query) == [{"has_short": True, "has_long": True}]


def test_a_penalty_ends_a_rollout_in_a_game_without_lives():
    run = gxstore.run("pong", frames=4_000, workers=1, long_rollout_probability=0)
    assert query_scalar(run, "SELECT min(score) FROM nodes") == 0
    assert "penalty" in list_stop_reasons(run)


def test_a_penalty_at_every_step_does_not():
    run = gxstore.run("skiing", frames=8_000, workers=1, shortening_rollouts_per_level=0)
    assert query_scalar(run, "SELECT max(depth) FROM cells") > 100


def generate_rams(step_count, flag_step, address=9, seed=0):
    """Return noise, but for one byte that is set from `flag_step` on."""
    rams = np.random.default_rng([seed, step_count]).integers(0, 256, (step_count, 128), np.uint8)
    rams[:, address] = 4 * (np.arange(step_count) >= flag_step)
    return rams


@given(st.integers(0, 127), st.integers(10, 100), st.integers(0, 99))
def test_a_flag_with_a_constant_lead_becomes_a_predictor(address, lead_steps, seed):
    losses = [
        generate_rams(lead_steps + flag_step, flag_step, address, seed) for flag_step in (5, 40, 90, 140)
    ]
    predictors = fit_life_loss_predictors(losses, [generate_rams(900, 900, address, seed)], [], 1)
    assert predictors == [LifeLossPredictor(address, 4, 4, lead_steps)]


def test_a_predictor_stays_until_a_rollout_refutes_it():
    known = [LifeLossPredictor(9, 4, 4, 30)]
    assert (
        fit_life_loss_predictors([], [generate_rams(200, step) for step in (200, 180, 0)], known, 6) == known
    )
    assert fit_life_loss_predictors([], [generate_rams(200, 100)], known, 6) == []


@pytest.fixture(scope="module")
def invaders_run(tmp_path_factory):
    return gxstore.run("space_invaders", out=tmp_path_factory.mktemp("runs") / "run", frames=50_000, seed=1)


def test_predictors_precede_a_real_games_lost_life(invaders_run):
    fitted = query_scalar(invaders_run, "SELECT life_loss_predictors FROM events WHERE kind = 'probed'")
    atari = Atari("space_invaders", 4, 400_000)
    atari.reset()
    lives = atari.lives()
    predictors = [item for item in map(LifeLossPredictor._make, fitted) if not item.matches(atari.ram().data)]
    predictions = []
    while atari.lives() == lives:
        atari.step(0)
        predictions.append(any(predictor.matches(atari.ram().data) for predictor in predictors))
    assert 20 < len(predictions) - predictions.index(True) <= 101
    assert "predicted-life-loss" in list_stop_reasons(invaders_run)


def test_calibration_frames_count_and_a_rollout_replays(invaders_run):
    assert (
        invaders_run.status()["frames"]
        - query_scalar(invaders_run, "SELECT 4 * sum(steps) FROM explorations")
        > 6_000
    )
    last = query_rows(invaders_run, "FROM explorations ORDER BY exploration DESC LIMIT 1")[0]
    assert gxstore.replay(invaders_run.folder, exploration=last["exploration"])["steps"] == last["steps"]
    assert gxstore.verify(invaders_run.folder) == []


def test_the_window_narrows_while_the_score_improves_frequently(invaders_run):
    query = """
        SELECT sum(if(kind = 'selected', 1, -1)) OVER (ORDER BY event)::INT FROM events
        WHERE kind IN ('selected', 'explored') ORDER BY event"""
    in_flight_counts = invaders_run.sql(query)[0].to_pylist()
    assert max(in_flight_counts[:20]) == 8
    assert max(in_flight_counts[-20:]) == 4


def test_states_that_lose_their_cell_early_are_not_stored(invaders_run):
    is_stored = zarr.open_array(invaders_run.folder / "states.zarr", mode="r")[:].any(axis=1)
    assert is_stored[invaders_run.sql("SELECT node FROM cells WHERE node > 0")["node"].to_numpy()].all()
    assert not is_stored.all()


def test_auto_cells_find_the_players_position():
    run = gxstore.run("montezuma_revenge", frames="25k", workers=1)
    assert query_scalar(run, "SELECT ram_layout FROM events WHERE kind = 'probed'").startswith("42,43,")
