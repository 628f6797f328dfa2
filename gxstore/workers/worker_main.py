"""The entry point of a worker process, which runs the tasks from a socket until that closes."""

import os
import pickle
import signal
import sys
import threading
from multiprocessing.connection import Connection
from queue import SimpleQueue

from gxstore.errors import GxError
from gxstore.workers.protocol import STOP_SIGNALS
from gxstore.workers.task_runner import TaskRunner


def receive_messages(connection: Connection, inbox: SimpleQueue[bytes]) -> None:
    """Fill `inbox` from a background thread. Exit the process when `connection` closes, even mid-task."""
    try:
        while True:
            inbox.put(connection.recv_bytes())
    finally:
        os._exit(0)


def serve_tasks(connection: Connection) -> None:
    # Schedulers signal every process of a job. Only the coordinator handles stop signals.
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    inbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=receive_messages, args=(connection, inbox), daemon=True).start()
    sys.path[:], setup = pickle.loads(inbox.get())
    try:
        runner = TaskRunner(pickle.loads(setup)())
    except (Exception, SystemExit) as error:
        failure = error if isinstance(error, GxError) else GxError(f"A worker cannot start: {error!r}")
        while True:  # The error is the result of every task.
            if message := pickle.loads(inbox.get()):
                connection.send_bytes(pickle.dumps((message[0], failure)))
    while True:
        while not runner.tasks or not inbox.empty():
            runner.enqueue(pickle.loads(inbox.get()))
        response = pickle.dumps(runner.run_next_remote())
        try:
            connection.send_bytes(response)
        except ConnectionError:
            return


if __name__ == "__main__":
    serve_tasks(Connection(int(sys.argv[1])))
