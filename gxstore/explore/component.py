"""The interfaces of components. Built-in components and users' components use the same ones.

The coordinator and each worker have their own instance of every component.

- In the coordinator, state may change only in `initialize`, `load_state_dict` and the `on_*` methods. It is
  then a fold over the log, and a resume or a fork rebuilds it exactly.
- In a worker, a rollout may depend only on its `Step`, the settings and the simulator. Reset any state in
  `begin_rollout`, and seed randomness with `create_rng`.

`gxstore.check_contract` tests both rules.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from pydantic import BaseModel

from gxstore.archive.cells import Archive, ArchiveEntry, ScoreLevel
from gxstore.archive.counters import SearchCounters
from gxstore.archive.state import ArchiveState
from gxstore.engine.algorithm import RunContext
from gxstore.engine.rng import Random, create_random_stream
from gxstore.explore.core_settings import CoreSettings
from gxstore.explore.requirements import Requirement
from gxstore.explore.step import Candidate, Step
from gxstore.features.cell_scheme import CellScheme, parse_cell_scheme
from gxstore.schemas.events import explore as events
from gxstore.schemas.events.registry import Event
from gxstore.simulators.user_code import UserCode


class ComponentConfig(BaseModel, frozen=True, allow_inf_nan=False, defer_build=True):
    """A component's settings. Each field is a setting of the run, so its name must be unique among them."""

    @classmethod
    def from_settings(cls, settings: CoreSettings) -> Self:
        return cls.model_construct(**{name: getattr(settings, name) for name in cls.model_fields})


class RolloutRequest(NamedTuple):
    """A rollout from the cell at `cell_index` in the archive. Without `steps`, it has the default length."""

    cell_index: int
    steps: int | None = None
    # The first actions. The policy chooses the rest.
    action_prefix: Sequence[int] = ()
    # The most steps that rewards may extend it to, if fewer than the setting `max_steps`.
    max_steps: int | None = None
    ignore_life_loss: bool = False
    # Asks the policy to hold its actions longer.
    high_repeat: bool = False
    subgoal_id: int | None = None


class Coordinator(Protocol):
    """What a component sees of the search in the coordinator."""

    state: ArchiveState
    # Set during `select`, `adjust_request`, `is_due` and `maintain`, but not during the fold.
    context: RunContext

    def get_component[T: Component](self, component_class: type[T]) -> T:
        """Return the component of that class, to call its public queries. Declare what enables it."""

    def list_retained_entries(self) -> list[ArchiveEntry]:
        """Return the entries of the ordinary cells that a rebuild of the archive keeps."""

    def needs_screen_for_keys(self, scheme: CellScheme) -> bool:
        """Return whether keys under `scheme` depend on the screen, which a saved state does not hold."""


class Component:
    """Subclass one or more of the roles below. Only overridden methods are called."""

    # The name in `explorations.strategy` and in the log's versions. It defaults to the class name.
    name: ClassVar[str]
    # Raise it when the component's behaviour or its state dict changes.
    version: ClassVar[int] = 1
    Config: ClassVar[type[ComponentConfig]] = ComponentConfig
    requirements: ClassVar[tuple[Requirement, ...]] = ()
    # The setting that switches a built-in component off when it is 0 or none.
    switch: ClassVar[str | None] = None
    # On Atari: whether it reads the screen before a rollout's first step. Rollouts then start a node earlier.
    needs_start_screen: bool = False

    config: Any
    # In the coordinator only.
    search: Coordinator
    # In a worker only.
    simulator: Any

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def __init__(self, settings: CoreSettings, code: UserCode) -> None:
        self.settings = settings
        self.config = self.Config.from_settings(settings)

    @classmethod
    def is_enabled(cls, settings: CoreSettings) -> bool:
        is_switched_on = cls.switch is None or bool(getattr(settings, cls.switch))
        return is_switched_on and all(requirement.is_met(settings) for requirement in cls.requirements)

    # The coordinator's side.

    @property
    def archive(self) -> Archive:
        return self.search.state.archive

    @property
    def counters(self) -> SearchCounters:
        return self.search.state.counters

    @property
    def scheme(self) -> CellScheme:
        """The representation of the current archive."""
        return parse_cell_scheme(self.search.state.generation.representation, self.settings.game)

    def initialize(self) -> None:
        """Create the state. The archive is not empty after a resume, or in a fork that adds the component."""

    def state_dict(self) -> dict[str, Any]:
        """Return the state that `initialize` cannot derive, as plain data and numeric arrays."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore a `state_dict`, after `initialize`. Tuples have become lists, except as keys."""

    def estimate_memory(self) -> int:
        return 0

    # Each of these is called after the archive has applied the event.

    def on_rollout_issued(self, event: events.RolloutIssued) -> None: ...

    def on_rollout_merged(self, event: events.RolloutMerged) -> None: ...

    def on_cell_discovered(self, event: events.CellDiscovered) -> None: ...

    def on_cell_updated(self, event: events.CellUpdated) -> None: ...

    def on_archive_rebuilt(self, event: events.ArchiveRebuilt) -> None:
        """The archive is new and empty, so earlier cell indices are invalid."""

    def on_entry_reinserted(self, event: events.EntryReinserted) -> None: ...

    def on_frame_sampled(self, event: events.FrameSampled) -> None: ...

    def on_room_crossed(self, event: events.RoomCrossed) -> None: ...

    def on_representation_fitted(self, event: events.RepresentationFitted) -> None: ...

    def admits_cell(self, key: int, level: ScoreLevel) -> bool:
        """If any component overrides this, a node enters an ordinary cell only if one of them returns True.

        Once False for a cell, it must stay False until the archive is rebuilt. Workers rely on that, and on
        ranks that never decrease, to skip candidates that are no better than their own earlier ones.
        """
        return False

    def retains_cell(self, key: int, level: ScoreLevel) -> bool:
        """If any component overrides this, a rebuild keeps a cell only if one of them returns True."""
        return False

    def limit_window(self, window: int) -> int:
        """Return how many rollouts may be in flight, given the limit so far."""
        return window

    def get_rollout_data(self, request: events.RolloutIssued) -> Any:
        """Return a value for `step.data[name]`.

        It must be the same at any time while `request` is in flight.
        """

    def merge_rollout_data(self, data: Any, start_node: int, actions: list[int]) -> Iterator[Event]:
        """Yield the events for a value, other than None, that `end_rollout` returned."""
        yield from ()

    # A worker's side.

    def create_rng(self, step: Step, purpose: str | None = None) -> Random:
        """Return a source of floats in [0, 1), determined by the seed, the rollout and `purpose`."""
        return create_random_stream(self.settings.seed, step.request.rollout_id, purpose or self.name)

    def begin_rollout(self, step: Step) -> None:
        """The simulator is in the rollout's start state."""

    def observe_step(self, step: Step) -> None:
        """Called after each step that is not a failure, with its cell key known."""

    def end_rollout(self, step: Step) -> Any:
        """Return a value for `merge_rollout_data`, or None."""

    def finalize_candidate(
        self, candidate: Candidate, survived_steps: int, has_failed: bool
    ) -> Candidate | None:
        """Return `candidate`, a lower-ranked one or None, now that its rollout has ended."""
        return candidate


class Representation(Component):
    """Maps states to cells. A user's subclass overrides `compute_cell`, and replaces the built-in one."""

    # On Atari: whether `compute_cell` reads the screen.
    needs_screen: bool = True

    def get_description(self) -> str:
        """Return the log's name for the representation that the archive should have now."""
        return f"custom:{self.name}"

    def compute_cell(self, simulator: Any) -> Hashable:
        """Return the cell of the state that `simulator` is in, as a cell function would."""
        raise NotImplementedError(f"{self.name} must define compute_cell(self, simulator).")


class Selector(Component):
    def select(self, random: Random) -> RolloutRequest | None:
        """Return the next rollout, or None to defer to the next selector. It must not change any state.

        `random()` returns floats in [0, 1), determined by the seed and the rollout's id.
        """
        raise NotImplementedError(f"{self.name} must define select(self, random).")


class RequestModifier(Component):
    def adjust_request(
        self, request: RolloutRequest, has_default_length: bool, random: Random
    ) -> RolloutRequest:
        """`request.steps` is set. `has_default_length` is True if the selector gave only a cell."""
        raise NotImplementedError(f"{self.name} must define adjust_request.")


class Maintenance(Component):
    """Work that needs an empty window, such as a rebuild of the archive."""

    def is_due(self) -> bool:
        """While True, no rollout is issued. It is asked again after each merge."""
        raise NotImplementedError(f"{self.name} must define is_due(self).")

    def maintain(self) -> Iterator[Event]:
        """Yield one transaction, after which `is_due` is False."""
        raise NotImplementedError(f"{self.name} must define maintain(self).")


class RolloutPolicy(Component):
    """Chooses every action after the request's prefix. A user's subclass replaces the built-in one."""

    def select_action(self, step: Step) -> int:
        raise NotImplementedError(f"{self.name} must define select_action(self, step).")


class Termination(Component):
    def check_step(self, step: Step) -> str | None:
        """Return a stop reason to end the rollout.

        All terminations see each step, and the last reason wins.
        """
        raise NotImplementedError(f"{self.name} must define check_step(self, step).")


class Objective(Component):
    """Decides which states are candidates, and how they rank. A user's subclass replaces the built-in one."""

    def update_level(self, step: Step) -> None:
        """Update `step.score_level`, `step.level_lives` and `step.failure_count` after an action."""

    def get_tie_break(self, step: Step) -> tuple[int, int] | None:
        """Return the highest (lives, survival steps) for this state, or None if it is no candidate."""
        return 0, 0
