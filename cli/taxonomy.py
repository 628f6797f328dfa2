from pathlib import Path
from typing import Annotated

import typer

import gxstore
from gxstore.cli.display import show_progress
from gxstore.cli.options import Json, WorkerCount
from gxstore.cli.output import print_json, print_records


def execute_command(
    games: Annotated[list[str], typer.Argument(metavar="GAME...")],
    episodes: Annotated[int, typer.Option(metavar="N", help="Episodes for each of the two agents.")] = 20,
    seed: Annotated[int, typer.Option(metavar="N")] = 0,
    output_directory: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Keep the runs here, and resume them.")
    ] = None,
    workers: WorkerCount = None,
    as_json: Json = False,
) -> None:
    """Sparsity is that of meaningful reward feedback (SMRF)."""
    with show_progress() as progress_callback:
        table = gxstore.taxonomy(
            *games,
            episodes=episodes,
            seed=seed,
            out=output_directory,
            workers=workers,
            watcher=progress_callback,
        )
    (print_json if as_json else print_records)(table.to_pylist())
