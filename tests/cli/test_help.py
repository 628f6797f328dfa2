"""The help pages."""

import re
import shlex
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from gxstore.cli.main import COMMAND_SUMMARIES, app, load_command
from gxstore.explore.registry import BUILT_IN_COMPONENTS
from gxstore.explore.settings import ExploreSettings
from gxstore.planning.settings import PlanSettings

MODELS = {
    "run": [ExploreSettings],
    "plan": [PlanSettings],
    "fork": [ExploreSettings, PlanSettings],
    "check": [ExploreSettings, PlanSettings],
}


def get_help(*arguments):
    result = CliRunner().invoke(app, arguments, terminal_width=98, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("command", COMMAND_SUMMARIES)
def test_help_fits_one_screen(command):
    lines = get_help(command, "--help").splitlines()
    assert len(lines) <= 50
    assert max(map(len, lines)) <= 100


def test_run_help_has_user_code_flags_and_the_effective_defaults():
    text = get_help("run", "--help")
    for flag in ("--cell-function", "--weight-function", "--policy-function", "--components", "--set"):
        assert f"\n  {flag} " in text
    defaults = dict(re.findall(r"--([\w-]+) .*\[default: (.*)\]", text))
    settings = ExploreSettings.parse({"game": "pong"})
    assert defaults["cells"] == "auto"
    assert defaults == {flag: str(getattr(settings, flag.replace("-", "_"))) for flag in defaults}


@pytest.mark.parametrize("command", MODELS)
def test_help_all_lists_every_setting(command):
    text = get_help(command, "--help-all")
    for name in {name for model in MODELS[command] for name in model.model_fields} - {"game"}:
        assert f"\n  --{name.replace('_', '-')} " in text


def test_help_all_has_component_sections_and_preset_values():
    text = " ".join(get_help("run", "--help-all").split())
    for component in BUILT_IN_COMPONENTS:
        assert not component.Config.model_fields or f"Component {component.name}" in text
    assert "[fast: auto; thesis: 8x11x8; nature: dynamic]" in text


@pytest.mark.parametrize("name", MODELS)
def test_examples_have_valid_flags(name):
    command = load_command(name)
    for example in command.examples:
        assert any(command.make_context(name, shlex.split(example)).params.values())


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_top_level_flags_import_no_settings(flag):
    script = "import sys; from gxstore.cli.main import app; app(standalone_mode=False); print(*sys.modules)"
    process = subprocess.run([sys.executable, "-c", script, flag], capture_output=True, text=True, check=True)
    modules = set(process.stdout.splitlines()[-1].split())
    assert "typer" in modules
    assert not modules & {"numpy", "pyarrow", "gxstore.engine.settings"}


def test_a_misspelt_command_gets_a_suggestion():
    assert "Did you mean 'status'?" in CliRunner().invoke(app, ["staus"]).stderr
