"""Connection to an existing Ray cluster, with timeouts. gxstore never starts a cluster."""

import logging
import os
import signal
import socket
import sys
import threading
from concurrent.futures import Future
from typing import Any
from urllib.parse import urlsplit

from gxstore.errors import GxError
from gxstore.extras import import_extra
from gxstore.workers.protocol import STOP_SIGNALS

CONNECT_TIMEOUT_SECONDS = 5
INIT_TIMEOUT_SECONDS = 20


def connect(address: str) -> Any:
    """Return the `ray` module, connected to `address`. An existing connection is reused."""
    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        return ray
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        if address != "auto":  # ray.init would retry for minutes.
            target = urlsplit(f"//{address}")
            socket.create_connection((target.hostname, target.port or 0), CONNECT_TIMEOUT_SECONDS).close()
        _initialize_ray(ray := import_extra("ray", "ray"), address)
    except (OSError, ValueError, RuntimeError) as error:
        raise GxError(
            f"No Ray cluster answers at {address} ({str(error).strip() or 'timed out'}). "
            "Start one with `ray start --head`, and give the address that it prints."
        ) from None
    return ray


def count_cluster_cores(address: str) -> int:
    return int(connect(address).cluster_resources().get("CPU", 0))


def _initialize_ray(ray: Any, address: str) -> None:
    """Call `ray.init`. Raise TimeoutError after INIT_TIMEOUT_SECONDS."""
    init_result: Future[Any] = Future()

    def call_init() -> None:
        try:
            init_result.set_result(ray.init(address, logging_level=logging.ERROR, log_to_driver=False))
        except Exception as error:
            init_result.set_exception(error)

    handlers = {stop_signal: signal.getsignal(stop_signal) for stop_signal in STOP_SIGNALS}
    # Ray has no timeout, and an executor's non-daemon thread would block the process's exit.
    threading.Thread(target=call_init, daemon=True).start()
    init_result.result(INIT_TIMEOUT_SECONDS)
    if threading.current_thread() is threading.main_thread():
        for stop_signal, handler in handlers.items():  # Ray treats SIGTERM as a crash.
            signal.signal(stop_signal, handler)
