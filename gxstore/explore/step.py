"""The state of a rollout in progress, which a worker's components read and update."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from gxstore.archive.cells import Elite
from gxstore.features.cell_scheme import CellScheme
from gxstore.schemas.events.explore import CellKind, RolloutIssued


@dataclass(slots=True)
class Step:
    """One object for the whole rollout. Before the first action, `index` is 0 and `action` is None."""

    request: RolloutIssued
    start: Elite
    scheme: CellScheme
    # What each component's `get_rollout_data` returned in the coordinator, by component name.
    data: dict[str, Any]
    score: float
    lives: int
    # The cell key of the latest state that was not a failure.
    key: int
    # The objective updates these two.
    score_level: float
    level_lives: int
    # The rollout ends after this step. A termination may raise it, up to `request.max_steps`.
    last_index: int
    index: int = 0
    action: int | None = None
    reward: float = 0.0
    previous_key: int = 0
    # Lives lost in this step, negative for a gain. An objective may count other failures instead.
    failure_count: int = 0
    # A termination sets it to discard this step's state, as for a lost life.
    has_failed: bool = False
    # The earlier step at which a failure now would have become certain, if a termination knows it.
    failure_onset: int | None = None
    # A component sets it to keep the rollout's last state in the special cell (kind, key).
    final_cell: tuple[CellKind, int] | None = None


class Candidate(NamedTuple):
    """The state after step `step_index` of a rollout, which may enter the archive."""

    step_index: int
    kind: CellKind
    key: int
    score: float
    score_level: float
    level_lives: int
    tie_break_lives: int
    survival_steps: int
    is_rewarded: bool
    state: bytes
