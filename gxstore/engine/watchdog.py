"""Interrupting user code that delays a stop. Nothing here runs per simulator step."""

import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from gxstore.errors import GxError, Interrupted, UserCodeInterrupt
from gxstore.progress import Progress, ProgressCallback
from gxstore.simulators.guard import find_guarded_call

POLL_SECONDS = 0.1
# How long the driver has to stop by itself before user code is interrupted.
GRACE_SECONDS = 1.0
# Imports and constructors may be slow, so a shorter max_seconds does not apply to them.
MIN_STARTUP_TIMEOUT_SECONDS = 10.0
# Its default action is to be ignored, and user code is unlikely to have a handler for it.
INTERRUPT_SIGNAL = signal.SIGURG


@contextmanager
def watch_startup(directory: Path, signals: list[str], max_seconds: float | None) -> Iterator[None]:
    """Interrupt user code before a search: at a signal, or when one call exceeds `max_seconds`."""
    timeout = max(max_seconds or math.inf, MIN_STARTUP_TIMEOUT_SECONDS)
    try:
        with _interrupt_user_code(lambda call_seconds: bool(signals) or call_seconds >= timeout):
            yield
    except UserCodeInterrupt as interrupt:
        if signals:
            raise Interrupted(directory, "the same command") from None
        name, frames = interrupt.args
        raise GxError(
            f"{name} did not return in {timeout:g} s. Fix it, or raise --max-seconds.{frames}"
        ) from None


@contextmanager
def watch_search(
    signals: list[str], max_seconds: float | None, progress_callback: ProgressCallback
) -> Iterator[ProgressCallback]:
    """Raise `UserCodeInterrupt` in user code if a stop is due and the driver reports no progress.

    Yields the progress callback for the driver, which forwards to `progress_callback`.
    """
    start_time = time.monotonic()
    progress_time = start_time
    is_searching = False

    def record_progress(progress: Progress) -> None:
        nonlocal start_time, progress_time, is_searching
        progress_time = time.monotonic()
        if progress.figures and not is_searching:  # The driver's time limit excludes loading the log.
            is_searching = True
            start_time = progress_time
        progress_callback(progress)

    def is_overdue(_call_seconds: float) -> bool:
        now = time.monotonic()
        is_stop_due = bool(signals) or now - start_time >= (max_seconds or math.inf) + GRACE_SECONDS
        return is_stop_due and now - progress_time >= GRACE_SECONDS

    with _interrupt_user_code(is_overdue):
        yield record_progress


@contextmanager
def _interrupt_user_code(is_overdue: Callable[[float], bool]) -> Iterator[None]:
    """Poll `is_overdue` with the duration of the current guarded call. It acts in the main thread only."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    thread_id = threading.get_ident()
    finished = threading.Event()

    def raise_interrupt(_number: int, frame: FrameType | None) -> None:
        # The guard's own frame may be outside its try block.
        if find_guarded_call(frame) not in (None, frame):
            raise UserCodeInterrupt

    def poll() -> None:
        previous_call = None
        call_start_time = 0.0
        while not finished.wait(POLL_SECONDS):
            call = find_guarded_call(sys._current_frames()[thread_id])
            if call is not previous_call:
                previous_call = call
                call_start_time = time.monotonic()
            if call is not None and is_overdue(time.monotonic() - call_start_time):
                signal.pthread_kill(thread_id, INTERRUPT_SIGNAL)

    previous_handler = signal.signal(INTERRUPT_SIGNAL, raise_interrupt)
    thread = threading.Thread(target=poll, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
        signal.signal(INTERRUPT_SIGNAL, previous_handler)
