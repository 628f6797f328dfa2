"""Choosing, creating and opening run directories."""

import logging
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from gxstore.errors import GxError, UserCodeError, format_command
from gxstore.schemas.manifest import Manifest
from gxstore.store import disk, manifests, reader
from gxstore.store.lock import LOCK, acquire_lock, create_second_writer_error
from gxstore.store.output import require_outside_run
from gxstore.store.writer import Writer

RUNS_DIRECTORY = Path("runs")
# A new run whose user code fails within this time does not block its output directory.
EARLY_FAILURE_SECONDS = 5.0
# The file that identifies the commit of such a failure.
EARLY_FAILURE_MARKER = "early-failure"

logger = logging.getLogger("gxstore")


def create_unused_directory(game: str) -> Path:
    """Create and return a new directory. mkdir is atomic, so concurrent runs get different ones."""
    require_outside_run(RUNS_DIRECTORY)
    name = re.sub(r"\W", "_", game.rpartition(":")[2])
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    disk.make_directory(RUNS_DIRECTORY)
    directory = RUNS_DIRECTORY / stem
    suffixes = count(2)
    while True:
        try:
            directory.mkdir()
        except FileExistsError:
            directory = RUNS_DIRECTORY / f"{stem}-{next(suffixes)}"
        else:
            disk.sync_directory(RUNS_DIRECTORY)
            return directory


def list_local_runs() -> list[Path]:
    """Return the runs up to two levels below the working directory, most recently committed first."""
    commit_directories = [*Path().glob(f"*/{manifests.COMMITS}"), *Path().glob(f"*/*/{manifests.COMMITS}")]
    commit_directories.sort(key=lambda commits: commits.stat().st_mtime_ns, reverse=True)
    return [commits.parent for commits in commit_directories if manifests.is_run(commits.parent)]


def find_latest_run() -> Path:
    if not (runs := list_local_runs()):
        raise GxError(
            f"There is no run here or in {RUNS_DIRECTORY}/. Name its directory: gxstore run --resume DIR"
        )
    return runs[0]


def find_latest_run_of(kind: str, game: str) -> Path | None:
    for directory in list_local_runs():
        manifest, *_ = manifests.read_newest_manifest(directory)
        if manifest.kind == kind and manifest.settings["game"] == game:
            return directory
    return None


def require_empty_directory(directory: Path) -> None:
    """Refuse an output directory that is inside a run, or has contents other than an early failure."""
    require_outside_run(directory)
    if _is_early_failure(directory):
        return
    if manifests.is_run(directory):
        raise GxError(
            f"{directory} holds a run. Choose another --out, "
            f"or `{format_command('run', '--resume', directory)}`."
        )
    if directory.is_file() or (
        directory.exists() and not all(map(_is_incomplete_start_entry, directory.iterdir()))
    ):
        raise GxError(f"{directory} holds other files. Choose a new or empty directory for --out.")


@contextmanager
def create_run(directory: Path, **fields: Any) -> Iterator[Writer]:
    """Commit a new manifest with `fields`, and yield its writer while holding the lock."""
    require_empty_directory(directory)
    if _is_early_failure(directory):
        if any(
            Path(fork_point.run).resolve() == directory.resolve() for fork_point in fields.get("origins", ())
        ):
            raise GxError(f"{directory} is the run that is being forked. Choose another --out.")
        _rename_early_failure(directory)
    disk.make_directory(directory.resolve())
    with acquire_lock(directory):
        if manifests.is_run(directory):
            raise create_second_writer_error(directory)
        writer = Writer(directory, Manifest(id=secrets.token_hex(8), **fields))
        writer.commit()
        start_time = time.monotonic()
        try:
            yield writer
        except UserCodeError:
            manifest = writer.committed
            if not manifest.figures.get("frames") or time.monotonic() - start_time < EARLY_FAILURE_SECONDS:
                disk.write_file(directory / EARLY_FAILURE_MARKER, _identify_commit(manifest))
            raise


@contextmanager
def open_writer(directory: Path) -> Iterator[Writer]:
    manifests.read_newest_manifest(directory)  # Leave no lock file in a directory that is not a run.
    with acquire_lock(directory):
        yield reader.read_newest_commit(directory, lambda manifest: Writer(directory, manifest))


def _identify_commit(manifest: Manifest) -> bytes:
    return f"{manifest.id} {manifest.commit}".encode()


def _is_early_failure(directory: Path) -> bool:
    """Return whether user code failed early in the run's first command, and no commit has followed."""
    marker = directory / EARLY_FAILURE_MARKER
    return (
        marker.is_file()
        and marker.read_bytes() == _identify_commit(manifests.read_newest_manifest(directory)[0])
        and not Path.cwd().is_relative_to(directory.resolve())
    )


def _rename_early_failure(directory: Path) -> None:
    source = directory.resolve()
    candidates = (source.with_name(f"{source.name}.failed-{index}") for index in count(1))
    destination = next(path for path in candidates if not path.exists())
    with acquire_lock(source):
        if not _is_early_failure(source):
            raise create_second_writer_error(directory)
        source.rename(destination)
    disk.sync_directory(source.parent)
    logger.warning("Moved the failed run in %s to %s.", directory, destination)


def _is_incomplete_start_entry(entry: Path) -> bool:
    if entry.name == manifests.COMMITS and entry.is_dir():
        return all(child.suffix == disk.PARTIAL for child in entry.iterdir())
    return entry.name == LOCK and not entry.stat().st_size
