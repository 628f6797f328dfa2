"""A transaction that outlasts an invocation repeats no task, and yields the same events."""

import signal

import pytest
from helpers import get_digest, query_scalar
from toy_simulators import LargeGrid

import gxstore
from gxstore.explore.representations import calibration, calibration_tasks
from gxstore.features import grid_fit


def run_with_interruptions(monkeypatch, owner, method_name, calls_per_invocation, game, **settings):
    """Signal the run after every few calls of a method. Return the finished run, and the counts."""
    method = getattr(owner, method_name)
    calls = []

    def count_call(*arguments):
        calls.append(arguments)
        if len(calls) % calls_per_invocation == 0:
            signal.raise_signal(signal.SIGUSR1)
        return method(*arguments)

    monkeypatch.setattr(owner, method_name, count_call)
    for stop_count in range(10):
        try:
            return gxstore.run(game, out="parts", resume=True, **settings), stop_count, len(calls)
        except gxstore.Interrupted:
            assert gxstore.open("parts").status()["state"] == "interrupted"
    raise AssertionError("The run makes no progress.")


def test_a_calibration_continues_where_it_stopped(monkeypatch):
    settings = {"first_calibration_frames": 1_000, "frames": "5k", "workers": 1}
    expected = gxstore.run("breakout", out="uninterrupted", **settings)
    run, stop_count, call_count = run_with_interruptions(
        monkeypatch, calibration_tasks.InterventionTask, "run", 20, "breakout", **settings
    )
    assert stop_count == 2
    assert call_count <= calibration.INTERVENTION_COUNT
    assert get_digest(run) == get_digest(expected)
    assert query_scalar(run, "SELECT count(*) FROM files WHERE path LIKE 'journal/%'") == 0


def test_a_fit_of_dynamic_cells_continues_where_it_stopped(monkeypatch):
    settings = {"preset": "nature", "frames": "3k", "workers": 1, "batch": 2, "warm_up_steps": 300}
    settings |= {"sample_probability": 0.2, "fit_rounds": 50}
    expected = gxstore.run("seaquest", out="uninterrupted", **settings)
    run, stop_count, call_count = run_with_interruptions(
        monkeypatch, grid_fit.ScreenSample, "count_cell_sizes", 20, "seaquest", **settings
    )
    assert (stop_count, call_count) == (2, 50)
    assert get_digest(run) == get_digest(expected)


@pytest.mark.parametrize(("action_count", "expected_steps"), [(250, [100, 100, 50]), (700, [100] * 4)])
def test_a_long_demonstration_is_played_in_parts(monkeypatch, action_count, expected_steps):
    settings = {"demonstration_part_frames": 100, "start_actions": f"0*{action_count}", "workers": 1}
    gxstore.run(LargeGrid, out="run", frames=1, **settings)
    run = gxstore.resume("run", simulator=LargeGrid, frames=600, workers=1)
    parts = run.sql("SELECT steps FROM events WHERE kind = 'selected' AND len(script) = steps ORDER BY event")
    assert parts["steps"].to_pylist() == expected_steps
    deepest = query_scalar(run, "SELECT max(depth) FROM nodes WHERE exploration < ?", len(expected_steps))
    assert deepest >= sum(expected_steps)
    assert gxstore.verify("run", simulator=LargeGrid) == []


def test_too_many_start_actions_are_refused():
    with pytest.raises(gxstore.GxError, match="over 400,000 actions"):
        gxstore.run("pong", start_actions=" ".join(["0*9999999"] * 200))
