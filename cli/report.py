from pathlib import Path
from typing import Annotated

import typer

import gxstore
from gxstore.cli.display import show_progress
from gxstore.cli.options import Overwrite, RunDirectories, UserSimulator


def execute_command(
    run_directories: RunDirectories,
    output_path: Annotated[Path, typer.Option("--out", metavar="FILE.html", help="The page to write.")],
    overwrite: Overwrite = False,
    simulator: UserSimulator = None,
) -> None:
    with show_progress() as progress_callback:
        gxstore.report(
            *run_directories,
            out=output_path,
            overwrite=overwrite,
            simulator=simulator,
            watcher=progress_callback,
        )
    print(output_path)
