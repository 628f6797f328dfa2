"""Results on standard output."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from gxstore.analysis.results import format_json, format_number, simplify_value

MAX_LIST_CHARACTERS = 60


def print_json(value: Any) -> None:
    print(json.dumps(json.loads(format_json(simplify_value(value))), indent=2))


def print_fields(fields: Mapping[str, Any]) -> None:
    width = max(map(len, fields))
    for name, value in fields.items():
        print(f"{name.replace('_', ' '):{width}}  {_format_field(value, ',')}")


def print_table(names: Sequence[str], rows: Sequence[Sequence[Any]], thousands: str = "") -> None:
    """Print aligned columns. Only long lists are truncated, whatever the terminal's width.

    With a `thousands` separator, numbers are also rounded for display.
    """
    texts = [list(names), *([_format_field(value, thousands) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    numeric_flags = [any(_is_number(row[index]) for row in rows) for index in range(len(names))]
    texts.insert(1, ["-" * width for width in widths])
    for line in texts:
        fields = zip(line, widths, numeric_flags, strict=True)
        print(
            "  ".join(
                text.rjust(width) if is_numeric else text.ljust(width) for text, width, is_numeric in fields
            ).rstrip()
        )


def print_records(records: Sequence[Mapping[str, Any]]) -> None:
    if records:
        print_table(list(records[0]), [list(record.values()) for record in records], thousands=",")


def _is_number(value: Any) -> bool:
    return hasattr(value, "as_integer_ratio") and not isinstance(value, bool)


def _format_field(value: Any, thousands: str) -> str:
    if _is_number(value):
        if not thousands or not math.isfinite(value):  # Summaries are rounded, and query results are not.
            return format_number(value)
        if isinstance(value, int):
            return f"{value:{thousands}}"
        rounded = float(f"{value:{'.3f' if abs(value) >= 1 else '.4g'}}")
        return f"{rounded:{thousands}.15g}"
    text = "NULL" if value is None else str(value)
    if isinstance(value, list | dict) and not thousands:
        text = format_json(value)
    if isinstance(value, list) and len(text) > MAX_LIST_CHARACTERS:
        return f"{text[:MAX_LIST_CHARACTERS].rpartition(',')[0]}, ...] ({len(value)})"
    return text if text.isprintable() else repr(text)
