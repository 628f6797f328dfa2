"""Recovery from a crash at every file operation, on the published preset and the default one."""

import fcntl
import os
from pathlib import Path

import pytest
from helpers import get_digest, get_frames
from power_cut import record_crash_images, write_image
from toy_simulators import LargeGrid, SmallGrid

import gxstore
from gxstore.engine import behavior_check, driver, recorder
from gxstore.progress import ignore_progress
from gxstore.store import manifests, writer


@pytest.fixture(params=["thesis", "fast"])
def settings(request):
    return {"preset": request.param, "window": 1, "workers": 1}


def iterate_crashed_runs(disk, monkeypatch):
    """Yield each run directory that a crash could leave, with its committed frames. Disables fsync."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(driver, "COMMIT_SECONDS", 2)
    monkeypatch.setattr(behavior_check, "REPLAY_SECONDS", 0)
    monkeypatch.setattr(behavior_check, "REEXECUTED_TASKS", 1)
    assert len(disk.images) > 20
    for number, (image, committed_frames) in enumerate(disk.images.items()):
        write_image(image, Path(f"crash-{number}"))
        yield Path(f"crash-{number}/run"), committed_frames


def merge_every_four_segments(run_writer):
    if len(run_writer.draft.segments) == 4:
        run_writer.merge_segments(0, 4)


def test_a_crash_at_any_point_of_commits_snapshots_and_merges(settings, eager_commits, monkeypatch):
    monkeypatch.setattr(writer, "MERGE_WIDTH", 4)
    if settings["preset"] == "fast":  # Its segments vary too much in size to be merged in so short a run.
        monkeypatch.setattr(writer.Writer, "merge_small_segments", merge_every_four_segments)
    Path("disk").mkdir()
    with record_crash_images(Path("disk")) as disk:
        gxstore.run(LargeGrid, out="disk/run", frames=200, **settings)
        expected = get_digest(gxstore.resume("disk/run", simulator=LargeGrid, frames=500, workers=1))
    final = manifests.read_newest_manifest(Path("disk/run"))[0]
    assert final.snapshot and len(final.states.chunks) > 1 and len(final.segments) < final.commit // 2

    for directory, committed_frames in iterate_crashed_runs(disk, monkeypatch):
        assert get_frames(directory) >= committed_frames
        assert not manifests.is_run(directory) or gxstore.verify(directory, simulator=LargeGrid) == []
        assert (
            get_digest(gxstore.run(LargeGrid, out=directory, resume=True, frames=500, **settings)) == expected
        )


@pytest.fixture
def small_run(settings, monkeypatch):
    monkeypatch.setattr(recorder, "CLOSING_SNAPSHOT_ROWS", 0)
    for frames in (500, 1_000, 1_500):
        run = gxstore.run(SmallGrid, out="disk/run", resume=True, frames=frames, **settings)
    return run


def test_a_crash_at_any_point_of_compact(small_run, settings, monkeypatch):
    expected = get_digest(gxstore.run(SmallGrid, frames=2_000, **settings))
    frames = get_frames(small_run.folder)
    with record_crash_images(Path("disk")) as disk:
        gxstore.compact(small_run.folder)
    for directory, _ in iterate_crashed_runs(disk, monkeypatch):
        assert get_frames(directory) == frames
        assert get_digest(gxstore.resume(directory, simulator=SmallGrid, frames=2_000, workers=1)) == expected


def test_a_crash_at_any_point_of_repair(small_run, monkeypatch):
    expected = get_digest(small_run)
    corrupt_path = sorted(small_run.folder.glob("log/*"))[-1]
    truncated_data = corrupt_path.read_bytes()[:-9]
    corrupt_path.write_bytes(truncated_data)
    with record_crash_images(Path("disk")) as disk:
        gxstore.repair(small_run.folder, simulator=SmallGrid)
    for directory, _ in iterate_crashed_runs(disk, monkeypatch):
        assert gxstore.repair(directory, simulator=SmallGrid).remaining == []
        assert get_digest(gxstore.resume(directory, simulator=SmallGrid, workers=1)) == expected
        assert any(path.read_bytes() == truncated_data for path in directory.glob("set-aside/*/log/*"))


@pytest.mark.parametrize("second_writer_frames", [1, 2_000])
def test_without_locks_a_second_writer_overwrites_no_commit(
    settings, eager_commits, monkeypatch, second_writer_frames
):
    monkeypatch.setattr(fcntl, "flock", lambda *arguments: None)
    second_writer_digests = []

    def start_second_writer(progress):
        if progress.done >= 500 and not second_writer_digests:
            run = gxstore.resume(
                "run", simulator=LargeGrid, frames=second_writer_frames, workers=1, watcher=ignore_progress
            )
            second_writer_digests.append(get_digest(run))

    with pytest.raises(gxstore.GxError, match="Another process is writing"):
        gxstore.run(LargeGrid, out="run", frames=3_000, watcher=start_second_writer, **settings)
    assert [get_digest(gxstore.open("run"))] == second_writer_digests
    assert gxstore.verify("run", simulator=LargeGrid) == []
