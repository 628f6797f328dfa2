"""Serialisation of a Gymnasium environment's state, for a restore into any instance of that environment."""

import copy
import inspect
import io
import pickle
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from types import MemberDescriptorType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle

from gxstore.errors import GxError

# Gymnasium's record of how the environment was made. A restore leaves these attributes alone.
CONSTRUCTION_ATTRIBUTES = frozenset(("spec", "_cached_spec", "_saved_kwargs"))
PICKLING_HOOKS = ("__getstate__", "__reduce__", "__reduce_ex__")
PICKLING_ERRORS = (TypeError, AttributeError, ValueError, RuntimeError, pickle.PicklingError)


class StateSerializer:
    """Copies the attributes of `env` and of each layer (wrapper or base environment) inside it.

    Layers, spaces and constant tables are pickled as indices. A reference to one of them therefore resolves
    to the restoring instance's own object, not to a copy.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        self._layers = list(_iterate_layers(env))
        self._slots = [_find_slots(layer) for layer in self._layers]
        self._spaces = [
            space
            for layer in self._layers
            for name in ("action_space", "observation_space")
            for space in _iterate_spaces(getattr(layer, name))
        ]
        self._shared_objects = [*self._layers, *self._spaces]
        if type(env.unwrapped).__module__.startswith("gymnasium.envs.toy_text."):
            # The transition table is large, and no step changes it.
            self._shared_objects += [table for name, table in vars(env.unwrapped).items() if name == "P"]
        self._shared_indices = {id(shared): index for index, shared in enumerate(self._shared_objects)}

    def dump_state(self, extra: Any) -> bytes:
        """Serialise the state with the value `extra`. Raise GxError naming any uncopyable attribute."""
        attributes = [self._get_attributes(index) for index in range(len(self._layers))]
        # `sample()` advances a space's own generator. The public `np_random` would create one.
        generators = [space._np_random for space in self._spaces]
        try:
            return self._pickle_value((extra, attributes, generators))
        except PICKLING_ERRORS as error:
            raise GxError(
                f"{self._layers[0]} cannot be copied: {self._describe_failure(attributes, error)}. "
                "Write a simulator class for it."
            ) from None

    def load_state(self, state: bytes) -> Any:
        """Replace all attributes, deleting those that `state` lacks. Return the `extra` of `dump_state`."""
        unpickler = _StateUnpickler(state, self._shared_objects)
        extra, attributes, generators = unpickler.load()
        for index, (layer, values) in enumerate(zip(self._layers, attributes, strict=True)):
            for name in self._get_attributes(index).keys() - values.keys():
                if slot := self._slots[index].get(name):
                    slot.__delete__(layer)
                else:
                    del vars(layer)[name]
            for name, slot in self._slots[index].items():
                if name in values:
                    slot.__set__(layer, values.pop(name))
            vars(layer).update(values)
        for space, generator in zip(self._spaces, generators, strict=True):
            space._np_random = generator
        return extra

    def _get_attributes(self, layer_index: int) -> dict[str, Any]:
        layer = self._layers[layer_index]
        attributes = {
            name: value for name, value in vars(layer).items() if name not in CONSTRUCTION_ATTRIBUTES
        }
        for name, slot in self._slots[layer_index].items():
            with suppress(AttributeError):  # The slot is unset.
                attributes[name] = slot.__get__(layer)
        return attributes

    def _pickle_value(self, value: Any) -> bytes:
        """Pickle `value`; a second time if that finds arrays that share memory, to preserve the sharing."""
        pickler = _StatePickler(self._shared_indices, set())
        pickler.dump(value)
        if aliased_base_ids := {base_id for base_id, count in pickler.array_counts.items() if count > 1}:
            pickler = _StatePickler(self._shared_indices, aliased_base_ids)
            pickler.dump(value)
        return pickler.output.getvalue()

    def _describe_failure(self, attributes: list[dict[str, Any]], error: Exception) -> str:
        for layer, values in zip(self._layers, attributes, strict=True):
            for name, value in values.items():
                try:
                    self._pickle_value(value)
                except PICKLING_ERRORS as cause:
                    return f"attribute {type(layer).__name__}.{name} does not pickle ({cause})"
        return f"its observation does not pickle ({error})"


class _StatePickler(pickle.Pickler):
    """Views of the arrays in `aliased_base_ids` stay views. `array_counts` counts arrays by base id."""

    def __init__(self, shared_indices: dict[int, int], aliased_base_ids: set[int]) -> None:
        self.output = io.BytesIO()
        super().__init__(self.output)
        self.array_counts = defaultdict[int, int](int)
        self._shared_indices = shared_indices
        self._aliased_base_ids = aliased_base_ids

    def persistent_id(self, obj: Any) -> int | None:
        return self._shared_indices.get(id(obj))

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is np.ndarray:
            return self._reduce_array(obj)
        if isinstance(obj, EzPickle):
            raise pickle.PicklingError(f"{type(obj).__name__} is an EzPickle, whose copy is a new instance")
        if name := _find_lost_attribute(obj):
            raise pickle.PicklingError(f"a copy of {type(obj).__name__} loses its attribute {name}")
        return NotImplemented

    def _reduce_array(self, array: np.ndarray) -> Any:
        base = array.base if isinstance(array.base, np.ndarray) else array
        self.array_counts[id(base)] += 1
        if base is array or id(base) not in self._aliased_base_ids:
            return NotImplemented
        if base.dtype.hasobject or not base.flags.forc:
            raise pickle.PicklingError("it shares memory with an object array or a non-contiguous array")
        offset = array.ctypes.data - base.ctypes.data
        return np.ndarray, (array.shape, array.dtype, base, offset, array.strides)


class _StateUnpickler(pickle.Unpickler):
    def __init__(self, state: bytes, shared_objects: list[Any]) -> None:
        super().__init__(io.BytesIO(state))
        self._shared_objects = shared_objects

    def persistent_load(self, pid: int) -> Any:
        return self._shared_objects[pid]


def _find_lost_attribute(value: Any) -> str | None:
    """Return the name of a data attribute that the custom pickling hooks of `value` drop or reset, if any."""
    attributes = getattr(value, "__dict__", None)
    if not attributes or isinstance(value, type):
        return None
    if all(getattr(type(value), hook) is getattr(object, hook) for hook in PICKLING_HOOKS):
        return None
    copied = vars(copy.copy(value))
    for name, original in attributes.items():
        if not callable(original) and (name not in copied or not _is_equivalent(original, copied[name])):
            return str(name)
    return None


def _is_equivalent(original: Any, copied: Any) -> bool:
    """Compare by value. Objects that do not pickle, such as recreated locks, are compared by type."""
    if original is copied:
        return True
    with suppress(*PICKLING_ERRORS):
        return pickle.dumps(original) == pickle.dumps(copied) or bool(original == copied)
    return type(original) is type(copied) and not isinstance(original, np.ndarray)


def _find_slots(layer: Any) -> dict[str, MemberDescriptorType]:
    return dict(inspect.getmembers_static(type(layer), inspect.ismemberdescriptor))


def _iterate_layers(env: Any) -> Iterator[Any]:
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from _iterate_layers(env.env)


def _iterate_spaces(space: gymnasium.Space[Any]) -> Iterator[gymnasium.Space[Any]]:
    yield space
    if isinstance(space, gymnasium.spaces.Dict | gymnasium.spaces.Tuple):
        for subspace in space.values() if isinstance(space, gymnasium.spaces.Dict) else space:
            yield from _iterate_spaces(subspace)
