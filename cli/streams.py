"""Keeping the output of user code out of a command's standard output."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO


class OutputRouter:
    """A `sys.stdout` that is `result_stream` for gxstore's modules, and standard error for all others."""

    def __init__(self, result_stream: TextIO) -> None:
        self._result_stream = result_stream

    def __getattr__(self, name: str) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        return getattr(self._result_stream if caller.startswith("gxstore.") else sys.stderr, name)


@contextmanager
def reserve_stdout() -> Iterator[None]:
    """Send all output but gxstore's own to standard error, including that of native code and subprocesses.

    File descriptor 1 is not restored, because atexit handlers and C buffers write to it at exit.
    """
    stdout = sys.stdout
    if sys.stdout is not sys.__stdout__:  # The caller captures the output, and does not read descriptor 1.
        yield
        return
    with os.fdopen(os.dup(1), "w", encoding=stdout.encoding, errors=stdout.errors) as result_stream:
        os.dup2(2, 1)
        with redirect_stdout(OutputRouter(result_stream)):
            yield
