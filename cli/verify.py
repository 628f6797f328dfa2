from typing import Annotated

import typer

import gxstore
from gxstore.cli.display import show_progress
from gxstore.cli.options import RunDirectory, UserSimulator
from gxstore.cli.search import format_resume_command
from gxstore.errors import GxError, format_command


def execute_command(
    run_directory: RunDirectory,
    repair: Annotated[
        bool, typer.Option("--repair", help="Repair the problems found. Deletes nothing.")
    ] = False,
    all_nodes: Annotated[bool, typer.Option("--all", help="Replay every node, not 2,000 of them.")] = False,
    simulator: UserSimulator = None,
) -> None:
    with show_progress() as progress_callback:
        if repair:
            outcome = gxstore.repair(
                run_directory, all_nodes=all_nodes, simulator=simulator, watcher=progress_callback
            )
            detected = outcome.found
            remaining = outcome.remaining
        else:
            detected = gxstore.verify(
                run_directory, all_nodes=all_nodes, simulator=simulator, watcher=progress_callback
            )
            remaining = detected
    for problem in dict.fromkeys([*detected, *remaining]):
        print(problem.description)
    if repair and outcome.set_aside:
        print(f"Repaired. The files replaced are in {outcome.set_aside}.")
        if outcome.frames_lost:
            resume_command = format_resume_command(gxstore.open(run_directory).status())
            print(f"`{resume_command}` will redo {outcome.frames_lost:,} frames.")
    if remaining:
        is_repairable = not repair and any(problem.path for problem in remaining)
        remedy = (
            f"Run `{format_command('verify', run_directory, '--repair')}`."
            if is_repairable
            else "A repair cannot correct this."
        )
        raise GxError(f"{run_directory} is damaged. {remedy}")
    print(f"{run_directory} is intact.")
