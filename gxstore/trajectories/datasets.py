"""Trajectories with their observations, for imitation learning."""

import json
import os
import string
import tempfile
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray

from gxstore.errors import GxError
from gxstore.extras import import_extra
from gxstore.simulators.protocol import StepResult
from gxstore.trajectories.environment import FRAME_LIMIT_KEY
from gxstore.trajectories.export_source import ExportSource
from gxstore.trajectories.observations import compute_observation_dtype, iterate_observations

# Minari takes an episode whole.
MAX_EPISODE_BYTES = 4_000_000_000


def write_npz(source: ExportSource, path: Path) -> None:
    """Observations are streamed into the archive, since a long trajectory's take gigabytes."""
    trajectory = source.trajectory
    dtype = compute_observation_dtype([source])
    results: list[StepResult] = []
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("observations.npy", "w", force_zip64=True) as file:
            header = {
                "descr": np.lib.format.dtype_to_descr(dtype.base),
                "fortran_order": False,
                "shape": (len(trajectory.actions) + 1, *dtype.shape),
            }
            np.lib.format.write_array_header_1_0(file, header)
            for observation in iterate_observations(source, results):
                file.write(observation.astype(dtype.base).tobytes())
        terminations, truncations = _split_flags(results)
        arrays = {
            "actions": np.array(trajectory.actions, np.int64),
            "rewards": np.array(trajectory.rewards, np.float64),
            "terminations": terminations,
            "truncations": truncations,
            "dones": terminations | truncations,
            "about": np.array(json.dumps(trajectory.model_dump(exclude={"actions", "rewards"}))),
        }
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.lib.format.write_array(file, array)


def write_minari(sources: Sequence[ExportSource], dataset_id: str, path: Path) -> None:
    """Write one dataset, with an episode for each trajectory."""
    from gymnasium import spaces

    minari = import_extra("minari", "datasets")
    environments = [
        (source.trajectory.env_id, source.trajectory.env_kwargs | {FRAME_LIMIT_KEY: None})
        for source in sources
    ]
    if any(environment != environments[0] for environment in environments):
        raise GxError(
            "A Minari dataset holds one game at one frame skip and env_kwargs. Export these runs separately."
        )
    replay_environment = sources[0].create_environment()
    env = getattr(replay_environment, "env", None)
    dtype = compute_observation_dtype(sources)
    space = _build_space(getattr(env, "observation_space", None), dtype)
    # Minari writes only under the directory that this variable names, and warns of each omitted detail.
    with (
        tempfile.TemporaryDirectory(dir=path.parent.resolve()) as root,
        mock.patch.dict(os.environ, MINARI_DATASETS_PATH=root),
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        dataset = minari.create_dataset_from_buffers(
            dataset_id,
            [],
            env=env if _has_json_spec(env) else None,
            observation_space=space,
            action_space=spaces.Discrete(len(replay_environment.actions)),
            algorithm_name="gxstore",
            data_format="arrow",
            jpeg_encoding=False,
        )
        for source in sources:
            episode = _collect_episode(source, space, dtype)
            dataset.update_dataset_from_buffer([minari.data_collector.EpisodeBuffer(**episode)])
        Path(root, dataset_id).rename(path)


def _has_json_spec(env: Any) -> bool:
    """A spec whose entry point is a class, not its name, cannot be stored."""
    try:
        return bool(env.spec.to_json())
    except AttributeError, TypeError, ValueError:
        return False


def _build_space(declared: Any, dtype: np.dtype[Any]) -> Any:
    """Return `declared`, with each part that is None or that Minari cannot store derived from `dtype`."""
    from gymnasium import spaces

    base = dtype.base
    if isinstance(declared, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return declared
    if isinstance(declared, spaces.Tuple):
        return spaces.Tuple(
            _build_space(subspace, base[index] if base.names else np.dtype((base, dtype.shape[1:])))
            for index, subspace in enumerate(declared)
        )
    if base.names:
        subspaces = declared.spaces if isinstance(declared, spaces.Dict) else {}
        names = [name for name in subspaces if name in base.names]
        names += [name for name in base.names if name not in names]
        return spaces.Dict([(name, _build_space(subspaces.get(name), base[name])) for name in names])
    if base.kind == "U":
        if dtype.shape:
            return _build_space(spaces.Tuple([spaces.Space()] * dtype.shape[0]), dtype)
        if isinstance(declared, spaces.Text):
            return declared
        return spaces.Text(max(1, base.itemsize // 4), min_length=0, charset=string.printable)
    if base.kind in "iu":
        return spaces.Box(np.iinfo(base).min, np.iinfo(base).max, dtype.shape, base.type)
    low, high = (0, 1) if base.kind == "b" else (-np.inf, np.inf)
    return spaces.Box(low, high, dtype.shape, base.type)


def _split_by_space(observations: NDArray[Any], space: Any) -> Any:
    """Return Minari's layout: a dictionary or tuple of columns, with text as lists."""
    from gymnasium import spaces

    if isinstance(space, spaces.Dict):
        return {name: _split_by_space(observations[name], subspace) for name, subspace in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(
            _split_by_space(
                observations[str(index)] if observations.dtype.names else observations[:, index], subspace
            )
            for index, subspace in enumerate(space)
        )
    if isinstance(space, spaces.Text):
        return observations.tolist()
    return np.ascontiguousarray(observations, space.dtype)


def _collect_episode(source: ExportSource, space: Any, dtype: np.dtype[Any]) -> dict[str, Any]:
    trajectory = source.trajectory
    if dtype.itemsize * len(trajectory.actions) > MAX_EPISODE_BYTES:
        raise GxError(
            "This episode's observations take over 4 GB. Use --observations grey84, or a .npz file."
        )
    observations = np.empty(len(trajectory.actions) + 1, dtype)
    results: list[StepResult] = []
    for step, observation in enumerate(iterate_observations(source, results)):
        observations[step] = observation
    terminations, truncations = _split_flags(results)
    # Minari requires each episode to end, so one that has not terminated is truncated at its last step.
    truncations[-1] |= not terminations[-1]
    return {
        "seed": trajectory.seed,
        "observations": _split_by_space(observations, space),
        "actions": np.array(trajectory.actions),
        "rewards": trajectory.rewards,
        "terminations": terminations,
        "truncations": truncations,
    }


def _split_flags(results: list[StepResult]) -> tuple[NDArray[np.bool], NDArray[np.bool]]:
    """Return the terminated and truncated columns."""
    flags = np.array([result[1:] for result in results], bool).reshape(-1, 2)
    return flags[:, 0], flags[:, 1]
