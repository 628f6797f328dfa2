"""The thesis's refinement: a finer grid when rollouts stop adding nodes."""

import math
from collections.abc import Iterator

from pydantic import Field

from gxstore.engine.settings import Count
from gxstore.explore.component import ComponentConfig, Maintenance
from gxstore.explore.core_settings import MAX_GRID
from gxstore.explore.rebuilding import rebuild_archive
from gxstore.explore.requirements import FIXED_GRID
from gxstore.features.downscale import Grid
from gxstore.schemas.events.registry import Event


class GridRefinement(Maintenance):
    name = "grid-refinement"
    switch = "refine_after"
    requirements = (FIXED_GRID,)

    class Config(ComponentConfig, frozen=True):
        refine_after: Count | None = Field(
            None, ge=1, description="Make the grid finer after so many rollouts without a new node."
        )
        refinement_factor: float = Field(
            1.25, gt=1, le=10, description="Multiplies its width, height and depth."
        )

    config: Config

    def is_due(self) -> bool:
        idle_rollouts = self.counters.merged - self.search.state.generation.last_insertion_rollout
        return idle_rollouts > (self.config.refine_after or math.inf)

    def maintain(self) -> Iterator[Event]:
        assert self.scheme.grid is not None
        sizes = (math.ceil(size * self.config.refinement_factor) for size in self.scheme.grid)
        grid = Grid(*map(min, sizes, MAX_GRID, strict=True))
        return rebuild_archive(
            self, "refine", self.search.list_retained_entries(), f"{self.settings.cells}:{grid}"
        )
