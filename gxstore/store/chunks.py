"""The zarr array of states. Chunks are encoded in memory, and written durably by the store."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gxstore.schemas.manifest import CHUNK_ROWS

if TYPE_CHECKING:
    import zarr

ARRAY = "states.zarr"
METADATA = f"{ARRAY}/zarr.json"
FIRST_CHUNK = "c.0.0"

Chunk = NDArray[np.uint8]


def get_chunk_path(index: int) -> str:
    return f"{ARRAY}/c.{index}.0"


def encode_metadata(row_count: int, width: int, run_id: str = "") -> bytes:
    """Return the zarr.json of an array of `row_count` states of `width` bytes."""
    description = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [row_count, width],
        "data_type": "uint8",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [CHUNK_ROWS, width]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": 0,
        "codecs": [
            # Most columns equal the reference state in every row, so transposing gives long runs of zeros.
            {"name": "transpose", "configuration": {"order": [1, 0]}},
            {"name": "bytes"},
            {"name": "zstd", "configuration": {"level": 7, "checksum": False}},
            {"name": "crc32c"},
        ],
        "dimension_names": ["node", "byte"],
        "attributes": {"nodes": row_count, "run": run_id},
    }
    return json.dumps(description).encode()


def is_metadata_valid(data: bytes, row_count: int, width: int, run_id: str) -> bool:
    """Return whether `data` describes at least `row_count` rows. It is written before the commit."""
    try:
        stored_row_count = json.loads(data)["shape"][0]
        return bool(
            stored_row_count >= row_count and data == encode_metadata(stored_row_count, width, run_id)
        )
    except ValueError, LookupError, TypeError:
        return False


def encode_chunk(chunk: Chunk) -> bytes:
    files: dict[str, Any] = {}
    _create_single_chunk_array(chunk.shape[1], files, {})[:] = chunk
    return bytes(files[FIRST_CHUNK].to_bytes())


def decode_chunk(data: bytes, width: int) -> Chunk:
    return np.asarray(_create_single_chunk_array(width, {}, {FIRST_CHUNK: data})[:])


def _create_single_chunk_array(
    width: int, files: dict[str, Any], contents: Mapping[str, bytes]
) -> zarr.Array[Any]:
    import zarr
    from zarr.buffer.cpu import Buffer
    from zarr.storage import MemoryStore, StorePath

    files.update({name: Buffer.from_bytes(data) for name, data in contents.items()})
    array = zarr.Array.from_dict(
        StorePath(MemoryStore(files)), json.loads(encode_metadata(CHUNK_ROWS, width))
    )
    return array.with_config({"write_empty_chunks": True})
