"""Sweep files, published scores, option values and sample statistics."""

import json
import math
from pathlib import Path

import pytest
from toy_simulators import SmallGrid

import gxstore
from gxstore.analysis.published import read_classes, read_published
from gxstore.analysis.statistics import summarize_sample
from gxstore.analysis.wins import count_wins

SWEEP = {"game": SmallGrid, "preset": "thesis", "seeds": 2, "frames": 500}


@pytest.mark.parametrize("seeds", ["5", '"5"', '" 5 "', "5.0", '["0", "1", "2", "3", "4"]'])
def test_scalar_seeds_is_a_count(seeds):
    Path("sweep.toml").write_text(f'games = ["pong"]\nseeds = {seeds}\n')
    names = gxstore.sweep("sweep.toml", out="sweep", list_only=True)["run"].to_pylist()
    assert [name.split("-")[1] for name in names] == [f"seed{seed}" for seed in range(5)]


@pytest.mark.parametrize("seeds", [10**19, range(10**19), 1e30, math.nan, True, 0, -1, 2.5, "0-4"])
def test_invalid_seed_count_is_refused(seeds):
    with pytest.raises(gxstore.GxError, match=r"Invalid seeds|over 100,000 runs"):
        gxstore.sweep(SWEEP | {"seeds": seeds}, out="sweep")


def test_sweep_continues_past_a_corrupt_run():
    corrupt_name = gxstore.sweep(SWEEP, out="sweep", workers=1)["run"][0].as_py()
    min(Path("sweep", corrupt_name, "log").iterdir()).write_bytes(b"corrupt")
    table = gxstore.sweep(SWEEP | {"frames": 1_000}, out="sweep", resume=True, workers=1)
    corrupt, intact = table.to_pylist()
    assert corrupt["state"] == "failed" and "--repair" in corrupt["error"]
    assert intact["state"] == "finished" and intact["frames"] >= 1_000


def test_output_directory_inside_a_run_is_refused(grid_run):
    with pytest.raises(gxstore.GxError, match="inside the run"):
        gxstore.sweep(SWEEP, out=grid_run.folder / "sweep")
    pytest.importorskip("scipy")
    with pytest.raises(gxstore.GxError, match="inside the run"):
        gxstore.taxonomy("pong", out=grid_run.folder / "sweep")
    assert not (grid_run.folder / "sweep").exists()


@pytest.mark.parametrize(
    ("name", "value"),
    [("score", value) for value in (math.nan, math.inf, -math.inf, 10**400)]
    + [("at_frames", value) for value in ("0", -1, math.nan, math.inf, "9e99")]
    + [("at_calls", value) for value in (-1, "nan", "9" * 5_000)],
    ids=lambda value: str(value)[:10],
)
def test_invalid_compare_option_is_refused(name, value):
    with pytest.raises(gxstore.GxError, match=f"Invalid --{name.replace('_', '-')}"):
        gxstore.compare("absent", by="seed", **{name: value})


@pytest.mark.parametrize(
    ("field", "message"), [("x" * 200_000, "limit is"), ("9" * 400, "no score")], ids=len
)
def test_huge_published_field_is_refused(field, message):
    Path("scores.csv").write_text(f"game,A\nPong,{field}\n")
    with pytest.raises(gxstore.GxError, match=message) as error:
        read_published(Path("scores.csv"))
    assert len(str(error.value)) < 200


def test_published_fields_may_contain_line_breaks():
    Path("scores.csv").write_text('game,"Rainbow\n(2017)"\n"Ms.\nPac-Man",5380\n')
    assert read_published(Path("scores.csv")).scores == {"Rainbow (2017)": {"ms_pacman": 5380}}


def test_taxonomy_flags_may_be_text_or_numbers():
    rows = [{"game": "pong", "smrf": "True", "large_branching": 0}]
    Path("classes.json").write_text(json.dumps(rows))
    assert read_classes(Path("classes.json")) == {"smrf": {"pong"}, "large_branching": set(), "": {"pong"}}


@pytest.mark.parametrize("count", [2, 3, 7, 30])
def test_constant_sample_has_exact_statistics(count):
    pytest.importorskip("scipy")
    assert summarize_sample([0.1] * count) == dict.fromkeys(("mean", "median", "low", "high"), 0.1)
    summary = summarize_sample([0.3] * count + [0.1 + 0.2])
    assert 0.3 <= summary["low"] <= summary["mean"] <= summary["high"] <= 0.1 + 0.2


def test_rounding_error_is_a_tie():
    (row,) = count_wins({"ours": {"pong": 0.1 + 0.2}}, {"theirs": {"pong": 0.3}}, {}).to_pylist()
    assert (row["wins"], row["ties"], row["losses"]) == (0, 1, 0)
