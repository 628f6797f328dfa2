"""Detection and repair of corrupt files, on the published preset and the default one."""

import re
import shutil

import ale_py
import pytest
from helpers import TOY_SIMULATORS_PATH, get_digest, read_files, run_cli
from toy_simulators import DoubleRewardGrid, SmallGrid

import gxstore
from gxstore.engine import recorder
from gxstore.store import manifests


def flip_bit(path, other_path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


CORRUPTIONS = {
    "flipped": flip_bit,
    "truncated": lambda path, other_path: path.write_bytes(path.read_bytes()[:-1]),
    "missing": lambda path, other_path: path.unlink(),
    "swapped": lambda path, other_path: shutil.copy(other_path, path),
}
FILES = [
    "manifest.json",
    "commits/*/*",
    "log/*",
    "snapshot/cells*",
    "snapshot/search*",
    "*.zarr/zarr.json",
    "*.zarr/c.*",
]


@pytest.fixture(scope="module")
def other_run_directory(preset, tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs") / "other"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recorder, "CLOSING_SNAPSHOT_ROWS", 0)
        return gxstore.run(SmallGrid, out=directory, preset=preset, frames=5_000, seed=9, workers=1).folder


@pytest.mark.parametrize("pattern", FILES)
@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_a_run_survives_corruption_of_any_one_file(grid_run, other_run_directory, corruption, pattern):
    expected = get_digest(grid_run)
    matches = sorted(grid_run.folder.glob(pattern))
    target = matches[len(matches) // 2]
    CORRUPTIONS[corruption](target, next(other_run_directory.glob(pattern)))
    before = set(read_files(grid_run.folder).values())

    assert gxstore.verify(grid_run.folder, simulator=SmallGrid)
    assert gxstore.repair(grid_run.folder, simulator=SmallGrid).remaining == []
    assert before <= set(read_files(grid_run.folder).values())
    assert get_digest(gxstore.resume(grid_run.folder, simulator=SmallGrid, workers=1)) == expected


@pytest.mark.parametrize("preset", ["fast"], indirect=True)
def test_every_command_detects_a_corrupt_log(grid_run):
    flip_bit(min(grid_run.folder.glob("log/*")), None)
    directory = grid_run.folder
    simulator_flags = ["--simulator", f"{TOY_SIMULATORS_PATH}:SmallGrid"]
    for command in [
        ["status", directory],
        ["sql", "SELECT count(*) FROM nodes", directory],
        ["audit", directory],
        ["compact", directory],
        ["export", directory, "--out", "best.json", *simulator_flags],
        ["replay", directory, *simulator_flags],
        ["fork", directory, "--at-frames", 1, "--out", "fork", *simulator_flags],
        ["run", "--resume", directory, *simulator_flags],
        ["verify", directory, *simulator_flags],
    ]:
        assert "--repair" in run_cli(*command, code=1).stderr
    assert "will redo" in run_cli("verify", directory, "--repair", *simulator_flags).stdout
    run_cli("verify", directory, *simulator_flags)


def test_a_resume_detects_corrupt_states(grid_run):
    flip_bit(grid_run.folder / "states.zarr/c.0.0", None)
    with pytest.raises(gxstore.DamageError, match=r"c\.0\.0"):
        gxstore.resume(grid_run.folder, simulator=SmallGrid, frames="15k")


def test_repairing_a_valid_run_changes_nothing(grid_run):
    before = read_files(grid_run.folder)
    assert gxstore.repair(grid_run.folder, simulator=SmallGrid).found == []
    assert read_files(grid_run.folder) == before


def test_a_newer_format_is_refused_by_name(grid_run):
    manifests.publish(
        grid_run.folder,
        manifests.read_newest_manifest(grid_run.folder)[0].model_copy(update={"format": 99, "commit": 999}),
    )
    with pytest.raises(gxstore.GxError, match="format version 99"):
        gxstore.open(grid_run.folder)


def test_another_emulator_version_rebuilds_the_states(pacman_run, monkeypatch):
    gxstore.run("ms_pacman", out="run", preset="thesis", frames="10k", workers=1)
    monkeypatch.setattr(ale_py, "__version__", "next")
    activities = set()
    resumed = gxstore.resume("run", frames="30k", watcher=lambda progress: activities.add(progress.activity))
    assert "Rebuilding states" in activities
    assert get_digest(resumed) == get_digest(pacman_run)


def test_a_simulator_that_now_differs_is_caught_at_its_first_node(grid_run):
    description = gxstore.verify(grid_run.folder, simulator=DoubleRewardGrid)[0].description
    score, logged_score = map(int, re.search(r"it scores (-?\d+), not (-?\d+)", description).groups())
    assert score == 2 * logged_score != 0
    with pytest.raises(gxstore.MismatchError, match="behaves differently"):
        gxstore.resume(grid_run.folder, simulator=DoubleRewardGrid, frames="15k", workers=1)
    assert (
        gxstore.resume(grid_run.folder, simulator=SmallGrid, frames="15k", workers=1).status()["state"]
        == "finished"
    )
