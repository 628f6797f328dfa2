"""Pickling a worker's setup function, which may refer to code in the user's script."""

import io
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import cloudpickle

from gxstore.errors import UserCodeError
from gxstore.workers.protocol import Setup

_CachedFunction = type(cache(id))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """Pickle a cached function by value, without its cache, if a worker cannot import it."""
        if type(value) is _CachedFunction:
            function = value.__wrapped__
            if function.__module__ == "__main__" or "<locals>" in getattr(function, "__qualname__", ""):
                return _add_cache, (function, value.cache_parameters())
        return super().reducer_override(value)


def serialize_setup(setup: Setup) -> bytes:
    buffer = io.BytesIO()
    try:
        _Pickler(buffer).dump(setup)
    except Exception as error:
        raise UserCodeError(
            f"Your code cannot be pickled for the workers ({error}). "
            "Name it as file.py:name or module:name, or use one local worker."
        ) from error
    return buffer.getvalue()


def _add_cache(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)
