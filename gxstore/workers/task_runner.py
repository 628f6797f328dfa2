"""The task queue of one worker, shared by all pool types."""

import time
import traceback
from collections import deque
from collections.abc import Generator
from types import GeneratorType
from typing import Any

from gxstore.errors import GxError
from gxstore.workers.protocol import Task, TaskProgress

PROGRESS_INTERVAL_SECONDS = 0.25

# A task with its id, or None to cancel all earlier tasks.
TaskMessage = tuple[int, Task] | None
# A task's id, with its result, its error or its `TaskProgress`.
ResultMessage = tuple[int, Any]


class TaskRunner:
    def __init__(self, context: object) -> None:
        self._context = context
        self.tasks: deque[tuple[int, Task]] = deque()
        self._generator: Generator[TaskProgress, None, object] | None = None

    def enqueue(self, message: TaskMessage) -> None:
        if message:
            self.tasks.append(message)
        else:
            self.tasks.clear()
            self._generator = None

    def run_next(self, timeout: float) -> Any:
        """Return the oldest task's result, or its `TaskProgress` after `timeout` seconds or a checkpoint."""
        outcome = self._generator or self.tasks[0][1].run(self._context)
        if isinstance(outcome, GeneratorType):
            self._generator = outcome
            deadline = time.monotonic() + timeout
            try:
                while True:
                    progress = next(outcome)
                    if progress.checkpoint is not None or time.monotonic() >= deadline:
                        return progress
            except StopIteration as stop:
                outcome = stop.value
        self._finish_task()
        return outcome

    def run_next_remote(self) -> ResultMessage:
        """Call `run_next`, and return a message for a remote coordinator. An exception becomes a value."""
        task_id, task = self.tasks[0]
        try:
            return task_id, self.run_next(PROGRESS_INTERVAL_SECONDS)
        except Exception as error:
            self._finish_task()
            wrapped_error = GxError(f"A worker failed on {task}:\n{traceback.format_exc()}")
            return task_id, error if isinstance(error, GxError) else wrapped_error

    def _finish_task(self) -> None:
        self.tasks.popleft()
        self._generator = None
