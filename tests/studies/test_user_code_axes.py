"""Users' functions, components and component settings as the axes of a sweep."""

import re
from functools import partial
from pathlib import Path

import pytest
from toy_simulators import SmallGrid

import gxstore

pytest.importorskip("scipy")

SWEEP = {"game": SmallGrid, "preset": "thesis", "frames": 500}
SOURCE = """
from gxstore.explore.component import ComponentConfig, RolloutRequest, Selector

def weigh(depth):
    return 1 + depth

def compute_cell(ram):
    return int(ram[10])

def select_action(lives):
    return 1

class RootSelector(Selector):
    name = "$root^$"

    class Config(ComponentConfig, frozen=True):
        root_steps: list[int] = [5]

    def select(self, random):
        return RolloutRequest(0, self.config.root_steps[0])

    def estimate_memory(self):
        return 10**9
"""
SWEEP_FILE = """
game = "ms_pacman"
preset = "thesis"
frames = 400

[[variant]]
weight_function = ["none", "own.py:weigh"]

[[variant]]
cell_function = "own.py:compute_cell"

[[variant]]
policy_function = "own.py:select_action"

[[variant]]
components = "own.py:RootSelector"
root_steps = [[5], [7]]
"""


def weigh_by_depth(depth, exponent=1):
    return (1 + depth) ** exponent


def compare_runs(*runs, by):
    """Return the group values and the notes on confounders."""
    comparison = gxstore.compare(*runs, by=by)
    return set(comparison.table[by].to_pylist()), [note for note in comparison.notes if "also in" in note]


def test_sweep_file_is_analyzed_without_its_code():
    Path("own.py").write_text(SOURCE)
    Path("sweep.toml").write_text(SWEEP_FILE)
    table = gxstore.sweep("sweep.toml", out="sweep", workers=1)
    assert table["state"].to_pylist() == ["finished"] * 6
    Path("own.py").unlink()
    baseline, weight, cell, policy, *components = (Path("sweep", name) for name in table["run"].to_pylist())
    assert compare_runs(baseline, weight, by="weight_function") == ({None, "own.py:weigh"}, [])
    assert compare_runs(baseline, weight, by="weighting") == ({"thesis", "custom"}, [])
    assert compare_runs(baseline, cell, by="cell_function") == ({None, "own.py:compute_cell"}, [])
    assert compare_runs(baseline, policy, by="policy_function") == ({None, "own.py:select_action"}, [])
    assert compare_runs(baseline, components[0], by="components") == ({None, "own.py:RootSelector"}, [])
    assert compare_runs(*components, by="root_steps") == ({"[5]", "[7]"}, [])
    assert compare_runs(weight, policy, by="weight_function")[1][0].endswith("also in policy_function.")
    assert compare_runs(baseline, *components, by="components")[1][0].endswith("also in root_steps.")
    assert gxstore.audit(components[0])["memory"][0] == {"part": "$root^$", "bytes": 10**9}

    pytest.importorskip("matplotlib")
    page = gxstore.report(cell, components[0], out="cell.html").read_text()
    assert "cell_function own.py:compute_cell" in page and "cells custom" not in page
    assert "<h3>Memory</h3>" in gxstore.report(components[0], out="component.html").read_text()


def test_functions_are_an_axis_in_python():
    description = SWEEP | {"weight_function": [None, weigh_by_depth, lambda seen: 1 / (1 + seen)]}
    table = gxstore.sweep(description, out="sweep", workers=1)
    assert re.search(r"-weight_function_weigh_by_depth-seed0", table["run"][1].as_py())
    groups, notes = compare_runs("sweep", by="weight_function")
    assert len(groups) == 3 and not notes
    resumed = gxstore.sweep(description | {"frames": 1_000}, out="sweep", resume=True, workers=1)
    assert resumed["run"] == table["run"] and resumed["state"].to_pylist() == ["finished"] * 3


@pytest.mark.parametrize(
    "axes",
    [
        {"weight_function": [lambda depth: 1, lambda depth: depth]},
        {"weight_function": [partial(weigh_by_depth, exponent=exponent) for exponent in (1, 2)]},
        {"variant": [{"weight_function": lambda depth: 1, "steps": 5}, {"weight_function": lambda seen: 2}]},
        {"game": [partial(SmallGrid), partial(SmallGrid)]},
    ],
)
def test_different_callables_of_one_name_are_refused(axes):
    with pytest.raises(gxstore.GxError, match="two different callables"):
        gxstore.sweep(SWEEP | axes, out="sweep")
    assert not Path("sweep").exists()
