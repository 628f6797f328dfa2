"""File access that is safe on shared filesystems. A write that has returned survives a power cut."""

import errno
import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

PARTIAL = ".partial"
MAX_READ_ATTEMPTS = 5
UNSUPPORTED_ERRORS = {errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.ENOTTY}


def read_file(path: Path) -> pa.Buffer:
    """Copy a file into memory. Raises FileNotFoundError if it has been deleted.

    On NFS, a file that another client deletes or replaces gives ESTALE, so `path` is then opened again.
    A memory map would give SIGBUS instead, at any later access.
    """
    for _ in range(MAX_READ_ATTEMPTS):
        with suppress_errors(errno.ESTALE), pa.OSFile(str(path)) as file:
            return file.read_buffer()
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ESTALE), str(path))


@contextmanager
def suppress_errors(*error_numbers: int) -> Iterator[None]:
    """Suppress an OSError whose errno is among `error_numbers`."""
    try:
        yield
    except OSError as error:
        if error.errno not in error_numbers:
            raise


def make_directory(path: Path) -> None:
    if not path.is_dir():
        make_directory(path.parent)
        path.mkdir(exist_ok=True)
        sync_directory(path.parent)


def write_file(path: Path, data: bytes) -> None:
    """Create or replace `path` atomically and durably."""
    make_directory(path.parent)
    temporary_path = _create_temporary_path(path)
    try:
        _write_and_sync(temporary_path, data)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
    sync_directory(path.parent)


def create_directory_with_file(path: Path, data: bytes) -> bool:
    """Create `path` and its parent directory atomically. Return False if `path` already exists.

    A rename never replaces a non-empty directory, so this is exclusive without locks or hard links.
    """
    make_directory(path.parent.parent)
    temporary_path = _create_temporary_path(path.parent)
    try:
        temporary_path.mkdir()
        _write_and_sync(temporary_path / path.name, data)
        sync_directory(temporary_path)
        temporary_path.rename(path.parent)
    except OSError:
        shutil.rmtree(temporary_path, ignore_errors=True)
        if path.exists():
            return False
        raise
    sync_directory(path.parent.parent)
    return True


def remove_path(path: Path) -> None:
    """Remove a file or a tree without fsync. If a power cut restores it, the next writer removes it."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def sync_directory(path: Path) -> None:
    """Make the entries of `path` durable. Some network and FUSE filesystems have no such operation."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with suppress_errors(*UNSUPPORTED_ERRORS):
            _sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def _sync_descriptor(descriptor: int) -> None:
    """On macOS only F_FULLFSYNC flushes the drive's cache, and not every filesystem there implements it."""
    if hasattr(fcntl, "F_FULLFSYNC"):
        with suppress_errors(*UNSUPPORTED_ERRORS):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _create_temporary_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.{secrets.token_hex(4)}{PARTIAL}")


def _write_and_sync(path: Path, data: bytes) -> None:
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        _sync_descriptor(file.fileno())
