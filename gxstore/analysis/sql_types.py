"""Casts to DuckDB's own text form, for the types that an output format would alter or reject."""

from collections.abc import Callable
from typing import Any

import duckdb
from duckdb.sqltypes import VARCHAR, DuckDBPyType

NUMBER_TYPES = {
    *("tinyint", "smallint", "integer", "bigint", "hugeint"),
    *("utinyint", "usmallint", "uinteger", "ubigint", "uhugeint"),
    *("float", "double", "decimal"),
}
STRING_TYPES = {"varchar", "enum", "blob"}
CONTAINER_TYPES = {"list", "array", "map", "struct", "tuple", "union"}

JSON_TYPES = NUMBER_TYPES | CONTAINER_TYPES | {"null", "boolean", "varchar", "enum"}
# DuckDB's Arrow export wraps a large UHUGEINT, drops a TIMETZ's offset, and exposes the others' raw bytes.
NON_ARROW_TYPES = {"uhugeint", "time with time zone", "bit", "bignum", "variant"}
# Parquet has no unions or timestamps in seconds, and its intervals are unsigned milliseconds.
# PyArrow writes a geometry as untyped bytes.
NON_PARQUET_TYPES = NON_ARROW_TYPES | {"interval", "union", "timestamp_s", "geometry"}

TypePredicate = Callable[[DuckDBPyType], bool]


def is_json_type(sql_type: DuckDBPyType) -> bool:
    return sql_type.id in JSON_TYPES


def is_arrow_type(sql_type: DuckDBPyType) -> bool:
    return sql_type.id not in NON_ARROW_TYPES


def is_parquet_type(sql_type: DuckDBPyType) -> bool:
    return sql_type.id not in NON_PARQUET_TYPES and (sql_type.id != "struct" or bool(sql_type.children))


def cast_unsupported_types(
    relation: duckdb.DuckDBPyRelation, is_supported: TypePredicate
) -> duckdb.DuckDBPyRelation:
    """Return `relation` with VARCHAR for each type that fails `is_supported`, at any nesting depth."""
    types = [_replace_type(sql_type, is_supported) for sql_type in relation.types]
    if types == relation.types:
        return relation
    columns = [
        duckdb.SQLExpression(f"#{position}").cast(sql_type).alias(name)
        for position, (name, sql_type) in enumerate(zip(relation.columns, types, strict=True), start=1)
    ]
    return relation.select(*columns)


def _replace_type(sql_type: DuckDBPyType, is_supported: TypePredicate) -> DuckDBPyType:
    if not is_supported(sql_type):
        return VARCHAR
    if sql_type.id not in CONTAINER_TYPES:
        return sql_type
    children: list[Any] = [
        (name, _replace_type(child, is_supported) if isinstance(child, DuckDBPyType) else child)
        for name, child in sql_type.children
    ]
    if children == sql_type.children:
        return sql_type
    match sql_type.id:
        case "list" | "array":
            return duckdb.list_type(children[0][1])
        case "map":
            return duckdb.map_type(children[0][1], children[1][1])
        case "struct":
            return duckdb.struct_type(dict(children))
    return VARCHAR
