"""Conversion of signals to stop requests, which the driver handles between transactions."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from gxstore.workers.protocol import STOP_SIGNALS


@contextmanager
def capture_stop_signals() -> Iterator[list[str]]:
    """Yield a list to which the name of each received stop signal is appended. Main thread only."""
    received: list[str] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {
        stop_signal: signal.signal(
            stop_signal, lambda number, _: received.append(signal.Signals(number).name)
        )
        for stop_signal in STOP_SIGNALS
        if on_main_thread
    }
    try:
        yield received
    finally:
        for stop_signal, handler in previous_handlers.items():
            signal.signal(stop_signal, handler)
