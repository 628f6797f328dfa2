"""Compaction of a stopped run, which changes neither its events nor its digest."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from gxstore.engine.projection import load_projection
from gxstore.progress import ProgressCallback, ignore_progress, track_progress
from gxstore.runs import directories
from gxstore.runs.registry import get_algorithm
from gxstore.runs.run import PathArgument
from gxstore.schemas.manifest import CHUNK_ROWS
from gxstore.store import chunks, reader
from gxstore.store.usage import measure_disk_usage
from gxstore.store.writer import Writer
from gxstore.trajectories.tree import read_tree

SEGMENT_ROWS = 524_288
# A crash costs the rebuilding of at most CHUNKS_PER_COMMIT chunks.
CHUNKS_PER_COMMIT = 32


class Compaction(NamedTuple):
    bytes_before: int
    bytes_after: int


def compact(folder: PathArgument, *, watcher: ProgressCallback = ignore_progress) -> Compaction:
    """Merge the log's segments, and drop the states that no later transaction starts from."""
    directory = Path(folder)
    with directories.open_writer(directory) as writer:
        bytes_before = measure_disk_usage(directory).total()
        commit = reader.Commit(directory, writer.committed)
        reader.check_chunks(directory, writer.committed)
        algorithm = load_projection(get_algorithm(commit.manifest), commit, None, watcher).algorithm
        parents = read_tree(commit).parents
        is_needed = np.zeros(len(parents) + CHUNK_ROWS, bool)
        is_needed[list(algorithm.get_needed_nodes())] = True
        # A resume rebuilds the states after the last stored row from their parents' states.
        is_needed[parents[commit.manifest.states.rows :]] = True
        writer.acquire_ownership()
        _merge_segments(writer, watcher)
        _drop_states(writer, is_needed, watcher)
        return Compaction(bytes_before, measure_disk_usage(directory).total())


def _merge_segments(writer: Writer, progress_callback: ProgressCallback) -> None:
    groups = [(segment.start // SEGMENT_ROWS, segment.format) for segment in writer.draft.segments]
    distinct_groups = sorted(set(groups))
    for first_index, group in enumerate(
        track_progress(distinct_groups, "Merging segments", len(distinct_groups), progress_callback)
    ):
        if groups.count(group) > 1:
            writer.merge_segments(first_index, first_index + groups.count(group))
            writer.commit()


def _drop_states(writer: Writer, is_needed: np.ndarray, progress_callback: ProgressCallback) -> None:
    """Zero the row of each node for which `is_needed` is false."""
    array = writer.draft.states
    starts = range(0, len(array.chunks), CHUNKS_PER_COMMIT)
    for start in track_progress(starts, "Dropping states", len(starts), progress_callback):
        encoded = {}
        for index in range(start, start + CHUNKS_PER_COMMIT):
            chunk = reader.read_chunk(writer.directory, writer.draft, index)
            is_row_needed = is_needed[index * CHUNK_ROWS : (index + 1) * CHUNK_ROWS]
            if chunk is not None and chunk[~is_row_needed].any():
                encoded[index] = chunks.encode_chunk(chunk * is_row_needed[:, None])
        if encoded:
            writer.write_chunks(encoded, array.rows)
            writer.commit()
