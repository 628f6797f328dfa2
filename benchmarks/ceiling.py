"""The most frames per second that a coordinator can take in, with the log on.

A real search is recorded once into DIRECTORY, as 128 workers would answer it. The coordinator is then fed
those results, pickled as for a pipe. In place of GAME, a run's directory is continued in a copy.

    python benchmarks/ceiling.py DIRECTORY GAME [SETTING=VALUE ...]
"""

import pickle
import shutil
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import gxstore
from gxstore.engine import driver

WORKER_COUNT = 128
TASKS_PER_WORKER = 4
REPEAT_COUNT = 3


class RecordedPool:
    """A worker pool that computes each result once, and afterwards only unpickles it."""

    count = WORKER_COUNT

    def __init__(self, set_up_worker, results):
        self.results = results
        self.context = None if results else set_up_worker()
        self.tasks = deque()
        self.task_count = 0
        self.start_time = None
        # Each worker filters by its own earlier candidates, so more workers send more that lose.
        self.best_ranks = [{} for _ in range(WORKER_COUNT)]
        self.first_cell = None

    def submit(self, task):
        self.start_time = self.start_time or time.perf_counter()
        self.tasks.append(pickle.dumps(task))

    def get_next_result(self, timeout):
        task = self.tasks.popleft()
        if self.context:
            self.results.append(pickle.dumps(self.run_task(pickle.loads(task))))
        self.task_count += 1
        return pickle.loads(self.results[self.task_count - 1])

    def run_task(self, task):
        if (first_cell := getattr(task, "first_cell", self.first_cell)) != self.first_cell:
            self.first_cell = first_cell
            self.best_ranks = [{} for _ in range(WORKER_COUNT)]
        self.context._best_ranks = self.best_ranks[self.task_count % WORKER_COUNT]
        return task.run(self.context)

    def get_progress(self):
        return []

    def estimate_memory(self):
        return 0

    def close(self):
        self.seconds = time.perf_counter() - self.start_time


def run_search(game, settings, results):
    """Return the frames per second, and the status values that this search added."""
    pools = []

    def create_pool(settings, set_up_worker, has_long_tasks):
        pools.append(RecordedPool(set_up_worker, results))
        return pools[-1]

    driver.create_worker_pool = create_pool
    with tempfile.TemporaryDirectory() as directory:
        if Path(game).is_dir():
            before = gxstore.open(shutil.copytree(game, directory, dirs_exist_ok=True)).status()
            after = gxstore.resume(directory, **settings).status()
        else:
            before = {}
            defaults = {"frames": "2M", "window": TASKS_PER_WORKER * WORKER_COUNT, "seed": 200}
            after = gxstore.run(game, out=directory, **defaults | settings).status()
    added = {name: after[name] - before.get(name, 0) for name in ("frames", "explorations", "nodes")}
    return added["frames"] / pools[-1].seconds, added


directory, game, *words = sys.argv[1:]
settings = dict(word.split("=") for word in words)
recording = Path(directory, f"{'-'.join([Path(game).name, *words])}.pickle")
if not recording.exists():
    run_search(game, settings, recorded := [])
    recording.parent.mkdir(exist_ok=True)
    recording.write_bytes(pickle.dumps(recorded))
for _ in range(REPEAT_COUNT):
    rate, added = run_search(game, settings, pickle.loads(recording.read_bytes()))
    print(f"{rate:,.0f} frames/s; {added['explorations']:,} explorations, {added['nodes']:,} nodes")
