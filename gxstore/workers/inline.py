"""A pool of one worker, which runs tasks in the coordinator's process."""

import logging
import time
from typing import Any

from threadpoolctl import threadpool_limits

from gxstore.errors import UserCodeInterrupt
from gxstore.workers.protocol import Setup, Task, TaskProgress
from gxstore.workers.task_runner import TaskRunner

logger = logging.getLogger("gxstore")


class InlineWorker:
    count = 1

    def __init__(self, setup: Setup) -> None:
        self._runner = TaskRunner(setup())
        self._progress: TaskProgress | None = None
        # True once the watchdog has aborted a task. The simulator's state is then undefined.
        self._is_interrupted = False
        self._thread_limit = threadpool_limits(1)

    def submit(self, task: Task) -> None:
        self._runner.enqueue((0, task))

    def get_next_result(self, timeout: float) -> Any | None:
        if self._is_interrupted:
            time.sleep(timeout)
            return None
        try:
            outcome = self._runner.run_next(timeout)
        except UserCodeInterrupt as interrupt:
            logger.warning("Interrupted %s to stop the run.%s", *interrupt.args)
            self._is_interrupted = True
            return None
        if isinstance(outcome, TaskProgress):
            self._progress = outcome.inherit_checkpoint(self._progress)
            return None
        self._progress = None
        return outcome

    def get_progress(self) -> list[TaskProgress]:
        return [self._progress] if self._progress else []

    def cancel(self) -> None:
        self._runner.enqueue(None)
        self._progress = None

    def estimate_memory(self) -> int:
        return 0

    def close(self) -> None:
        self._thread_limit.restore_original_limits()
