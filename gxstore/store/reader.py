"""Reading of one commit of a run, isolated from concurrent writes."""

import logging
from collections.abc import Callable, Iterator
from itertools import repeat
from pathlib import Path

import pyarrow as pa

from gxstore.errors import DamageError
from gxstore.schemas.events.registry import Event
from gxstore.schemas.manifest import FORMAT, Manifest, get_weights_path
from gxstore.schemas.migrations import format_1_log
from gxstore.store import chunks, files, manifests, rows

logger = logging.getLogger("gxstore")


class Commit:
    """A manifest with its log and snapshot in memory and verified. States are verified as they are read."""

    def __init__(self, directory: Path, manifest: Manifest) -> None:
        self.directory = directory
        self.manifest = manifest
        self.segments = [self._read_file(segment.path, segment.hash) for segment in manifest.segments]
        snapshot = manifest.snapshot
        tables = snapshot.tables if snapshot else {}
        self._snapshot = {
            name: self._read_file(snapshot.get_path(name), tables[name]) for name in tables if snapshot
        }

    def read_tables(self, start: int = 0, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """Yield the log from row `start` on, one segment at a time, each in its stored format."""
        for segment, data in zip(self.manifest.segments, self.segments, strict=True):
            if segment.stop > start:
                yield files.decode_table(data, columns).slice(max(start - segment.start, 0))

    def read_events(self, start: int = 0) -> Iterator[Event]:
        """Yield the event of each row from `start` on, converted to the current format."""
        for table in self.read_tables(start):
            yield from _decode_events(table)

    def read_entries(self, start: int = 0) -> Iterator[tuple[Event, bytes | None]]:
        """Yield each event from row `start` on, with its digest input if the row has an earlier format."""
        for table in self.read_tables(start):
            is_current = rows.get_format(table) == FORMAT
            digest_inputs = repeat(None) if is_current else format_1_log.iterate_digest_inputs(table)
            yield from zip(_decode_events(table), digest_inputs, strict=False)

    def read_snapshot(self) -> dict[str, pa.Table]:
        return {name: files.decode_table(data) for name, data in self._snapshot.items()}

    def _read_file(self, path: str, expected_hash: str) -> pa.Buffer:
        return files.read_verified(self.directory, path, expected_hash, self.manifest.id)


def _decode_events(table: pa.Table) -> Iterator[Event]:
    return rows.to_events(table if rows.get_format(table) == FORMAT else format_1_log.convert_table(table))


def open_commit(directory: Path) -> Commit:
    return read_newest_commit(directory, lambda manifest: Commit(directory, manifest))


def read_newest_commit[Result](directory: Path, read: Callable[[Manifest], Result]) -> Result:
    """Return `read(manifest)`. A DamageError is retried if a newer commit may have replaced the file."""
    manifest, corrupt_paths = manifests.read_newest_manifest(directory)
    for path in corrupt_paths:
        logger.warning("%s", DamageError(directory, f"{path} is corrupt, so its other copy is used"))
    while True:
        try:
            return read(manifest)
        except DamageError:
            previous = manifest
            manifest = manifests.read_newest_manifest(directory)[0]
            if manifest.commit == previous.commit:
                raise


def read_weights(directory: Path, manifest: Manifest, name: str) -> bytes:
    return bytes(files.read_verified(directory, get_weights_path(name), manifest.weights[name], manifest.id))


def read_chunk_file(directory: Path, manifest: Manifest, index: int) -> pa.Buffer:
    return files.read_verified(
        directory, chunks.get_chunk_path(index), manifest.states.chunks[index], manifest.id
    )


def check_chunks(directory: Path, manifest: Manifest) -> None:
    """Raise DamageError if a chunk of states is missing or corrupt."""
    for index, chunk_hash in enumerate(manifest.states.chunks):
        if chunk_hash:
            read_chunk_file(directory, manifest, index)


def read_chunk(directory: Path, manifest: Manifest, index: int) -> chunks.Chunk | None:
    """Return the chunk of states at `index`, or None if the commit does not have it."""
    hashes = manifest.states.chunks
    if index >= len(hashes) or not hashes[index]:
        return None
    return chunks.decode_chunk(bytes(read_chunk_file(directory, manifest, index)), manifest.states.width)
