"""Nature's dynamic cells: a grid that is refitted to a sample of recent screens."""

from collections.abc import Iterator
from compression import zstd
from typing import Any

import numpy as np
from pydantic import Field

from gxstore.archive.cells import Archive, ArchiveEntry, Elite
from gxstore.engine.rng import create_random_stream
from gxstore.engine.settings import Count
from gxstore.explore.component import ComponentConfig, Maintenance, Representation
from gxstore.explore.rebuilding import NodeOffset, rebuild_archive, recompute
from gxstore.explore.requirements import require_setting
from gxstore.explore.step import Step
from gxstore.features.downscale import Grid
from gxstore.features.grid_fit import ScreenSample, fit_grid
from gxstore.features.keys import hash_key
from gxstore.progress import Progress, track_progress
from gxstore.schemas.events.explore import ArchiveRebuilt, FrameSampled
from gxstore.schemas.events.registry import Event

# Every screen is in one cell while the first sample is gathered.
WARM_UP = "dynamic:1x1x1"
SCREEN_WIDTH = 160
ENTRY_BYTES = 350
ROOT_ENTRY = ArchiveEntry(key=0, elite=Elite(node=0, score=0.0, depth=0))


class RefitConfig(ComponentConfig, frozen=True):
    refit_cells: Count = Field(50_000, ge=2, description="Dynamic and auto cells: this many are too many.")


class DynamicDownscaling(Representation, Maintenance):
    name = "dynamic-downscaling"
    requirements = (require_setting("cells", "dynamic"),)

    class Config(RefitConfig, frozen=True):
        sample_probability: float = Field(
            0.01, gt=0, le=1, description="Fraction of screens that are sampled."
        )
        sample_size: Count = Field(10_000, ge=8, le=50_000, description="Screens kept for a fit.")
        fit_rounds: Count = Field(3_000, ge=1, le=5_000, description="Grids tried in a fit.")
        warm_up_steps: Count = Field(10_000, ge=1, description="Steps before the first fit.")
        refit_steps: Count = Field(10_000_000, ge=1, description="Steps between fits.")

    config: Config

    def initialize(self) -> None:
        # The way to each sampled screen, by the screen's hash, oldest first.
        self._sample: dict[int, NodeOffset] = {}
        # The entries of earlier archives, newest first. A finer grid can separate what a coarse one merged.
        self._previous_entries: list[ArchiveEntry] = []
        # A cache of packed screens by hash. After a resume they are recomputed.
        self._screens: dict[int, bytes] = {}

    def state_dict(self) -> dict[str, Any]:
        return {"sample": self._sample, "previous_entries": self._previous_entries}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._sample = {
            screen_hash: (node, actions) for screen_hash, (node, actions) in state["sample"].items()
        }
        self._previous_entries = [
            ArchiveEntry(key, Elite(*elite), *rest) for key, elite, *rest in state["previous_entries"]
        ]

    def estimate_memory(self) -> int:
        entry_count = len(self._sample) + len(self._previous_entries)
        return sum(map(len, self._screens.values())) + ENTRY_BYTES * entry_count

    def get_description(self) -> str:
        return self.scheme.description if self.scheme.family == "dynamic" else WARM_UP

    def begin_rollout(self, step: Step) -> None:
        self._random = self.create_rng(step, "sample")
        self._rollout_sample: list[tuple[int, int, bytes]] = []

    def observe_step(self, step: Step) -> None:
        if self._random() < self.config.sample_probability:
            screen = self.simulator.grey().tobytes()
            self._rollout_sample.append((step.index, hash_key(screen), zstd.compress(screen, 1)))

    def end_rollout(self, step: Step) -> list[tuple[int, int, bytes]] | None:
        return self._rollout_sample or None

    def merge_rollout_data(self, data: Any, start_node: int, actions: list[int]) -> Iterator[Event]:
        for step_index, screen_hash, screen in data:
            if screen_hash not in self._sample:
                self._screens[screen_hash] = screen
                yield FrameSampled(
                    node=start_node, action_prefix=actions[:step_index], screen_hash=screen_hash
                )

    def on_frame_sampled(self, event: FrameSampled) -> None:
        self._sample[event.screen_hash] = (event.node, event.action_prefix)
        if len(self._sample) > self.config.sample_size:
            oldest = next(iter(self._sample))
            del self._sample[oldest]
            self._screens.pop(oldest, None)

    def on_archive_rebuilt(self, event: ArchiveRebuilt) -> None:
        """The warm-up's archive is discarded."""
        state = self.search.state
        previous = Archive() if state.previous_representation == WARM_UP else state.previous_archive
        self._previous_entries = self._add_previous_entries(
            list(map(previous.get_entry, previous.iterate_state_indices()))
        )
        self._sample = {}
        self._screens = {}

    def is_due(self) -> bool:
        generation = self.search.state.generation
        steps = (self.counters.frames - generation.first_frame) // self.settings.frame_skip
        interval = (
            self.config.warm_up_steps if generation.representation == WARM_UP else self.config.refit_steps
        )
        return bool(self._sample) and (steps > interval or len(self.archive) > self.config.refit_cells)

    def maintain(self) -> Iterator[Event]:
        grid = self._fit_grid()
        entries = [] if self.scheme.description == WARM_UP else self.search.list_retained_entries()
        return rebuild_archive(
            self, "refit", self._add_previous_entries(entries) or [ROOT_ENTRY], f"dynamic:{grid}"
        )

    def _add_previous_entries(self, entries: list[ArchiveEntry]) -> list[ArchiveEntry]:
        nodes = {entry.elite.node for entry in entries}
        return entries + [entry for entry in self._previous_entries if entry.elite.node not in nodes]

    def _fit_grid(self) -> Grid:
        context = self.search.context
        missing = [screen_hash for screen_hash in self._sample if screen_hash not in self._screens]
        recomputed = recompute([self._sample[screen_hash] for screen_hash in missing], None, context)
        self._screens.update(zip(missing, recomputed, strict=True))
        screens = (zstd.decompress(self._screens[screen_hash]) for screen_hash in self._sample)
        sample = ScreenSample(np.frombuffer(screen, np.uint8).reshape(-1, SCREEN_WIDTH) for screen in screens)
        journal_key = ("grid fit", self.counters.merged)
        objectives = context.journal.get(journal_key) or []

        def report_progress(progress: Progress) -> None:
            context.journal.put(journal_key, objectives)
            context.tick(progress)

        round_count = self.config.fit_rounds
        rounds = track_progress(range(round_count), "Fitting cells", round_count, report_progress)
        random = create_random_stream(self.settings.seed, self.counters.merged, "fit")
        return fit_grid(sample, rounds, random, objectives)
