"""Read-only access to runs. Each call reads the newest commit, so a run may still be in progress."""

import json
import logging
from collections.abc import Iterable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from gxstore.archive.cells import Archive
from gxstore.engine.projection import load_projection
from gxstore.errors import GxError
from gxstore.runs.registry import get_algorithm
from gxstore.schemas.action_file import Trajectory
from gxstore.schemas.events.explore import TERMINAL
from gxstore.schemas.manifest import Manifest
from gxstore.simulators import games
from gxstore.simulators.user_code import Code
from gxstore.store import manifests, reader
from gxstore.store.lock import is_locked
from gxstore.trajectories.tree import Tree, read_tree

if TYPE_CHECKING:
    import duckdb

PathArgument = str | PathLike[str]

logger = logging.getLogger("gxstore")


class Run:
    """The run in the directory `folder`. `simulator` is the user's simulator, which only replays need."""

    def __init__(self, folder: PathArgument, *, simulator: Code | None = None) -> None:
        self.folder = Path(folder)
        self.simulator = simulator
        manifests.read_newest_manifest(self.folder)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def status(self) -> dict[str, Any]:
        """Return the values that `gxstore status --json` prints."""
        was_locked = is_locked(self.folder)
        commit = reader.open_commit(self.folder)
        manifest = commit.manifest
        scores = (
            {"episode_scores": read_tree(commit).scores[1:].tolist()}
            if get_algorithm(manifest).episodic
            else {}
        )
        return {
            "folder": str(self.folder),
            "kind": manifest.kind,
            "game": manifest.settings["game"],
            **_get_lifecycle_fields(manifest, was_locked or is_locked(self.folder)),
            **get_metrics(manifest) | scores,
            "settings": manifest.settings,
            "versions": manifest.versions | manifest.states.simulator,
            "components": manifest.position.component_versions,
            "origins": [fork_point.model_dump() for fork_point in manifest.origins],
        }

    def sql(self, query: str, *parameters: Any) -> pa.Table:
        """Return the result of `query`, with `parameters` bound to its ? placeholders."""
        return sql(query, self, parameters=parameters)

    def connect(self) -> duckdb.DuckDBPyConnection:
        """Return a DuckDB connection in which every view is defined."""
        return connect([self])

    def best(self, *, finished: bool = False) -> Trajectory:
        """Return the shortest trajectory with the top score.

        If `finished` is set or the run is episodic, only complete episodes are considered.
        """
        commit = reader.open_commit(self.folder)
        tree = read_tree(commit)
        return build_trajectory(commit, tree, self._find_best_node(commit, tree, finished))

    def trajectory(self, node: int) -> Trajectory:
        """Return the trajectory from reset to `node`."""
        commit = reader.open_commit(self.folder)
        return build_trajectory(commit, read_tree(commit), node)

    def _find_best_node(self, commit: reader.Commit, tree: Tree, finished: bool) -> int:
        if not tree.results:
            raise GxError(f"{self.folder} has committed no results yet. Let it run for longer.")
        if get_algorithm(commit.manifest).episodic or (tree.get_best_node() and not finished):
            return tree.get_best_node()
        cells = read_cells(commit)
        terminal_nodes = cells.filter(pc.equal(cells["cell_kind"], TERMINAL))["node"].to_pylist()
        if finished and not terminal_nodes:
            raise GxError(
                f"No episode of {self.folder} has finished yet. Search longer, or leave out --finished."
            )
        if not finished:
            fallback = (
                "the best finished episode" if terminal_nodes else "the start, since no episode has finished"
            )
            logger.warning("Nothing in %s scores above the start state. Taking %s.", self.folder, fallback)
        return int(terminal_nodes[0]) if terminal_nodes else 0


def sql(query: str, *runs: Run | PathArgument, parameters: Sequence[Any] = ()) -> pa.Table:
    """Return the result of `query` over `runs`. Each view's `run` column identifies the run."""
    from gxstore.analysis.sql import fetch_table

    return fetch_table(connect(runs, query), query, parameters)


def connect(runs: Iterable[Run | PathArgument], query: str | None = None) -> duckdb.DuckDBPyConnection:
    from gxstore.analysis import sql

    sources = {}
    for name, run in open_runs(runs).items():
        was_locked = is_locked(run.folder)
        commit = reader.open_commit(run.folder)
        sources[name] = sql.Source(
            commit, describe_run(commit.manifest, was_locked), partial(read_cells, commit)
        )
    return sql.connect(sources, query)


def open_runs(runs: Iterable[Run | PathArgument]) -> dict[str, Run]:
    """Return the runs by directory name or, if two names are equal, by path."""
    runs_by_path = {run.folder.resolve(): run for source in runs for run in _expand_runs(source)}
    if not runs_by_path:
        raise GxError("Name at least one run directory.")
    runs_by_name = {path.name: run for path, run in runs_by_path.items()}
    return (
        runs_by_name
        if len(runs_by_name) == len(runs_by_path)
        else {str(run.folder): run for run in runs_by_path.values()}
    )


def _expand_runs(source: Run | PathArgument) -> list[Run]:
    """Return the run that `source` names or, for a sweep directory, its runs."""
    if isinstance(source, Run):
        return [source]
    children = (
        [] if manifests.is_run(Path(source)) else sorted(filter(manifests.is_run, Path(source).glob("*/")))
    )
    return [Run(directory) for directory in children or [Path(source)]]


def get_metrics(manifest: Manifest) -> dict[str, Any]:
    """Return the committed metrics or, if there are none yet, those of an empty run."""
    spec = get_algorithm(manifest)
    return (
        manifest.figures
        or spec.create_algorithm(spec.settings.load(manifest.settings), {}, None).get_metrics()
    )


def read_cells(commit: reader.Commit) -> pa.Table:
    """Return the archive, which is empty for a kind of run that has none."""
    spec = get_algorithm(commit.manifest)
    tables = {} if spec.episodic else load_projection(spec, commit).algorithm.to_snapshot()
    return tables["cells"] if "cells" in tables else Archive().to_table()


def build_trajectory(commit: reader.Commit, tree: Tree, node: int) -> Trajectory:
    settings = commit.manifest.settings
    game = settings["game"]
    atari_kwargs = games.get_atari_kwargs(settings["frame_skip"], settings["max_episode_frames"])
    return Trajectory(
        env_id=games.get_env_id(game),
        env_kwargs=atari_kwargs if games.is_atari(game) else settings["env_kwargs"] or {},
        seed=settings.get("env_seed", games.SEED),
        actions=tree.get_actions(node),
        score=tree.get_score(node),
        source={
            "run": commit.directory.resolve().name,
            "digest": commit.manifest.position.digest,
            "node": node,
        },
    )


def _get_lifecycle_fields(manifest: Manifest, has_writer: bool) -> dict[str, Any]:
    is_killed = manifest.state == "running" and not has_writer
    return {
        "state": "killed" if is_killed else manifest.state,
        "reason": "its process ended without a closing commit" if is_killed else manifest.reason,
        "digest": manifest.position.digest,
        "seconds": manifest.position.seconds,
    }


def describe_run(manifest: Manifest, has_writer: bool) -> dict[str, Any]:
    """Return the run's row of the `runs` view. `has_writer` is whether a process holds the writer lock."""
    metrics = get_metrics(manifest)
    progress = {
        "frames_done": metrics["frames"],
        "cell_count": metrics.get("cells"),
        "best_score": metrics["best_score"],
    }
    settings = {
        name: json.dumps(value) if isinstance(value, dict) else value
        for name, value in manifest.settings.items()
    }
    return {"kind": manifest.kind, **settings, **_get_lifecycle_fields(manifest, has_writer), **progress}
