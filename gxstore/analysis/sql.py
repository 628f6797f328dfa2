"""DuckDB views over the logs of runs, at the commits that were newest when the connection was opened."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds

from gxstore.analysis.sql_types import cast_unsupported_types, is_arrow_type
from gxstore.errors import GxError
from gxstore.schemas.events.registry import get_log_schema
from gxstore.schemas.manifest import FORMAT
from gxstore.schemas.migrations import format_1_log
from gxstore.schemas.views import CELL_COLUMNS, MACROS, VIEWS
from gxstore.store.reader import Commit
from gxstore.store.usage import list_file_sizes
from gxstore.trajectories.tree import Tree, read_tree

OFFLINE_CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


class Source(NamedTuple):
    commit: Commit
    # The run's row in the `runs` view.
    description: dict[str, Any]
    read_cells: Callable[[], pa.Table]


def open_database() -> duckdb.DuckDBPyConnection:
    """Return an empty in-memory database that never downloads an extension."""
    return duckdb.connect(config=OFFLINE_CONFIG)


def connect(sources: Mapping[str, Source], query: str | None = None) -> duckdb.DuckDBPyConnection:
    """Return a database with the views and macros that `query` may reference, or all if it is None."""
    connection = open_database()
    _register_log(connection, sources)
    names = _find_referenced_names(query)
    table_readers: dict[str, Callable[[Source], pa.Table]] = {
        "runs": lambda source: pa.Table.from_pylist([source.description]),
        "cells": lambda source: source.read_cells().select(CELL_COLUMNS),
        "files": _list_files,
    }
    for name, view in VIEWS.items():
        if name not in names:
            continue
        if view.sql:
            connection.execute(f"CREATE TEMP VIEW {name} AS {view.sql}")
        else:
            connection.register(
                name,
                _concatenate_tables({run: table_readers[name](source) for run, source in sources.items()}),
            )
    connection.create_function(
        "path_actions", _create_action_reader(sources), ["VARCHAR", "BIGINT"], "SMALLINT[]"
    )
    for name, macro in MACROS.items():
        if name in names:
            connection.execute(f"CREATE TEMP MACRO {name}{macro.sql}")
    return connection


def fetch_table(
    connection: duckdb.DuckDBPyConnection, query: str, parameters: Sequence[Any] = ()
) -> pa.Table:
    """Return the result of `query`, whose ? placeholders are bound to `parameters`."""
    with translate_sql_errors():
        relation = connection.sql(query, params=parameters or None)
        if relation is None:
            return pa.table({})
        return cast_unsupported_types(relation, is_arrow_type).to_arrow_table()


@contextmanager
def translate_sql_errors() -> Iterator[None]:
    """Convert a DuckDB error to a GxError."""
    try:
        yield
    except duckdb.Error as error:
        raise GxError(str(error).partition("\n\nAt:")[0]) from None


def describe_views(connection: duckdb.DuckDBPyConnection) -> pa.Table:
    rows = [
        {
            "name": name,
            "about": view.description,
            "columns": connection.table(name).columns if name in VIEWS else [],
        }
        for name, view in (VIEWS | MACROS).items()
    ]
    return pa.Table.from_pylist(rows)


def _find_referenced_names(query: str | None) -> set[str]:
    """Return a superset of the names of the views and macros that `query` needs."""
    names = set(re.findall(r"\w+", (query or "").lower()))
    catalog_names = {"show", "information_schema", "duckdb_views", "duckdb_columns", "sqlite_master"}
    if query is None or names & catalog_names or not names & {*VIEWS, *MACROS}:
        return {*VIEWS, *MACROS}
    return names | {"cells"} if "states" in names else names


def _register_log(connection: duckdb.DuckDBPyConnection, sources: Mapping[str, Source]) -> None:
    """Create `log`, which has the rows of all runs in the current format."""
    current = _create_dataset(sources, FORMAT, get_log_schema())
    if all(part.format == FORMAT for source in sources.values() for part in source.commit.manifest.segments):
        connection.register("log", current)
        return
    connection.register("format_2_rows", current)
    connection.register("format_1_rows", _create_dataset(sources, 1, format_1_log.get_schema()))
    converted = format_1_log.get_conversion_sql("format_1_rows")
    connection.execute(f"CREATE TEMP VIEW log AS {converted} UNION ALL FROM format_2_rows")


def _create_dataset(sources: Mapping[str, Source], format_version: int, schema: pa.Schema) -> ds.Dataset:
    ipc = ds.IpcFileFormat()
    fragments = [
        ipc.make_fragment(data, partition_expression=ds.field("run") == run)
        for run, source in sources.items()
        for segment, data in zip(source.commit.manifest.segments, source.commit.segments, strict=True)
        if segment.format == format_version
    ]
    return ds.FileSystemDataset(fragments, schema.insert(0, pa.field("run", pa.string())), ipc)


def _concatenate_tables(tables: Mapping[str, pa.Table]) -> pa.Table:
    """Return the rows of all `tables`, with each table's key in a leading `run` column."""
    tables_with_run = [
        table.add_column(0, "run", pa.repeat(run, len(table))) for run, table in tables.items()
    ]
    return pa.concat_tables(tables_with_run, promote_options="permissive")


def _list_files(source: Source) -> pa.Table:
    schema = pa.schema({"part": pa.string(), "path": pa.string(), "bytes": pa.int64()})
    rows = sorted(list_file_sizes(source.commit.directory)) if source.commit.manifest.commit else []
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)


def _create_action_reader(sources: Mapping[str, Source]) -> Callable[[str, int], list[int]]:
    @cache
    def load_tree(run: str) -> Tree:
        if not run and len(sources) == 1:
            (run,) = sources
        if run not in sources:
            raise GxError(f"Write actions_of(run, node), where run is one of: {', '.join(sources)}.")
        return read_tree(sources[run].commit)

    return lambda run, node: load_tree(run).get_actions(node)
