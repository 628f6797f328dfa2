from pathlib import Path
from typing import Annotated

import typer

import gxstore
from gxstore.cli.display import show_progress
from gxstore.cli.options import WorkerCount
from gxstore.cli.output import print_records
from gxstore.errors import GxError


def execute_command(
    sweep_path: Annotated[
        Path, typer.Argument(metavar="FILE.toml", help="Settings, where each list is an axis.")
    ],
    output_directory: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Default: runs/ and the file's name.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Start or continue the unfinished runs.")] = False,
    list_only: Annotated[bool, typer.Option("--list", help="Only list the runs and their indices.")] = False,
    index: Annotated[int | None, typer.Option(metavar="N", help="Start or continue only this run.")] = None,
    workers: WorkerCount = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use this Ray cluster's cores.")
    ] = None,
) -> None:
    output_directory = output_directory or Path("runs", sweep_path.stem)
    with show_progress() as progress_callback:
        table = gxstore.sweep(
            sweep_path,
            out=output_directory,
            resume=resume,
            index=index,
            list_only=list_only,
            workers=workers,
            cluster=cluster,
            watcher=progress_callback,
        )
    print_records(table.drop_columns("error").to_pylist())
    if not list_only and (failed_count := table["state"].to_pylist().count("failed")):
        raise GxError(f"{failed_count} of {len(table)} runs failed. Fix the errors above, then add --resume.")
