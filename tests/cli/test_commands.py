"""The commands, as subprocesses."""

import csv
import io
import json
import shutil
from pathlib import Path

import pyarrow.parquet
import pytest
from helpers import TOY_SIMULATORS_PATH, get_digest, read_files, replay_in_gymnasium, run_cli, run_cli_json

SMALL_GRID = f"{TOY_SIMULATORS_PATH}:SmallGrid"


def test_run_resume_query_export_replay(pacman_run):
    Path("settings.toml").write_text('preset = "thesis"\nframes = "1k"\n')
    process = run_cli("run", "ALE/MsPacman-v5", "--config", "settings.toml", "--frames", "10k")
    (directory,) = Path("runs").iterdir()
    assert f"gxstore export {directory}" in process.stderr
    run_cli("run", "--resume", "--frames", "30k")
    status = run_cli_json("status", directory, "--json")
    assert (status["state"], status["digest"]) == ("finished", get_digest(pacman_run))

    query = "SELECT max(score) AS best, count(*) AS cells FROM cells"
    assert run_cli_json("sql", query, directory, "--format", "json") == [
        {"best": status["best_score"], "cells": status["cells"]}
    ]
    run_cli("export", directory, "--out", "best.json")
    action_file = json.loads(Path("best.json").read_text())
    assert replay_in_gymnasium(action_file) == action_file["score"] == status["best_score"] > 0
    replayed = run_cli_json("replay", "best.json", "--json")
    assert (replayed["score"], replayed["steps"]) == (action_file["score"], len(action_file["actions"]))
    assert "--overwrite" in run_cli("export", directory, "--out", "best.json", code=1).stderr


def test_resume_with_a_game_starts_or_continues_the_run():
    for frames in ("2k", "4k", "4k"):
        run_cli("run", SMALL_GRID, "--out", "run", "--resume", "--frames", frames, "--workers", 1)
    assert 4_000 <= run_cli_json("status", "run", "--json")["frames"] < 4_400


def test_a_nonempty_output_directory_is_not_modified(grid_run):
    Path("documents").mkdir()
    Path("documents/notes.txt").write_text("keep")
    for directory, message, options in [
        (Path("documents"), "other files", ["--resume"]),
        (grid_run.folder, "holds a run", []),
    ]:
        expected_files = read_files(directory)
        assert message in run_cli("run", "pong", "--out", directory, *options, code=1).stderr
        assert read_files(directory) == expected_files


def test_a_conflicting_setting_is_rejected_by_name(grid_run):
    expected_files = read_files(grid_run.folder)
    assert "seed = 0" in run_cli("run", "--resume", grid_run.folder, "--seed", 5, code=1).stderr
    assert "game" in run_cli("run", "pong", "--out", grid_run.folder, "--resume", code=1).stderr
    assert read_files(grid_run.folder) == expected_files


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "pnog"], "pong"),
        (["run"], "Name a game"),
        (["run", "pong", "--workers", "0"], "workers"),
        (["run", "pong", "--config", "absent.toml"], "absent.toml"),
        (["run", "--resume"], "no run here"),
        (["status", "nowhere"], "does not exist"),
        (["sql", "SELECT 1"], "at least one run"),
    ],
)
def test_invalid_input_creates_no_files(arguments, message):
    assert message in run_cli(*arguments, code=1).stderr
    assert not list(Path().iterdir())


def test_an_sql_error_has_the_duckdb_message(grid_run):
    assert (
        'Referenced column "scor" not found'
        in run_cli("sql", "SELECT scor FROM nodes", grid_run.folder, code=1).stderr
    )


def test_no_query_lists_the_views(grid_run):
    for listing in (run_cli("sql").stdout, run_cli("sql", grid_run.folder).stdout):
        assert "run, node, parent, actions, score, depth, cell, exploration, frames" in listing


def test_query_results_are_written_to_files(grid_run):
    query = "SELECT node, actions FROM nodes WHERE node < 3 ORDER BY node"
    for name in ("r.csv", "r.json", "r.parquet"):
        run_cli("sql", query, grid_run.folder, "--out", name)
    expected = grid_run.sql(query).to_pylist()
    assert (
        json.loads(Path("r.json").read_text())
        == pyarrow.parquet.read_table("r.parquet").to_pylist()
        == expected
    )
    assert [json.loads(row["actions"]) for row in csv.DictReader(io.StringIO(Path("r.csv").read_text()))] == [
        row["actions"] for row in expected
    ]


def test_a_run_directory_name_is_treated_as_text(grid_run):
    name = "=1+1'; [bold]"
    shutil.copytree(grid_run.folder, name)
    query = "SELECT DISTINCT run FROM nodes ORDER BY run"
    assert run_cli_json("sql", query, name, grid_run.folder, "--format", "json") == [
        {"run": name},
        {"run": grid_run.folder.name},
    ]
    assert run_cli("sql", query, name, "--format", "csv").stdout == f"run\n'{name}\n"
    assert name in run_cli("sql", query, name).stdout


def test_a_run_directory_cannot_make_gxstore_import_code(grid_run):
    assert "--simulator" in run_cli("run", "--resume", grid_run.folder, code=1).stderr
    run_cli("export", grid_run.folder, "--out", "best.json", "--simulator", SMALL_GRID)
    assert "--simulator" in run_cli("replay", "best.json", code=1).stderr
    assert (
        run_cli_json("replay", "best.json", "--simulator", SMALL_GRID, "--json")["score"]
        == grid_run.status()["best_score"]
    )
