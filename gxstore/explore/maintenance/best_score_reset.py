"""The thesis's checkpoints: at each new best score, keep only its cell."""

from collections.abc import Iterator

from pydantic import Field

from gxstore.explore.component import ComponentConfig, Maintenance
from gxstore.explore.rebuilding import rebuild_archive
from gxstore.schemas.events.registry import Event


class BestScoreReset(Maintenance):
    name = "best-score-reset"
    switch = "checkpoint_on_reward"

    class Config(ComponentConfig, frozen=True):
        checkpoint_on_reward: bool = Field(False, description="At each new best score, keep only its cell.")

    def is_due(self) -> bool:
        return self.search.state.generation.new_best_node is not None

    def maintain(self) -> Iterator[Event]:
        best_index = self.search.state.generation.best_index
        assert best_index is not None
        return rebuild_archive(self, "checkpoint", [self.archive.get_entry(best_index)])
