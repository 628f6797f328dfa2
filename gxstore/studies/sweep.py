"""The execution of a sweep's runs, one on each core."""

import logging
import signal
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import pyarrow as pa

from gxstore.analysis.scores import read_result_score
from gxstore.engine.settings import Role, read_config
from gxstore.engine.signals import capture_stop_signals
from gxstore.errors import GxError, Interrupted, format_command
from gxstore.progress import Progress, ProgressCallback, ignore_progress
from gxstore.runs.run import PathArgument, Run
from gxstore.runs.start import start
from gxstore.store import disk, manifests
from gxstore.store.output import require_outside_run
from gxstore.studies.grid import Job, expand_sweep
from gxstore.workers.connection import count_cluster_cores
from gxstore.workers.pool import count_usable_cores
from gxstore.workers.processes import WorkerProcess

logger = logging.getLogger("gxstore")

MARKER_FILE_NAME = "gxstore-sweep"
POLL_SECONDS = 0.5
COORDINATORS_PER_CORE = 2
PAUSED = "paused"


def sweep(
    description: PathArgument | Mapping[str, Any],
    *,
    out: PathArgument,
    resume: bool = False,
    index: int | None = None,
    list_only: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    watcher: ProgressCallback = ignore_progress,
) -> pa.Table:
    """Execute the runs of a sweep file or dictionary, or only run `index`. Return a row for each run.

    `out` is the output directory, `workers` the number of cores and `watcher` a progress callback.
    """
    directory = Path(out)
    require_outside_run(directory)
    jobs = expand_sweep(
        description if isinstance(description, Mapping) else read_config(Path(description)), directory
    )
    if index is not None and not 0 <= index < len(jobs):
        raise GxError(f"The sweep's runs are numbered 0 to {len(jobs) - 1}. See them with --list.")
    if workers is not None and not 1 <= workers <= 1024:
        raise GxError("--workers must be from 1 to 1024.")
    selected_jobs = dict(enumerate(jobs)) if index is None else {index: jobs[index]}
    errors: dict[Path, str] = {}
    if not list_only:
        core_count = workers or (cluster and max(count_cluster_cores(cluster), 1)) or count_usable_cores()
        _initialize_directory(directory, may_exist=resume or index is not None)
        unfinished = [job for job in selected_jobs.values() if _read_job_status(job)["state"] != "finished"]
        with capture_stop_signals() as signals:
            errors = Scheduler(unfinished, core_count, cluster, signals, watcher).run()
        if signals:
            source = "FILE" if isinstance(description, Mapping) else description
            resume_flags: tuple[object, ...] = ("--resume",) if index is None else ("--index", index)
            resume_flags += ("--cluster", cluster) if cluster else ()
            raise Interrupted(directory, format_command("sweep", source, "--out", directory, *resume_flags))
    rows = [
        {"index": job_index, "run": job.directory.name, **_read_job_status(job, errors.get(job.directory))}
        for job_index, job in selected_jobs.items()
    ]
    return pa.Table.from_pylist(rows)


class RunTask(NamedTuple):
    """The task of a sweep's worker process: one complete run, which starts its own workers."""

    job: bytes
    invocation: dict[str, Any]

    def __str__(self) -> str:
        return "a run"

    def run(self, worker_context: None) -> str:
        """Return PAUSED, an error message, or an empty string if the run reached its limit."""
        directory, spec, settings, values = cloudpickle.loads(self.job)
        try:
            start(
                spec,
                None,
                directory,
                True,
                values | settings.get_values(Role.LIMIT) | self.invocation,
                ignore_progress,
            )
        except Interrupted:
            return PAUSED
        except (GxError, OSError) as error:
            return str(error)
        return ""


class Scheduler:
    """Assigns cores to jobs. When the queue is empty, a run is paused and resumed with the idle cores.

    That does not change its events. A planner is not paused, because it would lose its episodes in flight.
    """

    def __init__(
        self,
        jobs: list[Job],
        core_count: int,
        cluster: str | None,
        signals: list[str],
        progress_callback: ProgressCallback,
    ) -> None:
        self._queue = deque(jobs)
        self._job_count = len(jobs)
        limits = [job.settings.get_frame_budget() or 0 for job in jobs]
        self._frame_budget = sum(limits) if all(limits) else None
        self._frames: dict[Path, int] = {}
        self._core_count = core_count
        self._signals = signals
        self._progress_callback = progress_callback
        self._cluster = {"cluster": cluster} if cluster else {}
        # Each run's coordinator is a process on this machine.
        self._max_concurrent_runs = COORDINATORS_PER_CORE * count_usable_cores() if cluster else core_count
        self._idle: list[WorkerProcess] = []
        self._busy: dict[WorkerProcess, tuple[Job, int]] = {}
        self._errors: dict[Path, str] = {}

    def run(self) -> dict[Path, str]:
        try:
            while self._busy or (self._queue and not self._signals):
                self._start_queued_jobs()
                for worker in self._select_processes_to_pause():
                    worker.process.send_signal(signal.SIGUSR1)
                ready = wait([worker.connection for worker in self._busy], POLL_SECONDS)
                for worker in [worker for worker in self._busy if worker.connection in ready]:
                    self._collect_result(worker)
                self._report_progress()
        finally:
            for worker in [*self._idle, *self._busy]:
                worker.kill()
        return self._errors

    def _report_progress(self) -> None:
        for job, _ in self._busy.values():
            self._update_frame_count(job)
        done = self._job_count - len(self._queue) - len(self._busy)
        activity = f"{done} of {self._job_count} runs done. Frames"
        self._progress_callback(Progress(activity, sum(self._frames.values()), self._frame_budget))

    def _update_frame_count(self, job: Job) -> None:
        with suppress(GxError, OSError):  # The run has not started, or will report the error itself.
            self._frames[job.directory] = manifests.read_newest_manifest(job.directory)[0].figures.get(
                "frames", 0
            )

    def _count_free_cores(self) -> int:
        return self._core_count - sum(workers for _, workers in self._busy.values())

    def _start_queued_jobs(self) -> None:
        while self._queue and self._count_free_cores() > 0 and not self._signals:
            start_count = min(len(self._queue), self._max_concurrent_runs - len(self._busy))
            if start_count <= 0:
                return
            cores_per_job = max(self._count_free_cores() // start_count, 1)
            job = self._queue.popleft()
            workers = job.settings.workers or min(cores_per_job, job.settings.get_max_useful_workers())
            worker = self._idle.pop() if self._idle else WorkerProcess(cloudpickle.dumps(lambda: None))
            worker.send((0, RunTask(cloudpickle.dumps(job), {"workers": workers, **self._cluster})))
            self._busy[worker] = (job, workers)

    def _select_processes_to_pause(self) -> list[WorkerProcess]:
        if self._signals:
            return list(self._busy)
        return [
            worker
            for worker, (job, workers) in self._busy.items()
            if self._count_free_cores() >= workers
            and job.settings.get_max_useful_workers() >= 2 * workers
            and not (job.settings.workers or job.settings.max_seconds or job.spec.episodic)
        ][:1]

    def _collect_result(self, worker: WorkerProcess) -> None:
        job, _ = self._busy.pop(worker)
        self._update_frame_count(job)
        try:
            _, outcome = worker.receive()
            self._idle.append(worker)
        except EOFError, OSError:
            worker.kill()
            outcome = (
                PAUSED if self._signals else f"Its process died (exit status {worker.process.returncode})."
            )
        if outcome == PAUSED:
            self._queue.appendleft(job)
        elif outcome:
            self._errors[job.directory] = str(outcome)
            logger.error("%s failed: %s", job.directory, outcome)


def _initialize_directory(directory: Path, may_exist: bool) -> None:
    # Listed first, since the tasks of a job array may all be here at once.
    occupied = directory.is_file() or any(directory.glob("*"))
    if (directory / MARKER_FILE_NAME).exists():
        if not may_exist:
            raise GxError(f"{directory} holds a sweep. Add --resume, or choose another --out.")
    elif occupied:
        raise GxError(f"{directory} holds other files. Choose a new or empty directory for --out.")
    disk.make_directory(directory)
    (directory / MARKER_FILE_NAME).touch()
    disk.sync_directory(directory)


def _read_job_status(job: Job, error: str | None = None) -> dict[str, Any]:
    row = {"state": "not started", "frames": 0, "best_score": None}
    if manifests.is_run(job.directory):
        try:
            status = Run(job.directory).status()
            score = read_result_score(status)
        except (GxError, OSError) as read_error:
            error = error or str(read_error)
        else:
            unfinished_state = "stopped" if status["state"] == "finished" else status["state"]
            done = status["frames"] and job.settings.get_stop_reason(status)
            row = {
                "state": "finished" if done else unfinished_state,
                "frames": status["frames"],
                "best_score": score,
            }
    return row | ({"state": "failed"} if error else {}) | {"error": error}
