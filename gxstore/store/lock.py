"""The writer's lock. The kernel releases it when its process exits, so it is never stale."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from gxstore.errors import GxError, format_command

LOCK = "lock"
# A reader holds the lock briefly, to test whether a writer holds it.
LOCK_TIMEOUT_SECONDS = 0.5


@contextmanager
def acquire_lock(directory: Path) -> Iterator[None]:
    with (directory / LOCK).open("ab") as file:
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        while not _try_lock(file, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise create_second_writer_error(directory)
            time.sleep(0.02)
        yield


def is_locked(directory: Path) -> bool:
    try:
        with (directory / LOCK).open("rb") as file:
            return not _try_lock(file, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def create_second_writer_error(directory: Path) -> GxError:
    return GxError(
        f"Another process is writing {directory}. Stop it, or see `{format_command('status', directory)}`."
    )


def _try_lock(file: IO[bytes], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # This filesystem has no locks. Numbered commits still exclude a second writer.
    return True
