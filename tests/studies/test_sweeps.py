"""Sweeps, comparisons and reports."""

import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    TOY_SIMULATORS_PATH,
    get_digest,
    get_frames,
    read_files,
    run_cli,
    run_cli_json,
    start_cli,
    wait_until,
)
from toy_simulators import SmallGrid

import gxstore

GRID = {"game": SmallGrid, "preset": "thesis", "steps": [10, 100], "seeds": 3, "frames": 3_000}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs") / "study"
    gxstore.sweep(GRID, out=directory)
    return directory


def write_sweep(**overrides):
    lines = {"game": f"'{TOY_SIMULATORS_PATH}:SmallGrid'", "seeds": [0, 1, 2], "frames": 2_000} | overrides
    Path("s.toml").write_text("".join(f"{name} = {value}\n" for name, value in lines.items()))


def test_a_sweeps_runs_are_ordinary_runs(study):
    (row,) = gxstore.sql("SELECT digest FROM runs WHERE steps = 10 AND seed = 2", study).to_pylist()
    assert row["digest"] == get_digest(
        gxstore.run(SmallGrid, preset="thesis", steps=10, seed=2, frames=3_000, workers=1)
    )


def test_more_seeds_or_budget_do_only_the_missing_work(study):
    directory = shutil.copytree(study, Path("study"))
    before = read_files(directory)
    table = gxstore.sweep(GRID | {"seeds": 4}, out=directory, resume=True)
    assert table["state"].to_pylist() == ["finished"] * 8
    assert before.items() <= read_files(directory).items()
    gxstore.sweep(GRID | {"frames": 4_000}, out=directory, resume=True)
    starts = gxstore.sql("SELECT max(frames) FROM invocations GROUP BY run ORDER BY 1", directory)[
        0
    ].to_pylist()
    assert [frames >= 3_000 for frames in starts] == [False] * 2 + [True] * 6
    with pytest.raises(gxstore.GxError, match="Add --resume"):
        gxstore.sweep(GRID, out=directory)


def test_a_failed_run_does_not_stop_the_rest():
    write_sweep(game=[f"{TOY_SIMULATORS_PATH}:Absent", f"{TOY_SIMULATORS_PATH}:SmallGrid"], seeds=1)
    result = run_cli("sweep", "s.toml", "--out", "s", code=1)
    assert "Absent" in result.stderr and "1 of 2 runs failed" in result.stderr
    assert re.findall("failed|finished", result.stdout) == ["failed", "finished"]


def test_job_array_tasks_share_a_directory():
    write_sweep()
    assert len(run_cli("sweep", "s.toml", "--out", "s", "--list").stdout.splitlines()) == 2 + 3
    assert not Path("s").exists()
    tasks = [start_cli("sweep", "s.toml", "--out", "s", "--index", index, "--workers", 1) for index in (0, 2)]
    assert [(task.communicate()[1], task.returncode)[1] for task in tasks] == [0, 0]
    assert run_cli_json("sql", "SELECT list(seed ORDER BY seed) AS s FROM runs", "s", "--format", "json") == [
        {"s": [0, 2]}
    ]


@pytest.mark.parametrize(("stop_signal", "code"), [(signal.SIGTERM, 75), (signal.SIGKILL, -9)])
def test_a_stopped_sweep_resumes(stop_signal, code):
    write_sweep(frames="'1B'", seeds=2)
    process = start_cli("sweep", "s.toml", "--out", "s", "--workers", 2)
    wait_until(lambda: sum(map(bool, map(get_frames, Path("s").glob("*/")))) == 2)
    process.send_signal(stop_signal)
    process.communicate()
    assert process.returncode == code
    write_sweep(frames=max(map(get_frames, Path("s").glob("*/"))) + 500, seeds=2)
    assert gxstore.sweep("s.toml", out="s", resume=True)["state"].to_pylist() == ["finished"] * 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"frames": [1, 2]}, "only in a limit"),
        ({"stepz": 1}, "Did you mean steps"),
        ({"seeds": []}, "empty"),
        ({"seeds": 10**9}, "over 100,000"),
    ],
)
def test_invalid_sweep_starts_no_run(change, message):
    with pytest.raises(gxstore.GxError, match=message):
        gxstore.sweep(GRID | change, out="s")
    assert not Path("s").exists()


def test_compare_agrees_with_runs_stopped_at_equal_frames(study):
    stats = pytest.importorskip("scipy.stats")
    frames = gxstore.compare(study, by="steps", at_frames=1_500, score=10**6)
    rows = {row["measure"]: row for row in frames.table.to_pylist() if row["steps"] == 10}
    # A run of ten-step explorations stops on exactly 1,500 frames.
    stopped = [
        gxstore.run(SmallGrid, preset="thesis", steps=10, seed=seed, frames=1_500, workers=1).status()
        for seed in range(3)
    ]
    assert [status["frames"] for status in stopped] == [1_500] * 3
    for measure in ("best_score", "cells"):
        values = sorted(status[measure] for status in stopped)
        interval = stats.bootstrap(
            (values,), np.mean, n_resamples=10_000, method="percentile"
        ).confidence_interval
        row = rows[measure]
        assert [row["mean"], row["median"], row["low"], row["high"]] == pytest.approx(
            [np.mean(values), values[1], *interval]
        )
    assert (rows["frames_to_score"]["counted"], rows["frames_to_score"]["median"]) == (0, None)
    assert len(frames.notes) == 2 and "too few runs" in frames.notes[0]


def test_compare_reports_confounders(study):
    pytest.importorskip("scipy")
    assert "also in steps" in run_cli("compare", study, "--by", "selection").stderr
    assert "Choose from" in run_cli("compare", study, "--by", "colour", code=1).stderr


def test_the_report_works_offline_in_chromium(study):
    pytest.importorskip("matplotlib")
    atari = gxstore.run("ms_pacman", out="<b>$x^$", frames="42k", workers=1)
    page = gxstore.report(study, atari, out="report.html").read_text()
    titles = set(re.findall("<h3>(.*?)</h3>", page))
    assert {"Results", "Depth of the frontier", "The best trajectory", "Rooms reached", "Memory"} <= titles
    assert page.count("<figure") == page.count("<summary>SQL")
    assert "<b>" not in page and not re.search("https?://", page)

    chromium = shutil.which("chromium") or pytest.skip("needs Chromium")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=chromium).new_context(offline=True).new_page()
        tab.goto(Path("report.html").resolve().as_uri())
        assert min(tab.evaluate("[...document.images].map(image => image.naturalWidth)")) > 100
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
        figure = tab.locator("figure", has_text="Depth of the frontier").first
        figure.locator("summary").click()
        assert len(gxstore.sql(figure.locator("pre").inner_text(), study)) > 0
