"""The thesis's full-width search: every short sequence of actions, from each new best score."""

from typing import Any

from pydantic import Field

from gxstore.engine.rng import Random
from gxstore.explore.component import ComponentConfig, RolloutRequest, Selector
from gxstore.schemas.events.explore import RolloutIssued


class ExhaustiveSearch(Selector):
    name = "exhaustive-search"
    switch = "full_width_depth"

    class Config(ComponentConfig, frozen=True):
        full_width_depth: int = Field(
            0, ge=0, le=3, description="From each new best score, try every sequence of so many actions."
        )
        full_width_hold: int = Field(
            8, ge=1, le=100, description="Steps that each of those actions is held for."
        )

    config: Config

    def initialize(self) -> None:
        self._node: int | None = None
        self._issued_count = 0

    def state_dict(self) -> dict[str, Any]:
        return {"node": self._node, "issued_count": self._issued_count}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._node = state["node"]
        self._issued_count = state["issued_count"]

    def on_rollout_issued(self, event: RolloutIssued) -> None:
        if event.strategy == self.name:
            self._issued_count = self._get_issued_count() + 1
            self._node = self.search.state.generation.new_best_node

    def select(self, random: Random) -> RolloutRequest | None:
        generation = self.search.state.generation
        action_count = len(self.search.context.simulator.actions)
        depth = self.config.full_width_depth
        sequence_index = self._get_issued_count()
        if (
            generation.new_best_node is None
            or generation.best_index is None
            or sequence_index >= action_count**depth
        ):
            return None
        sequence = [sequence_index // action_count**digit % action_count for digit in range(depth)]
        actions = [action for action in sequence for _ in range(self.config.full_width_hold)]
        return RolloutRequest(generation.best_index, len(actions), actions)

    def _get_issued_count(self) -> int:
        """Return the number of sequences issued from the current best score."""
        return self._issued_count if self._node == self.search.state.generation.new_best_node else 0
