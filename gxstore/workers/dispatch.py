"""Distribution of tasks to workers in other processes, with results delivered in submission order."""

import time
from abc import ABC, abstractmethod
from collections import Counter, deque
from typing import Any, Protocol

from gxstore.errors import GxError
from gxstore.workers.protocol import Task, TaskProgress
from gxstore.workers.task_runner import ResultMessage, TaskMessage

MAX_CRASHES_PER_TASK = 5


class RemoteWorker(Protocol):
    def send(self, message: TaskMessage) -> None: ...


class Dispatcher[Worker: RemoteWorker](ABC):
    """Assigns at most `depth` tasks to each worker. The tasks of a crashed worker are reassigned."""

    def __init__(self, depth: int) -> None:
        self._assigned_tasks: dict[Worker, deque[tuple[int, Task]]] = {}
        # At index n, the ordered set of the workers that have n assigned tasks.
        self._workers_by_load: list[dict[Worker, None]] = [{} for _ in range(depth + 1)]
        self._unassigned_tasks: deque[tuple[int, Task]] = deque()
        self._results: dict[int, Any] = {}
        self._progress: dict[int, TaskProgress] = {}
        self._crash_counts: Counter[int] = Counter()
        self._submitted_count = 0
        self._delivered_count = 0

    @property
    def count(self) -> int:
        return len(self._assigned_tasks)

    def submit(self, task: Task) -> None:
        self._unassigned_tasks.append((self._submitted_count, task))
        self._submitted_count += 1
        self._assign_tasks()

    def get_next_result(self, timeout: float) -> Any | None:
        deadline = time.monotonic() + timeout
        while self._delivered_count not in self._results:
            if (remaining := deadline - time.monotonic()) <= 0:
                return None
            self._poll(remaining)
            self._assign_tasks()
        result = self._results.pop(self._delivered_count)
        if isinstance(result, GxError):
            raise result
        self._progress.pop(self._delivered_count, None)
        self._delivered_count += 1
        return result

    def get_progress(self) -> list[TaskProgress]:
        reports = sorted(self._progress.items())
        return [report._replace(index=task_id - self._delivered_count) for task_id, report in reports]

    def cancel(self) -> None:
        self._delivered_count = self._submitted_count
        self._unassigned_tasks = deque()
        self._results = {}
        self._progress = {}
        for worker in list(self._assigned_tasks):
            worker.send(None)
            self._remove_worker(worker)
            self._add_worker(worker)

    @abstractmethod
    def _poll(self, timeout: float) -> None:
        """Wait up to `timeout` seconds, and handle each worker message, start and exit."""

    def _add_worker(self, worker: Worker) -> None:
        self._assigned_tasks[worker] = deque()
        self._workers_by_load[0][worker] = None

    def _handle_message(self, worker: Worker, report: ResultMessage) -> None:
        task_id, outcome = report
        if task_id < self._delivered_count:  # The task was cancelled.
            return
        if isinstance(outcome, TaskProgress):
            self._progress[task_id] = outcome.inherit_checkpoint(self._progress.get(task_id))
            return
        self._results[task_id] = outcome
        assigned = self._assigned_tasks[worker]
        assigned.popleft()
        self._workers_by_load[len(assigned)][worker] = self._workers_by_load[len(assigned) + 1].pop(worker)

    def _handle_worker_exit(self, worker: Worker, cause: str) -> None:
        """Requeue the worker's tasks. The running task fails at its MAX_CRASHES_PER_TASK-th crash."""
        if assigned := self._remove_worker(worker):
            task_id, task = assigned[0]
            self._crash_counts[task_id] += 1
            if self._crash_counts[task_id] == MAX_CRASHES_PER_TASK:
                assigned.popleft()
                self._results[task_id] = GxError(
                    f"{MAX_CRASHES_PER_TASK} workers in a row died ({cause}) on {task}. "
                    "Free some memory and resume; if the simulator crashes, fork with another seed."
                )
        self._unassigned_tasks = deque(sorted([*assigned, *self._unassigned_tasks], key=lambda item: item[0]))

    def _remove_worker(self, worker: Worker) -> deque[tuple[int, Task]]:
        """Unregister `worker`, and return its unfinished tasks."""
        assigned = self._assigned_tasks.pop(worker)
        del self._workers_by_load[len(assigned)][worker]
        return assigned

    def _assign_tasks(self) -> None:
        """Send unassigned tasks to the least loaded workers."""
        for load, workers in enumerate(self._workers_by_load[:-1]):
            while workers and self._unassigned_tasks:
                worker = workers.popitem()[0]
                message = self._unassigned_tasks.popleft()
                self._workers_by_load[load + 1][worker] = None
                self._assigned_tasks[worker].append(message)
                worker.send(message)
            if not self._unassigned_tasks:
                return
