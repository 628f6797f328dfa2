"""Hashed files. Each is verified before it is parsed, since Arrow and zarr miss most corruption."""

from pathlib import Path

import pyarrow as pa
import xxhash

from gxstore.errors import DamageError
from gxstore.store.disk import read_file

BATCH_ROWS = 65_536


def compute_hash(data: bytes, run_id: str) -> str:
    """Return the hash of `data`, seeded with `run_id` so that a file of another run never matches."""
    return xxhash.xxh3_64_hexdigest(data, seed=int(run_id, 16))


def read_verified(directory: Path, path: str, expected_hash: str, run_id: str) -> pa.Buffer:
    """Return the verified bytes of `path`, which stay valid when a later commit deletes the file."""
    try:
        data = read_file(directory / path)
    except FileNotFoundError:
        raise DamageError(directory, f"{path} is missing") from None
    if compute_hash(data, run_id) != expected_hash:
        raise DamageError(directory, f"{path} does not match its hash")
    return data


def encode_table(table: pa.Table, level: int = 1) -> bytes:
    """Return `table` as an Arrow IPC file, compressed at the zstd `level`."""
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(
        compression=pa.Codec("zstd", level), unify_dictionaries=True, use_threads=False
    )
    with pa.ipc.new_file(sink, table.schema, options=options) as writer:
        writer.write_table(table.combine_chunks(), max_chunksize=BATCH_ROWS)
    return bytes(sink.getvalue())


def decode_table(data: pa.Buffer, columns: list[str] | None = None) -> pa.Table:
    """Return the table in `data`, restricted to those of `columns` that it has, if given."""
    names = pa.ipc.open_file(data).schema.names
    field_indices = [index for index, name in enumerate(names) if columns is None or name in columns]
    options = pa.ipc.IpcReadOptions(included_fields=field_indices, use_threads=False)
    return pa.ipc.open_file(data, options=options).read_all()
