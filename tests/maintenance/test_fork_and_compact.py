"""Forks and compaction, on the published preset and the default one."""

import shutil
from pathlib import Path

import pytest
from helpers import get_digest, query_rows, query_scalar, run_cli, run_cli_json
from toy_simulators import SmallGrid

import gxstore
from gxstore.schemas.views import VIEWS

EVENT_PREFIX = "SELECT * EXCLUDE run FROM events WHERE event < ? ORDER BY event"


def fork_run(run, at_frames, out="fork", **settings):
    return gxstore.fork(run.folder, at_frames=at_frames, out=out, simulator=SmallGrid, workers=1, **settings)


@pytest.mark.parametrize("at_frames", [0, 1, "7k", 12_000])
def test_an_unchanged_fork_repeats_the_original(grid_run, at_frames):
    assert get_digest(fork_run(grid_run, at_frames)) == get_digest(grid_run)


@pytest.mark.parametrize("change", [{"seed": 5}, {"preset": "nature"}, {"steps": 7}])
def test_a_changed_fork_shares_the_start_and_stands_alone(grid_run, preset, change):
    forked = fork_run(grid_run, 4_000, frames=12_000, **change)
    (origin,) = forked.status()["origins"]
    assert origin["digest"] == get_digest(gxstore.run(SmallGrid, preset=preset, frames=4_000, workers=1))
    assert query_rows(forked, EVENT_PREFIX, origin["events"]) == query_rows(
        grid_run, EVENT_PREFIX, origin["events"]
    )
    assert query_rows(forked, EVENT_PREFIX, origin["events"] + 199) != query_rows(
        grid_run, EVENT_PREFIX, origin["events"] + 199
    )
    shutil.rmtree(grid_run.folder)
    assert gxstore.verify(forked.folder, simulator=SmallGrid) == []


def test_a_fork_that_loses_its_log_redoes_its_origins_part_too(grid_run):
    forked = fork_run(fork_run(grid_run, 5_000, out="first", seed=1, frames=12_000), 9_000, seed=2)
    expected = get_digest(forked)
    min(forked.folder.glob("log/*")).unlink()
    gxstore.repair(forked.folder, simulator=SmallGrid)
    assert get_digest(gxstore.resume(forked.folder, simulator=SmallGrid, workers=2)) == expected
    assert get_digest(fork_run(forked, 2_000, out="again")) == expected


def test_a_fork_to_other_cells(pacman_run):
    run_cli(
        "fork", pacman_run.folder, "--at-frames", "8k", "--out", "a", "--cells", "5x6x16", "--frames", "16k"
    )
    gxstore.fork(pacman_run.folder, at_frames="8k", out="b", cells="5x6x16", frames="10k", workers=1)
    forked = gxstore.resume("b", frames="16k", workers=1)
    assert get_digest(forked) == run_cli_json("status", "a", "--json")["digest"]
    assert forked.sql("SELECT representation FROM representations ORDER BY event")[0].to_pylist() == [
        "8x11x8",
        "5x6x16",
    ]
    assert query_scalar(forked, "SELECT max(score) FROM cells") == forked.status()["best_score"]
    archive = "SELECT cell, node FROM {} ORDER BY cell"
    assert query_rows(forked, archive.format("archive_at(1e9)")) == query_rows(
        forked, archive.format("cells")
    )
    assert gxstore.verify("b") == []


@pytest.mark.parametrize(
    ("at_frames", "change", "message"),
    [("1M", {}, "has 12,"), ("x", {}, "Invalid --at-frames"), (5, {"frame_skip": 2}, "frame_skip")],
)
def test_impossible_forks(grid_run, tmp_path, at_frames, change, message):
    with pytest.raises(gxstore.GxError, match=message):
        fork_run(grid_run, at_frames, **change)
    assert not (tmp_path / "fork").exists()


def test_compact_saves_space_and_changes_no_view(grid_run, preset):
    def query_views():
        return {view: query_rows(grid_run, f"FROM {view} ORDER BY ALL") for view in VIEWS if view != "files"}

    before = query_views()
    expected = get_digest(grid_run)
    sizes = gxstore.compact(grid_run.folder)
    assert sizes.bytes_after < sizes.bytes_before
    assert len(list(grid_run.folder.glob("log/*"))) == 1
    assert query_views() == before
    assert gxstore.verify(grid_run.folder, simulator=SmallGrid) == []
    assert get_digest(fork_run(grid_run, 4_000)) == expected
    uninterrupted = gxstore.run(SmallGrid, preset=preset, frames=15_000, workers=1)
    assert get_digest(
        gxstore.resume(grid_run.folder, simulator=SmallGrid, frames=15_000, workers=1)
    ) == get_digest(uninterrupted)


def compute_uniform_weight():
    return 1.0


def test_naming_the_same_code_again_is_no_change_of_settings():
    settings = {"weight_function": compute_uniform_weight, "workers": 1}
    gxstore.run(SmallGrid, out="run", frames=1_500, **settings)
    settings["simulator"] = SmallGrid
    changed = gxstore.fork("run", at_frames=1_000, out="changed", seed=5, frames=3_000, **settings)
    repeated = gxstore.fork("changed", at_frames=300, out="repeated", **settings)
    assert (repeated.status()["settings"]["seed"], get_digest(repeated)) == (5, get_digest(changed))


def test_fork_repair_and_compact_across_a_calibration(snapshot_at_each_stop):
    settings = {"first_calibration_frames": 1_000, "workers": 1}
    gxstore.run("breakout", out="run", frames=500, **settings)
    frames = gxstore.resume("run", frames=3_000, workers=1).status()["frames"] + 2_000
    run = gxstore.resume("run", frames=frames, workers=1)
    expected = get_digest(run)
    assert query_scalar(run, "SELECT count(*) FROM events WHERE kind = 'probed'") > 0
    gxstore.compact("run")
    assert get_digest(gxstore.fork("run", at_frames=500, out="before", workers=1)) == expected
    assert get_digest(gxstore.fork("run", at_frames=frames - 2_000, out="after", workers=1)) == expected
    max(Path("after").glob("log/*")).unlink()
    next(Path("after").glob("snapshot/*")).unlink()
    assert gxstore.repair("after").remaining == []
    assert get_digest(gxstore.resume("after", workers=1)) == expected
