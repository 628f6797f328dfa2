from pathlib import Path
from typing import Annotated, Any

import typer

import gxstore
from gxstore.cli.help import SettingsCommand, get_default_values
from gxstore.cli.options import ConfigPath, GameOrDirectory, OutputDirectory, Resume, UserSimulator
from gxstore.cli.search import start_or_resume
from gxstore.cli.setting_flags import add_setting_flags
from gxstore.cli.setting_groups import EXPLORE_GROUPS, USER_CODE_OPTIONS, USER_CODE_TITLE
from gxstore.errors import GxError
from gxstore.explore.settings import DEFAULT_FRAMES, ExploreSettings

COMMON_OPTIONS: dict[str, dict[str, str | None]] = {
    "Run": {
        "target": "An Atari game, a Gymnasium id or file.py:Class.",
        "output_directory": None,
        "resume": None,
        "start_from": None,
        "config_path": None,
        "workers": "Worker processes. Default: one for each core.",
    },
    f"Limits (with none, {DEFAULT_FRAMES:,} frames)": {
        "frames": "Stop at this total of frames, such as 2M.",
        "max_seconds": "Stop this invocation after this duration.",
        "target_score": "Stop at this score.",
    },
    "Search": {
        "preset": "fast, thesis or nature.",
        "seed": "Seeds the search.",
        "cells": "Atari: auto, dynamic, domain, WxHxD.",
        "steps": "Steps in one rollout.",
        "frame_skip": "Frames per step; 1 outside Atari.",
        "env_kwargs": "Keywords of a non-Atari environment, as JSON.",
    },
    USER_CODE_TITLE: USER_CODE_OPTIONS,
}


class Command(SettingsCommand):
    common_options = COMMON_OPTIONS
    default_values = get_default_values(ExploreSettings, ExploreSettings.model_fields["preset"].default)
    examples = (
        "montezuma_revenge --frames 2M --out runs/first",
        "--resume runs/first --frames 10M",
        "pitfall --preset thesis --cells 11x8x8 --seed 1",
        "pong --cell-function cells.py:compute_cell",
    )
    setting_groups = EXPLORE_GROUPS


@add_setting_flags(ExploreSettings)
def execute_command(
    target: GameOrDirectory = None,
    output_directory: OutputDirectory = None,
    resume: Resume = False,
    start_from: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Start the archive from an action file.")
    ] = None,
    full_action_space: Annotated[
        bool,
        typer.Option("--full-action-space", help="The --from file's indices are into all 18 Atari actions."),
    ] = False,
    config_path: ConfigPath = None,
    simulator: UserSimulator = None,
    *,
    settings: dict[str, Any],
) -> None:
    if full_action_space:
        if not start_from:
            raise GxError(
                "--full-action-space describes a --from file. A search uses the minimal action set."
            )
        settings["full_action_space"] = True
    start_or_resume(
        gxstore.run, target, output_directory, resume, start_from, config_path, simulator, settings
    )
