"""The interfaces of tasks and worker pools."""

import signal
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)

# Called once in each worker. Returns the context of its tasks: a simulator and its caches.
Setup = Callable[[], Any]


class TaskProgress(NamedTuple):
    """A progress report of a long task: the frames emulated so far, and a status text in `note`."""

    frames: int
    note: str
    # The task's serialised progress. After a stop or a kill, the task is run with this as its `checkpoint`.
    checkpoint: bytes | None = None
    # The task's submission index, where the oldest undelivered task is 0. The worker pool sets it.
    index: int = 0  # type: ignore[assignment]  # It replaces the method tuple.index.

    def inherit_checkpoint(self, previous: TaskProgress | None) -> TaskProgress:
        """Return this report, with the checkpoint of `previous` if it has none of its own."""
        if self.checkpoint is None and previous is not None:
            return self._replace(checkpoint=previous.checkpoint)
        return self


class Task(Protocol):
    def run(self, context: Any, /) -> object:
        """Return the result, never None. Running a task again must lead to the same events.

        `context` is the value of the pool's `Setup`. A long task is a generator: it yields a `TaskProgress`
        many times a second, and returns its result.
        """


class WorkerPool(Protocol):
    @property
    def count(self) -> int: ...

    def submit(self, task: Task) -> None: ...

    def get_next_result(self, timeout: float) -> Any | None:
        """Return the result of the oldest task, or None if it is not ready within `timeout` seconds."""

    def get_progress(self) -> list[TaskProgress]:
        """Return the latest report and checkpoint of each undelivered long task, oldest first."""

    def cancel(self) -> None:
        """Discard the tasks in flight."""

    def estimate_memory(self) -> int:
        """Return the resident bytes of the workers outside this process."""

    def close(self) -> None:
        """Stop the workers immediately, discarding the tasks in flight."""
