"""Conversion between events and the rows of an Arrow table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from gxstore.schemas.events.registry import COLUMN_TYPES, EVENT_TYPES, EVENT_TYPES_BY_KIND, Event, EventType
from gxstore.schemas.manifest import FORMAT

FORMAT_KEY = b"gxstore.format"


def to_table(events: Sequence[Event], first_event: int) -> pa.Table:
    """Return a table with only the columns that `events` use.

    Search events are numbered from `first_event`.
    """
    rows_by_class: defaultdict[type, list[int]] = defaultdict(list)
    for row, event in enumerate(events):
        rows_by_class[type(event)].append(row)
    parts = []
    is_telemetry = np.zeros(len(events), bool)
    # One type at a time, since Arrow converts whole columns far faster than rows.
    for event_class, rows in rows_by_class.items():
        parts.append(_build_table(EVENT_TYPES[event_class], [events[row] for row in rows]))
        is_telemetry[rows] = EVENT_TYPES[event_class].is_telemetry
    table = pa.concat_tables(parts, promote_options="default")
    table = table.take(np.argsort(np.concatenate(list(rows_by_class.values()))))
    event_numbers = pa.array(first_event - 1 + (~is_telemetry).cumsum(), mask=is_telemetry)
    table = table.append_column("event", event_numbers)
    present_names = set(table.column_names)
    table = table.select([name for name in COLUMN_TYPES if name in present_names])
    return table.replace_schema_metadata({FORMAT_KEY: str(FORMAT)})


def to_events(table: pa.Table) -> Iterator[Event]:
    """Yield the event of each row of a table in the current format."""
    for batch in table.to_batches():
        kinds = batch["kind"].dictionary.to_pylist()
        codes = batch["kind"].indices.to_numpy()
        events_by_code = {
            code: _build_events(EVENT_TYPES_BY_KIND[kinds[code]], batch.filter(codes == code))
            for code in np.unique(codes).tolist()
        }
        for code in codes.tolist():
            yield next(events_by_code[code])


def get_format(table: pa.Table) -> int:
    """Return the format of a segment's rows. Format 1 has no metadata."""
    return int((table.schema.metadata or {}).get(FORMAT_KEY, 1))


def _build_table(event_type: EventType, events: list[Event]) -> pa.Table:
    columns = dict(zip(event_type.columns, zip(*events, strict=True), strict=True))
    columns["kind"] = (event_type.kind,) * len(events)
    return pa.table(columns, pa.schema((name, COLUMN_TYPES[name]) for name in columns))


def _build_events(event_type: EventType, batch: pa.RecordBatch) -> Iterator[Event]:
    return map(event_type.event_class, *(batch[name].to_pylist() for name in event_type.columns), strict=True)
