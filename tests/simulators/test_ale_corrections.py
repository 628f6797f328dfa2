"""Values that ALE serialises or reports incorrectly."""

import random
from itertools import groupby

import pytest

from gxstore.simulators.ale_lives import GAMES_WITHOUT_LIFE_COUNTER
from gxstore.simulators.atari import Atari
from gxstore.simulators.games import list_single_player_games


def start_game(game, frame_skip=4):
    atari = Atari(game, frame_skip, 400_000)
    atari.reset()
    return atari


def test_miniature_golf_rewards_survive_restores():
    reference = start_game("miniature_golf", 1)
    restored = start_game("miniature_golf", 1)
    rewards = []
    # (hole, left display, right display) in BCD: 7 strokes at par 4, then 95 at par 3, wrapping at 100.
    displays = [(1, 0x07, 0), (2, 0x02, 3), (2, 0x99, 0), (2, 0x02, 0), (3, 0x03, 4)]
    for values in displays:
        restored.restore(reference.clone())
        for atari in (reference, restored):
            for index, value in zip((0x2F, 0x07, 0x08), values, strict=True):
                atari._ale.setRAM(index, value)
        rewards.append(reference.step(0)[0])
        assert restored.step(0)[0] == rewards[-1]
    assert rewards == [0, 4 - 7, 0, 0, 3 - (99 + 2 - 7)]


@pytest.mark.parametrize(("game", "timer_index"), [("hangman", 0x71), ("video_cube", 0x5B)])
def test_timeout_survives_a_restore(game, timer_index):
    reference = start_game(game, 1)
    restored = start_game(game, 1)
    reference._ale.setRAM(timer_index, 255)
    assert not reference.step(0)[1]
    assert reference.ram()[timer_index] == 255
    restored.restore(reference.clone(), buffer_count=1)
    for atari in (reference, restored):
        atari._ale.setRAM(timer_index, 0)
        assert atari.step(0)[1]


@pytest.mark.parametrize("game", ["amidar", "air_raid", "entombed", "kaboom"])
def test_lives_count_down_from_three(game):
    atari = start_game(game)
    generator = random.Random(0)
    lives = [atari.lives()]
    while not atari.step(generator.randrange(len(atari.actions)))[1]:
        lives.append(atari.lives())
    assert [count for count, _ in groupby([*lives, atari.lives()])] == [3, 2, 1, 0]
    assert game not in GAMES_WITHOUT_LIFE_COUNTER


@pytest.mark.parametrize("game", ["pong", "surround", "adventure"])
def test_constant_counter_means_no_lives(game):
    atari = start_game(game)
    assert game in GAMES_WITHOUT_LIFE_COUNTER
    assert atari.lives() == 0


def test_games_without_life_counter_exist():
    assert GAMES_WITHOUT_LIFE_COUNTER.issubset(list_single_player_games())
