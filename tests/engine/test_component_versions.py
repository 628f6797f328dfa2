"""A change of a component's version invalidates the snapshot, is logged, and is not corruption."""

import json

import pytest
from helpers import get_digest, query_rows
from toy_simulators import SmallGrid

import gxstore
from gxstore.explore import spec
from gxstore.explore.registry import list_component_classes
from gxstore.store import manifests, reader

SETTINGS = {"out": "run", "resume": True, "workers": 1}
ROLLOUTS = "SELECT * EXCLUDE (run, event) FROM events WHERE kind = 'explored' ORDER BY event"


def read_logged_versions(run):
    rows = query_rows(run, "SELECT components FROM events WHERE kind = 'versioned' ORDER BY event")
    return [json.loads(row["components"]) for row in rows]


@pytest.mark.parametrize("is_archive", [True, False])
def test_a_changed_version_is_logged_and_the_log_is_folded_again(
    snapshot_at_each_stop, monkeypatch, caplog, is_archive
):
    expected = query_rows(gxstore.run(SmallGrid, out="uninterrupted", frames=6_000, workers=1), ROLLOUTS)
    run = gxstore.run(SmallGrid, frames=3_000, **SETTINGS)
    digest = get_digest(run)
    (old_versions,) = read_logged_versions(run)
    component = list_component_classes(spec.ExploreSettings.load(run.status()["settings"]), {})[-1]
    name = spec.ARCHIVE if is_archive else component.name
    new_version = old_versions[name] + 1
    monkeypatch.setattr(*((spec, "ARCHIVE_VERSION") if is_archive else (component, "version")), new_version)

    with monkeypatch.context() as patch:
        patch.setattr(reader.Commit, "read_snapshot", lambda self: pytest.fail("Read an obsolete snapshot."))
        assert gxstore.verify("run", simulator=SmallGrid) == []
        assert gxstore.repair("run", simulator=SmallGrid).found == []
        assert get_digest(run) == digest
        gxstore.run(SmallGrid, frames=4_500, **SETTINGS)
    gxstore.run(SmallGrid, frames=6_000, **SETTINGS)

    new_versions = old_versions | {name: new_version}
    assert caplog.text.count(f"{name} {old_versions[name]} to {new_version}") == 1
    assert read_logged_versions(run) == [old_versions, new_versions]
    assert manifests.read_newest_manifest(run.folder)[0].snapshot.versions == new_versions
    assert query_rows(run, ROLLOUTS) == expected
    assert gxstore.verify("run", simulator=SmallGrid) == []


def test_unchanged_versions_are_logged_once(caplog):
    for frames in (1_000, 3_000):
        run = gxstore.run(SmallGrid, frames=frames, **SETTINGS)
    assert read_logged_versions(run) == [run.status()["components"]]
    assert "other rules" not in caplog.text
