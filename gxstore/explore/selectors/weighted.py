"""The base of the selectors that draw a cell in proportion to a weight of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gxstore.engine.rng import Random, sample_integer
from gxstore.explore.component import RolloutRequest, Selector
from gxstore.explore.selectors.samplers import Roulette, StochasticAcceptance
from gxstore.schemas.events import explore as events

BYTES_PER_CELL = 16


class WeightedSelector(Selector):
    """A subclass defines `compute_weight`. It is called again whenever a cell's elite or counts change."""

    def compute_weight(self, index: int) -> float:
        """Return the finite, non-negative weight of an ordinary cell."""
        raise NotImplementedError

    def initialize(self) -> None:
        self._create_sampler(list(map(self._get_weight, range(len(self.archive)))), slots=())

    def state_dict(self) -> dict[str, Any]:
        return {"slots": np.array(getattr(self.sampler, "slots", ()), np.int32)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._create_sampler(self.sampler.weights, state["slots"])

    def estimate_memory(self) -> int:
        return BYTES_PER_CELL * len(self.archive)

    def select(self, random: Random) -> RolloutRequest:
        """If all weights are 0, every ordinary cell is equally likely."""
        index = self.sampler.sample_index(random)
        while index is None or self.archive.kind[index] != events.STATE:
            index = sample_integer(len(self.archive), random)
        return RolloutRequest(index)

    def on_archive_rebuilt(self, event: events.ArchiveRebuilt) -> None:
        self.initialize()

    def on_cell_discovered(self, event: events.CellDiscovered | events.EntryReinserted) -> None:
        self.update_weight(event.cell - self.archive.first_cell)

    def on_entry_reinserted(self, event: events.EntryReinserted) -> None:
        self.on_cell_discovered(event)

    def on_cell_updated(self, event: events.CellUpdated) -> None:
        self.update_weight(event.cell - self.archive.first_cell)

    def on_rollout_issued(self, event: events.RolloutIssued) -> None:
        self.update_weight(event.cell - self.archive.first_cell)

    def on_rollout_merged(self, event: events.RolloutMerged) -> None:
        first_cell = self.archive.first_cell
        for cell in dict.fromkeys([event.cell, *event.visited_cells]):
            self.update_weight(cell - first_cell)

    def update_weight(self, index: int) -> None:
        self.sampler.set_weight(index, self._get_weight(index))

    def _get_weight(self, index: int) -> float:
        if self.search.state.archive.kind[index] != events.STATE:
            return 0.0
        return 1.0 if self.settings.selection == "uniform" else self.compute_weight(index)

    def _create_sampler(self, weights: Sequence[float], slots: Sequence[int]) -> None:
        is_roulette = self.settings.selection == "roulette"
        self.sampler: Roulette | StochasticAcceptance = (
            Roulette(weights) if is_roulette else StochasticAcceptance(weights, slots)
        )
