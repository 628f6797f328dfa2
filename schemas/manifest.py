"""The manifest: one commit of a run. It names every file of that commit, with its hash."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

FORMAT = 2
CHUNK_ROWS = 256

State = Literal["running", "finished", "stopped", "interrupted", "failed", "killed"]
# The version of each component, by name.
type Versions = dict[str, int]


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Segment(FrozenModel):
    """Rows `start` to `stop` of the log. The file name has both, so a repair can order files without this."""

    start: int
    stop: int
    hash: str
    # The format of the rows. A run that an earlier release began keeps its segments.
    format: int = FORMAT

    @property
    def path(self) -> str:
        return f"log/{self.start:012}-{self.stop:012}-{self.hash}.arrow"


class Position(FrozenModel):
    """A point in a log: `rows` rows from its start, of which `events` are search events."""

    rows: int = 0
    events: int = 0
    digest: str = "0" * 32
    seconds: float = 0
    selecting_seconds: float = 0
    # Those of the latest VersionsChanged event.
    component_versions: Versions = {}


class Snapshot(FrozenModel):
    """The algorithm's state at `position`. `tables` has the hash of each table, by name."""

    position: Position
    tables: dict[str, str]
    # The components whose state it holds. A reader that needs others folds the log instead.
    versions: Versions = {}

    def get_path(self, table: str) -> str:
        return f"snapshot/{table}-{self.position.rows:012}-{self.tables[table]}.arrow"


class StateArray(FrozenModel):
    """The zarr array whose row n is node n's state, XOR the start state.

    `chunks` has the hash of each chunk. A chunk whose hash is empty must be rebuilt.
    """

    simulator: dict[str, str] = {}
    # The hash of the start state.
    start: str = ""
    width: int = 0
    rows: int = 0
    chunks: list[str] = []


class ForkPoint(FrozenModel):
    """The run that this one was forked from, whose `settings` govern the first `events` search events."""

    run: str
    events: int
    frames: int
    digest: str
    settings: dict[str, Any]


class Manifest(FrozenModel):
    format: int = FORMAT
    commit: int = 0
    id: str
    kind: str
    settings: dict[str, Any]
    origins: list[ForkPoint] = []
    # Package versions.
    versions: dict[str, str] = {}
    # The component versions of the events before the first VersionsChanged, which only format 1 has.
    initial_versions: Versions = {}
    state: State = "running"
    reason: str = ""
    position: Position = Position()
    # The algorithm's metrics.
    figures: dict[str, Any] = {}
    segments: list[Segment] = []
    snapshot: Snapshot | None = None
    states: StateArray = StateArray()
    # The hash of each file of weights, by the name that the log has for it.
    weights: dict[str, str] = {}
    # The hashes of the files with partial results of the transaction in progress, oldest first.
    journal: list[str] = []


def get_journal_path(file_hash: str) -> str:
    return f"journal/{file_hash}.msgpack"


def get_weights_path(name: str) -> str:
    return f"weights/{name}.safetensors"
