"""The README, the docs' code and the examples do what they say."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from helpers import ROOT, run_cli, run_cli_json

import gxstore
from gxstore.engine.settings import read_config
from gxstore.explore.settings import ExploreSettings
from gxstore.planning.settings import PlanSettings
from gxstore.schemas.events.registry import EVENT_TYPES_BY_KIND
from gxstore.schemas.views import VIEWS

BUILT_IN_KINDS = [
    kind
    for kind, event_type in EVENT_TYPES_BY_KIND.items()
    if event_type.event_class.__module__.startswith("gxstore")
]
SWEEPS = sorted([*ROOT.glob("examples/**/*.toml"), *ROOT.glob("benchmarks/**/*.toml")])


def read_code_blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readmes_commands():
    lines = [line for block in read_code_blocks("README.md", "sh") for line in block.splitlines()]
    lines = [line.rpartition("&& ")[2].replace(".uv/bin/uv run ", ".venv/bin/") for line in lines]
    commands = [shlex.split(line, comments=True) for line in lines]
    shutil.copytree(ROOT / "examples", "examples")
    ours = [words[1:] for words in commands if words[0] == ".venv/bin/gxstore"]
    shortcuts = {"run": ["--frames", "3k", "--workers", 1], "plan": ["--calls-per-decision", 10]}
    for words in ours:
        words = ["ms_pacman" if word == "montezuma_revenge" else word for word in words]
        run_cli(*words, *shortcuts.get(words[0], []))
    assert len(ours) >= 4
    assert run_cli_json("replay", "best.json", "--json")["score"] > 0


def test_the_components_page_leads_from_an_idea_to_a_comparison():
    pytest.importorskip("scipy")
    page = "docs/components.md"
    Path("idea.py").write_text(read_code_blocks(page, "python")[0])
    Path("idea.toml").write_text(read_code_blocks(page, "toml")[0].replace("200k", "2k").replace("5", "2"))
    check, sweep, compare = (shlex.split(line)[1:] for line in read_code_blocks(page, "sh")[0].splitlines())
    run_cli(*check, "--frames", "2k")
    run_cli(*sweep)
    rows = [row for row in run_cli_json(*compare, "--json") if row["measure"] == "best_score"]
    assert [row["weight_function"] for row in rows] == [None, "idea.py:compute_weight"]


def test_the_sql_pages_queries(pacman_run):
    queries = read_code_blocks("docs/sql.md", "sql")[0].strip().removesuffix(";").split(";")
    assert len(queries) >= 12
    for query in queries:
        assert len(pacman_run.sql(query)) > 0 or "finished episode" in query


def test_the_docs_python(pacman_run):
    shutil.copytree(pacman_run.folder, "runs/pacman")
    gxstore.export(pacman_run, out="best.json")
    for page in ("format", "trajectories", "python"):
        (code,) = read_code_blocks(f"docs/{page}.md", "python")
        exec(code, {})


def test_the_docs_name_every_view_event_and_setting():
    assert all(f"`{view}`" in (ROOT / "docs/sql.md").read_text() for view in VIEWS)
    assert all(f"`{kind}`" in (ROOT / "docs/format.md").read_text() for kind in BUILT_IN_KINDS)
    text = "".join(page.read_text() for page in ROOT.glob("docs/*.md")).replace("-", "_")
    assert [
        name for name in ExploreSettings.model_fields | PlanSettings.model_fields if name not in text
    ] == []


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("sliding_puzzle", r"Solved in \d+ moves"),
        ("mountain_car", r"flag in 1?\d\d steps"),
        ("tour", r"scores (\d+), and replays to \1"),
        ("study", "Wrote runs/study.html"),
    ],
)
def test_examples(name, printed, capsys):
    if name == "study":
        pytest.importorskip("matplotlib")
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert re.search(printed, capsys.readouterr().out)


@pytest.mark.parametrize("path", SWEEPS, ids=lambda path: path.stem)
def test_sweep_files(path):
    assert set(gxstore.sweep(path, out="all", list_only=True)["state"].to_pylist()) == {"not started"}
    if "thesis" in path.parts:
        table = gxstore.sweep(read_config(path) | {"frames": 400, "seeds": 1}, out="short")
        assert set(table["state"].to_pylist()) == {"finished"}


@pytest.mark.parametrize("name", ["lookaheads", "n-cpl-study"])
def test_the_planners_sweep_files(name):
    if name == "n-cpl-study":
        pytest.importorskip("torch")
    short = {"games": "pong", "seeds": 1, "max_decisions": 2, "calls_per_decision": 5, "episodes": 1}
    table = gxstore.sweep(read_config(ROOT / "examples" / f"{name}.toml") | short, out="short")
    assert set(table["state"].to_pylist()) == {"finished"}


def test_a_wheel_built_from_the_sdist_has_everything_under_one_name():
    pytest.importorskip("build")
    source = shutil.copytree(
        ROOT, "source", symlinks=True, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build")
    )
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", "dist", source], check=True, capture_output=True
    )
    packed = {
        name
        for name in zipfile.ZipFile(next(Path("dist").glob("*.whl"))).namelist()
        if "dist-info" not in name
    }
    files = [path for top in ("gxstore", "cli", "schemas") for path in (ROOT / top).rglob("*")]
    names = {str(path.relative_to(ROOT)) for path in files if path.suffix in (".py", ".html", ".typed")}
    assert packed == {name if name.startswith("gxstore/") else f"gxstore/{name}" for name in names}
