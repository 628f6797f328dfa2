"""Observations as numpy arrays that need no pickle. A dictionary becomes a structured array."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gxstore.errors import GxError
from gxstore.simulators.protocol import StepResult
from gxstore.trajectories.export_source import ExportSource
from gxstore.trajectories.replay_environments import ReplayEnvironment, require_method


def encode_observation(observation: Any) -> NDArray[Any]:
    """A sequence of like items gets an axis. One of unlike items gets the fields "0", "1" and so on."""
    if isinstance(observation, bytes):
        return np.frombuffer(observation, np.uint8)
    if isinstance(observation, Mapping):
        return _build_record(
            {str(key): encode_observation(observation[key]) for key in sorted(observation, key=str)}
        )
    if isinstance(observation, tuple | list):
        items = [encode_observation(item) for item in observation]
        layouts = {(item.shape, item.dtype.kind == "U") for item in items}
        if len(layouts) > 1 or any(item.dtype.names for item in items):
            return _build_record({str(index): item for index, item in enumerate(items)})
        return np.array(items)
    array = np.asarray(observation)
    if array.dtype.hasobject:
        raise GxError(
            f"An observation contains a {type(observation).__name__}, which cannot be exported. "
            "Return numbers, text, arrays, or dictionaries and tuples of them."
        )
    return array


def iterate_observations(source: ExportSource, results: list[StepResult]) -> Iterator[NDArray[Any]]:
    """Yield the observation at reset and after each step, and append each step's result to `results`."""
    environment = source.create_environment()
    yield _observe(environment)
    for result in source.iterate_steps(environment):
        results.append(result)
        yield _observe(environment)


def compute_observation_dtype(sources: Iterable[ExportSource]) -> np.dtype[Any]:
    """Return the dtype, shape included, that holds every observation of `sources` without loss."""
    dtypes: set[np.dtype[Any]] = set()
    for source in sources:
        for observation in iterate_observations(source, []):
            dtypes.add(np.dtype((observation.dtype, observation.shape)))
            if source.trajectory.is_atari:
                break
    try:
        return np.result_type(*dtypes)
    except TypeError:
        raise GxError(
            "The observations differ in shape or keys between steps, so they do not form an array. "
            "Pad them to one shape, or export only the actions."
        ) from None


def _observe(environment: ReplayEnvironment) -> NDArray[Any]:
    return encode_observation(require_method(environment, "observe")())


def _build_record(fields: dict[str, NDArray[Any]]) -> NDArray[Any]:
    record = np.empty((), [(name, array.dtype, array.shape) for name, array in fields.items()])
    for name, array in fields.items():
        record[name] = array
    return record
