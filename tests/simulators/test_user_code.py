"""Exceptions, exits, hangs, invalid values and prints in user code."""

import json
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import cloudpickle
import faulty_simulators
import pytest
from faulty_simulators import Float32Reward, HangingConstructor, LateFault, Torus
from helpers import get_digest, read_files, run_cli, start_cli, wait_until

import gxstore
from gxstore.engine import watchdog
from gxstore.errors import DamageError, Interrupted, InvalidStepError, UserCodeError
from gxstore.runs import directories
from gxstore.simulators.user_code import create_simulator_factory, start_simulator

SOURCE_PATH = Path(faulty_simulators.__file__)
METHODS = ["__init__", "reset", "step", "clone", "restore", "cell", "atoms", "lives", "render", "observe"]


def raise_error(*args):
    raise ValueError("user error")


def call_exit(*args):
    sys.exit(0)


def create_simulator(**members):
    return start_simulator(create_simulator_factory("Faulty", type("Faulty", (Torus,), members), {}))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("fault", "cause"), [(raise_error, "raised ValueError: user error"), (call_exit, "called sys.exit(0)")]
)
def test_a_failure_names_the_method_and_shows_only_user_frames(method, fault, cause):
    with pytest.raises(UserCodeError) as caught:
        getattr(create_simulator(**{method: fault}), method)(*[0] * (method in ("step", "restore")))
    header, *lines = str(caught.value).splitlines()
    assert header == f"{f'Faulty.{method}'.removesuffix('.__init__')}() {cause}"
    assert [line.split('"')[1] for line in lines if line.startswith("  File")] == [__file__]


@pytest.mark.parametrize("result", [None, 1, (None, False), ("1", False), (float("inf"), False), (0,) * 5])
def test_an_invalid_step_result_is_named(result):
    with pytest.raises(UserCodeError, match=r"At step 1 after reset, Faulty.step\(2\) returned"):
        create_simulator(step=lambda self, action: result).step(2)


@pytest.mark.parametrize(
    ("result", "expected"), [([1, True], (1.0, True, False)), ((1, False, True), (1.0, False, True))]
)
def test_step_returns_two_or_three_values(result, expected):
    assert create_simulator(step=lambda self, action: result).step(0) == expected


@pytest.mark.parametrize("method", ["clone", "lives"])
def test_a_result_of_the_wrong_type_is_named(method):
    with pytest.raises(UserCodeError, match=rf"Faulty.{method}\(\) returned"):
        getattr(create_simulator(**{method: lambda self: None}), method)()


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        (Torus, {"env_kwargs": {"size": 4}}, r"Torus\(size=4\).*--env-kwargs.*takes no arguments$"),
        ("Taxi-v4", {"cell_function": call_exit}, "The cell function test_user_code:call_exit called"),
        ("exiting.py:Game", {}, r"(?s)Importing .*called sys.exit\(3\).*line 2"),
        ("exiting:Game", {}, r"(?s)Importing .*called sys.exit\(3\).*line 2"),
        ("invalid.py:Game", {}, "SyntaxError"),
        ("absent_module:Game", {}, "Cannot load"),
    ],
)
def test_a_failure_at_startup_creates_no_run(game, settings, message):
    Path("exiting.py").write_text("import sys\nsys.exit(3)\n")
    Path("invalid.py").write_text("def f(:\n")
    with pytest.raises(gxstore.GxError, match=message):
        gxstore.run(game, out="run", frames=100, **settings)
    assert not Path("run").exists()


def test_float32_rewards_export_verify_and_fork():
    run = gxstore.run(Float32Reward, out="run", frames=2000, workers=1)
    gxstore.export(run, out="best.json", simulator=Float32Reward)
    assert gxstore.replay("best.json", simulator=Float32Reward)["score"] == run.best().score > 0
    assert gxstore.verify("run", simulator=Float32Reward) == []
    fork = gxstore.fork("run", at_frames=1000, out="fork", simulator=Float32Reward, workers=1)
    assert get_digest(fork) == get_digest(run)


@pytest.mark.parametrize(
    ("fault", "worker_count", "message"),
    [("nan", 1, r"returned \(nan"), ("raise", 1, "reached 150"), ("exit", 2, r"sys.exit\(0\)")],
)
def test_the_corrected_command_renames_a_run_that_failed_early(monkeypatch, fault, worker_count, message):
    monkeypatch.setattr(directories, "EARLY_FAILURE_SECONDS", 1000)
    monkeypatch.setenv("SIMULATOR_FAULT", fault)
    with pytest.raises(UserCodeError, match=message):
        gxstore.run(LateFault, out="run", frames="20k", workers=worker_count)
    failed_contents = read_files(Path("run"))
    assert gxstore.run(Torus, out="run", frames=500, workers=1).status()["state"] == "finished"
    assert read_files(Path("run.failed-1")) == failed_contents


@pytest.mark.parametrize("early_failure_seconds", [0, 1000])
def test_a_run_that_fails_late_or_on_a_resume_stays_protected(monkeypatch, early_failure_seconds):
    monkeypatch.setattr(directories, "EARLY_FAILURE_SECONDS", early_failure_seconds)
    monkeypatch.setenv("SIMULATOR_FAULT", "raise")
    settings = {"out": "run", "frames": "20k", "workers": 1, "preset": "thesis"}
    for _ in range(2 if early_failure_seconds else 1):
        with pytest.raises(UserCodeError):
            gxstore.run(LateFault, resume=True, **settings)
    with pytest.raises(gxstore.GxError, match="holds a run"):
        gxstore.run(Torus, **settings)
    monkeypatch.delenv("SIMULATOR_FAULT")
    frames = gxstore.open("run").status()["frames"] + 200
    assert gxstore.resume("run", simulator=LateFault, frames=frames).status()["state"] == "finished"


def test_a_new_run_or_fork_cannot_be_inside_a_run():
    gxstore.run(Torus, out="run", frames=100, workers=1)
    with pytest.raises(gxstore.GxError, match="inside the run"):
        gxstore.run(Torus, out="run/log/new", frames=100)
    with pytest.raises(gxstore.GxError, match="inside the run"):
        gxstore.fork("run", at_frames=0, out="run/new", simulator=Torus)


def test_max_seconds_stops_a_hung_simulator_on_one_worker(monkeypatch):
    monkeypatch.setattr(watchdog, "GRACE_SECONDS", 0.1)
    monkeypatch.setenv("SIMULATOR_FAULT", "hang")
    status = gxstore.run(LateFault, out="run", frames="1B", workers=1, max_seconds=1).status()
    assert (status["state"], status["reason"]) == ("stopped", "reached the time limit")
    assert Path("hanging").exists()
    monkeypatch.delenv("SIMULATOR_FAULT")
    frames = status["frames"] + 1000
    resumed = gxstore.resume("run", simulator=LateFault, frames=frames, max_seconds=1000, workers=1)
    assert get_digest(resumed) == get_digest(gxstore.run(LateFault, frames=frames, workers=1))


def test_max_seconds_stops_a_hung_constructor(monkeypatch):
    monkeypatch.setattr(watchdog, "MIN_STARTUP_TIMEOUT_SECONDS", 0)
    with pytest.raises(gxstore.GxError, match=r"HangingConstructor\(\) did not return in 0.1 s"):
        gxstore.run(HangingConstructor, out="run", max_seconds=0.1)


@pytest.mark.parametrize("name", ["LateFault", "HangingConstructor"])
def test_a_signal_stops_a_hung_simulator_on_one_worker(monkeypatch, name):
    monkeypatch.setenv("SIMULATOR_FAULT", "hang")
    with start_cli("run", f"{SOURCE_PATH}:{name}", "--out", "run", "--workers", 1) as process:
        try:
            wait_until(Path("hanging").exists)
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 75
        finally:
            process.kill()
    if name == "LateFault":
        assert gxstore.open("run").status()["reason"] == "received SIGTERM"


def test_prints_go_to_standard_error():
    name = f"{SOURCE_PATH}:Printing"
    gxstore.run(Torus, out="run", frames=200, workers=1)
    result = run_cli("replay", "run", "--simulator", name, "--json")
    assert json.loads(result.stdout)["score"] == gxstore.open("run").best().score
    assert all(text in result.stderr for text in ("from Python", "from native code", "at exit"))


CACHED_REWARD = """
import functools
from faulty_simulators import Torus

@functools.cache
def compute_parity(x):
    return x if x < 2 else compute_parity(x % 2)

class Game(Torus):
    def compute_reward(self):
        return compute_parity(self.x)
"""
PICKLED_DATACLASS = """
import dataclasses, pickle, threading
LOCK = threading.Lock()

@dataclasses.dataclass
class State:
    fields: "bytes"

class PicklingGame(Game):
    def clone(self):
        with LOCK:
            return pickle.dumps(State(super().clone()))

    def restore(self, state):
        super().restore(pickle.loads(state).fields)
"""


def test_a_source_file_reaches_workers_after_its_deletion():
    Path("game.py").write_text(CACHED_REWARD + PICKLED_DATACLASS)
    expected = get_digest(gxstore.run("game.py:PicklingGame", frames=1000, workers=1))

    def delete_source(progress):
        Path("game.py").unlink(missing_ok=True)

    assert (
        get_digest(gxstore.run("game.py:PicklingGame", frames=1000, workers=2, watcher=delete_source))
        == expected
    )


def test_a_source_file_loads_in_a_process_without_its_data_file():
    Path("reward.txt").write_text("7")
    Path("game.py").write_text(
        f"{SOURCE_PATH.read_text()}\nREWARD = int(Path('reward.txt').read_text())\n"
        "class Game(Torus):\n    def compute_reward(self):\n        return REWARD\n"
    )
    payload = cloudpickle.dumps(create_simulator_factory("game.py:Game", "game.py:Game", {}))
    Path("reward.txt").unlink()
    Path("game.py").unlink()
    script = (
        "import pickle, sys; game = pickle.load(sys.stdin.buffer)(); game.reset(); print(game.step(0)[0])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], input=payload) == b"7.0\n"


def test_a_cached_function_of_the_main_script_reaches_workers():
    namespace = {"__name__": "__main__"}
    exec(CACHED_REWARD, namespace)
    assert gxstore.run(namespace["Game"], frames=500, workers=2).best().score > 0


@pytest.mark.parametrize(
    "error",
    [DamageError(Path("a"), "bad hash"), Interrupted(Path("a"), "resume"), InvalidStepError("nan", 3, True)],
)
def test_errors_survive_pickling(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
