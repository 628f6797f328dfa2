import shutil

import pytest
from hypothesis import Phase, settings
from toy_simulators import SmallGrid

import gxstore
from gxstore.engine import driver, recorder

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, phases=[Phase.generate], max_examples=50
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def eager_commits(monkeypatch):
    """A commit after every transaction, and a snapshot after a few."""
    monkeypatch.setattr(driver, "TICK_SECONDS", 0)
    monkeypatch.setattr(driver, "COMMIT_SECONDS", 0)
    monkeypatch.setattr(recorder, "SNAPSHOT_ROWS", 200)


@pytest.fixture
def snapshot_at_each_stop(monkeypatch):
    monkeypatch.setattr(recorder, "CLOSING_SNAPSHOT_ROWS", 0)


@pytest.fixture(scope="session")
def pacman_run(tmp_path_factory):
    """A finished Atari run that scores early. Tests only read it."""
    return gxstore.run(
        "ms_pacman", out=tmp_path_factory.mktemp("runs") / "pacman", preset="thesis", frames="30k"
    )


@pytest.fixture(scope="session")
def original_grid_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs") / "grid"
    gxstore.run(SmallGrid, out=directory, preset="thesis", frames=3_000, workers=1)
    gxstore.resume(directory, simulator=SmallGrid, frames=20_000, workers=1)
    return gxstore.resume(directory, simulator=SmallGrid, frames=50_000, workers=1)


@pytest.fixture
def grid_run(original_grid_run, tmp_path):
    """A run to change, with several segments, chunks of states and a snapshot."""
    return gxstore.open(shutil.copytree(original_grid_run.folder, tmp_path / "grid"), simulator=SmallGrid)
