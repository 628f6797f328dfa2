"""Telemetry events: the package versions, the clock, and the use of memory and disk."""

import importlib
import json
import platform
import time
from collections.abc import Callable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa

from gxstore.schemas.events.engine import ProcessStarted, ProgressSampled, ResourceSampled
from gxstore.schemas.events.registry import Event
from gxstore.schemas.manifest import Position
from gxstore.store.usage import measure_disk_usage

PACKAGES = ("gxstore", "ale-py", "gymnasium", "numpy", "pyarrow", "zarr")
SAMPLE_SECONDS = 10.0


class ResourceMonitor:
    """Create it before the algorithm is loaded: the memory resident by then is reported as `runtime`."""

    def __init__(self, directory: Path, start: Position, packages: list[str]) -> None:
        importlib.import_module("zarr")
        self._directory = directory
        self._process = psutil.Process()
        resident_bytes, mapped_bytes = self._measure_resident_bytes()
        self._runtime_bytes = resident_bytes - mapped_bytes
        self._clock_origin = time.monotonic() - start.seconds
        self._next_sample = 0.0
        self.selecting_seconds = start.selecting_seconds
        self.versions = {"python": platform.python_version()}
        self.versions |= {name: metadata.version(name) for name in (*PACKAGES, *packages)}

    def get_seconds(self) -> float:
        """Return the run's total time over all invocations."""
        return round(time.monotonic() - self._clock_origin, 3)

    def create_start_event(self, frames: int, worker_count: int) -> ProcessStarted:
        return ProcessStarted(
            time=time.time(), frames=frames, worker_count=worker_count, versions=json.dumps(self.versions)
        )

    def sample_telemetry(
        self,
        metrics: Mapping[str, Any],
        estimate_memory: Callable[[], dict[str, int]],
        worker_bytes: int,
        closing: bool,
    ) -> Iterator[Event]:
        """Yield a progress sample and, at growing intervals or if `closing`, the sizes in bytes."""
        seconds = self.get_seconds()
        frames = metrics["frames"]
        yield ProgressSampled(
            seconds=seconds,
            frames=frames,
            cell_count=metrics.get("cells"),
            best_score=metrics["best_score"],
            selecting_seconds=self.selecting_seconds,
        )
        if seconds < self._next_sample and not closing:
            return
        self._next_sample = max(seconds + SAMPLE_SECONDS, seconds * 1.01)
        resident_bytes, mapped_bytes = self._measure_resident_bytes()
        resources = {
            "memory": {"runtime": self._runtime_bytes, "libraries": mapped_bytes, **estimate_memory()},
            "resident": {"coordinator": resident_bytes, "workers": worker_bytes},
            "disk": measure_disk_usage(self._directory),
        }
        for resource, sizes in resources.items():
            for part, size in sizes.items():
                yield ResourceSampled(
                    seconds=seconds, frames=frames, resource=resource, part=part, bytes=size
                )

    def _measure_resident_bytes(self) -> tuple[int, int]:
        """Return the resident bytes, and how many of them are mapped files (0 except on Linux)."""
        pa.default_memory_pool().release_unused()
        sizes = self._process.memory_info()
        return sizes.rss, getattr(sizes, "shared", 0)
