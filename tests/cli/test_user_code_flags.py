"""The flags that name user code and its settings, and the `check` command."""

import shlex
from pathlib import Path

import pytest
from helpers import TOY_SIMULATORS_PATH, run_cli, run_cli_json
from typer.testing import CliRunner

import gxstore
from gxstore.cli.main import app

SMALL_GRID = f"{TOY_SIMULATORS_PATH}:SmallGrid"
USER_CODE = """
from gxstore.explore import ComponentConfig, RolloutRequest, Selector

class FromRoot(Selector):
    class Config(ComponentConfig):
        root_probability: float = 0.1
        root_prefix: list[int] = []

    def select(self, random):
        if random() < self.config.root_probability:
            return RolloutRequest(0, action_prefix=self.config.root_prefix)

class First(Selector):
    def select(self, random):
        return None

class Second(First):
    pass

def compute_weight(visits):
    return 1 / (1 + visits)

def select_action(rng, action_count):
    return int(rng.integers(action_count))
"""
CODE_FLAGS = shlex.split(
    "--weight-function code_.py:compute_weight --policy-function code_.py:select_action "
    "--components code_.py:FromRoot --components code_.py:First,code_.py:Second"
)


@pytest.fixture
def user_code_file():
    Path("code_.py").write_text(USER_CODE)


@pytest.mark.usefixtures("user_code_file")
def test_user_code_runs_resumes_replays_and_forks():
    options = shlex.split("--set root-probability=0.5 --set root_prefix=[1,0] --frames 1k --workers 1")
    hints = run_cli("run", SMALL_GRID, "--out", "run", *CODE_FLAGS, *options).stderr
    settings = gxstore.open("run").status()["settings"]
    assert settings["components"] == "code_.py:FromRoot,code_.py:First,code_.py:Second"
    assert (settings["root_probability"], settings["root_prefix"]) == (0.5, [1, 0])

    run_cli(*shlex.split(hints.splitlines()[-1])[1:], "--workers", 1)
    assert gxstore.open("run").status()["frames"] >= 2_000

    code_flags = ["--simulator", SMALL_GRID, *CODE_FLAGS]
    assert run_cli_json("replay", "run", "--exploration", 3, *code_flags, "--json")["exploration"] == 3

    options = shlex.split("--at-frames 500 --frames 1k --out fork --workers 1 --set root_probability=1")
    run_cli("fork", "run", *code_flags, *options)
    assert gxstore.open("fork").status()["settings"]["root_probability"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--set seed", "NAME=VALUE"),
        ("--set =1", "NAME=VALUE"),
        ("--set out=x", "out is not a component's setting"),
        ("--set seed=1 --seed 2", "'seed' is given twice"),
        ("--set root_probability=1", "no setting called 'root_probability'"),
    ],
)
def test_invalid_assignments_are_rejected(options, message):
    result = CliRunner().invoke(app, ["run", "pong", *options.split()], catch_exceptions=False)
    assert result.exit_code == 1
    assert message in result.stderr
    assert not list(Path().iterdir())


@pytest.mark.usefixtures("user_code_file")
def test_check_passes_valid_code_and_fails_nondeterministic_code():
    output = run_cli("check", SMALL_GRID, *CODE_FLAGS, "--frames", "2k").stdout
    assert [line.split(":")[0] for line in output.splitlines()] == ["Passed"] * 3

    Path("unseeded.py").write_text(
        "import secrets\ndef select_action(rng):\n    return secrets.randbelow(2)\n"
    )
    flags = ["--policy-function", "unseeded.py:select_action", "--frames", "2k"]
    failure = run_cli("check", SMALL_GRID, *flags, code=1)
    assert "Error: " in failure.stderr
    assert not failure.stdout
