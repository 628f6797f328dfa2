"""Users' cell, weight and policy functions, and whole components."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import get_digest, query_scalar, run_cli
from toy_simulators import LargeGrid, SmallGrid

import gxstore
from gxstore.explore import (
    ComponentConfig,
    Objective,
    Representation,
    RolloutRequest,
    Selector,
    Termination,
)
from gxstore.explore.requirements import POSITIONS

PRESETS = ["fast", "thesis", "nature"]


@pytest.mark.parametrize("preset", PRESETS)
def test_each_function_decides_its_part_under_every_preset(preset):
    run = gxstore.run(
        "breakout",
        preset=preset,
        frames=3_000,
        workers=1,
        cell_function=lambda info, lives: (info["episode_frame_number"] // 40, lives),
        weight_function=lambda depth: depth <= 30,
        policy_function=lambda rng, previous_action: 1 if previous_action is None else rng.integers(2, 4),
    )
    assert query_scalar(run, "SELECT count(*) FROM cells") <= 2 * 14
    assert query_scalar(run, "SELECT max(depth) FROM explorations JOIN nodes USING (node)") <= 30
    assert query_scalar(run, "SELECT min(action) FROM (SELECT unnest(actions) AS action FROM nodes)") == 1
    assert gxstore.verify(run.folder) == []


def test_a_policy_sees_the_screen_that_a_replay_from_reset_shows():
    """Each action is a hash of the observation, so a stale screen at a rollout's start would change it."""

    def select_action(observation):
        return int(observation.sum()) % 6

    run = gxstore.run(
        "pong", frames=2_000, steps=20, workers=1, policy_function=select_action, cells="40x40x8"
    )
    trajectory = run.trajectory(query_scalar(run, "SELECT arg_max(node, depth) FROM nodes"))
    env = gymnasium.make(trajectory.env_id, **trajectory.env_kwargs)
    observation, _ = env.reset(seed=trajectory.seed)
    assert len(trajectory.actions) > 20
    for action in trajectory.actions:
        assert action == select_action(observation)
        observation, *_ = env.step(action)


@pytest.mark.parametrize(
    ("game", "compute_cell", "cell_count"),
    [
        ("FrozenLake-v1", lambda anything: anything % 2, 3),
        ("FrozenLake-v1", lambda env, info: {"column": env.unwrapped.s % 2, "has_info": "prob" in info}, 3),
        (SmallGrid, lambda observation, env: np.array([observation[0] % 2, env.y % 2]), 4),
        ("pong", lambda screen: screen.shape, 1),
    ],
)
def test_a_cell_function_gets_the_inputs_that_it_names(game, compute_cell, cell_count):
    run = gxstore.run(game, preset="thesis", frames=300, workers=1, cell_function=compute_cell)
    assert run.status()["cells"] == cell_count


def test_zero_weights_select_uniformly():
    run = gxstore.run(SmallGrid, frames=3_000, workers=1, weight_function=lambda score: 0)
    assert query_scalar(run, "SELECT count(DISTINCT cell) FROM explorations") > 5


VALID_FUNCTIONS = """
def cell(observation, env):
    return observation
def weight(depth):
    return 1
def policy(rng, env):
    return rng.integers(4)
"""


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("cell", "return observation", "return observation if env.steps < 150 else 1 / 0", "ZeroDivision"),
        ("weight", "return 1", "return 1 if depth < 150 else -1", r"returned -1 for \(depth="),
        ("weight", "return 1", "return 1 if depth < 150 else float('nan')", "returned nan"),
        ("policy", "rng.integers(4)", "rng.integers(4) if env.steps < 150 else 4", "action 4.*0 to 3"),
        ("policy", "rng.integers(4)", "rng.integers(4) if env.steps < 150 else 0.5", "action 0.5"),
    ],
)
def test_a_fault_names_its_function_and_leaves_a_run_that_resumes(name, old, new, message):
    settings = {f"{name}_function": f"mine.py:{name}", "frames": 6_000, "workers": 1}
    Path("mine.py").write_text(VALID_FUNCTIONS.replace(old, new))
    with pytest.raises(gxstore.GxError, match=f"(?s)mine.py:{name}.*{message}"):
        gxstore.run(LargeGrid, out="run", **settings)
    assert gxstore.open("run").status()["state"] == "failed"
    Path("mine.py").write_text(VALID_FUNCTIONS)
    resumed = gxstore.resume("run", simulator=LargeGrid, **settings)
    assert get_digest(resumed) == get_digest(gxstore.run(LargeGrid, **settings))


class NeedsPositions(Selector):
    requirements = (POSITIONS,)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cell_function": "absent.py:f"}, "absent.py:f"),
        ({"weight_function": "weights"}, "file.py:name"),
        ({"cell_function": lambda observation, colour: 0}, "parameter 'colour'"),
        ({"cell_function": lambda ram: 0}, "parameter 'ram'"),
        ({"weight_function": lambda scroe: 0}, "parameter 'scroe'.*score, depth"),
        ({"policy_function": lambda state: 0}, "parameter 'state'"),
        ({"weight_function": lambda score: 0, "weighting": "nature"}, "Leave out --weighting"),
        ({"components": SmallGrid}, "not a component"),
        ({"components": NeedsPositions}, "needs positions"),
    ],
)
def test_invalid_code_is_refused_before_a_directory_exists(settings, message):
    with pytest.raises(gxstore.GxError, match=message):
        gxstore.run(SmallGrid, out="run", frames=100, workers=1, **settings)
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("name", "old", "new"), [("weight", "return 1", "return 1 + depth"), ("policy", "(4)", "(3)")]
)
def test_an_edited_function_is_refused(name, old, new):
    settings = {f"{name}_function": f"mine.py:{name}", "workers": 1}
    Path("mine.py").write_text(VALID_FUNCTIONS)
    gxstore.run(LargeGrid, out="run", frames=3_000, **settings)
    Path("mine.py").write_text(VALID_FUNCTIONS.replace(old, new))
    with pytest.raises(gxstore.MismatchError, match="behaves differently"):
        gxstore.resume("run", simulator=LargeGrid, frames=4_000, **settings)


def test_reading_a_run_needs_none_of_its_code(snapshot_at_each_stop):
    Path("mine.py").write_text(
        VALID_FUNCTIONS.replace("return observation", "return observation.sum() // 999")
    )
    Path("run.toml").write_text(
        'game = "pong"\n'
        + "".join(f'{name}_function = "mine.py:{name}"\n' for name in ("cell", "weight", "policy"))
    )
    run = gxstore.run(
        config="run.toml", out="run", frames=1_000, workers=1, components=ShortFromRoot, length=7
    )
    Path("mine.py").unlink()
    assert run.status()["components"]["ShortFromRoot"] == 1
    assert query_scalar(run, "SELECT count(*) FROM cells") == run.status()["cells"]
    assert gxstore.export(run, out="best.json")
    gxstore.compact("run")
    assert gxstore.verify("run") == []
    assert "--components" in run_cli("run", "--resume", "run", "--frames", "2k", code=1).stderr


class ShortFromRoot(Selector):
    class Config(ComponentConfig):
        length: int = 5

    def select(self, random):
        return RolloutRequest(np.int64(0), steps=self.config.length, action_prefix=np.array([2, 2]))


class ColumnCells(Representation):
    def compute_cell(self, simulator):
        return simulator.x


class StopsAtColumn(Termination):
    def check_step(self, step):
        return "far-column" if self.simulator.x == 4 else None


class EvenStepsOnly(Objective):
    def get_tie_break(self, step):
        return None if step.index % 2 else (0, 0)


def test_components_of_every_role():
    settings = {"components": [ShortFromRoot, ColumnCells, StopsAtColumn, EvenStepsOnly], "workers": 1}
    gxstore.run(LargeGrid, out="run", preset="thesis", frames=200, length=6, **settings)
    run = gxstore.resume("run", simulator=LargeGrid, frames=400, **settings)
    rows = run.sql("SELECT DISTINCT strategy, stop_reason, steps FROM explorations").to_pylist()
    assert {tuple(row.values()) for row in rows} >= {
        ("ShortFromRoot", "step-limit", 6),
        ("ShortFromRoot", "far-column", 3),
    }
    assert query_scalar(run, "SELECT max(depth % 2) FROM nodes") == 0
    assert run.status()["cells"] <= 6
    fork = gxstore.fork("run", at_frames=300, out="fork", simulator=LargeGrid, components=None, frames=900)
    assert query_scalar(fork, "SELECT arg_max(strategy, exploration) FROM explorations") == "thesis-weights"


class SelectsNoCell(Selector):
    def select(self, random):
        return RolloutRequest(len(self.archive))


def test_an_invalid_request_names_its_selector():
    with pytest.raises(gxstore.GxError, match=r"SelectsNoCell returned .* cell_index must be"):
        gxstore.run(SmallGrid, components=SelectsNoCell, workers=1)
