"""Workers in local subprocesses. A worker that exits is replaced."""

import os
import pickle
import selectors
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from typing import Any

import psutil

from gxstore.workers.dispatch import Dispatcher
from gxstore.workers.protocol import STOP_SIGNALS, Setup
from gxstore.workers.serialization import serialize_setup

SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@contextmanager
def _block_stop_signals() -> Iterator[None]:
    """Block STOP_SIGNALS. A subprocess inherits the mask, so it survives until it installs SIG_IGN."""
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


class WorkerProcess:
    """A new interpreter. Unlike a multiprocessing child, it does not import the user's main script."""

    def __init__(self, setup: bytes) -> None:
        self.connection, child_connection = Pipe()
        with child_connection, _block_stop_signals():
            self.process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-u",
                    "-m",
                    "gxstore.workers.worker_main",
                    str(child_connection.fileno()),
                ],
                stdin=subprocess.DEVNULL,
                pass_fds=[child_connection.fileno()],
                env=os.environ | SINGLE_THREAD_ENVIRONMENT,
                process_group=0,
            )
        self.send((sys.path, setup))

    def send(self, message: object) -> None:
        with suppress(ConnectionError):  # The caller of `receive` handles a worker's exit.
            self.connection.send_bytes(pickle.dumps(message))

    def receive(self) -> Any:
        """Return the next message. Raise EOFError or OSError if the worker has exited."""
        return pickle.loads(self.connection.recv_bytes())

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()


class ProcessWorkers(Dispatcher[WorkerProcess]):
    def __init__(self, setup: Setup, worker_count: int, queue_depth: int) -> None:
        super().__init__(queue_depth)
        self._setup = serialize_setup(setup)
        self._selector = selectors.DefaultSelector()
        for _ in range(worker_count):
            self._start_worker()

    def estimate_memory(self) -> int:
        alive = (worker.process for worker in self._assigned_tasks if worker.process.poll() is None)
        return sum(psutil.Process(process.pid).memory_info().rss for process in alive)

    def close(self) -> None:
        self._selector.close()
        for worker in self._assigned_tasks:
            worker.kill()

    def _poll(self, timeout: float) -> None:
        for selector_key, _ in self._selector.select(timeout):
            worker = selector_key.data
            try:
                self._handle_message(worker, worker.receive())
            except EOFError, OSError:
                self._selector.unregister(worker.connection)
                worker.kill()
                self._handle_worker_exit(worker, f"exit status {worker.process.returncode}")
                self._start_worker()

    def _start_worker(self) -> None:
        worker = WorkerProcess(self._setup)
        self._selector.register(worker.connection, selectors.EVENT_READ, worker)
        self._add_worker(worker)
