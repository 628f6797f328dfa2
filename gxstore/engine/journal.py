"""Partial results of the transaction in progress, stored at each commit so that they survive a stop.

A long transaction, such as a calibration or a training iteration, has no event until it ends. Its tasks are
pure, so the journal is a cache keyed by their content: a missing entry costs time, and never changes the
events.
"""

from typing import Any

import xxhash

from gxstore.engine.settings import Role, Settings
from gxstore.schemas.manifest import get_journal_path
from gxstore.store import files
from gxstore.store.plain_data import decode_data, encode_data
from gxstore.store.writer import Writer


class Journal:
    """Keys and values are plain data and numeric arrays. Tuples are read back from disk as lists."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._unwritten: list[tuple[object, Any]] = []
        self._values: dict[str, Any] = {}
        # By key digest, the hash of the file that holds the latest value.
        self._file_hashes: dict[str, str] = {}
        manifest = writer.committed
        for file_hash in manifest.journal:
            data = files.read_verified(writer.directory, get_journal_path(file_hash), file_hash, manifest.id)
            entries = decode_data(data)
            self._values |= entries
            self._file_hashes |= dict.fromkeys(entries, file_hash)

    def get(self, key: object) -> Any | None:
        """Return the value that an earlier invocation stored under `key`, or None."""
        return self._values.get(_hash_key(key)) if self._values else None

    def put(self, key: object, value: Any) -> None:
        """Store `value` at the next commit. Nothing is encoded if the transaction ends before then."""
        self._unwritten.append((key, value))

    def clear(self) -> None:
        self._unwritten.clear()
        self._values.clear()
        self._file_hashes.clear()

    def write(self) -> None:
        """Add the new entries to the writer's draft, and drop the files whose entries are all superseded."""
        file_hashes = list(self._writer.draft.journal)
        if self._unwritten:
            entries = {_hash_key(key): value for key, value in self._unwritten}
            file_hash = self._writer.write_journal(encode_data(entries))
            self._file_hashes |= dict.fromkeys(entries, file_hash)
            self._unwritten.clear()
            file_hashes.append(file_hash)
        live_hashes = set(self._file_hashes.values())
        self._writer.update(journal=[file_hash for file_hash in file_hashes if file_hash in live_hashes])


def _hash_key(key: object) -> str:
    return xxhash.xxh3_128_hexdigest(encode_data([type(key).__name__, key], _convert_settings))


def _convert_settings(value: object) -> object:
    return value.get_values(Role.HISTORY) if isinstance(value, Settings) else value
