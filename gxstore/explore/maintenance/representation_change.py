"""Rebuilding the archive when a calibration or a fork has changed the representation or the score levels."""

from collections.abc import Iterator

from gxstore.archive.cells import Elite
from gxstore.explore.component import Maintenance, Representation
from gxstore.explore.rebuilding import rebuild_archive
from gxstore.schemas.events.registry import Event


class RepresentationChange(Maintenance):
    name = "representation-change"

    def initialize(self) -> None:
        self._has_score_levels = self.settings.has_score_levels
        self._representation: Representation | None = None

    def is_due(self) -> bool:
        generation = self.search.state.generation
        return (
            generation.has_score_levels != self._has_score_levels
            or generation.representation != self._get_description()
        )

    def maintain(self) -> Iterator[Event]:
        entries = self.search.list_retained_entries()
        if self.search.state.generation.has_score_levels != self._has_score_levels:
            entries = [entry._replace(elite=self._reset_level(entry.elite)) for entry in entries]
        return rebuild_archive(self, "adopt", entries, self._get_description())

    def _get_description(self) -> str:
        # Looked up on first use, since a fold without the user's code may have no representation.
        self._representation = self._representation or self.search.get_component(Representation)
        return self._representation.get_description()

    def _reset_level(self, elite: Elite) -> Elite:
        return Elite(
            elite.node, elite.score, elite.depth, score_level=elite.score if self._has_score_levels else 0.0
        )
