"""Query results as rows, CSV, JSON or Parquet. No conversion changes a value."""

import csv
import io
import json
import math
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from gxstore.errors import GxError

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def simplify_value(value: Any) -> Any:
    """Return `value` with integral floats as integers, and tuples as lists."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, list | tuple):
        return [simplify_value(item) for item in value]
    if isinstance(value, dict):
        return {name: simplify_value(item) for name, item in value.items()}
    return value


def format_number(value: float | Decimal) -> str:
    """Return text that parses back to `value`. Non-finite values are Infinity, -Infinity and NaN."""
    return f"{value:f}" if isinstance(value, Decimal) else json.dumps(value)


def format_json(value: Any) -> str:
    """Return one line of strict JSON. Decimals keep every digit, and non-finite floats are strings."""
    if isinstance(value, float | Decimal):
        return format_number(value) if math.isfinite(value) else f'"{format_number(value)}"'
    if isinstance(value, list):
        return f"[{', '.join(map(format_json, value))}]"
    if isinstance(value, dict):
        members = (f"{json.dumps(str(name))}: {format_json(item)}" for name, item in value.items())
        return f"{{{', '.join(members)}}}"
    return str(value) if type(value) is int else json.dumps(value, default=str, ensure_ascii=False)


def fetch_rows(relation: DuckDBPyRelation) -> list[list[Any]]:
    """Return the rows as numbers, strings, lists and dicts. Other types take DuckDB's text form."""
    from gxstore.analysis.sql_types import cast_unsupported_types, is_json_type

    return [simplify_value(row) for row in cast_unsupported_types(relation, is_json_type).fetchall()]


def require_format(output_format: str) -> None:
    if output_format not in ENCODERS:
        raise GxError(
            f"Cannot write results as {output_format!r}. End the file's name in .csv, .json or .parquet."
        )


def _encode_json(relation: DuckDBPyRelation) -> tuple[bytes, int]:
    names = relation.columns
    _require_distinct_names(names)
    objects = [format_json(dict(zip(names, row, strict=True))) for row in fetch_rows(relation)]
    return ("[" + ",\n ".join(objects) + "]\n").encode(), len(objects)


def _encode_csv(relation: DuckDBPyRelation) -> tuple[bytes, int]:
    from gxstore.analysis.sql_types import STRING_TYPES

    # The minus sign of an interval or a timestamp starts no formula.
    escaped = [sql_type.id in STRING_TYPES | {"union", "variant"} for sql_type in relation.types]
    rows = fetch_rows(relation)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_format_csv_field(name, escape_formula=True) for name in relation.columns)
    writer.writerows(map(_format_csv_field, row, escaped, strict=True) for row in rows)
    return text.getvalue().encode(), len(rows)


def _format_csv_field(value: Any, escape_formula: bool) -> Any:
    if isinstance(value, str):
        return f"'{value}" if escape_formula and value.startswith(FORMULA_PREFIXES) else value
    if isinstance(value, float | Decimal):
        return format_number(value)
    return format_json(value) if isinstance(value, list | dict) else value


def _encode_parquet(relation: DuckDBPyRelation) -> tuple[bytes, int]:
    import pyarrow.parquet

    from gxstore.analysis.sql_types import cast_unsupported_types, is_parquet_type

    _require_distinct_names(relation.columns)
    table = cast_unsupported_types(relation, is_parquet_type).to_arrow_table()
    try:
        for column in table.columns:
            if pyarrow.types.is_decimal(column.type):  # A HUGEINT of 39 digits overflows DECIMAL(38, 0).
                column.validate(full=True)
    except pyarrow.ArrowInvalid as error:
        raise GxError(f"Parquet cannot hold a value ({error}). Cast its column to VARCHAR.") from None
    data = io.BytesIO()
    pyarrow.parquet.write_table(table, data)
    return data.getvalue(), len(table)


def _require_distinct_names(names: Sequence[str]) -> None:
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise GxError(f"The result has several columns called {duplicates[0]!r}. Rename them with AS.")


# Each encoder returns the file's bytes and its row count.
ENCODERS = {"csv": _encode_csv, "json": _encode_json, "parquet": _encode_parquet}
