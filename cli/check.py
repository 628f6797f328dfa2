from typing import Annotated, Any

import typer

import gxstore
from gxstore.cli.display import show_progress
from gxstore.cli.help import SettingsCommand
from gxstore.cli.options import ConfigPath
from gxstore.cli.setting_flags import add_setting_flags
from gxstore.cli.setting_groups import EXPLORE_GROUPS, PLAN_GROUPS, USER_CODE_OPTIONS, USER_CODE_TITLE
from gxstore.explore.settings import ExploreSettings
from gxstore.planning.settings import PlanSettings

COMMON_OPTIONS: dict[str, dict[str, str | None]] = {
    "Search": {
        "game": None,
        "frames": "The length of each search. It must exercise your code.",
        "preset": "fast (the default), thesis or nature.",
        "planner": "Check this planner instead of Go-Explore.",
        "config_path": None,
    },
    USER_CODE_TITLE: USER_CODE_OPTIONS,
}


class Command(SettingsCommand):
    common_options = COMMON_OPTIONS
    examples = (
        "pong --policy-function policy.py:select_action",
        "ms_pacman --components selector.py:Recent --set recent_count=20",
    )
    setting_groups = (*EXPLORE_GROUPS, *PLAN_GROUPS)


@add_setting_flags(PlanSettings, ExploreSettings)
def execute_command(
    game: Annotated[
        str | None, typer.Argument(metavar="GAME", help="An Atari game, a Gymnasium id or file.py:Class.")
    ] = None,
    config_path: ConfigPath = None,
    *,
    settings: dict[str, Any],
) -> None:
    """Its events must not depend on the worker count or on resumes, and a snapshot must equal the fold."""
    with show_progress() as progress_callback:
        check_names = gxstore.check_contract(game, config=config_path, watcher=progress_callback, **settings)
    for name in check_names:
        print(f"Passed: {name}")
