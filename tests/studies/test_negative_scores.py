"""Studies of environments in which no trajectory beats the start state's 0."""

from statistics import mean

import pytest

import gxstore

pytest.importorskip("scipy")

# Each step costs at least 1, and only the goal ends an episode.
SWEEP = {"game": "CliffWalking-v1", "preset": "thesis", "seeds": 2, "frames": 10_000}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs") / "study"
    table = gxstore.sweep(SWEEP, out=directory, workers=1)
    runs = [gxstore.open(directory / name) for name in table["run"].to_pylist()]
    return table, runs, [run.best(finished=True).score for run in runs]


def compare_runs(runs, **options):
    return {row["measure"]: row for row in gxstore.compare(*runs, by="preset", **options).table.to_pylist()}


def test_sweep_and_compare_give_finished_scores(study):
    table, runs, expected_scores = study
    assert max(expected_scores) <= -13
    assert table["best_score"].to_pylist() == expected_scores
    rows = compare_runs(runs)
    assert rows["best_score"]["mean"] == mean(expected_scores)
    assert rows["frames_to_score"]["at"] == min(expected_scores)
    assert rows["frames_to_score"]["counted"] == 2 and rows["frames_to_score"]["low"] > 0
    assert compare_runs(runs, score=-12)["frames_to_score"]["counted"] == 0


def test_run_without_a_finished_episode_has_no_score(study):
    row = compare_runs(study[1], at_frames=5)["best_score"]
    assert (row["counted"], row["mean"], row["median"]) == (0, None, None)
    table = gxstore.sweep(SWEEP | {"seeds": 1, "steps": 5, "frames": 60}, out="short", workers=1)
    assert table["best_score"].to_pylist() == [None]


def test_report_plots_finished_scores(study):
    pytest.importorskip("matplotlib")
    from gxstore.analysis.curves import SCORE_QUERY

    _, runs, expected_scores = study
    table = gxstore.sql(f"SELECT max(y) FROM ({SCORE_QUERY}) GROUP BY run ORDER BY run", *runs)
    assert table[0].to_pylist() == expected_scores
    best_run = runs[expected_scores.index(max(expected_scores))]
    assert f"the best run, {best_run.folder.name}" in gxstore.report(*runs, out="report.html").read_text()
