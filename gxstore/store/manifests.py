"""Publishing and finding commits.

Each manifest is stored twice: in `commits/<number>/`, which only one writer can create, and at the top of the
run directory.
"""

import json
from pathlib import Path
from typing import Any

import xxhash

from gxstore.errors import GxError
from gxstore.schemas.manifest import FORMAT, Manifest
from gxstore.schemas.migrations.format_1_manifest import convert_manifest
from gxstore.store import disk
from gxstore.store.lock import create_second_writer_error

MANIFEST = "manifest.json"
COMMITS = "commits"


def is_run(directory: Path) -> bool:
    return (directory / MANIFEST).is_file() or bool(list_commit_numbers(directory))


def list_commit_numbers(directory: Path) -> list[int]:
    return sorted(int(entry.name) for entry in directory.glob(f"{COMMITS}/{'[0-9]' * 12}"))


def get_commit_path(number: int) -> str:
    return f"{COMMITS}/{number:012}/{MANIFEST}"


def publish(directory: Path, manifest: Manifest) -> None:
    """Write both copies of `manifest`. Raises GxError if another writer has committed in the meantime."""
    data = _add_checksum(manifest.model_dump_json().encode()[1:])
    created = disk.create_directory_with_file(directory / get_commit_path(manifest.commit), data)
    # Old numbers are deleted, so a writer that was overtaken long ago can create one again.
    if not created or list_commit_numbers(directory)[-1] != manifest.commit:
        raise create_second_writer_error(directory)
    disk.write_file(directory / MANIFEST, data)


def read_newest_manifest(directory: Path) -> tuple[Manifest, list[str]]:
    """Return the newest valid manifest, and the relative paths of its corrupt or missing copies."""
    if not is_run(directory):
        problem = "holds no run" if directory.exists() else "does not exist"
        raise GxError(f"{directory} {problem}. Name a directory that `gxstore run` made.")
    while True:
        numbers = list_commit_numbers(directory)
        copies = {
            path: _read_manifest(directory / path) for path in (MANIFEST, *map(get_commit_path, numbers[-1:]))
        }
        if list_commit_numbers(directory)[-1:] == numbers[-1:]:
            break
    valid_copies = [manifest for manifest in copies.values() if manifest]
    if not valid_copies:
        for path in copies:  # A later format may use another checksum.
            _check_format_version(directory / path, _parse_json(directory / path)[1])
        raise GxError(
            f"{directory} is no gxstore run, or both copies of its manifest are damaged. Use a backup."
        )
    if (
        len({copy.id for copy in valid_copies}) > 1
    ):  # One copy is from another run, whose segments are absent.
        valid_copies = [
            max(
                valid_copies,
                key=lambda copy: sum((directory / segment.path).exists() for segment in copy.segments),
            )
        ]
    newest = max(valid_copies, key=lambda copy: copy.commit)
    return newest, _list_corrupt_copies(newest, copies)


def _list_corrupt_copies(newest: Manifest, copies: dict[str, Manifest | None]) -> list[str]:
    corrupt_paths = [path for path, copy in copies.items() if copy is None or copy.id != newest.id]
    numbered_path = max(copies.keys() - {MANIFEST}, default="")
    if numbered_path != get_commit_path(newest.commit) and numbered_path not in corrupt_paths:
        corrupt_paths.append(max(numbered_path, get_commit_path(newest.commit)))
    # A crash in the very first commit leaves the numbered copy alone.
    return corrupt_paths if newest.segments or newest.state != "running" else []


def _add_checksum(body: bytes) -> bytes:
    return b'{"checksum":"%s",%s' % (xxhash.xxh3_64_hexdigest(body).encode(), body)


def _read_manifest(path: Path) -> Manifest | None:
    """Return the manifest at `path` in the current format, or None if it is missing or corrupt."""
    data, fields = _parse_json(path)
    if data != _add_checksum(data.partition(b",")[2]):
        return None
    _check_format_version(path, fields)
    return Manifest.model_validate(convert_manifest(fields) if fields["format"] == 1 else fields)


def _parse_json(path: Path) -> tuple[bytes, dict[str, Any]]:
    try:
        data = bytes(disk.read_file(path))
        return data, dict(json.loads(data))
    except FileNotFoundError, ValueError, TypeError, RecursionError:
        return b"", {}


def _check_format_version(path: Path, fields: dict[str, Any]) -> None:
    if isinstance(version := fields.get("format"), int) and version > FORMAT:
        raise GxError(
            f"{path} has format version {version}, and this gxstore reads up to {FORMAT}. Upgrade it."
        )
