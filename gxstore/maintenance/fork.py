"""Forks: new runs that share a prefix of another run's log."""

from pathlib import Path
from typing import Any

import numpy as np

from gxstore.engine.behavior_check import check_behavior
from gxstore.engine.projection import Projection
from gxstore.engine.settings import Role, format_setting_name, parse_count_flag
from gxstore.engine.signals import capture_stop_signals
from gxstore.engine.simulator_bundle import create_search_bundle
from gxstore.engine.watchdog import watch_startup
from gxstore.errors import GxError, Interrupted
from gxstore.progress import Progress, ProgressCallback, ignore_progress
from gxstore.runs import directories
from gxstore.runs.registry import get_algorithm
from gxstore.runs.run import PathArgument, Run
from gxstore.runs.start import merge_config, search
from gxstore.schemas.manifest import CHUNK_ROWS, ForkPoint
from gxstore.simulators.user_code import Code, UserCode
from gxstore.store import reader
from gxstore.store.writer import Writer


def fork(
    folder: PathArgument,
    *,
    at_frames: int | str,
    out: PathArgument,
    simulator: Code | None = None,
    config: PathArgument | None = None,
    watcher: ProgressCallback = ignore_progress,
    **settings: Any,
) -> Run:
    """Copy a run up to the transaction that reaches `at_frames`, and continue it with `settings` applied."""
    commit = reader.open_commit(Path(folder))
    original = commit.manifest
    spec = get_algorithm(commit.manifest)
    changes = merge_config(config, settings)
    stored = spec.settings.load(original.settings)
    requested = stored.apply_changes(changes)
    for name in stored.diff_history_settings(requested).keys() & stored.get_fixed_names():
        raise GxError(
            f"A fork cannot change {format_setting_name(name)}, which the log depends on. Start a new run."
        )
    directories.require_empty_directory(Path(out))
    with capture_stop_signals() as signals, watch_startup(Path(out), signals, requested.max_seconds):
        bundle = create_search_bundle(requested, simulator, changes)
        check_behavior(spec, commit, bundle)
    if signals:
        raise Interrupted(Path(out), "the same command")
    projection = _fold_until(commit, at_frames, bundle.code, watcher)
    fork_point = ForkPoint(
        run=str(commit.directory),
        events=projection.events,
        frames=projection.algorithm.frames,
        digest=projection.get_position().digest,
        settings=projection.settings.model_dump(),
    )
    earlier_origins = [origin for origin in original.origins if origin.events <= fork_point.events]
    later_origins = original.origins[len(earlier_origins) :]
    # User code must be named again to be imported, which is not a request to change it.
    repeated_names = {"game", *stored.get_code_names()} - stored.diff_history_settings(requested).keys()
    if any(spec.settings.get_role(name) is Role.HISTORY for name in changes.keys() - repeated_names):
        requested = projection.settings.apply_changes(stored.get_values(Role.LIMIT) | changes)
        later_origins = []
    fields = {
        "kind": spec.name,
        "settings": requested.model_dump(),
        "origins": [*earlier_origins, fork_point, *later_origins],
        "initial_versions": original.initial_versions,
    }
    with capture_stop_signals() as signals, directories.create_run(Path(out), **fields) as writer:
        _copy_log(commit, projection, writer)
        _copy_states(commit, projection, writer)
        for name in original.weights.keys() & projection.algorithm.get_needed_weights():
            writer.write_weights(name, reader.read_weights(commit.directory, original, name))
        writer.commit(position=projection.get_position(), figures=projection.algorithm.get_metrics())
        return search(spec, requested, bundle, writer, watcher, signals)


def _fold_until(
    commit: reader.Commit, at_frames: int | str, code: UserCode, progress_callback: ProgressCallback
) -> Projection:
    """Return the projection after the first event at which the run has at least `at_frames` frames."""
    available_frames = commit.manifest.figures.get("frames", 0)
    frames = parse_count_flag(at_frames, "--at-frames")
    if not 0 <= frames <= available_frames:
        raise GxError(f"{commit.directory} has {available_frames:,} frames. Give --at-frames from 0 to that.")
    projection = Projection(get_algorithm(commit.manifest), commit.manifest, code)
    for event, digest_input in commit.read_entries():
        if projection.algorithm.frames >= frames:
            break
        projection.apply(event, digest_input)
        if projection.rows % 4096 == 0:
            progress_callback(Progress("Reading the log", projection.algorithm.frames, frames))
    return projection


def _copy_log(commit: reader.Commit, projection: Projection, writer: Writer) -> None:
    for segment, table in zip(commit.manifest.segments, commit.read_tables(), strict=True):
        if segment.start >= projection.rows:
            break
        writer.append(table.slice(0, projection.rows - segment.start))
    writer.write_snapshot(projection.algorithm.to_snapshot(), projection.get_position(), projection.versions)


def _copy_states(commit: reader.Commit, projection: Projection, writer: Writer) -> None:
    """Copy the full chunks that have all their needed states. The driver rebuilds the others."""
    array = commit.manifest.states
    needed_nodes = np.unique(projection.algorithm.get_needed_nodes())
    writer.update(states=array.model_copy(update={"rows": 0, "chunks": []}))
    for index in range(min(projection.algorithm.node_count, array.rows) // CHUNK_ROWS):
        start = index * CHUNK_ROWS
        rows = (
            needed_nodes[needed_nodes.searchsorted(start) : needed_nodes.searchsorted(start + CHUNK_ROWS)]
            - start
        )
        chunk = reader.read_chunk(commit.directory, commit.manifest, index)
        if chunk is not None and chunk[rows].any(axis=1).all():
            writer.write_chunks(
                {index: bytes(reader.read_chunk_file(commit.directory, commit.manifest, index))},
                start + CHUNK_ROWS,
            )
