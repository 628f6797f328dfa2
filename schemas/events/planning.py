"""The events of planners and their learners."""

from typing import Annotated, NamedTuple

import pyarrow as pa

from gxstore.schemas.events.registry import (
    Actions,
    Bool,
    Column,
    Float,
    Int32,
    Int64,
    register_event,
)

CallCount = Annotated[int, Column(pa.int64(), "calls")]
Iteration = Annotated[int, Column(pa.int32(), "interval")]


@register_event("rooted", creates_node=True)
class RootCreated(NamedTuple):
    """A planner's start state became node 0."""

    frames: Int64 = 0
    parent: Int32 | None = None
    actions: Actions = []  # noqa: RUF012
    node: Int32 = 0
    score: Float = 0.0
    depth: Int32 = 0


@register_event("decided")
class ActionSelected(NamedTuple):
    """A planner searched to `max_depth` steps, and played an action.

    `nodes_per_depth` counts the generated nodes at each depth from 1. `action_values` has None for an action
    without a child. `policy_target` is empty if the policy's training target is `action`.
    """

    episode: Int32
    decision: Int32
    action: Annotated[int, Column(pa.int16())]
    reward: Float
    call_count: CallCount
    generated_count: Annotated[int, Column(pa.int32(), "made")]
    pruned_count: Annotated[int, Column(pa.int32(), "pruned")]
    max_depth: Annotated[int, Column(pa.int32(), "reach")]
    nodes_per_depth: Annotated[list[int], Column(pa.list_(pa.int32()), "widths")]
    action_values: Annotated[list[float | None], Column(pa.list_(pa.float64()))]
    policy_target: Annotated[list[float], Column(pa.list_(pa.float64()), "policy")]


@register_event("played", creates_node=True)
class EpisodeCompleted(NamedTuple):
    """An episode was merged, and became a child of the root. It follows its own decisions.

    `terminated` and `truncated` are None in format 1.
    """

    episode: Int32
    iteration: Iteration | None
    call_count: CallCount
    game_over: Bool
    frames: Int64
    parent: Int32
    actions: Actions
    node: Int32
    score: Float
    depth: Int32
    terminated: Bool | None
    truncated: Bool | None


@register_event("trained")
class IterationCompleted(NamedTuple):
    """A training iteration ended. `weights` names the files that the next iteration uses."""

    iteration: Iteration
    frames: Int64
    mean_score: Float
    t_statistic: Annotated[float, Column(pa.float64(), "t")] | None
    p_value: Annotated[float, Column(pa.float64(), "p")] | None
    accepted: Bool
    policy_loss: Float | None
    value_loss: Float | None
    weights: Annotated[list[str], Column(pa.list_(pa.string()))]


@register_event("timed", is_telemetry=True)
class IterationTimed(NamedTuple):
    """The run's clock at the end of a training iteration."""

    iteration: Iteration
    seconds: Float
