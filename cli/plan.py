from pathlib import Path
from typing import Annotated, Any

import typer

import gxstore
from gxstore.cli.help import SettingsCommand, get_default_values
from gxstore.cli.options import ConfigPath, GameOrDirectory, OutputDirectory, Resume, UserSimulator
from gxstore.cli.search import start_or_resume
from gxstore.cli.setting_flags import add_setting_flags
from gxstore.cli.setting_groups import PLAN_GROUPS, USER_CODE_TITLE
from gxstore.planning.settings import PlanSettings

COMMON_OPTIONS: dict[str, dict[str, str | None]] = {
    "Run": {
        "target": "An Atari game, a Gymnasium id or file.py:Class.",
        "output_directory": None,
        "resume": None,
        "start_from": None,
        "config_path": None,
        "workers": "Worker processes. Default: one for each core.",
    },
    "Limits (with none, 10 episodes or, for a learner, 22M calls)": {
        "episodes": "Stop at this total of episodes.",
        "total_calls": "Stop at this total of simulator calls.",
        "max_seconds": "Stop this invocation after this duration.",
    },
    "Planner": {
        "planner": f"Required: {', '.join(PlanSettings.PRESETS)}.",
        "seed": "Seeds the planner.",
        "calls_per_decision": "Calls in one lookahead.",
        "max_decisions": "Actions in one episode.",
        "atoms": "pixels, ram or tiles (Atari), own, learnt.",
        "width": "Atoms in a novelty tuple.",
        "frame_skip": "Frames per call; 1 outside Atari.",
    },
    USER_CODE_TITLE: {"cell_function": "Outside Atari: maps a state to its atoms.", "assignments": None},
}


class Command(SettingsCommand):
    common_options = COMMON_OPTIONS
    default_values = get_default_values(PlanSettings, "riw")
    examples = (
        "breakout --planner riw --episodes 5",
        "pong --planner n-cpl --total-calls 2M --out runs/learner",
        "--from runs/learner --episodes 10",
    )
    setting_groups = PLAN_GROUPS


@add_setting_flags(PlanSettings)
def execute_command(
    target: GameOrDirectory = None,
    output_directory: OutputDirectory = None,
    resume: Resume = False,
    start_from: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Play with this run's weights, frozen.")
    ] = None,
    config_path: ConfigPath = None,
    simulator: UserSimulator = None,
    *,
    settings: dict[str, Any],
) -> None:
    start_or_resume(
        gxstore.plan, target, output_directory, resume, start_from, config_path, simulator, settings
    )
