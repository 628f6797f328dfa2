"""Writing of a run: new files first, then the manifest that lists them, then removal of replaced files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from gxstore.schemas.manifest import (
    FORMAT,
    Manifest,
    Position,
    Segment,
    Snapshot,
    Versions,
    get_journal_path,
    get_weights_path,
)
from gxstore.store import chunks, disk, files, manifests
from gxstore.store.lock import create_second_writer_error
from gxstore.store.rows import get_format

LOG_COMPRESSION = 9
MERGE_WIDTH = 8
# A segment this long is never merged again, which bounds the pause that a merge can cause.
FULL_SEGMENT_ROWS = 32_768


class Writer:
    """Changes accumulate in `draft` until `commit` publishes it. The caller holds the directory's lock."""

    def __init__(self, directory: Path, manifest: Manifest) -> None:
        self.directory = directory
        self.committed = manifest
        self.draft = manifest
        self._written_paths: set[str] = set()
        self._commit_number = max([manifest.commit, *manifests.list_commit_numbers(directory)[-1:]])

    def acquire_ownership(self, **changes: Any) -> None:
        """Commit `changes`, which fences any other writer, and remove the orphan files of earlier ones."""
        orphan_files = self._find_orphan_files()
        self.commit(**changes)
        for path in orphan_files:
            disk.remove_path(path)

    def update(self, **changes: Any) -> None:
        self.draft = self.draft.model_copy(update=changes)

    def append(self, table: pa.Table) -> None:
        """Add `table` to the draft's log as one segment."""
        segments = self.draft.segments
        self.update(segments=[*segments, self._write_segment(table, segments[-1].stop if segments else 0)])

    def merge_segments(self, first: int, stop: int) -> None:
        """Replace the draft's segments with indices `first` to `stop` - 1 by one segment."""
        segments = list(self.draft.segments)
        tables = [
            files.decode_table(files.read_verified(self.directory, segment.path, segment.hash, self.draft.id))
            for segment in segments[first:stop]
        ]
        merged = pa.concat_tables(tables, promote_options="default")
        segments[first:stop] = [self._write_segment(merged, segments[first].start)]
        self.update(segments=segments)

    def merge_small_segments(self) -> None:
        """Merge the last segments once none has over a quarter of their rows, to bound rewrites."""
        sizes = [segment.stop - segment.start for segment in self.draft.segments if segment.format == FORMAT]
        total = 0
        largest = 0
        for width, size in enumerate(reversed(sizes), start=1):
            if size >= FULL_SEGMENT_ROWS:
                return
            total += size
            largest = max(largest, size)
            if width >= MERGE_WIDTH and total >= 4 * largest:
                self.merge_segments(len(self.draft.segments) - width, len(self.draft.segments))
                return

    def write_snapshot(self, tables: Mapping[str, pa.Table], position: Position, versions: Versions) -> None:
        encoded = {name: files.encode_table(table) for name, table in tables.items()}
        hashes = {name: files.compute_hash(data, self.draft.id) for name, data in encoded.items()}
        snapshot = Snapshot(position=position, tables=hashes, versions=versions)
        for name, data in encoded.items():
            self._write_file(snapshot.get_path(name), data)
        self.update(snapshot=snapshot)

    def write_weights(self, name: str, data: bytes) -> None:
        self._write_file(get_weights_path(name), data)
        self.update(weights=self.draft.weights | {name: files.compute_hash(data, self.draft.id)})

    def write_journal(self, data: bytes) -> str:
        """Write one journal file, and return its hash."""
        file_hash = files.compute_hash(data, self.draft.id)
        self._write_file(get_journal_path(file_hash), data)
        return file_hash

    def write_chunks(self, encoded: Mapping[int, bytes], row_count: int) -> None:
        """Write the `encoded` chunks, by index, and extend the array to at least `row_count` rows."""
        if manifests.list_commit_numbers(self.directory)[-1] != self._commit_number:
            raise create_second_writer_error(self.directory)
        self._release_chunks(set(encoded))
        array = self.draft.states
        hashes = array.chunks + [""] * (max(encoded) + 1 - len(array.chunks))
        for index, data in encoded.items():
            disk.write_file(self.directory / chunks.get_chunk_path(index), data)
            hashes[index] = files.compute_hash(data, self.draft.id)
        self.update(states=array.model_copy(update={"chunks": hashes, "rows": max(row_count, array.rows)}))
        self.write_array_metadata()

    def write_array_metadata(self) -> None:
        disk.write_file(
            self.directory / chunks.METADATA,
            chunks.encode_metadata(self.draft.states.rows, self.draft.states.width, self.draft.id),
        )

    def commit(self, **changes: Any) -> None:
        self.update(**changes)
        replaced = self._written_paths.union(_get_immutable_file_hashes(self.committed)).difference(
            _get_immutable_file_hashes(self.draft)
        )
        self._publish(self.draft)
        self.draft = self.committed
        self._written_paths = set()
        for path in replaced:
            disk.remove_path(self.directory / path)

    def roll_back(self) -> None:
        """Discard the draft after a failure, and return to the newest commit on disk."""
        newest = manifests.read_newest_manifest(self.directory)[0]
        if newest.commit != self._commit_number:
            raise create_second_writer_error(self.directory)
        self.committed = newest
        self.draft = newest
        for path in self._find_orphan_files():
            disk.remove_path(path)

    def _publish(self, manifest: Manifest) -> None:
        previous = self.directory / manifests.get_commit_path(self._commit_number)
        manifest = manifest.model_copy(update={"commit": self._commit_number + 1})
        manifests.publish(self.directory, manifest)
        self.committed = manifest
        self._commit_number = manifest.commit
        disk.remove_path(previous.parent)

    def _release_chunks(self, indices: set[int]) -> None:
        """Commit a manifest without these chunks. Their paths are fixed, so this must precede overwriting."""
        array = self.committed.states
        hashes = ["" if index in indices else file_hash for index, file_hash in enumerate(array.chunks)]
        if hashes != array.chunks:
            self._publish(
                self.committed.model_copy(update={"states": array.model_copy(update={"chunks": hashes})})
            )

    def _write_segment(self, table: pa.Table, start: int) -> Segment:
        data = files.encode_table(table, LOG_COMPRESSION)
        segment = Segment(
            start=start,
            stop=start + len(table),
            hash=files.compute_hash(data, self.draft.id),
            format=get_format(table),
        )
        self._write_file(segment.path, data)
        return segment

    def _write_file(self, path: str, data: bytes) -> None:
        disk.write_file(self.directory / path, data)
        self._written_paths.add(path)

    def _find_orphan_files(self) -> set[Path]:
        """Return the paths that match the store's file patterns but are not in the commit."""
        referenced_paths = {
            *get_file_hashes(self.committed),
            str(Path(manifests.get_commit_path(self._commit_number)).parent),
        }
        patterns = (
            "log/*.arrow",
            "snapshot/*.arrow",
            get_weights_path("*"),
            get_journal_path("*"),
            f"{chunks.ARRAY}/c.*",
            f"{manifests.COMMITS}/[0-9]*",
        )
        partials = (f"{manifests.MANIFEST}.*{disk.PARTIAL}", f"*/*{disk.PARTIAL}")
        paths = {path for pattern in (*patterns, *partials) for path in self.directory.glob(pattern)}
        return {path for path in paths if str(path.relative_to(self.directory)) not in referenced_paths}


def get_file_hashes(manifest: Manifest) -> dict[str, str]:
    """Return the hash of every file of a commit, by relative path."""
    stored = {
        chunks.get_chunk_path(index): file_hash
        for index, file_hash in enumerate(manifest.states.chunks)
        if file_hash
    }
    return _get_immutable_file_hashes(manifest) | stored


def _get_immutable_file_hashes(manifest: Manifest) -> dict[str, str]:
    hashes = {segment.path: segment.hash for segment in manifest.segments}
    hashes |= {get_weights_path(name): file_hash for name, file_hash in manifest.weights.items()}
    hashes |= {get_journal_path(file_hash): file_hash for file_hash in manifest.journal}
    if snapshot := manifest.snapshot:
        hashes |= {snapshot.get_path(name): file_hash for name, file_hash in snapshot.tables.items()}
    return hashes
