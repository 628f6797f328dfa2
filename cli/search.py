"""What `run`, `plan` and `fork` share: starting or resuming a run, and printing its summary."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gxstore
from gxstore.cli.display import show_progress
from gxstore.cli.status import print_status
from gxstore.errors import GxError, format_command
from gxstore.simulators.games import find_game
from gxstore.simulators.user_code import get_user_code_flags

if TYPE_CHECKING:
    from gxstore.runs.run import Run

BEST_CELLS_QUERY = "SELECT cell, score, depth FROM cells ORDER BY score DESC LIMIT 5"


def start_or_resume(
    start_run: Callable[..., Run],
    target: str | None,
    output_directory: Path | None,
    resume: bool,
    start_from: Path | None,
    config_path: Path | None,
    simulator: str | None,
    settings: dict[str, Any],
) -> None:
    """`target` is a game or, if `resume` is set and nothing describes a new run, a run directory."""
    describes_new_run = start_from or (output_directory and (target or config_path))
    with show_progress() as progress_callback:
        keywords: dict[str, Any] = settings | {"config": config_path, "watcher": progress_callback}
        if resume and not describes_new_run and not _is_game(target):
            run = gxstore.resume(output_directory or target, simulator=simulator, **keywords)
        else:
            run = start_run(
                target or simulator, out=output_directory, resume=resume, start_from=start_from, **keywords
            )
    print_summary(run)


def print_summary(run: Run) -> None:
    """Print the status to standard output, and suggested commands to standard error."""
    status = run.status()
    print_status(status)
    is_planner_run = status["kind"] == "plan"
    commands = [
        format_command("export", run.folder, "--out", "best.json", *get_user_code_flags(status["game"])),
        format_command("sql", "FROM episodes" if is_planner_run else BEST_CELLS_QUERY, run.folder),
    ]
    if status["state"] == "stopped":
        commands.append(format_resume_command(status))
    elif status["reason"] == "reached the frame limit":
        commands.append(format_resume_command(status, "--frames", 2 * status["settings"]["frames"]))
    elif is_planner_run:
        commands.append(format_resume_command(status, "--episodes", 2 * status["episodes"]))
    print("\nNext:", *commands, sep="\n  ", file=sys.stderr)


def format_resume_command(status: dict[str, Any], *arguments: object) -> str:
    """Return the command that resumes the run with this `status`. It names all of the run's user code."""
    from gxstore.runs.registry import ALGORITHMS

    settings = ALGORITHMS[status["kind"]].settings.load(status["settings"])
    code_flags = get_user_code_flags(settings.game, settings.get_code_names())
    command = "plan" if status["kind"] == "plan" else "run"
    return format_command(command, "--resume", status["folder"], *code_flags, *arguments)


def _is_game(target: str | None) -> bool:
    """Return False for an existing path or an unknown name, which may be a misspelt run directory."""
    try:
        return target is not None and not Path(target).exists() and bool(find_game(target))
    except GxError:
        return False
