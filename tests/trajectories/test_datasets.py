"""Observations and episode ends in .npz and Minari exports."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest

import gxstore


class NestedObservations:
    """The text grows, and `speed` changes from an integer to a float. Step 3 is truncated."""

    actions = ("forward",)

    def reset(self):
        self.position = 0

    def step(self, action):
        self.position += 1
        return 1, False, self.position == 3

    def cell(self):
        return self.position

    def observe(self):
        pair = (self.position, np.full(2, self.position, np.uint8))
        return {"text": "é" * (self.position + 1), "speed": self.position / 2 or 0, "pair": pair}

    def clone(self):
        return bytes([self.position])

    def restore(self, state):
        self.position = state[0]


class RaggedObservations(NestedObservations):
    def observe(self):
        return np.zeros(self.position + 1)


@pytest.fixture
def export_episode(monkeypatch):
    """Export a run to both formats, and return the trajectory, the .npz file and the Minari episode."""
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("sets").resolve()))

    def export(run, **options):
        ((_, trajectory),) = gxstore.export(run, out="a.npz", **options)
        gxstore.export(run, out="sets/a.minari", **options)
        assert list(minari.list_local_datasets()) == ["a-v0"]
        return trajectory, np.load("a.npz"), minari.load_dataset("a-v0")[0]

    return export


def test_nested_observations_are_complete(export_episode):
    _, arrays, episode = export_episode(gxstore.run(NestedObservations, out="run", frames=50, workers=1))
    for observations in (arrays["observations"], episode.observations):
        assert list(observations["text"]) == ["é", "éé", "ééé", "éééé"]
        assert observations["speed"].tolist() == [0, 0.5, 1, 1.5]
        assert observations["pair"]["1"].tolist() == [[0, 0], [1, 1], [2, 2], [3, 3]]
    assert arrays["truncations"].tolist() == episode.truncations.tolist() == [False, False, True]
    assert not arrays["terminations"].any() and not episode.terminations.any()


def test_ragged_observations_are_rejected():
    run = gxstore.run(RaggedObservations, out="run", frames=50, workers=1)
    with pytest.raises(gxstore.GxError, match="differ in shape"):
        gxstore.export(run, out="a.npz")
    assert not Path("a.npz").exists()


def test_minigrid_observations_match_gymnasium(export_episode):
    pytest.importorskip("minigrid")
    run = gxstore.run("minigrid:MiniGrid-Empty-5x5-v0", out="run", frames=500, workers=1)
    trajectory, arrays, episode = export_episode(run)
    env = gymnasium.make(trajectory.env_id)
    expected = [env.reset(seed=0)[0], *(env.step(action)[0] for action in trajectory.actions)]
    for observations in (arrays["observations"], episode.observations):
        for key in ("image", "direction", "mission"):
            assert np.array_equal(observations[key], [observation[key] for observation in expected])
    assert episode.terminations[-1] and arrays["terminations"][-1] and not episode.truncations.any()


def test_a_tuple_of_integers_is_one_array(export_episode):
    run = gxstore.run("gymnasium:Blackjack-v1", out="run", frames=100, workers=1)
    trajectory, arrays, episode = export_episode(run, finished=True)
    assert arrays["observations"].shape == (len(trajectory.actions) + 1, 3)
    assert np.array_equal(np.column_stack(episode.observations), arrays["observations"])


def test_an_atari_frame_limit_is_a_truncation(export_episode):
    run = gxstore.run("breakout", out="run", preset="thesis", frames=1_000, max_episode_frames=50, workers=1)
    _, arrays, episode = export_episode(run, finished=True, observations="ram")
    assert (episode.terminations[-1], episode.truncations[-1]) == (False, True)
    assert [arrays[name][-1] for name in ("terminations", "truncations", "dones")] == [False, True, True]
    gxstore.export(run, out="a.csv", finished=True)
    for name in ("a.npz", "a.csv"):
        result = gxstore.replay(name)
        assert (result["terminated"], result["truncated"], result["finished"]) == (False, True, True)
