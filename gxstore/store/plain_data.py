"""Serialisation of plain data: None, numbers, text, bytes, lists, dictionaries and numeric arrays.

Decoding runs no code. A tuple is decoded as a list, or as a tuple where it is a dictionary's key.
"""

import io
from collections.abc import Callable
from typing import Any

import msgpack
import numpy as np

ARRAY_TYPE_CODE = 1


def encode_data(value: Any, convert: Callable[[Any], Any] = lambda value: value) -> bytes:
    """`convert` is applied to each object that is not plain data. Raises TypeError if that does not help."""
    return bytes(msgpack.packb(value, default=lambda item: _encode_object(item, convert)))


def decode_data(data: bytes) -> Any:
    return msgpack.unpackb(data, ext_hook=_decode_array, object_pairs_hook=_build_dict, strict_map_key=False)


def _encode_object(value: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        return msgpack.ExtType(ARRAY_TYPE_CODE, buffer.getvalue())
    if (converted := convert(value)) is value:
        raise TypeError(f"a {type(value).__name__} is not plain data")
    return converted


def _decode_array(type_code: int, data: bytes) -> Any:
    return np.load(io.BytesIO(data), allow_pickle=False)


def _build_dict(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    return {_freeze_key(key): value for key, value in pairs}


def _freeze_key(key: Any) -> Any:
    return tuple(map(_freeze_key, key)) if isinstance(key, list) else key
