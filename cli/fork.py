from pathlib import Path
from typing import Annotated, Any

import typer

import gxstore
from gxstore.cli.display import show_progress
from gxstore.cli.help import SettingsCommand
from gxstore.cli.options import ConfigPath, RunDirectory, UserSimulator
from gxstore.cli.search import print_summary
from gxstore.cli.setting_flags import add_setting_flags
from gxstore.cli.setting_groups import EXPLORE_GROUPS, PLAN_GROUPS, USER_CODE_OPTIONS, USER_CODE_TITLE
from gxstore.explore.settings import ExploreSettings
from gxstore.planning.settings import PlanSettings

COMMON_OPTIONS: dict[str, dict[str, str | None]] = {
    "Fork": {
        "run_directory": "The original run, which is not modified.",
        "at_frames": None,
        "output_directory": None,
        "config_path": None,
        "workers": "Worker processes. Default: one for each core.",
    },
    "Limits": {
        "frames": "Stop at this total, the original's frames included.",
        "max_seconds": "Stop this invocation after this duration.",
        "target_score": "Stop at this score.",
        "episodes": "Planners: stop at this total of episodes.",
    },
    "Search": {
        "seed": "Seeds the search after the fork point.",
        "preset": "Go-Explore: fast, thesis or nature.",
        "cells": "Go-Explore on Atari: auto, dynamic, domain, WxHxD.",
        "planner": "Planners: another planner with the same networks.",
    },
    USER_CODE_TITLE: {"simulator": None, **USER_CODE_OPTIONS},
}


class Command(SettingsCommand):
    common_options = COMMON_OPTIONS
    examples = (
        "runs/first --at-frames 1M --out runs/second --seed 1",
        "runs/first --at-frames 1M --out runs/w --weight-function w.py:f",
    )
    setting_groups = (*EXPLORE_GROUPS, *PLAN_GROUPS)


@add_setting_flags(PlanSettings, ExploreSettings)
def execute_command(
    run_directory: RunDirectory,
    at_frames: Annotated[str, typer.Option(metavar="N", help="Required: the frame count of the fork point.")],
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="Required: the new run's directory.")
    ],
    config_path: ConfigPath = None,
    simulator: UserSimulator = None,
    *,
    settings: dict[str, Any],
) -> None:
    """Settings and limits default to the original's. Name its user code again."""
    with show_progress() as progress_callback:
        run = gxstore.fork(
            run_directory,
            at_frames=at_frames,
            out=output_directory,
            simulator=simulator,
            config=config_path,
            watcher=progress_callback,
            **settings,
        )
    print_summary(run)
