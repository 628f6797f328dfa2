"""A restored Gymnasium environment continues as a replay from reset does."""

import random
import re
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from gymnasium.utils import EzPickle

import gxstore
from gxstore.errors import GxError
from gxstore.simulators.check import serialize_cell
from gxstore.simulators.gym import GymSimulator


class CounterEnv(gymnasium.Env):
    def __init__(self):
        self.action_space = Discrete(2)
        self.observation_space = Discrete(100)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        self.initialize_episode()
        return 0, {}

    def step(self, action):
        self.position += action
        return self.position, self.compute_reward(), self.position == 20, False, {}

    def initialize_episode(self):
        pass

    def compute_reward(self):
        return 0


class BackReferenceEnv(CounterEnv):
    def initialize_episode(self):
        self.references = {"env": self}

    def compute_reward(self):
        return self.references["env"].position == 20


class BoundMethodEnv(CounterEnv):
    def initialize_episode(self):
        self.callback = self.get_position

    def get_position(self):
        return self.position

    def compute_reward(self):
        return self.callback()


class TransientAttributeEnv(CounterEnv):
    def compute_reward(self):
        if self.position == 5:
            self.bonus = 1
        if self.position == 15:
            vars(self).pop("bonus", None)
        return getattr(self, "bonus", 0)


class SlotEnv(CounterEnv):
    __slots__ = ("total",)

    def compute_reward(self):
        if self.position > 2:
            self.total = getattr(self, "total", 0) + 1
        return getattr(self, "total", 0)


class ReservedNameEnv(CounterEnv):
    def initialize_episode(self):
        self.P = [0]
        self.env = [0]

    def compute_reward(self):
        self.P[0] += 1
        self.env[0] += 2
        return self.P[0] + self.env[0]


class SpaceSampleEnv(CounterEnv):
    def initialize_episode(self):
        self.observation_space.seed(0)

    def compute_reward(self):
        return self.observation_space.sample()


class ArrayViewEnv(CounterEnv):
    def initialize_episode(self):
        self.grid = np.zeros((3, 4))
        self.column = self.grid[::-1, 2]

    def compute_reward(self):
        self.grid[0, 2] += 1
        return self.column[2]


class EpisodeCountEnv(CounterEnv):
    def initialize_episode(self):
        self.episode_count = getattr(self, "episode_count", 0) + 1

    def compute_reward(self):
        return self.episode_count


class WrapperReference(gymnasium.Wrapper):
    def reset(self, **kwargs):
        self.step_count = 0
        self.unwrapped.wrapper = self
        return super().reset(**kwargs)

    def step(self, action):
        self.step_count += 1
        observation, _, *rest = super().step(action)
        return observation, self.unwrapped.wrapper.step_count, *rest


class EzPickleCounter(EzPickle):
    pass


class LossyCounter:
    def __init__(self):
        self.count = 3

    def __getstate__(self):
        return {"count": 0}


class LockedCounter:
    def __init__(self):
        self.lock = threading.Lock()

    def __reduce__(self):
        return LockedCounter, ()


@pytest.fixture
def register_env():
    def register(entry_point):
        gymnasium.register("RestoreTest-v0", entry_point)
        return "RestoreTest-v0"

    yield register
    gymnasium.registry.pop("RestoreTest-v0", None)


def assert_restores_match(env_id):
    reference = GymSimulator(env_id, {})
    restored = GymSimulator(env_id, {})
    actions = random.Random(0).choices(range(len(reference.actions)), k=40)
    states = []
    expected = []
    reference.reset()
    for action in actions:
        states.append(reference.clone())
        expected.append((reference.step(action), serialize_cell(reference)))
        if any(expected[-1][0][1:]):
            break
    actions = actions[: len(expected)]
    for index in reversed(range(0, len(states), 3)):
        restored.restore(states[index])
        assert [(restored.step(action), serialize_cell(restored)) for action in actions[index:]] == expected[
            index:
        ]
    restored.reset()
    assert [(restored.step(action), serialize_cell(restored)) for action in actions] == expected


@pytest.mark.parametrize(
    "entry_point",
    [
        BackReferenceEnv,
        BoundMethodEnv,
        TransientAttributeEnv,
        SlotEnv,
        ReservedNameEnv,
        SpaceSampleEnv,
        ArrayViewEnv,
        EpisodeCountEnv,
        lambda: WrapperReference(CounterEnv()),
    ],
)
def test_restore_matches_replay(register_env, entry_point):
    assert_restores_match(register_env(entry_point))


@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "Blackjack-v1", "CartPole-v1", "CliffWalking-v1"])
def test_built_in_restore_matches_replay(env_id):
    assert_restores_match(env_id)


def test_search_scores_through_a_back_reference(register_env):
    env_id = register_env(BackReferenceEnv)
    assert gxstore.run(f"{__name__}:{env_id}", frames=1000, workers=1).status()["best_score"] == 1


def test_babyai_level_scores():
    pytest.importorskip("minigrid")
    env_id = "minigrid:BabyAI-GoToObjS4-v0"
    assert_restores_match(env_id)
    best = gxstore.run(env_id, frames=300, workers=1).best()
    env = gymnasium.make(env_id)
    env.reset(seed=best.seed)
    assert sum(env.step(action)[1] for action in best.actions) == best.score > 0


@pytest.mark.parametrize(
    ("create_value", "cause"),
    [(EzPickleCounter, "EzPickle"), (LossyCounter, "loses its attribute count"), (threading.Lock, "lock")],
)
def test_lossy_attribute_is_refused_by_name(register_env, create_value, cause):
    simulator = GymSimulator(register_env(CounterEnv), {})
    simulator.reset()
    simulator.env.unwrapped.helpers = [create_value()]
    with pytest.raises(GxError, match=rf"CounterEnv\.helpers .*{cause}"):
        simulator.clone()


def test_lossless_pickling_hooks_are_accepted(register_env):
    simulator = GymSimulator(register_env(CounterEnv), {})
    simulator.reset()
    env = simulator.env.unwrapped
    env.helpers = [LockedCounter(), random.Random(1), np.random.RandomState(1)]
    state = simulator.clone()
    expected = env.helpers[1].random()
    simulator.restore(state)
    assert env.helpers[1].random() == expected


@pytest.mark.parametrize("reward", [float("nan"), float("-inf"), None, "1", np.zeros(2)])
def test_invalid_reward_is_reported_with_its_step(register_env, reward):
    class InvalidRewardEnv(CounterEnv):
        def compute_reward(self):
            return reward if self.position == 2 else 0

    simulator = GymSimulator(register_env(InvalidRewardEnv), {})
    simulator.reset()
    simulator.step(1)
    state = simulator.clone()
    simulator.step(0)
    simulator.restore(state)
    with pytest.raises(GxError, match=re.escape(f"reward {reward!r} at step 2 ")):
        simulator.step(1)
