"""Output files, which must be outside every run directory."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gxstore.errors import GxError
from gxstore.store.manifests import is_run


def require_outside_run(path: Path) -> None:
    """Refuse an output path that is below a run directory, also through a symbolic link."""
    for directory in {*path.resolve().parents, path.parent.resolve(), *path.parent.resolve().parents}:
        if is_run(directory):
            raise GxError(f"{path} is inside the run {directory}. Choose a path outside it.")


def check_output(path: Path, overwrite: bool) -> None:
    require_outside_run(path)
    if path.is_dir():
        raise GxError(f"{path} is a directory, which is never replaced. Choose another name.")
    if path.exists() and not overwrite:
        raise GxError(f"{path} exists. Choose another name, or pass --overwrite.")


@contextmanager
def open_atomic_output(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` only if the block completes."""
    check_output(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".gxstore-", dir=path.parent) as temporary_directory:
        yield Path(temporary_directory, path.name)
        check_output(path, overwrite)
        Path(temporary_directory, path.name).replace(path)


def write_output(path: Path, data: bytes, overwrite: bool) -> None:
    with open_atomic_output(path, overwrite) as temporary_path:
        temporary_path.write_bytes(data)
