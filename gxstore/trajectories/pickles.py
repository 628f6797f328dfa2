"""Reading pickled lists, dictionaries and numeric arrays without running anything that they name.

Not even numpy's own constructors are called, since their arguments could make it trust raw pointers.
"""

import io
import math
import pickle
from typing import Any

import numpy as np

from gxstore.errors import GxError
from gxstore.trajectories.limits import MAX_ACTION_COUNT


class NumberType:
    def __init__(self, code: str, *flags: object) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "biuf":
            raise ValueError(f"it holds an array of {code}, not of numbers")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class Array:
    def __init__(self, *placeholders: object) -> None:
        self.values: Any = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, number_type, _, data = state
        self.values = _decode_array(data, number_type, shape)


def _decode_array(data: bytes, number_type: NumberType, shape: tuple[int, ...], order: str = "C") -> Any:
    return np.frombuffer(data, number_type.dtype).reshape(shape)


ALLOWED_GLOBALS = {
    "numpy.dtype": NumberType,
    "numpy.ndarray": Array,
    "numpy.core.multiarray._reconstruct": Array,
    "numpy.core.multiarray.scalar": lambda number_type, data: _decode_array(data, number_type, ()).item(),
    "numpy.core.numeric._frombuffer": _decode_array,
    "_codecs.encode": lambda text, encoding: text.encode("latin-1"),
}


class AllowListUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        substitute: Any = ALLOWED_GLOBALS.get(f"{module.replace('numpy._core', 'numpy.core')}.{name}")
        if substitute is None:
            raise ValueError(f"it asks for {module}.{name}, which is not allowed")
        # Return a new function, so that a pickle cannot set attributes on the substitute itself.
        return lambda *arguments: substitute(*arguments)


def load_pickle(data: bytes) -> Any:
    try:
        loaded = AllowListUnpickler(io.BytesIO(data)).load()
    except Exception as error:
        raise GxError(f"It is no pickle of plain actions: {error}. Save them as a list of numbers.") from None
    if isinstance(loaded, dict):
        return {name: _unwrap_array(value) for name, value in loaded.items()}
    return _unwrap_array(loaded)


def _unwrap_array(value: Any) -> Any:
    value = value.values if isinstance(value, Array) else value
    if not isinstance(value, np.ndarray):
        return value
    # A larger array is not converted, so that the caller can reject its length without a copy.
    is_small = math.prod(max(1, length) for length in value.shape) <= MAX_ACTION_COUNT
    return value.tolist() if is_small else value
