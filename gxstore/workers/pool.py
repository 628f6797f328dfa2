"""Creation of local worker pools."""

import os

from gxstore.workers.inline import InlineWorker
from gxstore.workers.processes import ProcessWorkers
from gxstore.workers.protocol import Setup, WorkerPool


def start_workers(setup: Setup, worker_count: int, queue_depth: int) -> WorkerPool:
    """Return a pool of `worker_count` workers, each with at most `queue_depth` assigned tasks."""
    return InlineWorker(setup) if worker_count == 1 else ProcessWorkers(setup, worker_count, queue_depth)


def count_usable_cores() -> int:
    return os.process_cpu_count() or 1
