"""What a worker keeps between Go-Explore's tasks."""

from functools import lru_cache
from typing import Any

from gxstore.archive.cells import CellId, Rank
from gxstore.explore.component import Objective, Representation, RolloutPolicy, Termination
from gxstore.explore.core_settings import CoreSettings
from gxstore.explore.key_functions import create_key_function
from gxstore.explore.registry import ComponentSet
from gxstore.features.cell_scheme import CellScheme, parse_cell_scheme
from gxstore.features.keys import KeyFunction
from gxstore.simulators.codec import StateCodec
from gxstore.simulators.games import is_atari
from gxstore.simulators.user_code import UserCode

MAX_CACHED_RANKS = 250_000


class RolloutContext:
    """The simulator, this worker's instance of each component, and the methods that rollouts call."""

    def __init__(self, settings: CoreSettings, simulator: Any, codec: StateCodec, code: UserCode) -> None:
        self.settings = settings
        self.simulator = simulator
        self.codec = codec
        self.count_lives = getattr(simulator, "lives", int)
        components = ComponentSet.create(settings, code)
        self._components = components
        for component in components.components:
            component.simulator = simulator
        policy = components.get_component(RolloutPolicy)
        objective = components.get_component(Objective)
        self.policy_name = settings.policy_function or policy.name
        self.select_action = components.get_method(policy, "select_action")
        self.update_level = components.get_method(objective, "update_level")
        self.get_tie_break = components.get_method(objective, "get_tie_break")
        self.termination_checks = components.get_methods("check_step", Termination)
        self.begin_hooks = components.get_methods("begin_rollout")
        self.step_observers = components.get_methods("observe_step")
        self.end_hooks = {
            component.name: components.get_method(component, "end_rollout")
            for component in components.filter_by_method("end_rollout")
        }
        self.candidate_finalizers = components.get_methods("finalize_candidate")
        self.get_key_function = lru_cache(1)(self._create_key_function)
        self._may_ignore_screen = (
            is_atari(settings.game)
            and not any(component.needs_start_screen for component in components.components)
            and not components.has_user_components()
        )
        self._best_ranks: dict[CellId, Rank] = {}
        self._first_cell = -1
        self._last_rollout_id = -1

    def get_scheme(self, description: str) -> CellScheme:
        return parse_cell_scheme(description, self.settings.game)

    def restore_state(self, packed_state: bytes, scheme: CellScheme | None = None) -> None:
        """With the rollout's `scheme`, this takes a faster path if nothing reads the screen."""
        state = self.codec.unpack(packed_state)
        if scheme and self._may_ignore_screen and not self._reads_screen(scheme):
            self.simulator.restore(state, buffer_count=1)
        else:
            self.simulator.restore(state)

    def get_best_ranks(self, rollout_id: int, first_cell: int) -> dict[CellId, Rank]:
        """Return the best rank, by cell, of this worker's candidates from earlier rollouts on this archive.

        Those are merged first, a cell's rank never decreases, and admission never reopens. So a state that
        does not beat this rank cannot enter the archive, and needs no clone. Clearing it costs only clones.
        """
        is_in_order = first_cell == self._first_cell and rollout_id > self._last_rollout_id
        if not is_in_order or len(self._best_ranks) > MAX_CACHED_RANKS:
            self._best_ranks.clear()
        self._first_cell = first_cell
        self._last_rollout_id = rollout_id
        return self._best_ranks

    def _create_key_function(self, description: str) -> KeyFunction:
        return create_key_function(self.get_scheme(description), self._components, self.simulator)

    def _reads_screen(self, scheme: CellScheme) -> bool:
        if scheme.is_custom:
            return self._components.get_component(Representation).needs_screen
        return scheme.grid is not None
