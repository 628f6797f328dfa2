"""The log rows of format 1: their conversion to the current columns, and their digest inputs."""

import json
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from gxstore.schemas.events.registry import COLUMN_TYPES, get_log_schema

REMOVED_COLUMNS = {
    "tier": pa.float64(),
    "promise": pa.float64(),
    "bold": pa.bool_(),
    "steady": pa.bool_(),
    "errand": pa.int64(),
    "moved": pa.list_(pa.int32()),
    "gained": pa.list_(pa.int32()),
    "spent": pa.list_(pa.int32()),
    "layout": pa.string(),
    "omens": pa.list_(pa.list_(pa.int16())),
}

# `tier` was score + lives / 1024. With fractional scores that is ambiguous, and it stays one number.
_LEVEL_LIVES = "(tier - round(tier)) * 1024"
_IS_PACKED = f"({_LEVEL_LIVES} = round({_LEVEL_LIVES}) AND abs({_LEVEL_LIVES}) < 128)"
# Each new or changed column, as a DuckDB expression over a format 1 row.
CONVERTED_COLUMNS = {
    "score_level": f"if({_IS_PACKED}, round(tier), tier) + 0",
    "level_lives": f"if({_IS_PACKED}, {_LEVEL_LIVES}, tier * 0)::INTEGER",
    "tie_break_lives": "floor(promise / 1000)::INTEGER",
    "survival_steps": "(promise - 1000 * floor(promise / 1000))::INTEGER",
    "cell_kind": "CASE WHEN key >= 0 THEN 'state' WHEN key = -1 THEN 'terminal' "
    "WHEN key = -2 THEN 'pre-failure' END",
    "strategy": """CASE
        WHEN errand IS NOT NULL THEN 'subgoals'
        WHEN len(script) = steps THEN if(bold, 'demonstration', 'exhaustive-search')
        WHEN steps IS NOT NULL THEN 'unknown' END""",
    "stop_reason": "CASE WHEN kind = 'explored' THEN 'unknown' END",
    "cause": "replace(cause, 'retreat', 'restart')",
    "ignore_life_loss": "bold",
    "high_repeat": "steady",
    "subgoal_id": "errand",
    "action_response_counts": "moved",
    "bit_set_counts": "gained",
    "bit_clear_counts": "spent",
    "ram_layout": "layout",
    "life_loss_predictors": "omens",
}

_FIND = "exploration frames parent actions node score depth tier promise cell key"
HASHED_COLUMNS = {
    "selected": "exploration cell node steps max_steps script bold steady errand",
    "discovered": _FIND,
    "updated": f"{_FIND} replaced",
    "explored": "exploration frames cell node steps rewards visited visits",
    "sampled": "node script screen",
    "probed": "frames moved gained spent layout omens",
    "remapped": "frames cell representation cause",
    "carried": "frames node score depth tier promise cell key seen selections",
    "rooted": "frames parent actions node score depth",
    "decided": "episode decision action reward calls made pruned reach widths action_values policy",
    "played": "episode interval calls game_over frames parent actions node score depth",
    "trained": "interval frames mean_score t p accepted policy_loss value_loss weights",
}

_encode_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def get_schema() -> pa.Schema:
    """Return a schema that covers every format 1 segment. Columns that a segment lacks read as null."""
    return pa.schema(COLUMN_TYPES | REMOVED_COLUMNS)


def get_conversion_sql(relation: str) -> str:
    """Return a query that converts `relation`, which has the columns of `get_schema()`."""
    replacements = ", ".join(f"{expression} AS {name}" for name, expression in CONVERTED_COLUMNS.items())
    return f"SELECT * EXCLUDE ({', '.join(REMOVED_COLUMNS)}) REPLACE ({replacements}) FROM {relation}"


def convert_table(table: pa.Table) -> pa.Table:
    """Return the rows of one segment with the current columns, in the same order."""
    import duckdb

    with duckdb.connect(config={"threads": 1}) as connection:
        padded = pa.concat_tables([get_schema().empty_table(), table], promote_options="default")
        connection.register("segment", padded)
        return connection.sql(get_conversion_sql("segment")).to_arrow_table().cast(get_log_schema())


def iterate_digest_inputs(table: pa.Table) -> Iterator[bytes | None]:
    """Yield, for each row, what follows the previous digest in the hash, or None for telemetry."""
    kinds = table["kind"].cast(pa.string())
    fields = {}
    for kind in HASHED_COLUMNS.keys() & pc.unique(kinds).to_pylist():
        rows = table.filter(pc.equal(kinds, kind))
        fields[kind] = zip(*(rows[name].to_pylist() for name in HASHED_COLUMNS[kind].split()), strict=True)
    for kind in kinds.to_pylist():
        yield f"{kind}{_encode_json(next(fields[kind]))}".encode() if kind in fields else None
