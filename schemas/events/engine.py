"""The events that the engine records for every kind of run."""

from typing import Annotated, NamedTuple

import pyarrow as pa

from gxstore.schemas.events.registry import Column, Float, Int64, Text, register_event


@register_event("versioned")
class VersionsChanged(NamedTuple):
    """From here on, the run uses these components. `components` is a JSON object of versions by name."""

    frames: Int64
    components: Text


@register_event("started", is_telemetry=True)
class ProcessStarted(NamedTuple):
    """A process began to write the run. `versions` is a JSON object of package versions."""

    time: Float
    frames: Int64
    worker_count: Annotated[int, Column(pa.int32(), "workers")]
    versions: Text


@register_event("progressed", is_telemetry=True)
class ProgressSampled(NamedTuple):
    """The run's clock and metrics at a commit."""

    seconds: Float
    frames: Int64
    cell_count: Annotated[int | None, Column(pa.int32(), "cells")]
    best_score: Float | None
    selecting_seconds: Float


@register_event("measured", is_telemetry=True)
class ResourceSampled(NamedTuple):
    """The size of one part of the run, in memory or on disk."""

    seconds: Float
    frames: Int64
    resource: Text
    part: Text
    bytes: Int64
