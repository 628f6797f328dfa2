"""Signals, kills and second writers, on real processes."""

import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers import TOY_SIMULATORS_PATH, get_digest, get_frames, query_scalar, run_cli, start_cli, wait_until
from toy_simulators import LargeGrid, SmallGrid

import gxstore


@pytest.fixture
def live_process():
    """A process with an unbounded run that has made at least one commit."""
    process = start_cli(
        "run",
        "ms_pacman",
        "--out",
        "live",
        "--preset",
        "thesis",
        "--steps",
        20,
        "--frames",
        "1B",
        "--workers",
        2,
    )
    wait_until(lambda: get_frames("live"))
    yield process
    process.kill()
    process.communicate()


def matches_uninterrupted_run(run_directory):
    frames = get_frames(run_directory) + 2_000
    expected = gxstore.run("ms_pacman", preset="thesis", steps=20, frames=frames)
    return get_digest(gxstore.resume(run_directory, frames=frames)) == get_digest(expected)


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_to_every_process_commits_and_prints_the_resume_command(live_process, stop_signal):
    for process in [*psutil.Process(live_process.pid).children(), live_process]:
        process.send_signal(stop_signal)
    assert "gxstore run --resume live" in live_process.communicate()[1]
    assert live_process.returncode == 75
    status = gxstore.open("live").status()
    assert (status["state"], status["reason"]) == ("interrupted", f"received {stop_signal.name}")


def test_killing_a_worker_and_then_the_coordinator_preserves_the_digest(live_process):
    psutil.Process(live_process.pid).children()[0].kill()
    frames = get_frames("live")
    wait_until(lambda: get_frames("live") > frames)
    workers = psutil.Process(live_process.pid).children()
    assert len(workers) == 2
    live_process.kill()
    live_process.communicate()  # Returns only when the workers, which share its pipes, have ended too.
    assert gxstore.open("live").status()["state"] == "killed"
    assert matches_uninterrupted_run("live")


def test_a_live_run_can_be_read_but_not_written(live_process):
    run = gxstore.open("live")
    assert run.status()["state"] == "running"
    assert query_scalar(run, "SELECT 4 * sum(steps) = (SELECT frames_done FROM runs) FROM explorations")
    run_cli("export", "live", "--out", "best.json")
    for command in (["run", "--resume", "live"], ["compact", "live"], ["verify", "live", "--repair"]):
        assert "Another process is writing" in run_cli(*command, code=1).stderr
    assert live_process.poll() is None


def test_readers_and_copies_never_see_a_partial_commit():
    eager_commits = (
        "from gxstore.engine import driver; driver.COMMIT_SECONDS = 0; driver.TICK_SECONDS = 0.005"
    )
    call = f"gxstore.run('{TOY_SIMULATORS_PATH}:SmallGrid', out='live', frames='1B', workers=1)"
    script = f"import gxstore; {eager_commits}; {call}"
    with subprocess.Popen([sys.executable, "-c", script]) as writer:
        try:
            wait_until(lambda: get_frames("live"))
            consistency_query = "SELECT sum(steps) = (SELECT frames_done FROM runs) FROM explorations"
            assert all(query_scalar(gxstore.open("live"), consistency_query) for _ in range(15))
            subprocess.run(["cp", "-r", "live", "copy"], capture_output=True, check=False)
        finally:
            writer.kill()
    assert gxstore.repair("copy", simulator=SmallGrid).remaining == []
    frames = get_frames("live") + 500
    copy, original = (
        gxstore.resume(name, simulator=SmallGrid, frames=frames, workers=1) for name in ("copy", "live")
    )
    assert get_digest(copy) == get_digest(original)


def test_a_task_that_keeps_killing_workers_ends_the_run(monkeypatch):
    trigger_path = Path("armed").resolve()
    trigger_path.touch()
    monkeypatch.setenv("KILL_TRIGGER_PATH", str(trigger_path))
    command = [
        "run",
        f"{TOY_SIMULATORS_PATH}:ProcessKillingGrid",
        "--out",
        "run",
        "--resume",
        "--frames",
        "20k",
        "--workers",
        2,
    ]
    assert "workers in a row died (exit status -9) on exploration" in run_cli(*command, code=1).stderr
    assert gxstore.open("run").status()["state"] == "failed"
    trigger_path.unlink()
    run_cli(*command)
    assert get_digest(gxstore.open("run")) == get_digest(gxstore.run(LargeGrid, frames="20k", workers=1))


def test_a_full_disk_stops_the_run_resumably():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    command = [
        "run",
        f"{TOY_SIMULATORS_PATH}:LargeGrid",
        "--out",
        "run",
        "--resume",
        "--frames",
        "20k",
        "--workers",
        1,
    ]
    assert "disk is full" in run_cli(*command, code=1, preexec_fn=limit_file_size).stderr
    assert gxstore.open("run").status()["state"] == "failed"
    assert gxstore.verify("run", simulator=LargeGrid) == []
    run_cli(*command)
    assert get_digest(gxstore.open("run")) == get_digest(gxstore.run(LargeGrid, frames="20k", workers=1))


def test_a_script_needs_no_main_guard():
    Path("script.py").write_text(
        f"import gxstore\n{TOY_SIMULATORS_PATH.read_text()}\n"
        "print(gxstore.run(SmallGrid, frames=2000).status()['digest'])"
    )
    stdout = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True).stdout
    assert stdout.split() == [get_digest(gxstore.run(SmallGrid, frames=2000, workers=1))]


def test_a_moved_run_is_read_without_writing(grid_run):
    expected = get_digest(grid_run)
    moved = Path(shutil.move(grid_run.folder, "elsewhere"))
    modification_times = {path: path.stat().st_mtime_ns for path in [moved, *moved.rglob("*")]}
    for path in modification_times:
        path.chmod(0o555)
    assert get_digest(gxstore.open(moved)) == expected
    assert gxstore.audit(moved)["disk"]
    assert gxstore.verify(moved, simulator=SmallGrid) == []
    assert {path: path.stat().st_mtime_ns for path in [moved, *moved.rglob("*")]} == modification_times
