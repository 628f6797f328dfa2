import sys
import textwrap
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gxstore.cli.display import show_progress
from gxstore.cli.options import Overwrite
from gxstore.cli.output import print_table


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def execute_command(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar='["QUERY"] DIR...', help="With no query, list the views.")
    ] = None,
    requested_format: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="The output format.")
    ] = Format.table,
    output_path: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Write a .csv, .json or .parquet file.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    from gxstore.analysis import results
    from gxstore.analysis.sql import open_database, translate_sql_errors
    from gxstore.runs.run import connect
    from gxstore.runs.view_catalog import list_views
    from gxstore.store.output import check_output, write_output

    query, *directories = arguments or [""]
    is_listing = not query.strip() or Path(query).is_dir()
    output_format: str = requested_format
    if output_path:
        extension = output_path.suffix.lower().removeprefix(".")
        output_format = (
            extension
            if extension in results.ENCODERS or requested_format == Format.table
            else requested_format
        )
        check_output(output_path, overwrite)
        results.require_format(output_format)
    with show_progress(), translate_sql_errors():
        if is_listing:
            relation = open_database().from_arrow(list_views(*filter(str.strip, [query, *directories])))
        else:
            relation = connect(directories, query).sql(query)
        if relation is None:  # A statement such as SET returns no result.
            relation = open_database().sql("SELECT true AS success WHERE false")
        if output_format == Format.table:
            rows = results.fetch_rows(relation)
        else:
            data, row_count = results.ENCODERS[output_format](relation)
    if output_path:
        write_output(output_path, data, overwrite)
        print(f"Wrote {row_count:,} rows to {output_path}", file=sys.stderr)
    elif requested_format != Format.table:
        sys.stdout.buffer.write(data)
    elif is_listing:
        for name, description, columns in rows:
            print(f"{name}: {description}", *textwrap.wrap(", ".join(columns), 100), sep="\n    ")
    else:
        print_table(relation.columns, rows)
