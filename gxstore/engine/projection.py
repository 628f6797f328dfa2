"""The fold: the one path from events to an algorithm's state, for live runs, resumes and forks."""

import json
from itertools import islice

import msgpack
from xxhash import xxh3_128_hexdigest

from gxstore.engine.algorithm import AlgorithmSpec, Tables
from gxstore.engine.settings import Settings
from gxstore.progress import ProgressCallback, ignore_progress, track_progress
from gxstore.schemas.events.engine import ProgressSampled, VersionsChanged
from gxstore.schemas.events.registry import EVENT_TYPES, Event
from gxstore.schemas.manifest import Manifest, Position, Versions
from gxstore.simulators.user_code import UserCode
from gxstore.store.reader import Commit


class Projection:
    """An algorithm's state and the digest, at `start` and then after each applied event.

    `code` selects the components that are folded, as `AlgorithmSpec` describes.
    """

    def __init__(
        self,
        spec: AlgorithmSpec,
        manifest: Manifest,
        code: UserCode | None,
        tables: Tables | None = None,
        start: Position | None = None,
    ) -> None:
        start = start or Position()
        self._spec = spec
        self._manifest = manifest
        self._code = code
        self._digest = start.digest
        self._pack = msgpack.Packer().pack
        self.rows = start.rows
        self.events = start.events
        self.seconds = start.seconds
        self.selecting_seconds = start.selecting_seconds
        self.logged_versions = start.component_versions
        self._begin_epoch(tables or {})

    def apply(self, event: Event, digest_input: bytes | None = None) -> None:
        """`digest_input` is given for a row of an earlier format, whose digest hashes other bytes."""
        self.rows += 1
        event_type = EVENT_TYPES[type(event)]
        if event_type.is_telemetry:
            if isinstance(event, ProgressSampled):
                self.seconds = event.seconds
                self.selecting_seconds = event.selecting_seconds
            return
        if type(event) is VersionsChanged:
            self.logged_versions = json.loads(event.components)
        self.algorithm.apply(event)
        digest_input = digest_input or self._pack((event_type.kind, event))
        self._digest = xxh3_128_hexdigest(self._digest.encode() + digest_input)
        self.events += 1
        if self.events == self._epoch_end:
            self._begin_epoch(self.algorithm.to_snapshot())

    def get_position(self) -> Position:
        return Position(
            rows=self.rows,
            events=self.events,
            digest=self._digest,
            seconds=self.seconds,
            selecting_seconds=self.selecting_seconds,
            component_versions=self.logged_versions,
        )

    def create_version_event(self) -> VersionsChanged | None:
        """Return the event that must precede the next transaction, if the log has other versions."""
        if self.versions == self.logged_versions:
            return None
        return VersionsChanged(frames=self.algorithm.frames, components=json.dumps(self.versions))

    def get_changed_versions(self) -> dict[str, tuple[int, int]]:
        """Return (logged version, current version) for each component that has both, where they differ."""
        logged = self.logged_versions or self._manifest.initial_versions
        return {
            name: (logged[name], version)
            for name, version in self.versions.items()
            if logged.get(name, version) != version
        }

    def _begin_epoch(self, tables: Tables) -> None:
        self.settings, self._epoch_end = get_settings_epoch(self._spec, self._manifest, self.events)
        self.versions: Versions = self._spec.get_versions(self.settings, self._code)
        self.algorithm = self._spec.create_algorithm(self.settings, tables, self._code)


def get_settings_epoch(spec: AlgorithmSpec, manifest: Manifest, event: int) -> tuple[Settings, int | None]:
    """Return the settings that govern an event number, and the event at which they end, if any."""
    origin = next((origin for origin in manifest.origins if origin.events > event), None)
    return spec.settings.load((origin or manifest).settings), origin.events if origin else None


def load_snapshot(spec: AlgorithmSpec, commit: Commit, code: UserCode | None) -> Projection | None:
    """Return the projection at the commit's snapshot, unless that lacks a component's current version."""
    if not (snapshot := commit.manifest.snapshot):
        return None
    settings, _ = get_settings_epoch(spec, commit.manifest, snapshot.position.events)
    if not spec.get_versions(settings, code).items() <= snapshot.versions.items():
        return None
    return Projection(spec, commit.manifest, code, commit.read_snapshot(), snapshot.position)


def load_projection(
    spec: AlgorithmSpec,
    commit: Commit,
    code: UserCode | None = None,
    progress_callback: ProgressCallback = ignore_progress,
) -> Projection:
    """Return the projection at the end of the commit's log."""
    projection = load_snapshot(spec, commit, code) or Projection(spec, commit.manifest, code)
    return replay_events(projection, commit, commit.manifest.position.rows, progress_callback)


def replay_events(
    projection: Projection, commit: Commit, stop_row: int, progress_callback: ProgressCallback
) -> Projection:
    """Apply the log's rows from the projection's position up to `stop_row`."""
    row_count = stop_row - projection.rows
    entries = islice(commit.read_entries(projection.rows), row_count)
    for event, digest_input in track_progress(entries, "Reading the log", row_count, progress_callback):
        projection.apply(event, digest_input)
    return projection
