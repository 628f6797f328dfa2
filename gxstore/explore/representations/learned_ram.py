"""Auto cells: a region and a position, from RAM addresses that the search finds by calibrations."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import Field

from gxstore.archive.cells import ScoreLevel
from gxstore.engine.rng import create_random_stream
from gxstore.engine.settings import Count
from gxstore.explore.component import Maintenance, Representation
from gxstore.explore.representations.calibration import Calibration
from gxstore.explore.representations.dynamic_downscaling import RefitConfig
from gxstore.explore.requirements import require_setting
from gxstore.explore.terminations.life_loss_prediction import LifeLossPrediction
from gxstore.features.life_loss_predictors import LifeLossPredictor
from gxstore.features.ram_cells import RamLayout
from gxstore.features.ram_layout_fit import ByteStatistics, count_bit_changes, fit_ram_layout
from gxstore.schemas.events.explore import RepresentationFitted

# The grid in use until there are trajectories to calibrate on.
INITIAL_GRID = "8x11x8"
RAM_BYTES = 128
# Traces take this fraction of the frames so far, within the bounds.
TRACE_FRAME_DIVISOR = 20
MIN_TRACE_FRAMES = 6_000
MAX_TRACE_FRAMES = 40_000
MIN_BIN_SIZE = 2
MAX_BIN_SIZE = 64
# Bins are halved below so many distinct keys, above this stagnation.
MIN_KEY_COUNT = 64
REFINEMENT_STAGNATION = 0.25


class LearnedRam(Representation, Maintenance):
    name = "learned-ram"
    requirements = (require_setting("cells", "auto"),)

    class Config(RefitConfig, frozen=True):
        max_region_bytes: int = Field(
            5, ge=0, le=5, description="The most bytes of RAM that identify a region."
        )
        first_calibration_frames: Count = Field(
            21_000, ge=1, description="Frames before the first calibration."
        )
        second_calibration_frames: Count = Field(
            64_000, ge=1, description="The least frames before the second."
        )
        calibration_growth: float = Field(
            1.5, gt=1, description="Calibrate when the frames grow by this factor,"
        )
        slow_calibration_growth: float = Field(4.0, gt=1, description="or by this one,")
        slow_calibration_interval: Count = Field(
            0, ge=0, description="while improvements are fewer than so many rollouts apart."
        )

    config: Config

    def initialize(self) -> None:
        self._latest: RepresentationFitted | None = None

    def state_dict(self) -> dict[str, Any]:
        return {"latest": self._latest}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._latest = state["latest"] and RepresentationFitted(*state["latest"])

    def on_representation_fitted(self, event: RepresentationFitted) -> None:
        self._latest = event

    def get_description(self) -> str:
        return f"auto:{self._latest.ram_layout if self._latest else INITIAL_GRID}"

    def is_due(self) -> bool:
        config = self.config
        counters = self.search.state.counters
        if not self._latest:
            return counters.frames >= config.first_calibration_frames
        is_slow = counters.is_improving_frequently(config.slow_calibration_interval)
        growth = config.slow_calibration_growth if is_slow else config.calibration_growth
        return counters.frames >= max(growth * self._latest.frames, config.second_calibration_frames)

    def maintain(self) -> Iterator[RepresentationFitted]:
        frames = self.counters.frames
        frame_skip = self.settings.frame_skip
        random = create_random_stream(self.settings.seed, self.counters.merged, "probe")
        calibration = Calibration(self.search.context)
        trace_frames = min(max(frames // TRACE_FRAME_DIVISOR, MIN_TRACE_FRAMES), MAX_TRACE_FRAMES)
        calibration.record_traces(self._group_nodes(), trace_frames / frame_skip, random)
        counts = np.zeros((3, RAM_BYTES), int)
        if latest := self._latest:
            counts += [latest.action_response_counts, latest.bit_set_counts, latest.bit_clear_counts]
        counts[0] += calibration.count_action_responses(random)
        for trace in calibration.traces:
            counts[1:] += count_bit_changes(trace)
        statistics = ByteStatistics(*counts.tolist())
        predictors = self._fit_predictors(calibration)
        yield RepresentationFitted(
            frames=frames + frame_skip * calibration.step_count,
            action_response_counts=statistics.action_response_counts,
            bit_set_counts=statistics.bit_set_counts,
            bit_clear_counts=statistics.bit_clear_counts,
            ram_layout=str(self._fit_layout(calibration, statistics)),
            life_loss_predictors=list(map(list, predictors)),
        )

    def _group_nodes(self) -> list[list[int]]:
        """Return the retained nodes, grouped by score level and region."""
        region_size = self.scheme.region_size
        groups: dict[tuple[ScoreLevel, int], list[int]] = {}
        for entry in self.search.list_retained_entries():
            groups.setdefault((entry.elite.level, entry.key // region_size), []).append(entry.elite.node)
        return list(groups.values())

    def _fit_predictors(self, calibration: Calibration) -> list[LifeLossPredictor]:
        if not LifeLossPrediction.is_enabled(self.settings):
            return []
        known = list(map(LifeLossPredictor._make, self._latest.life_loss_predictors if self._latest else []))
        max_count = LifeLossPrediction.Config.from_settings(self.settings).max_life_loss_predictors
        random = create_random_stream(self.settings.seed, self.counters.merged, "trials")
        return calibration.fit_predictors(known, max_count, random)

    def _fit_layout(self, calibration: Calibration, statistics: ByteStatistics) -> RamLayout:
        layout = RamLayout.parse(self._latest.ram_layout if self._latest else "")
        if not calibration.traces:
            return layout
        key_count = len({self.archive.key[index] for index in self.archive.iterate_state_indices()})
        bin_size = layout.x_bin
        if key_count > self.config.refit_cells:
            bin_size = min(2 * bin_size, MAX_BIN_SIZE)
        elif key_count < MIN_KEY_COUNT and self.counters.stagnation > REFINEMENT_STAGNATION:
            bin_size = max(bin_size // 2, MIN_BIN_SIZE)
        # If even coarse positions give too many keys, the region has too many bytes.
        region_bytes = self.config.max_region_bytes if bin_size < MAX_BIN_SIZE // 2 else 1
        return fit_ram_layout(calibration.traces, statistics, layout, region_bytes, bin_size)
