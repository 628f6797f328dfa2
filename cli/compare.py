import sys
from pathlib import Path
from typing import Annotated

import typer

import gxstore
from gxstore.cli.display import show_progress
from gxstore.cli.options import Json, RunDirectories
from gxstore.cli.output import print_json, print_records
from gxstore.errors import GxError


def execute_command(
    run_directories: RunDirectories,
    by: Annotated[str, typer.Option(metavar="SETTING", help="The setting that defines the groups.")],
    at_frames: Annotated[str | None, typer.Option(metavar="N", help="Default: the shortest run's.")] = None,
    score: Annotated[
        float | None, typer.Option(metavar="N", help="Default: the lowest positive best, or else negative.")
    ] = None,
    at_calls: Annotated[
        str, typer.Option(metavar="N", help="The call count at which learners are evaluated.")
    ] = "20M",
    wins: Annotated[
        bool, typer.Option("--wins", help="The fraction of games that each method wins.")
    ] = False,
    published: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Published scores, for --wins.")
    ] = None,
    taxonomy: Annotated[
        Path | None, typer.Option(metavar="FILE.json", help="Classes of games, for --wins.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Each mean has a 95% bootstrap interval."""
    with show_progress():
        result = gxstore.compare(
            *run_directories,
            by=by,
            at_frames=at_frames,
            score=score,
            at_calls=at_calls,
            published=published,
            taxonomy=taxonomy,
        )
    for note in result.notes:
        print(f"Note: {note}", file=sys.stderr)
    if not (table := result.wins if wins or published or taxonomy else result.table):
        raise GxError("No two methods have a game in common. Give more runs, or --published scores.")
    (print_json if as_json else print_records)(table.to_pylist())
