"""Progress reports and checkpoints of long tasks, in this process and in worker processes."""

from contextlib import closing

import pytest
from helpers import wait_until

from gxstore.workers.pool import start_workers
from gxstore.workers.protocol import TaskProgress


class ShortTask:
    def run(self, context):
        return "result"


class EndlessTask:
    def __init__(self, checkpoint):
        self.checkpoint = checkpoint

    def run(self, context):
        yield TaskProgress(1, "first", self.checkpoint)
        while True:
            yield TaskProgress(2, "later")


@pytest.mark.parametrize("worker_count", [1, 2])
def test_underway_keeps_the_latest_checkpoint_and_counts_from_the_oldest_task(worker_count):
    expected = [TaskProgress(2, "later", b"a", 0), TaskProgress(2, "later", b"b", 1)][:worker_count]
    with closing(start_workers(dict, worker_count, 1)) as workers:
        for task in (ShortTask(), EndlessTask(b"a"), EndlessTask(b"b")):
            workers.submit(task)
        wait_until(lambda: workers.get_next_result(0.05) == "result")
        wait_until(lambda: workers.get_next_result(0.05) is None and workers.get_progress() == expected)
        workers.cancel()
        assert workers.get_progress() == []
