"""Planners from user code."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, get_digest, query_rows, query_scalar, run_cli, run_cli_json
from toy_simulators import Quiz

import gxstore
from gxstore.planning.planner import ActionChoice, Planner

EXAMPLE_PATH = ROOT / "examples/beam_search.py"
FAULTY_SOURCE = """
from pathlib import Path

def select_action(tree):
    if Path("fault").exists():
        {statement}
    return 1

def take_two_parameters(tree, depth): ...

class Unrelated: ...
"""


class NumpyPlanner(Planner):
    version = 7

    def grow_tree(self, tree):
        tree.get_child(tree.root, np.int64(0))

    def select_action(self, tree):
        return ActionChoice(np.int64(2), np.arange(tree.action_count))


@pytest.mark.parametrize("name", ["search_one_step", "BeamSearch"])
def test_the_example_planners_reach_the_maximum_score(name):
    run = gxstore.plan(Quiz, planner=f"{EXAMPLE_PATH}:{name}", episodes=2, workers=1)
    assert run.status()["episode_scores"] == [20, 20]


def test_a_planner_file_resumes_forks_and_is_not_needed_for_reading():
    shutil.copy(EXAMPLE_PATH, "My_Planner.py")
    planner = "My_Planner.py:BeamSearch"
    settings = {"planner": planner, "calls_per_decision": 12, "max_decisions": 4, "horizon": 2}
    uninterrupted = gxstore.plan("pong", out="uninterrupted", episodes=3, workers=2, **settings)
    gxstore.plan("pong", out="run", episodes=1, workers=1, **settings)
    with pytest.raises(gxstore.GxError, match="give --planner"):
        gxstore.resume("run", episodes=3)
    run_cli("plan", "--resume", "run", "--planner", planner, "--episodes", 3, "--workers", 1)
    fork = gxstore.fork("run", at_frames=1, out="fork", planner=planner, workers=1)
    assert get_digest(gxstore.open("run")) == get_digest(fork) == get_digest(uninterrupted)
    Path("My_Planner.py").unlink()
    assert run_cli_json("status", "run", "--json")["episodes"] == 3
    assert query_scalar(fork, "SELECT count(*) FROM decisions") == 12
    assert len(gxstore.export("run", out="best.json")[0][1].actions) == 4
    built_in = gxstore.fork("run", at_frames=1, out="built_in", planner="riw", workers=1)
    assert gxstore.resume(built_in.folder, episodes=4, workers=1).status()["episodes"] == 4
    assert gxstore.verify("run") == gxstore.verify("built_in") == []


def test_a_class_has_its_version_logged_and_its_numpy_values_normalised():
    gxstore.plan(Quiz, planner=NumpyPlanner, out="run", horizon=3, episodes=1, workers=1)
    run = gxstore.resume("run", simulator=Quiz, planner=NumpyPlanner, episodes=2, workers=1)
    assert query_rows(run, "SELECT DISTINCT action, calls, action_values FROM decisions") == [
        {"action": 2, "calls": 2, "action_values": [0, 1, 2, 3, 4, 5]}
    ]
    versions = query_scalar(run, "SELECT components FROM events WHERE kind = 'versioned'")
    assert '"planner NumpyPlanner": 7' in versions
    assert gxstore.verify("run", simulator=Quiz) == []


def test_a_sweep_takes_functions_beside_built_in_planners():
    def select_first_action(tree):
        return 0

    study = {"game": "Taxi-v4", "planner": [select_first_action, "random"], "episodes": 1, "max_decisions": 5}
    assert gxstore.sweep(study, out="study", workers=1)["state"].to_pylist() == ["finished"] * 2


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("return 6", "action 6 is not an integer from 0 to 5"),
        ("return 1.5", "action 1.5 is not an integer"),
        ("tree.get_child(tree.root, -1)", "action -1 is not an integer"),
        ("return None", "the root has no child"),
        ("1 / 0", "ZeroDivisionError"),
        ("return (1 / 0 for _ in 'a')", "ZeroDivisionError"),
    ],
)
def test_a_fault_names_the_planner_and_the_run_resumes(statement, message):
    Path("faulty.py").write_text(FAULTY_SOURCE.format(statement=statement))
    Path("fault").touch()
    settings = {"planner": "faulty.py:select_action", "episodes": 1, "workers": 1}
    with pytest.raises(gxstore.GxError, match=f"The planner faulty.py:select_action .*{message}"):
        gxstore.plan(Quiz, out="run", **settings)
    Path("fault").unlink()
    assert gxstore.resume("run", simulator=Quiz, **settings).status()["episodes"] == 1


@pytest.mark.parametrize("name", ["missing", "take_two_parameters", "Unrelated"])
def test_code_that_is_not_a_planner_is_refused_before_the_run_starts(name):
    Path("faulty.py").write_text(FAULTY_SOURCE.format(statement="pass"))
    with pytest.raises(gxstore.GxError, match=f"faulty.py:{name}"):
        gxstore.plan(Quiz, planner=f"faulty.py:{name}", out="run")
    assert not Path("run").exists()
