"""From the selectors and modifiers to the next RolloutIssued event."""

import operator

from gxstore.archive.state import ArchiveState
from gxstore.engine.rng import create_random_stream
from gxstore.errors import UserCodeError
from gxstore.explore.component import RequestModifier, RolloutRequest, Selector
from gxstore.explore.core_settings import CoreSettings
from gxstore.explore.registry import ComponentSet
from gxstore.schemas.events.explore import TERMINAL, RolloutIssued

# Rewards extend a rollout that a modifier has shortened to at most this multiple of its steps.
SHORTENED_EXTENSION = 1.5
MAX_REQUEST_STEPS = 400_000


class Selection:
    def __init__(self, settings: CoreSettings, state: ArchiveState, components: ComponentSet) -> None:
        self._settings = settings
        self._state = state
        self._selectors = [
            (component.name, components.get_method(component, "select"))
            for component in components.filter_by_method("select", Selector)
        ]
        self._modifiers = components.get_methods("adjust_request", RequestModifier)
        self._needs_validation = components.has_user_components()

    def issue_rollout(self, action_count: int) -> RolloutIssued:
        """Take the first selector's request, and pass it through every modifier.

        All share one random stream.
        """
        settings = self._settings
        rollout_id = self._state.counters.issued
        random = create_random_stream(settings.seed, rollout_id, "selection")
        for strategy, select in self._selectors:  # noqa: B007
            if (request := select(random)) is not None:
                break
        if self._needs_validation:
            request = self._normalize_request(request, strategy, action_count)
        has_default_length = request.steps is None and not request.action_prefix
        if request.steps is None:
            request = request._replace(steps=len(request.action_prefix) + settings.steps)
        for adjust_request in self._modifiers:
            request = adjust_request(request, has_default_length, random)
            if self._needs_validation:
                request = self._normalize_request(request, "A request modifier", action_count)
        max_steps = min(request.max_steps or settings.max_steps, settings.max_steps)
        if has_default_length and request.steps < settings.steps:
            max_steps = min(int(SHORTENED_EXTENSION * request.steps), max_steps)
        archive = self._state.archive
        return RolloutIssued(
            rollout_id=rollout_id,
            cell=archive.first_cell + request.cell_index,
            node=archive.node[request.cell_index],
            strategy=strategy,
            steps=request.steps,
            max_steps=max_steps,
            action_prefix=list(request.action_prefix),
            ignore_life_loss=request.ignore_life_loss,
            high_repeat=request.high_repeat,
            subgoal_id=request.subgoal_id,
        )

    def _normalize_request(self, request: object, source: str, action_count: int) -> RolloutRequest:
        """Return `request` with the types of the log's columns, which the digest hashes."""
        archive = self._state.archive
        try:
            if not isinstance(request, RolloutRequest):
                raise TypeError("it is not a RolloutRequest")
            normalized = RolloutRequest(
                cell_index=_convert_integer(request.cell_index, "cell_index", 0, len(archive) - 1),
                steps=_convert_optional(request.steps, "steps", 1, MAX_REQUEST_STEPS),
                action_prefix=[
                    _convert_integer(action, "an action", 0, action_count - 1)
                    for action in request.action_prefix
                ],
                max_steps=_convert_optional(request.max_steps, "max_steps", 1, MAX_REQUEST_STEPS),
                ignore_life_loss=bool(request.ignore_life_loss),
                high_repeat=bool(request.high_repeat),
                subgoal_id=_convert_optional(request.subgoal_id, "subgoal_id", 0, 2**63 - 1),
            )
            if archive.kind[normalized.cell_index] == TERMINAL:
                raise ValueError("that cell is terminal. Choose among archive.iterate_state_indices()")
        except (TypeError, ValueError) as error:
            raise UserCodeError(f"{source} returned {request!r:.200}, but {error}.") from None
        return normalized


def _convert_integer(value: int, name: str, minimum: int, maximum: int) -> int:
    if not hasattr(value, "__index__") or not minimum <= value <= maximum:
        raise ValueError(f"{name} must be an integer from {minimum} to {maximum}")
    return int(operator.index(value))


def _convert_optional(value: int | None, name: str, minimum: int, maximum: int) -> int | None:
    return None if value is None else _convert_integer(value, name, minimum, maximum)
