"""Reading action files, exporting trajectories, and starting a search from one."""

import json
import pickle
from itertools import combinations
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import ROOT, get_digest, query_scalar, replay_in_gymnasium, run_cli, run_cli_json
from hypothesis import given
from hypothesis import strategies as st
from toy_simulators import SmallGrid

import gxstore
from gxstore.trajectories.pickles import load_pickle
from gxstore.trajectories.reading import read_trajectory

DATA_DIRECTORY = ROOT.parent / "shared" / "data"
FILE_CONTENTS = {
    "lines.txt": "2\n0\n5\n1\n",
    "windows.txt": "\ufeff2\r\n0\r\n\r\n5\r\n1\r\n",
    "spaces.txt": "# a note\n2 0 5 1",
    "printed.txt": "array([2, 0,\n       5, 1], dtype=int32)",
    "savetxt.txt": "2.0e+00\n0.0e+00\n5.0e+00\n1.0e+00\n",
    "names.txt": "My best actions\nright, Noop, LEFT_FIRE, Action.FIRE",
    "row.csv": "2;0;5;1",
    "series.csv": ",0\n0,2\n1,0\n2,5\n3,1\n",
    "indexed.csv": "0,2\n1,0\n2,5\n3,1\n",
    "sheet.CSV": 'Pong, first try;;\n;;\nStep;"Action";note\n1;2;a, b\n2;0;\n3;5;\n4;1;\n;;\n',
    "list.json": '[2, 0, "LEFTFIRE", 1.0]',
    "series.json": '{"0": 2, "1": 0, "2": 5, "3": 1}',
    "columns.json": '{"action": {"0": 2, "1": 0, "2": 5, "3": 1}}',
    "records.json": '[{"action": 2}, {"action": 0}, {"action": 5}, {"action": 1}]',
}


@pytest.mark.parametrize("name", FILE_CONTENTS)
def test_common_list_layouts_are_read(name):
    Path(name).write_bytes(FILE_CONTENTS[name].encode())
    assert read_trajectory(Path(name), "pong").actions == [2, 0, 5, 1]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "1 2 9 1", "Action 9 at position 3"),
        ("a.txt", "1 -1", "Action -1 at position 2"),
        ("a.txt", "LEFTT\nFIRE", "'LEFTT' at position 1"),
        ("a.txt", "1 2.5", "'2.5' at position 2"),
        ("a.txt", "#N/A\n1\n2", "'#N/A' at position 1"),
        ("a.json", '{"env_kwargs": {"frameskip": null}, "actions": [1]}', "frame skip is None"),
        ("a.txt", "", "no actions"),
        ("a.csv", "3,0\n2,1\n5,0", "no header"),
        ("a.csv", "action,reward\n1,0\n1,7", "differs at step 2"),
        ("a.json", '{"actions": [1], "score": 3}', "3 is recorded"),
        ("a.json", '{"env_id": "ALE/Boxing-v5", "actions": [1]}', "It is for ALE/Boxing-v5"),
        ("a.json", '{"env_kwargs": {"render_mode": "human"}, "actions": [1]}', "render_mode"),
        ("a.json", "[1, 2", "not a valid .json"),
        ("a.npy", "1 2", "not a valid .npy"),
        ("a.trajectory", "cos\nmkdir\n(S'made'\ntR.", "os.mkdir, which is not allowed"),
        ("a.doc", "1", "must end in"),
    ],
)
def test_an_invalid_file_error_names_the_cause(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(gxstore.GxError, match=message):
        gxstore.replay(name, game="pong")
    assert not Path("made").exists()


@given(
    st.lists(st.integers(0, 17), min_size=1), st.integers(2, 5), st.sampled_from(["u1", "<i8", ">i4", "f8"])
)
def test_pickled_numpy_is_read_without_the_numpy_unpickler(actions, protocol, dtype):
    array = np.array(actions, dtype)
    assert load_pickle(pickle.dumps({"a": array, "b": list(array)}, protocol)) == {"a": actions, "b": actions}


@pytest.mark.skipif(not DATA_DIRECTORY.exists(), reason="needs the published trajectories")
def test_the_published_trajectories_give_their_scores():
    thesis = run_cli_json(
        "replay", DATA_DIRECTORY / "thesis-demo.trajectory", "--game", "MontezumaRevenge", "--json"
    )
    assert (thesis["score"], thesis["steps"]) == (29_600, 5_167)
    human = gxstore.replay(DATA_DIRECTORY / "PrivateEye.demo")
    assert (human["score"], human["steps"]) == (100_400, 8_749)


@pytest.mark.parametrize(
    ("name", "game"),
    [("a.json", None), ("a.csv", None), ("a.demo", None), ("a.txt", "ms_pacman"), ("a.npy", "ms_pacman")],
)
def test_each_action_format_replays(pacman_run, name, game):
    ((_, trajectory),) = gxstore.export(pacman_run, out=name, until_score=50)
    replayed = gxstore.replay(name, game=game)
    assert replayed["score"] == trajectory.score == 50
    assert replayed["steps"] == len(trajectory.actions) * (4 if name == "a.demo" else 1)


def test_top_gives_different_trajectories_best_first(grid_run):
    exported = gxstore.export(grid_run, out="top.json", top=6)
    assert [path.name for path, _ in exported] == [f"top-{number}.json" for number in range(1, 7)]
    scores = [trajectory.score for _, trajectory in exported]
    assert scores == sorted(scores, reverse=True) and scores[0] == grid_run.status()["best_score"]
    for (_, first), (_, second) in combinations(exported, 2):
        assert any(
            first_action != second_action
            for first_action, second_action in zip(first.actions, second.actions, strict=False)
        )


def test_a_query_over_several_runs_selects_the_nodes(grid_run):
    other_run = gxstore.run(SmallGrid, out="other", frames=500, workers=1)
    query = "SELECT run, node FROM nodes WHERE node IN (4, 9) ORDER BY ALL"
    exported = gxstore.export(grid_run, other_run, out="q.txt", query=query)
    assert [(trajectory.source["run"], trajectory.source["node"]) for _, trajectory in exported] == [
        ("grid", 4),
        ("grid", 9),
        ("other", 4),
        ("other", 9),
    ]
    with pytest.raises(gxstore.GxError, match="exists"):
        gxstore.export(grid_run, other_run, out="q.txt", query=query)


@pytest.mark.parametrize("observation_type", ["rgb", "ram", "grey84"])
def test_exported_observations_match_gymnasium(pacman_run, observation_type):
    if observation_type == "grey84":
        pytest.importorskip("cv2")
    ((_, trajectory),) = gxstore.export(pacman_run, out="a.npz", until_step=90, observations=observation_type)
    kwargs = trajectory.env_kwargs | {"ram": {"obs_type": "ram"}, "grey84": {"frameskip": 1}}.get(
        observation_type, {}
    )
    env = gymnasium.make(trajectory.env_id, **kwargs)
    env = gymnasium.wrappers.AtariPreprocessing(env, noop_max=0) if observation_type == "grey84" else env
    expected = [env.reset(seed=0)[0], *(env.step(action)[0] for action in trajectory.actions)]
    arrays = np.load("a.npz")
    assert np.array_equal(arrays["observations"], expected)
    assert (arrays["actions"].tolist(), arrays["rewards"].sum()) == (trajectory.actions, trajectory.score)


def test_minari_loads_a_lossless_dataset(pacman_run, monkeypatch):
    minari = pytest.importorskip("minari")
    exported = gxstore.export(
        pacman_run, out="sets/pacman-v0", query="SELECT node FROM nodes WHERE node IN (20, 30)"
    )
    gxstore.export(pacman_run, out="a.npz", node=20)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("sets").resolve()))
    dataset = minari.load_dataset("pacman-v0")
    assert [episode.actions.tolist() for episode in dataset] == [
        trajectory.actions for _, trajectory in exported
    ]
    assert np.array_equal(dataset[0].observations, np.load("a.npz")["observations"])


def test_videos_show_each_step_and_the_score(pacman_run):
    av = pytest.importorskip("av")
    image = pytest.importorskip("PIL.Image")
    ((_, trajectory),) = gxstore.export(pacman_run, out="a.json", until_score=20)
    run_cli("replay", "a.json", "--video", "a.mp4")
    with av.open("a.mp4") as video:
        assert sum(1 for _ in video.decode()) == len(trajectory.actions) + 1
    gxstore.export(pacman_run, out="a.gif", until_score=20)
    with image.open("a.gif") as gif:
        first = np.array(gif.convert("L"))[:24]
        gif.seek(gif.n_frames - 1)
        assert first.any() and (first != np.array(gif.convert("L"))[:24]).any()


@pytest.mark.parametrize(
    "settings",
    [{}, {"preset": "nature", "warm_up_steps": 100, "batch": 2, "fit_rounds": 20, "sample_probability": 0.5}],
)
def test_a_search_from_a_file_starts_with_its_score(pacman_run, settings):
    ((_, demonstration),) = gxstore.export(pacman_run, out="a.json")
    run = gxstore.run(start_from="a.json", out="run", frames="16k", workers=1, **settings)
    assert query_scalar(run, "SELECT max(score) FROM cells") >= demonstration.score
    assert get_digest(
        gxstore.run(start_from="a.json", out="run", resume=True, workers=1, **settings)
    ) == get_digest(run)
    gxstore.export(run, out="b.json")
    assert replay_in_gymnasium(json.loads(Path("b.json").read_text())) == run.status()["best_score"]
