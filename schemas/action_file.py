"""The JSON action file: a trajectory, with the description of its environment."""

from typing import Any

from pydantic import BaseModel, StrictInt


class Trajectory(BaseModel, frozen=True, defer_build=True):
    env_id: str
    env_kwargs: dict[str, Any] = {}
    seed: int = 0
    score: float | None = None
    # The provenance, with the keys run, digest and node.
    source: dict[str, Any] = {}
    # Indices into the environment's action space.
    actions: list[StrictInt]
    # The reward of each action.
    rewards: list[float] | None = None

    @property
    def is_atari(self) -> bool:
        return self.env_id.startswith("ALE/")

    @property
    def frame_skip(self) -> int:
        return int(self.env_kwargs.get("frameskip", 1))
