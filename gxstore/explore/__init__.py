"""Go-Explore, as components around one coordinator loop and one rollout loop.

The names that a user's component needs are imported from here: `from gxstore.explore import Selector`.
"""

from gxstore.engine.rng import sample_integer, sample_item, sample_weighted_index
from gxstore.explore.component import (
    Component,
    ComponentConfig,
    Maintenance,
    Objective,
    Representation,
    RequestModifier,
    RolloutPolicy,
    RolloutRequest,
    Selector,
    Termination,
)
from gxstore.explore.step import Step

__all__ = [
    "Component",
    "ComponentConfig",
    "Maintenance",
    "Objective",
    "Representation",
    "RequestModifier",
    "RolloutPolicy",
    "RolloutRequest",
    "Selector",
    "Step",
    "Termination",
    "sample_integer",
    "sample_item",
    "sample_weighted_index",
]
