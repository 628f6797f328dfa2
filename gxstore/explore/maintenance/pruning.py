"""Dropping the cells of evicted score levels, once they are most of the archive."""

from collections.abc import Iterator

from pydantic import Field

from gxstore.engine.settings import Count
from gxstore.explore.component import ComponentConfig, Maintenance
from gxstore.explore.rebuilding import rebuild_archive
from gxstore.explore.requirements import SCORE_LEVELS
from gxstore.explore.selectors.score_levels import ScoreLevelSelector
from gxstore.schemas.events.registry import Event


class Pruning(Maintenance):
    name = "pruning"
    requirements = (SCORE_LEVELS,)

    class Config(ComponentConfig, frozen=True):
        max_evicted_cells: Count = Field(
            20_000,
            ge=0,
            description="Prune when evicted levels hold half the archive, and so many cells more.",
        )

    config: Config

    def initialize(self) -> None:
        self._levels = self.search.get_component(ScoreLevelSelector)

    def is_due(self) -> bool:
        """Reinserted cells are excluded, since another component may retain them in an evicted level."""
        state = self.search.state
        threshold = (
            self.config.max_evicted_cells + state.generation.reinserted_count + len(state.archive) // 2
        )
        return self._levels.evicted_cell_count > threshold

    def maintain(self) -> Iterator[Event]:
        return rebuild_archive(self, "prune", self.search.list_retained_entries())
