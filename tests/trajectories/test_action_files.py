"""Action files from other tools, and the options that complete them."""

import json
import pickle
import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, run_cli
from typer.testing import CliRunner

import gxstore
from gxstore.cli.main import app
from gxstore.trajectories.reading import read_trajectory
from gxstore.trajectories.replay import replay

# Ms. Pac-Man's LEFT, after the opening tune. It is 3 in the minimal action set and 4 in the full set.
PACMAN_ACTIONS = [0] * 65 + [3] * 25
TAXI_SEED_5_ACTIONS = [1, 1, 1, 1, 4, 0, 0, 0, 0, 5]


class NamedActions:
    actions = ("north", "east", "+x", "-x", "turn around")

    def __init__(self, scale=0.1):
        self.scale = scale

    def reset(self):
        self.position = 0

    def step(self, action):
        self.position += 1
        return action * self.scale, self.position == 30

    def cell(self):
        return self.position

    def clone(self):
        return bytes([self.position])

    def restore(self, state):
        self.position = state[0]


def write_file(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


@pytest.fixture(scope="module")
def pacman_rewards(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "a.json"
    path.write_text(json.dumps(PACMAN_ACTIONS))
    rewards = replay(read_trajectory(path, "ms_pacman")).trajectory.rewards
    assert sum(rewards) > 0
    return rewards


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("north\neast\neast\n", [0, 1, 1]),
        ("My route\nnorth\n-x\n+x\nTurn Around\n", [0, 3, 2, 4]),
        ("action reward\nnorth 0\neast 0.1\n", [0, 1]),
        ('action,note\n1,"two\nlines"\n2,\n', [1, 2]),
        ("Actions\nstep,action\n1,4\n2,3\n", [4, 3]),
    ],
)
def test_lists_with_a_simulators_action_names(text, expected):
    assert read_trajectory(write_file("a.txt", text), simulator=NamedActions).actions == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nrth\neast\n", "'nrth' at position 1"),
        ("action\njump\neast\n", "'jump' at position 1"),
        ("north\nx\n", "'x' at position 2"),
        ('action,note\n1,"open\n2,\n', "never closed"),
        ("reward,action\n0,5,1\n", "more fields"),
        ("action,seed\n1,1\n1,2\n", "seed is both"),
        pytest.param("action,note\n1," + "x" * 200_000, "field limit", id="long-field"),
        pytest.param("1\n" * 3_000_000, "over 2,000,000 lines", id="many-lines"),
    ],
)
def test_invalid_text_is_rejected(text, message):
    with pytest.raises(gxstore.GxError, match=message):
        read_trajectory(write_file("a.csv", text), simulator=NamedActions)


@pytest.mark.parametrize("shape", [(10**11,), (10**11, 0)])
def test_an_oversized_npy_header_is_rejected(shape):
    with Path("a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<i8", "fortran_order": False, "shape": shape})
    with pytest.raises(gxstore.GxError, match="over 2,000,000 array items"):
        gxstore.replay("a.npy", game="pong")


@pytest.mark.parametrize("heading", ["Frame Skip", "frame-skip", "frameSkip", "FRAME_SKIP (frames)"])
def test_frame_skip_headings(heading):
    assert read_trajectory(write_file("a.csv", f"action,{heading}\n1,15\n2,\n"), "pong").frame_skip == 15


def test_a_no_frameskip_id_implies_frame_skip_1():
    assert read_trajectory(write_file("a.txt", "1"), "PongNoFrameskip-v4").frame_skip == 1
    assert read_trajectory(write_file("PongNoFrameskip-v4.txt", "1")).frame_skip == 1
    assert read_trajectory(Path("a.txt"), "PongNoFrameskip-v4", frame_skip=4).frame_skip == 4


def test_a_pickle_with_a_protocol_and_a_reset_reward(pacman_rewards):
    fields = {"actions": np.array(PACMAN_ACTIONS), "rewards": [0, *pacman_rewards], "env_id": "ms_pacman"}
    write_file("a.pkl", pickle.dumps(fields | {"protocol": {"frameskip": 4, "sticky": 0.0}}))
    assert gxstore.replay("a.pkl")["score"] == sum(pacman_rewards)
    write_file("b.pkl", pickle.dumps(fields | {"protocol": {"frameskip": 2, "sticky": 0.25, "seed": 3}}))
    trajectory = read_trajectory(Path("b.pkl"))
    assert (trajectory.frame_skip, trajectory.seed) == (2, 3)
    assert trajectory.env_kwargs["repeat_action_probability"] == 0.25


def test_full_action_space_replays_and_starts_a_search(pacman_rewards):
    left_fire = 12
    rows = "".join(f"{left_fire if action else 0},80.5,100.0\n" for action in PACMAN_ACTIONS)
    write_file("a.txt", "action,gaze_positions\n" + rows)
    with pytest.raises(gxstore.GxError, match="--full-action-space"):
        gxstore.replay("a.txt", game="ms_pacman")
    assert gxstore.replay("a.txt", game="ms_pacman", full_action_space=True)["score"] == sum(pacman_rewards)
    options = ("--full-action-space", "--frames", 1, "--workers", 1, "--preset", "thesis", "--out", "run")
    run_cli("run", "ms_pacman", "--from", "a.txt", *options)
    status = gxstore.open("run").status()
    assert status["settings"]["start_actions"] == "0*65 3*25"
    assert status["best_score"] >= sum(pacman_rewards)


def test_a_search_rejects_a_game_mode_by_name():
    with pytest.raises(gxstore.GxError, match="mode=4"):
        gxstore.run("breakout", start_from=write_file("a.txt", "1"), env_kwargs={"mode": 4}, frames=1)


def test_an_option_must_equal_the_files_value():
    write_file(
        "a.json", '{"env_id": "Taxi-v4", "seed": 5, "env_kwargs": {"is_rainy": false}, "actions": [1]}'
    )
    for options in ({"env_seed": 1}, {"env_kwargs": {"is_rainy": True}}, {"game": "CartPole-v1"}):
        with pytest.raises(gxstore.GxError, match="Leave out"):
            gxstore.replay("a.json", **options)


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_a_search_and_its_exports_use_the_files_seed(name, caplog):
    write_file("taxi.json", json.dumps({"env_id": "Taxi-v4", "seed": 5, "actions": TAXI_SEED_5_ACTIONS}))
    run = gxstore.run(start_from="taxi.json", out="run", frames=1, workers=1)
    assert run.status()["best_score"] == 11
    gxstore.export(run, out=name)
    assert ("--env-seed 5" in caplog.text) == (name == "a.txt")
    options = {"game": "Taxi-v4", "env_seed": 5} if name == "a.txt" else {}
    assert gxstore.replay(name, **options)["score"] == 11


@pytest.mark.parametrize("name", ["a.txt", "a.npy", "a.csv"])
def test_the_logged_command_gives_the_exported_score(name, caplog, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    simulator = f"{__file__}:NamedActions"
    run = gxstore.run(simulator, out="run", env_kwargs={"scale": 0.7}, frames=500, workers=1)
    ((_, trajectory),) = gxstore.export(run, out=name)
    arguments = shlex.split(caplog.messages[-1].partition(": gxstore ")[2])
    assert ("--env-kwargs" in arguments) == (name != "a.csv")
    result = CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False)
    assert json.loads(result.stdout)["score"] == trajectory.score > 0


def test_an_atari_export_names_its_frame_skip(pacman_run, caplog):
    gxstore.export(pacman_run, out="a.txt", until_step=5)
    assert caplog.messages[-1].endswith("replay a.txt --game ALE/MsPacman-v5 --frame-skip 4")


def test_the_start_state_replays_or_is_not_written(pacman_run):
    gxstore.export(pacman_run, out="a.json", node=0)
    assert gxstore.replay("a.json")["steps"] == 0
    for name in ("a.txt", "a.csv", "a.npy", "a.demo", "a-v0"):
        with pytest.raises(gxstore.GxError, match="start state"):
            gxstore.export(pacman_run, out=name, node=0)
        assert not Path(name).exists()


@pytest.mark.parametrize("name", ["manifest.json", "new/a.txt", "a-v0"])
def test_no_export_is_written_inside_a_run(grid_run, name):
    Path("link").symlink_to(grid_run.folder)
    with pytest.raises(gxstore.GxError, match="inside the run"):
        gxstore.export(grid_run, out=Path("link", name), overwrite=True)
