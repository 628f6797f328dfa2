"""A resume or a fork refuses code that contradicts the log, and accepts code that does not."""

from pathlib import Path

import pytest
from helpers import TOY_SIMULATORS_PATH, get_digest, read_files, run_cli

import gxstore

SOURCE = TOY_SIMULATORS_PATH.read_text()
SIMULATOR = "edited.py:LargeGrid"
BEHAVIOR_EDITS = {
    "reward": ("{0: 3, 1: -1}", "{0: 4, 1: -1}"),
    "late reward": ("% 41, 0), self.steps", "% 41, 0) + (self.steps > 250), self.steps"),
    "episode length": ("self.steps >= 400", "self.steps >= 450"),
    "cell": ("return self.x, self.y\n", "return self.x // 2, self.y\n"),
    "action count": ('"east", "west")\n    size', '"east")\n    size'),
}


def write_simulator(old="", new=""):
    assert old in SOURCE
    Path("edited.py").write_text(SOURCE.replace(old, new))


@pytest.mark.parametrize("edit", BEHAVIOR_EDITS)
def test_a_changed_simulator_is_refused_before_anything_is_written(edit):
    write_simulator()
    run = gxstore.run(SIMULATOR, out="run", frames="6k", workers=1)
    files = read_files(run.folder)
    write_simulator(*BEHAVIOR_EDITS[edit])
    with pytest.raises(gxstore.MismatchError, match="behaves differently"):
        gxstore.resume("run", simulator=SIMULATOR, frames="10k")
    with pytest.raises(gxstore.MismatchError, match="behaves differently"):
        gxstore.fork("run", at_frames="1k", out="fork", simulator=SIMULATOR)
    assert read_files(run.folder) == files
    assert not Path("fork").exists()


@pytest.mark.parametrize(
    "edit",
    [
        ("class LargeGrid:", "class LargeGrid:  # a comment"),
        ("self.x, self.y, self.steps", "self.y, self.x, self.steps"),
    ],
    ids=["comment", "state layout"],
)
def test_an_edit_that_keeps_the_behavior_resumes(edit):
    write_simulator()
    expected = get_digest(gxstore.run(SIMULATOR, out="uninterrupted", frames="6k", workers=1))
    gxstore.run(SIMULATOR, out="run", frames="3k", workers=1)
    lines = SOURCE.splitlines(keepends=True)
    is_edited = [("struct." in line) == ("steps" in edit[0]) for line in lines]
    Path("edited.py").write_text(
        "".join(
            line.replace(*edit) if edited else line for line, edited in zip(lines, is_edited, strict=True)
        )
    )
    assert get_digest(gxstore.resume("run", simulator=SIMULATOR, frames="6k", workers=1)) == expected
    assert gxstore.verify("run", simulator=SIMULATOR) == []


def test_a_changed_cell_function_is_refused():
    source = "def compute_cell(observation):\n    return (observation * 50).astype(int)\n"
    flags = ["--cell-function", "cells.py:compute_cell", "--workers", 1]
    Path("cells.py").write_text(source)
    run_cli("run", "MountainCar-v0", "--out", "run", "--frames", "1k", *flags)
    Path("cells.py").write_text(source.replace("50", "100"))
    assert "another cell" in run_cli("run", "--resume", "run", "--frames", "2k", *flags, code=1).stderr


def test_a_planner_with_changed_atoms_is_refused():
    write_simulator()
    gxstore.plan(SIMULATOR, planner="iw", out="run", episodes=1, max_decisions=5, workers=1)
    write_simulator(*BEHAVIOR_EDITS["cell"])
    with pytest.raises(gxstore.MismatchError, match="decided"):
        gxstore.resume("run", simulator=SIMULATOR, episodes=2)
