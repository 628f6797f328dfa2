"""Runs on the published preset and on the default one, for tests that modify a run."""

import shutil

import pytest
from toy_simulators import SmallGrid

import gxstore
from gxstore.engine import recorder


@pytest.fixture(scope="module", params=["thesis", "fast"])
def preset(request):
    return request.param


@pytest.fixture(scope="module")
def original_run(preset, tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs") / "original"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recorder, "CLOSING_SNAPSHOT_ROWS", 0)
        for frames in (2_000, 6_000, 12_000):
            run = gxstore.run(SmallGrid, out=directory, resume=True, preset=preset, frames=frames, workers=1)
    return run


@pytest.fixture
def grid_run(original_run, tmp_path):
    """Return a copy of a run of 12,000 frames, with several segments, stored states and a snapshot."""
    return gxstore.open(shutil.copytree(original_run.folder, tmp_path / "grid"), simulator=SmallGrid)
