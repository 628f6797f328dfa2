"""Repair of a run: the valid prefix of its log is kept, and everything else is rebuilt from it."""

import re
from pathlib import Path
from typing import NamedTuple

from gxstore.engine.projection import load_projection
from gxstore.engine.recorder import Recorder, get_compatible_states
from gxstore.engine.simulator_bundle import create_bundle
from gxstore.errors import DamageError
from gxstore.maintenance.verify import Problem, verify
from gxstore.progress import ProgressCallback, ignore_progress
from gxstore.runs import directories
from gxstore.runs.registry import get_algorithm
from gxstore.runs.run import PathArgument
from gxstore.schemas.manifest import CHUNK_ROWS, Manifest, Position, Segment, StateArray, get_weights_path
from gxstore.simulators.user_code import Code
from gxstore.store import chunks, disk, files, reader
from gxstore.store.rows import get_format
from gxstore.store.usage import list_file_sizes
from gxstore.store.writer import Writer, get_file_hashes

QUARANTINE_DIRECTORY = "set-aside"


class Repair(NamedTuple):
    """The problems before (`found`) and after (`remaining`), and the directory of quarantined files."""

    found: list[Problem]
    remaining: list[Problem]
    # The frames that a resume must repeat.
    frames_lost: int = 0
    set_aside: Path | None = None


def repair(
    folder: PathArgument,
    *,
    all_nodes: bool = False,
    simulator: Code | None = None,
    watcher: ProgressCallback = ignore_progress,
) -> Repair:
    """Verify a run and repair its corrupt files. Replaced and dropped files are copied to `set-aside/`."""
    path = Path(folder)
    with directories.open_writer(path) as writer:
        found = verify(path, all_nodes=all_nodes, simulator=simulator, watcher=watcher)
        corrupt_paths = {problem.path for problem in found if problem.path}
        if not corrupt_paths:
            return Repair(found, found)
        original = writer.committed
        spec = get_algorithm(writer.committed)
        bundle = create_bundle(spec.settings.load(original.settings), simulator)
        repaired = _select_valid_log(path, original, corrupt_paths)
        projection = load_projection(spec, reader.Commit(path, repaired), {}, watcher)
        array = _select_valid_states(
            get_compatible_states(original.states, bundle), corrupt_paths, projection.algorithm.node_count
        )
        metrics = projection.algorithm.get_metrics()
        repaired = repaired.model_copy(
            update={"states": array, "position": projection.get_position(), "figures": metrics}
        )
        if repaired.position.rows < original.position.rows:
            repaired = repaired.model_copy(
                update={"state": "stopped", "reason": "a repair cut its log short"}
            )
        quarantine_directory = _quarantine_files(path, repaired)
        writer = Writer(path, repaired)
        if array.rows:
            writer.write_array_metadata()
        writer.acquire_ownership()
        recorder = Recorder(writer, projection, bundle, watcher)
        recorder.load_states()
        recorder.commit(closing=True)
        remaining = verify(path, all_nodes=all_nodes, simulator=simulator, watcher=watcher)
        return Repair(
            found, remaining, original.figures.get("frames", 0) - metrics["frames"], quarantine_directory
        )


def _select_valid_log(directory: Path, manifest: Manifest, corrupt_paths: set[str]) -> Manifest:
    """Return `manifest` with the longest chain of valid segments, and without its corrupt files.

    The chain may use segments that no manifest lists, as in a copy of a live run.
    """
    names = (re.fullmatch(r"(\d+)-(\d+)-(\w+)\.arrow", path.name) for path in directory.glob("log/*"))
    candidates = [Segment(start=int(name[1]), stop=int(name[2]), hash=name[3]) for name in names if name]
    named_paths = {segment.path for segment in manifest.segments}
    chains: dict[int, list[Segment]] = {0: []}
    for segment in sorted(candidates, key=lambda segment: (segment.start, segment.path not in named_paths)):
        if (
            segment.start in chains
            and segment.stop <= manifest.position.rows
            and (verified := _verify_segment(directory, manifest, segment))
        ):
            chains.setdefault(segment.stop, [*chains[segment.start], verified])
    rows = max(chains)
    snapshot = manifest.snapshot
    if snapshot and (
        snapshot.position.rows > rows or corrupt_paths & {snapshot.get_path(name) for name in snapshot.tables}
    ):
        snapshot = None
    weights = {
        name: value for name, value in manifest.weights.items() if get_weights_path(name) not in corrupt_paths
    }
    return manifest.model_copy(
        update={
            "segments": chains[rows],
            "snapshot": snapshot,
            "position": Position(rows=rows),
            "weights": weights,
            "journal": [],
        }
    )


def _verify_segment(directory: Path, manifest: Manifest, segment: Segment) -> Segment | None:
    """Return `segment` with the format of its file, or None if the file is corrupt."""
    try:
        data = files.read_verified(directory, segment.path, segment.hash, manifest.id)
    except DamageError:
        return None
    return segment.model_copy(update={"format": get_format(files.decode_table(data))})


def _select_valid_states(array: StateArray, corrupt_paths: set[str], node_count: int) -> StateArray:
    """Return `array` cut to full chunks below `node_count`, with the corrupt ones marked for rebuilding."""
    chunk_count = min(array.rows, node_count) // CHUNK_ROWS
    hashes = [
        "" if chunks.get_chunk_path(index) in corrupt_paths else array.chunks[index]
        for index in range(chunk_count)
    ]
    return array.model_copy(update={"chunks": hashes, "rows": chunk_count * CHUNK_ROWS})


def _quarantine_files(directory: Path, repaired: Manifest) -> Path:
    """Copy every file of the store that `repaired` does not list, and return the copies' directory."""
    quarantine_directory = directory / QUARANTINE_DIRECTORY / f"commit-{repaired.commit}"
    retained_paths = get_file_hashes(repaired)
    for part, path, _ in list(list_file_sizes(directory)):
        if part != "other" and path not in retained_paths:
            disk.write_file(quarantine_directory / f"{path}.kept", (directory / path).read_bytes())
    return quarantine_directory
