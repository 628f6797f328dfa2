"""Runs of format 1 keep opening, whole. Never remake the archives in tests/stored."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, get_digest, query_scalar, read_files, replay_in_gymnasium

import gxstore
from gxstore.engine.projection import Projection, replay_events
from gxstore.progress import ignore_progress
from gxstore.runs.registry import get_algorithm
from gxstore.store.reader import open_commit

STORED = ROOT / "tests" / "stored"
# What the release reported for each run that stored/make_format_1.py made.
EXPECTED = json.loads((STORED / "format-1-expected.json").read_text())
SMALL_RUN_DIGESTS = {
    "explore": "e364740656ab9eb36a4295623953be5a",
    "fast": "c16d6406d8ca42235c6c2b630d5f8d18",
    "plan": "4bad90f184a52a84c10bd3709263d039",
    "learner": "5332f89d3c2704c05914af9fd98882c9",
}


def unpack_run(name):
    shutil.unpack_archive(STORED / f"format-1-{name}.tar.xz", filter="data")
    return Path(name)


def hash_query(run, query):
    return hashlib.sha256(json.dumps(run.sql(query).to_pylist()).encode()).hexdigest()[:16]


def describe_run(run):
    status = run.status()
    kinds = run.sql("SELECT kind, count(*) AS count FROM events WHERE kind != 'versioned' GROUP BY kind")
    return {name: status[name] for name in ("digest", "frames", "best_score")} | {
        "event_counts": {row["kind"]: row["count"] for row in kinds.to_pylist()},
        "nodes": hash_query(
            run, "SELECT node, parent, actions, score, depth, cell, frames FROM nodes ORDER BY node"
        ),
        "cells": hash_query(
            run, "SELECT cell, key, node, score, depth, visits, seen, selections FROM cells ORDER BY cell"
        ),
    }


def fold_log(directory):
    commit = open_commit(directory)
    projection = Projection(get_algorithm(commit.manifest), commit.manifest, code={})
    return replay_events(projection, commit, commit.manifest.position.rows, ignore_progress)


@pytest.mark.parametrize("name", SMALL_RUN_DIGESTS)
def test_every_command_works_on_a_small_run(name):
    run = gxstore.open(unpack_run(name))
    files = read_files(run.folder)
    assert gxstore.verify(run.folder) == []
    assert replay_in_gymnasium(run.best().model_dump()) == query_scalar(run, "SELECT best_score FROM runs")
    assert gxstore.export(run, out="best.json")
    assert gxstore.replay(run.folder, node=1)["steps"] > 0
    assert gxstore.audit(run.folder)["disk"]
    frames = run.status()["frames"]
    if name == "learner":
        pytest.importorskip("torch")
    fork = gxstore.fork(run.folder, at_frames=frames, out="fork", frames=frames, workers=1)
    assert get_digest(fork) == get_digest(run)
    assert read_files(run.folder) == files
    gxstore.compact(run.folder)
    assert get_digest(run) == SMALL_RUN_DIGESTS[name]
    assert gxstore.resume(run.folder, frames=frames + 1, workers=1).status()["frames"] > frames
    assert fold_log(run.folder).get_position().digest == get_digest(run)


@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - {"sweep"}))
def test_a_run_with_a_snapshot_opens_whole_and_resumes(name, caplog):
    run = gxstore.open(unpack_run(name))
    expected = dict(EXPECTED[name])
    expected_after_resume = expected.pop("resumed", None)
    assert describe_run(run) == expected
    projection = fold_log(run.folder)
    assert projection.get_position().digest == expected["digest"]
    assert run.status()["settings"].keys() == type(projection.settings).model_fields.keys()
    if expected_after_resume:
        gxstore.resume(run.folder, frames=expected["frames"] * 3 // 2, workers=1)
        assert describe_run(run) | {"digest": None} == expected_after_resume | {"digest": None}
        assert "other rules" not in caplog.text
    elif name.startswith("fast"):
        gxstore.resume(run.folder, frames=expected["frames"] + 1_000, workers=1)
        assert "other rules" in caplog.text
        switch = query_scalar(run, "SELECT event FROM events WHERE kind = 'versioned'")
        assert switch == sum(expected["event_counts"].values())
        assert run.status()["frames"] > expected["frames"]


def test_a_repair_keeps_rows_of_both_formats():
    run = gxstore.resume(unpack_run("nature-domain"), frames="44k", workers=1)
    expected = describe_run(run)
    next(run.folder.glob("states.zarr/c.*")).write_bytes(b"corrupt")
    assert gxstore.repair(run.folder).remaining == []
    assert describe_run(run) == expected


def test_a_sweep_resumes_and_reports():
    directory = unpack_run("sweep")
    grid = {"games": ["pong"], "preset": ["fast", "thesis"], "seeds": 2, "frames": "8k"}
    table = gxstore.sweep(grid, out=directory, resume=True, workers=1)
    assert table["state"].to_pylist() == ["finished"] * 4
    assert len(list(directory.glob("*/"))) == 4
    for name, expected in EXPECTED["sweep"].items():
        assert describe_run(gxstore.open(directory / name)) == expected
    pytest.importorskip("matplotlib")
    assert gxstore.report(directory, out="report.html").exists()
