"""The events of Go-Explore. In SQL, a rollout is called an exploration."""

from typing import Annotated, Final, Literal, NamedTuple

import pyarrow as pa

from gxstore.schemas.events.registry import (
    Actions,
    Bool,
    Column,
    Float,
    Int32,
    Int32List,
    Int64,
    Text,
    register_event,
)

type CellKind = Literal["state", "terminal", "pre-failure", "demonstration"]
# An ordinary cell. Only these have a key from the representation, and only these are selected by weight.
STATE: Final = "state"
# The one cell of all states in which the episode is over.
TERMINAL: Final = "terminal"
# The one cell of all states that earned a reward just before a failure.
PRE_FAILURE: Final = "pre-failure"
# The state from which the next part of a long demonstration is played.
DEMONSTRATION: Final = "demonstration"

RolloutId = Annotated[int, Column(pa.int64(), "exploration")]
ActionPrefix = Annotated[list[int], Column(pa.list_(pa.int16()), "script")]
Kind = Annotated[CellKind, Column(pa.string())]


@register_event("selected")
class RolloutIssued(NamedTuple):
    """The component `strategy` issued a rollout of `steps` steps from `node`, which holds `cell`.

    The rollout begins with `action_prefix`, and rewards may lengthen it to `max_steps`.
    """

    rollout_id: RolloutId
    cell: Int32
    node: Int32
    strategy: Text
    steps: Int32
    max_steps: Int32
    action_prefix: ActionPrefix
    ignore_life_loss: Bool
    high_repeat: Bool
    subgoal_id: Int64 | None


@register_event("discovered", creates_node=True)
class CellDiscovered(NamedTuple):
    """A node reached a cell that the archive did not have. The root has no rollout and no parent."""

    rollout_id: RolloutId | None
    frames: Int64
    parent: Int32 | None
    actions: Actions
    node: Int32
    score: Float
    depth: Int32
    score_level: Float
    level_lives: Int32
    tie_break_lives: Int32
    survival_steps: Int32
    cell: Int32
    cell_kind: Kind
    key: Int64


@register_event("updated", creates_node=True)
class CellUpdated(NamedTuple):
    """A node took a cell from `replaced_node`, whose rank was lower."""

    rollout_id: RolloutId
    frames: Int64
    parent: Int32
    actions: Actions
    node: Int32
    score: Float
    depth: Int32
    score_level: Float
    level_lives: Int32
    tie_break_lives: Int32
    survival_steps: Int32
    cell: Int32
    cell_kind: Kind
    key: Int64
    replaced_node: Annotated[int, Column(pa.int32(), "replaced")]


@register_event("explored")
class RolloutMerged(NamedTuple):
    """A rollout's result was merged. This follows the nodes that it found.

    `step_counts` has the steps spent in each of `visited_cells`, which are in order of first visit.
    `terminated` and `truncated` are those of the last step, and None in format 1.
    """

    rollout_id: RolloutId
    frames: Int64
    cell: Int32
    node: Int32
    strategy: Text
    stop_reason: Text
    steps: Int32
    positive_reward_count: Annotated[int, Column(pa.int32(), "rewards")]
    visited_cells: Annotated[list[int], Column(pa.list_(pa.int32()), "visited")]
    step_counts: Annotated[list[int], Column(pa.list_(pa.int32()), "visits")]
    terminated: Bool | None
    truncated: Bool | None


@register_event("sampled")
class FrameSampled(NamedTuple):
    """The screen that `action_prefix` leads to from `node` joined the sample for the next grid fit."""

    node: Int32
    action_prefix: ActionPrefix
    screen_hash: Annotated[int, Column(pa.int64(), "screen")]


@register_event("crossed")
class RoomCrossed(NamedTuple):
    """A rollout made the first observed transition from the room of `from_key` to that of `to_key`."""

    from_key: Int64
    to_key: Int64


@register_event("probed")
class RepresentationFitted(NamedTuple):
    """A calibration fitted a RAM layout. The three counts are cumulative, with one item per RAM address.

    `action_response_counts`: how often the byte depended on the action. `bit_set_counts` and
    `bit_clear_counts`: how often a reward only set, or only cleared, some of its bits, less the other times
    that any were set. A life-loss predictor is [address, mask, value, lead_steps].
    """

    frames: Int64
    action_response_counts: Int32List
    bit_set_counts: Int32List
    bit_clear_counts: Int32List
    ram_layout: Text
    life_loss_predictors: Annotated[list[list[int]], Column(pa.list_(pa.list_(pa.int16())))]


@register_event("remapped")
class ArchiveRebuilt(NamedTuple):
    """The archive was emptied. It is refilled under `representation`, with cells from `first_cell` on."""

    frames: Int64
    first_cell: Annotated[int, Column(pa.int32(), "cell")]
    representation: Text
    cause: Text


@register_event("carried")
class EntryReinserted(NamedTuple):
    """An earlier node took a cell in the rebuilt archive, with the counts that it had."""

    frames: Int64
    node: Int32
    score: Float
    depth: Int32
    score_level: Float
    level_lives: Int32
    tie_break_lives: Int32
    survival_steps: Int32
    cell: Int32
    cell_kind: Kind
    key: Int64
    seen_count: Annotated[int, Column(pa.int64(), "seen")]
    selection_count: Annotated[int, Column(pa.int64(), "selections")]
