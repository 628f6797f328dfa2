"""Game names, and the frame skip that an id implies."""

import gymnasium
import pytest

import gxstore
from gxstore.errors import GxError
from gxstore.runs.registry import ALGORITHMS
from gxstore.simulators.games import find_game
from gxstore.studies.grid import expand_sweep


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Blackjack-v1", "Blackjack-v1"),
        ("blackjack-v1", "Blackjack-v1"),
        ("blackjack", "blackjack"),
        ("ALE/Blackjack-v5", "blackjack"),
        ("ale_py:ALE/Pong-v5", "pong"),
        ("ale_py:PongNoFrameskip-v4", "pong"),
        ("minigrid:MiniGrid-Empty-5x5-v0", "minigrid:MiniGrid-Empty-5x5-v0"),
    ],
)
def test_name_resolves(name, expected):
    assert find_game(name) == expected


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("MiniGrid-DoorKey-8x8-v0", "minigrid:MiniGrid-DoorKey-8x8-v0"),
        ("BabyAI-GoToObj-v0", "minigrid:BabyAI-GoToObj-v0"),
        ("Unregistered-v3", "MODULE:Unregistered-v3"),
        ("Blackjack-v0", "Did you mean Blackjack-v1"),
    ],
)
def test_unknown_id_gets_a_hint(name, hint):
    with pytest.raises(GxError, match=hint):
        find_game(name)


def test_registered_id_is_not_taken_for_a_rom(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Tetris-v1", "package:Tetris")
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    with pytest.raises(GxError, match="MODULE:Tetris-v1"):
        find_game(spec.id)


@pytest.mark.parametrize(("algorithm", "values"), [("explore", {}), ("plan", {"planner": "iw"})])
@pytest.mark.parametrize(
    ("name", "frame_skip"),
    [
        ("BreakoutNoFrameskip-v4", 1),
        ("ale_py:Pong-ramNoFrameskip-v0", 1),
        ("PongDeterministic-v4", 4),
        ("SpaceInvadersDeterministic-v4", 3),
    ],
)
def test_id_implies_frame_skip(algorithm, values, name, frame_skip):
    parse = ALGORITHMS[algorithm].settings.parse
    assert parse(values | {"game": name}).frame_skip == frame_skip
    assert parse(values | {"game": name, "frame_skip": str(frame_skip)}).frame_skip == frame_skip
    with pytest.raises(GxError, match=f"means frame skip {frame_skip}"):
        parse(values | {"game": name, "frame_skip": 8})


def test_sweep_uses_the_implied_frame_skip(tmp_path):
    jobs = expand_sweep({"games": ["PongNoFrameskip-v4", "pong"]}, tmp_path)
    assert [job.settings.frame_skip for job in jobs] == [1, 4]


def test_resume_checks_the_implied_frame_skip():
    options = {"preset": "thesis", "resume": True, "workers": 1}
    for frames in (100, 300):
        run = gxstore.run("ale_py:PongNoFrameskip-v4", out="implied", frames=frames, **options)
    assert run.trajectory(1).frame_skip == 1
    gxstore.run("pong", out="default", frames=100, **options)
    with pytest.raises(GxError, match="cannot make it 1"):
        gxstore.run("PongNoFrameskip-v4", out="default", frames=800, **options)
