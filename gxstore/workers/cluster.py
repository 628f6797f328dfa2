"""Workers on a Ray cluster that the user has started. Nodes may join and die at any time."""

import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cloudpickle
import psutil

from gxstore.errors import GxError
from gxstore.workers.connection import connect
from gxstore.workers.dispatch import Dispatcher
from gxstore.workers.protocol import Setup, TaskProgress
from gxstore.workers.serialization import serialize_setup
from gxstore.workers.task_runner import ResultMessage, TaskMessage, TaskRunner

logger = logging.getLogger("gxstore")

NODE_REFRESH_SECONDS = 2.0
# A second pending call keeps a worker busy during the first response's network latency.
MAX_PENDING_CALLS = 2

# Returns, by name, the calling machine's versions of everything that a run's events depend on.
Fingerprint = Callable[[], dict[str, str]]


class WorkerActor:
    """The Ray actor of one worker."""

    def initialize(self, setup: bytes) -> int:
        """Create the worker's context from the pickled `setup`. Return the resident memory in bytes."""
        from threadpoolctl import threadpool_limits

        self._runner = TaskRunner(cloudpickle.loads(setup)())
        threadpool_limits(1)
        return psutil.Process().memory_info().rss

    def run_tasks(self, messages: list[TaskMessage]) -> list[ResultMessage]:
        """Enqueue `messages`, then run tasks until the queue is empty or one reports progress."""
        results: list[ResultMessage] = []
        for message in messages:
            self._runner.enqueue(message)
        while self._runner.tasks and not (results and isinstance(results[-1][1], TaskProgress)):
            results.append(self._runner.run_next_remote())
        return results


class ActorProxy:
    """The coordinator's handle of an actor. `outbox` buffers messages until the next call."""

    def __init__(self, actor: Any, allowed_node_ids: set[str]) -> None:
        self.actor = actor
        self.allowed_node_ids = allowed_node_ids
        self.resident_bytes = 0
        self.outbox: list[TaskMessage] = []
        self.calls: deque[Any] = deque()

    def send(self, message: TaskMessage) -> None:
        self.outbox.append(message)


class ClusterWorkers(Dispatcher[ActorProxy]):
    """One worker per CPU of the nodes whose versions equal the coordinator's, up to `max_workers`."""

    def __init__(
        self, address: str, setup: Setup, get_node_versions: Fingerprint, max_workers: int, queue_depth: int
    ) -> None:
        super().__init__(queue_depth)
        self._ray = ray = connect(address)
        self._setup = serialize_setup(setup)
        self._max_workers = max_workers
        self._expected_versions = get_node_versions()
        self._get_node_versions = ray.remote(num_cpus=0, max_retries=0)(lambda: get_node_versions())
        self._actor_class = ray.remote(num_cpus=1)(WorkerActor)
        self._proxies: list[ActorProxy] = []
        # By node id: the pending version request, and then the error message ("" if compatible).
        self._version_calls: dict[str, Any] = {}
        self._node_errors: dict[str, str] = {}
        self._next_refresh_time = 0.0

    def get_progress(self) -> list[TaskProgress]:
        return (
            super().get_progress()
            if self.count
            else [TaskProgress(0, "waiting for a free CPU in the cluster")]
        )

    def estimate_memory(self) -> int:
        return sum(proxy.resident_bytes for proxy in self._proxies)

    def close(self) -> None:
        for proxy in self._proxies:
            with suppress(self._ray.exceptions.RayError):
                self._ray.kill(proxy.actor)

    def _poll(self, timeout: float) -> None:
        if time.monotonic() >= self._next_refresh_time:
            try:
                self._refresh_nodes()
            except self._ray.exceptions.RayError as error:
                raise GxError(
                    f"The cluster is unreachable ({error}). Resume the run, with or without --cluster."
                ) from None
        for proxy, assigned in self._assigned_tasks.items():
            if (proxy.outbox and len(proxy.calls) < MAX_PENDING_CALLS) or (assigned and not proxy.calls):
                proxy.calls.append(proxy.actor.run_tasks.remote(proxy.outbox))
                proxy.outbox = []
        proxies_by_call = {proxy.calls[0]: proxy for proxy in self._proxies if proxy.calls}
        pending_calls = [*proxies_by_call, *self._version_calls.values()]
        if not pending_calls:
            time.sleep(timeout)
        elif self._ray.wait(pending_calls, timeout=timeout)[0]:
            for call in self._ray.wait(pending_calls, num_returns=len(pending_calls), timeout=0)[0]:
                if call in proxies_by_call:
                    self._receive_response(proxies_by_call[call])
                else:
                    self._check_node_versions(call)

    def _receive_response(self, proxy: ActorProxy) -> None:
        """Handle the response to the oldest pending call of `proxy`, or the actor's death."""
        try:
            response = self._ray.get(proxy.calls.popleft())
        except self._ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, GxError):
                raise error.cause from None
            raise GxError(
                f"A worker cannot start ({error.cause!r}). Install your simulator on every node."
            ) from None
        except self._ray.exceptions.RayError as error:
            self._remove_proxy(proxy)
            if proxy in self._assigned_tasks:
                self._handle_worker_exit(proxy, type(error).__name__)
            return
        if proxy not in self._assigned_tasks:
            proxy.resident_bytes = response
            self._add_worker(proxy)
            return
        for result in response:
            self._handle_message(proxy, result)

    def _refresh_nodes(self) -> None:
        """Request the versions of new nodes, and start actors on compatible ones. Raise if none is."""
        self._next_refresh_time = time.monotonic() + NODE_REFRESH_SECONDS
        self._nodes = {
            node["NodeID"]: node
            for node in self._ray.nodes()
            if node["Alive"] and node["Resources"].get("CPU")
        }
        for node_id in self._nodes.keys() - self._node_errors.keys() - self._version_calls.keys():
            self._version_calls[node_id] = self._get_node_versions.options(
                label_selector={"ray.io/node-id": node_id}
            ).remote()
        self._version_calls = {
            node_id: call for node_id, call in self._version_calls.items() if node_id in self._nodes
        }
        compatible_nodes = [node_id for node_id in self._nodes if self._node_errors.get(node_id) == ""]
        if self._nodes and not compatible_nodes and not self._version_calls:
            raise GxError(" ".join(self._node_errors[node_id] for node_id in self._nodes))
        worker_count = min(
            sum(int(self._nodes[node_id]["Resources"]["CPU"]) for node_id in compatible_nodes),
            self._max_workers,
        )
        # An actor that awaits a CPU on a dead node would never start, and would keep new nodes unused.
        for proxy in list(self._proxies):
            if proxy not in self._assigned_tasks and not proxy.allowed_node_ids <= self._nodes.keys():
                self._remove_proxy(proxy)
        while len(self._proxies) < worker_count:
            placement = {"label_selector": {"ray.io/node-id": f"in({','.join(compatible_nodes)})"}}
            proxy = ActorProxy(self._actor_class.options(**placement).remote(), set(compatible_nodes))
            proxy.calls.append(proxy.actor.initialize.remote(self._setup))
            self._proxies.append(proxy)

    def _remove_proxy(self, proxy: ActorProxy) -> None:
        self._ray.kill(proxy.actor)
        self._proxies.remove(proxy)

    def _check_node_versions(self, call: Any) -> None:
        """Compare the versions that `call` returned with the coordinator's, and record any mismatch."""
        (node_id,) = (
            node_id for node_id, version_call in self._version_calls.items() if version_call == call
        )
        del self._version_calls[node_id]
        self._next_refresh_time = 0
        try:
            node_versions = self._ray.get(call)
            mismatches = [
                f"{package} {node_versions.get(package)}, not {expected}"
                for package, expected in self._expected_versions.items()
                if node_versions.get(package) != expected
            ]
        except self._ray.exceptions.RayTaskError as error:
            mismatches = [f"no working gxstore ({str(error).strip().splitlines()[-1]})"]
        except self._ray.exceptions.RayError:
            return
        node = self._nodes[node_id]
        node_label = f"{node['NodeManagerHostname']} ({node['NodeManagerAddress']}, {node_id[:8]})"
        self._node_errors[node_id] = (
            f"Node {node_label} is refused: it has {' and '.join(mismatches)}. Use a node that matches."
            * bool(mismatches)
        )
        if mismatches:
            logger.warning("%s", self._node_errors[node_id])
