"""Event types and their log columns. A segment has one row per event: its kind, and a column per field."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, get_args, get_type_hints

import pyarrow as pa

# An instance of a registered NamedTuple. Its values must have their columns' types, which the digest hashes.
type Event = tuple[Any, ...]


class Column(NamedTuple):
    """The annotation of an event's field. `name` is the SQL name, where that differs from the field's."""

    type: pa.DataType
    name: str | None = None


class EventType(NamedTuple):
    kind: str
    event_class: Any
    # The column of each field, in field order.
    columns: tuple[str, ...]
    # Telemetry says how a run was computed. It has no event number, and is outside the digest.
    is_telemetry: bool
    # The event has the fields parent, actions, score and depth, and appends a node to the search tree.
    creates_node: bool


Int32 = Annotated[int, Column(pa.int32())]
Int64 = Annotated[int, Column(pa.int64())]
Float = Annotated[float, Column(pa.float64())]
Bool = Annotated[bool, Column(pa.bool_())]
Text = Annotated[str, Column(pa.string())]
Actions = Annotated[list[int], Column(pa.list_(pa.int16()))]
Int32List = Annotated[list[int], Column(pa.list_(pa.int32()))]

EVENT_TYPES: dict[type, EventType] = {}
EVENT_TYPES_BY_KIND: dict[str, EventType] = {}
COLUMN_TYPES: dict[str, pa.DataType] = {"kind": pa.dictionary(pa.int8(), pa.string()), "event": pa.int64()}


def register_event[T: type](
    kind: str, *, is_telemetry: bool = False, creates_node: bool = False
) -> Callable[[T], T]:
    """Register a NamedTuple whose fields have `Column` annotations. `kind` names it in the log and in SQL."""

    def register(event_class: T) -> T:
        columns = []
        for field, annotation in get_type_hints(event_class, include_extras=True).items():
            column = _find_column(annotation)
            name = column.name or field
            if COLUMN_TYPES.setdefault(name, column.type) != column.type:
                raise TypeError(f"Column {name} has the type {COLUMN_TYPES[name]}, not {column.type}.")
            columns.append(name)
        event_type = EventType(kind, event_class, tuple(columns), is_telemetry, creates_node)
        EVENT_TYPES[event_class] = event_type
        EVENT_TYPES_BY_KIND[kind] = event_type
        return event_class

    return register


def get_log_schema() -> pa.Schema:
    """Return the columns of all registered event types."""
    return pa.schema(COLUMN_TYPES)


def is_telemetry(event: Event) -> bool:
    return EVENT_TYPES[type(event)].is_telemetry


def _find_column(annotation: Any) -> Column:
    """Accept `Annotated[T, Column]`, and its union with None."""
    inner, *metadata = get_args(annotation)
    return metadata[0] if isinstance(metadata[0], Column) else _find_column(inner)
