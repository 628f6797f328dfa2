from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_simulators import SmallGrid

import gxstore
from gxstore import GxError
from gxstore.engine.settings import parse_count, read_config
from gxstore.explore.settings import ExploreSettings
from gxstore.simulators import games


def parse(**values):
    return ExploreSettings.parse({"game": "pong", **values})


@pytest.mark.parametrize(
    "written", ["2000000", "2M", "2m", "2.0M", "2e6", "2000k", "0.002B", "2_000_000", 2e6]
)
def test_counts(written):
    assert parse(frames=written).frames == 2_000_000


@given(st.integers(0, 10**12))
def test_counts_are_exact(count):
    assert parse_count(f"{count // 10**6}.{count % 10**6:06}M") == count


@pytest.mark.parametrize(
    "name",
    ["montezuma_revenge", "MontezumaRevenge", "ALE/MontezumaRevenge-v5", "MONTEZUMAREVENGEDETERMINISTIC-V4"],
)
def test_game_names(name):
    assert parse(game=name).game == "montezuma_revenge"


def test_every_game_has_a_registered_id():
    import gymnasium

    assert len(games.list_single_player_games()) == 104
    for game in games.list_single_player_games():
        assert (
            gymnasium.spec(games.get_env_id(game)).kwargs["game"]
            == game
            == games.find_game(games.get_env_id(game))
        )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"game": "montezumas revenge"}, "Did you mean montezuma_revenge"),
        ({"game": "joust"}, "two players"),
        ({"frames": "lots"}, "frames 'lots'"),
        ({"frames": "1.5"}, "whole number"),
        ({"frames": True}, "whole number"),
        ({"frames": -5}, "frames -5"),
        ({"repeat_probability": 1.5}, "--repeat-probability"),
        ({"visit_weight": "nan"}, "visit_weight"),
        ({"cells": "8x11"}, "WIDTHxHEIGHTxDEPTH"),
        ({"cells": "999x11x8"}, "160x210x255"),
        ({"preset": "thesys"}, "preset 'thesys'"),
        ({"stepz": 5}, "Did you mean steps"),
    ],
)
def test_bad_values_are_named(values, message):
    with pytest.raises(GxError, match=message):
        parse(**values)


def test_a_config_saved_on_windows():
    Path("c.toml").write_bytes(b'\xef\xbb\xbf# mine\r\nRepeat-Probability = 0.5\r\n\r\ncells = "8X11X8"\r\n')
    assert parse(**read_config(Path("c.toml"))) == parse(repeat_probability=0.5, cells="8x11x8")


def test_a_large_machine_is_told_how_to_keep_its_cores_busy():
    assert "--window 256" in parse().get_idle_core_warning(128)
    assert "Only 100 of 128" in parse(preset="nature").get_idle_core_warning(128)
    assert parse(window=256).get_idle_core_warning(128) is parse().get_idle_core_warning(8) is None


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"visit_weight": 1}, "thesis-weights needs --weighting thesis"),
        ({"preset": "thesis", "max_score_levels": 4}, "needs --weighting score-levels"),
        ({"preset": "thesis", "full_width_hold": 2}, "needs full_width_depth"),
        ({"window": 4, "window_growth": 9}, "no --window"),
        ({"preset": "thesis", "max_steps": 200}, "--steps-after-reward"),
        ({"env_seed": 3}, "in pong"),
        ({"game": "Taxi-v4", "frame_skip": 4}, "in Taxi-v4"),
        ({"refine_after": 5}, "needs --cells WIDTHxHEIGHTxDEPTH"),
        ({"sample_size": 100}, "needs --cells dynamic"),
        ({"cells": "8x11x8", "subgoal_probability": 0.5}, "needs positions"),
        ({"game": "breakout", "macro_replay_count": 3}, "needs shortening"),
        ({"deaths": "ignore", "max_life_loss_predictors": 2}, "needs --deaths stop"),
    ],
)
def test_a_setting_that_cannot_act_is_refused(values, message):
    with pytest.raises(GxError, match=f"cannot act.*{message}"):
        parse(**values)


@pytest.mark.parametrize("preset", ["fast", "thesis", "nature"])
def test_a_runs_own_settings_can_be_given_again(preset):
    settings = parse(preset=preset)
    assert parse(**settings.model_dump()) == settings


def test_a_sweeps_setting_must_act_in_one_of_its_runs():
    grid = {"game": SmallGrid, "preset": ["fast", "thesis"], "visit_weight": 0.2, "frames": 200}
    assert gxstore.sweep(grid, out="sweep", workers=1)["state"].to_pylist() == ["finished"] * 2
    with pytest.raises(GxError, match=r"visit_weight.*cannot act"):
        gxstore.sweep(grid | {"preset": ["fast", "nature"]}, out="other", list_only=True)
