"""Users' simulator classes and Gymnasium environments."""

import json
import random
from pathlib import Path

import pytest
from helpers import ROOT, get_digest, replay_in_gymnasium, run_cli
from toy_simulators import SmallGrid

import gxstore

MOUNTAIN_CAR_PATH = ROOT / "examples" / "mountain_car.py"


class NondeterministicGrid(SmallGrid):
    def step(self, action):
        return super().step(random.randrange(4))


class IncompleteRestoreGrid(SmallGrid):
    def restore(self, state):
        self.steps = 0


class UnencodableCellGrid(SmallGrid):
    def cell(self):
        return object()


@pytest.mark.parametrize(
    ("simulator", "message"),
    [
        (NondeterministicGrid, "not deterministic"),
        (IncompleteRestoreGrid, "does not restore"),
        (UnencodableCellGrid, "cannot contain"),
        (dict, "not a simulator"),
        ("absent.py:Game", "Cannot load"),
        ("MountainCar-v0", "--cell-function"),
        ("Pendulum-v1", "Discrete"),
        ("FrozenLake", "Did you mean FrozenLake-v1"),
    ],
)
def test_an_invalid_simulator_is_refused_before_the_run(simulator, message):
    with pytest.raises(gxstore.GxError, match=message):
        gxstore.run(simulator, out="run", frames=100)
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("env_id", "env_kwargs", "target_score"),
    [("FrozenLake-v1", {"map_name": "8x8"}, 1), ("Taxi-v4", None, 1)],
)
def test_every_command_works_on_a_gymnasium_environment(env_id, env_kwargs, target_score):
    settings = {"env_kwargs": env_kwargs, "preset": "thesis", "repeat_probability": 0.3, "steps": 8}
    run = gxstore.run(env_id, out="run", target_score=target_score, frames="200k", workers=2, **settings)
    gxstore.run(env_id, out="resumed", frames=300, workers=1, **settings)
    assert get_digest(
        gxstore.resume("resumed", target_score=target_score, frames="200k", workers=1)
    ) == get_digest(run)
    gxstore.compact("run")
    assert gxstore.verify("run") == []
    assert get_digest(gxstore.fork("run", at_frames=200, out="fork", workers=1)) == get_digest(run)
    gxstore.export(run, out="best.json")
    assert (
        replay_in_gymnasium(json.loads(Path("best.json").read_text()))
        == gxstore.replay("best.json")["score"]
        >= target_score
    )


def test_resume_requires_the_cell_function():
    options = ["--cell-function", f"{MOUNTAIN_CAR_PATH}:coarse", "--workers", 1]
    run_cli("run", "mountaincar-v0", "--out", "run", "--frames", "2k", *options)
    assert "--cell-function" in run_cli("run", "--resume", "run", "--frames", "3k", code=1).stderr
    run_cli("run", "--resume", "run", "--frames", "3k", *options)
    assert gxstore.verify("run") == []


def test_an_action_file_cannot_make_gymnasium_import_a_module():
    Path("a.json").write_text('{"env_id": "this:Zen-v0", "actions": [0]}')
    with pytest.raises(gxstore.GxError, match="imports no code"):
        gxstore.replay("a.json")
