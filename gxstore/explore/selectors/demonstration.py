"""Playing a demonstration before any other rollout, so that the archive starts with the cells along it."""

from typing import Any, Self

from pydantic import Field, model_validator

from gxstore.archive.cells import PRE_FAILURE_KEY
from gxstore.engine.rng import Random
from gxstore.engine.settings import Count
from gxstore.errors import GxError
from gxstore.explore.component import ComponentConfig, RolloutRequest, Selector
from gxstore.explore.representations.dynamic_downscaling import WARM_UP
from gxstore.explore.step import Step
from gxstore.schemas.events.explore import DEMONSTRATION, RolloutIssued

MAX_DEMONSTRATION_STEPS = 400_000


class Demonstration(Selector):
    """It is played in parts, since a stop discards a rollout in flight.

    A special cell holds each part's end.
    """

    name = "demonstration"
    switch = "start_actions"

    class Config(ComponentConfig, frozen=True):
        start_actions: str | None = Field(
            None,
            pattern=r"^\d{1,5}\*[1-9]\d{0,6}( \d{1,5}\*[1-9]\d{0,6})*$",
            description="Actions to play first, as action*count with spaces between. --from sets it.",
        )
        demonstration_part_frames: Count = Field(32_000, ge=60, description="Frames of them in one rollout.")

        @model_validator(mode="after")
        def _check_length(self) -> Self:
            if sum(count for _, count in self.parse_repeats()) > MAX_DEMONSTRATION_STEPS:
                raise ValueError(f"start_actions has over {MAX_DEMONSTRATION_STEPS:,} actions. Give fewer")
            return self

        def parse_repeats(self) -> list[tuple[int, int]]:
            words = (word.partition("*") for word in (self.start_actions or "").split())
            return [(int(action), int(count)) for action, _, count in words]

    config: Config

    def initialize(self) -> None:
        self._step_count = sum(count for _, count in self.config.parse_repeats())
        self._issued_steps = 0
        self._last_rollout_id = -1

    def state_dict(self) -> dict[str, Any]:
        return {"issued_steps": self._issued_steps, "last_rollout_id": self._last_rollout_id}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._issued_steps = state["issued_steps"]
        self._last_rollout_id = state["last_rollout_id"]

    def on_rollout_issued(self, event: RolloutIssued) -> None:
        if event.strategy == self.name:
            self._issued_steps += event.steps
            self._last_rollout_id = event.rollout_id

    def limit_window(self, window: int) -> int:
        return 0 if self._last_rollout_id in self.search.state.pending else window

    def select(self, random: Random) -> RolloutRequest | None:
        if self._issued_steps >= self._step_count or self.scheme.description == WARM_UP:
            return None
        archive = self.archive
        index = (
            archive.indices.get((self._get_next_key(), 0.0, 0))
            if self._issued_steps
            else archive.node.index(0)
        )
        if index is None:  # The episode has ended.
            return None
        actions = [action for action, count in self.config.parse_repeats() for _ in range(count)]
        if max(actions) >= (action_count := len(self.search.context.simulator.actions)):
            raise GxError(f"start_actions has the action {max(actions)}. Keep them below {action_count}.")
        part = actions[self._issued_steps :][
            : self.config.demonstration_part_frames // self.settings.frame_skip
        ]
        is_last_part = self._issued_steps + len(part) == self._step_count
        max_steps = None if is_last_part else len(part)
        return RolloutRequest(index, len(part), part, max_steps=max_steps, ignore_life_loss=True)

    def get_rollout_data(self, request: RolloutIssued) -> int | None:
        has_next_part = request.rollout_id == self._last_rollout_id and self._issued_steps < self._step_count
        return self._get_next_key() if has_next_part else None

    def begin_rollout(self, step: Step) -> None:
        if (key := step.data[self.name]) is not None:
            step.final_cell = (DEMONSTRATION, key)

    def _get_next_key(self) -> int:
        """Return the key of the next part's start, which differs from those of all other special cells."""
        return PRE_FAILURE_KEY - self._issued_steps
