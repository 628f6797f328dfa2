"""The loop that runs every algorithm: it submits tasks, merges results and commits every COMMIT_SECONDS."""

import errno
import logging
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from gxstore.engine.algorithm import Algorithm, AlgorithmSpec
from gxstore.engine.behavior_check import check_behavior
from gxstore.engine.projection import Projection, get_settings_epoch, load_projection
from gxstore.engine.recorder import Recorder, get_compatible_states
from gxstore.engine.resource_monitor import ResourceMonitor
from gxstore.engine.settings import Settings
from gxstore.engine.simulator_bundle import SimulatorBundle
from gxstore.engine.spot_check import SpotChecker
from gxstore.engine.worker_pool import create_worker_pool
from gxstore.errors import GxError, format_command
from gxstore.progress import Progress, ProgressCallback
from gxstore.schemas.events.registry import Event
from gxstore.schemas.manifest import State, StateArray
from gxstore.store import reader
from gxstore.store.writer import Writer
from gxstore.trajectories.tree import Tree
from gxstore.workers.protocol import Task, WorkerPool

logger = logging.getLogger("gxstore")

COMMIT_SECONDS = 2.0
TICK_SECONDS = 0.2
MAPPED_TASKS_PER_WORKER = 8


class StopRequested(Exception):
    """Unwinds the stack to the closing commit, which stores `state` and `reason`."""

    def __init__(self, state: State, reason: str) -> None:
        self.state = state
        self.reason = reason


class Driver:
    """Runs one invocation of an algorithm, and implements its `RunContext`.

    `signals` is the list to which the signal handlers append the names of the stop signals.
    """

    def __init__(
        self,
        spec: AlgorithmSpec,
        settings: Settings,
        bundle: SimulatorBundle,
        writer: Writer,
        progress_callback: ProgressCallback,
        signals: list[str],
    ) -> None:
        self._spec = spec
        self.settings = settings
        self._bundle = bundle
        self._writer = writer
        self._progress_callback = progress_callback
        self._signals = signals
        self.simulator = bundle.simulator

    def drive(self) -> State:
        """Search until a limit or a signal, commit, and return the run's final state."""
        manifest = self._writer.committed
        self._workers = self._start_workers(
            get_settings_epoch(self._spec, manifest, manifest.position.events)[0]
        )
        try:
            self._load_run()
            return self._run_until_stop()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            resume = format_command("run", "--resume", self._writer.directory)
            raise GxError(
                f"The disk is full. The run is valid up to its last commit. "
                f"Free some space, then run `{resume}`."
            ) from error
        finally:
            self._workers.close()

    def get_tree(self) -> Tree:
        return self._recorder.get_tree()

    def get_seconds(self) -> float:
        return self._monitor.get_seconds()

    def iterate_events(self) -> Iterator[tuple[Algorithm, Event]]:
        commit = self._recorder.get_commit()
        projection = Projection(self._spec, commit.manifest, self._bundle.code)
        for event in commit.read_events():
            yield projection.algorithm, event
            projection.apply(event)

    def map_tasks(self, tasks: Iterable[Task], activity: str, total: int) -> Iterator[Any]:
        # Each task that is not yet yielded, with its result if the journal has it.
        queue = deque[tuple[Any, Any]]()
        tasks = iter(tasks)
        completed_count = 0
        last_checkpoints: dict[int, bytes] = {}
        while completed_count < total:
            while len(queue) <= MAPPED_TASKS_PER_WORKER * self._workers.count and (task := next(tasks, None)):
                queue.append((task, self._submit_unless_journaled(task)))
            task, result = queue[0]
            if result is None and (result := self._workers.get_next_result(TICK_SECONDS)) is not None:
                self.journal.put(task, {"result": result})
            if result is not None:
                queue.popleft()
                completed_count += 1
                yield result
            for report in self._workers.get_progress():
                if report.checkpoint:
                    running_task = [task for task, journaled in queue if journaled is None][report.index]
                    if last_checkpoints.get(id(running_task)) is not report.checkpoint:
                        last_checkpoints[id(running_task)] = report.checkpoint
                        self.journal.put(running_task, {"checkpoint": report.checkpoint})
            self.tick(Progress(activity, completed_count, total))

    def _submit_unless_journaled(self, task: Any) -> Any | None:
        """Return the journaled result of `task`, or else submit it with its checkpoint, if any."""
        entry = self.journal.get(task) or {}
        if "result" not in entry:
            self._workers.submit(task._replace(**entry) if entry else task)
        return entry.get("result")

    def _start_workers(self, epoch_settings: Settings) -> WorkerPool:
        setup = partial(
            self._spec.set_up_worker,
            epoch_settings,
            self._bundle.factory,
            self._bundle.codec.reference,
            self._bundle.code,
        )
        return create_worker_pool(self.settings, setup, self._spec.episodic)

    def _load_run(self) -> None:
        directory = self._writer.directory
        manifest = self._writer.committed
        self._monitor = ResourceMonitor(directory, manifest.position, self.settings.get_packages())
        reader.check_chunks(directory, manifest)
        commit = reader.Commit(directory, manifest)
        are_states_valid = check_behavior(self._spec, commit, self._bundle)
        self._projection = load_projection(self._spec, commit, self._bundle.code, self._progress_callback)
        self._recorder = Recorder(self._writer, self._projection, self._bundle, self.tick)
        self.states = self._recorder.states
        self.weights = self._recorder.weights
        self.journal = self._recorder.journal
        self._writer.acquire_ownership(
            settings=self.settings.model_dump(),
            states=get_compatible_states(manifest.states if are_states_valid else StateArray(), self._bundle),
            versions=self._monitor.versions,
            state="running",
            reason="",
        )
        self._spot_checker = SpotChecker(self._recorder, self._bundle, self.settings.frame_skip)
        self._start_time = time.monotonic()
        self._next_tick = self._start_time
        self._next_commit = self._start_time + COMMIT_SECONDS

    def _run_until_stop(self) -> State:
        try:
            try:
                self._recorder.load_states()
                self._recorder.record(
                    [self._monitor.create_start_event(self._projection.algorithm.frames, self._workers.count)]
                )
                while True:
                    self._run_epoch()
                    self._workers.close()
                    self._workers = self._start_workers(self._projection.settings)
            except StopRequested as stop:
                self._commit(closing=True, state=stop.state, reason=stop.reason)
                return stop.state
        except Exception as error:
            with suppress(OSError, GxError):
                self._record_failure(error)
            raise

    def _run_epoch(self) -> None:
        """Run until the settings epoch ends, which happens only while a fork repeats its origin's events."""
        algorithm = self._projection.algorithm
        record = self._recorder.record
        workers = self._workers
        submitted = algorithm.merged
        task_limit = self.settings.get_task_limit()
        are_versions_logged = False
        while algorithm is self._projection.algorithm:
            if self._projection.events and (reason := self.settings.get_stop_reason(algorithm.get_metrics())):
                raise StopRequested("finished", reason)
            self.tick()
            if not are_versions_logged:
                are_versions_logged = True
                self._record_versions()
                if algorithm is not self._projection.algorithm:
                    return
            if algorithm.issued < submitted:
                workers.cancel()
                submitted = algorithm.merged
            while submitted < min(algorithm.issued, task_limit):
                workers.submit(algorithm.create_task(submitted, self))
                submitted += 1
            proposal_start_time = time.monotonic()
            if record(algorithm.propose(self)):
                if algorithm.issued > submitted:
                    self._monitor.selecting_seconds += time.monotonic() - proposal_start_time
            elif (result := workers.get_next_result(TICK_SECONDS)) is not None:
                record(algorithm.merge(result, self))
                self._spot_checker.advance()

    def _record_versions(self) -> None:
        """Log the component versions in use, and warn of each that differs from the logged one."""
        if changed := self._projection.get_changed_versions():
            changes = ", ".join(f"{name} {old} to {new}" for name, (old, new) in changed.items())
            logger.warning(
                "%s was written under other rules (version of %s). It keeps all its events, and continues "
                "under the current rules from event %d.",
                self._writer.directory,
                changes,
                self._projection.events,
            )
        if event := self._projection.create_version_event():
            self._recorder.record([event])

    def tick(self, progress: Progress | None = None) -> None:
        """Stop, commit and report progress when each is due. Call it only between transactions."""
        if self._signals:
            raise StopRequested("interrupted", f"received {self._signals[0]}")
        if (now := time.monotonic()) < self._next_tick:
            return
        self._next_tick = now + TICK_SECONDS
        if self.settings.max_seconds and now - self._start_time >= self.settings.max_seconds:
            raise StopRequested("stopped", "reached the time limit")
        if now >= self._next_commit:
            self._next_commit = now + COMMIT_SECONDS
            self._commit()
        algorithm = self._projection.algorithm
        task_progress = self._workers.get_progress()
        frames = algorithm.frames + sum(task.frames for task in task_progress)
        progress = progress or Progress(
            "Searching", frames, self.settings.get_frame_budget(), algorithm.get_metrics()
        )
        self._progress_callback(progress._replace(note=task_progress[0].note) if task_progress else progress)

    def _commit(self, closing: bool = False, **changes: Any) -> None:
        recorder = self._recorder
        metrics = self._projection.algorithm.get_metrics()
        recorder.record(
            self._monitor.sample_telemetry(
                metrics, recorder.estimate_memory, self._workers.estimate_memory(), closing
            )
        )
        recorder.commit(closing, **changes)

    def _record_failure(self, error: Exception) -> None:
        """Mark the run as failed. Uncommitted events are kept only if no transaction is partial."""
        if isinstance(error, GxError) and self._recorder.is_consistent:
            self._commit(closing=True, state="failed", reason=str(error))
        else:
            self._writer.roll_back()
            self._writer.commit(state="failed", reason=getattr(error, "strerror", None) or str(error))
