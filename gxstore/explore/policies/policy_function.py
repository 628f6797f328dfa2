"""The user's policy function, as the rollout policy."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from gxstore.explore.component import RolloutPolicy
from gxstore.explore.core_settings import CoreSettings
from gxstore.explore.step import Step
from gxstore.simulators.user_code import UserCode
from gxstore.simulators.user_functions import SCREEN_INPUTS, UserFunction, list_simulator_inputs

POLICY_INPUTS = ("rng", "action_count", "previous_action")


class PolicyFunction(RolloutPolicy):
    name = "policy-function"
    switch = "policy_function"

    def __init__(self, settings: CoreSettings, code: UserCode) -> None:
        super().__init__(settings, code)
        function_name = settings.policy_function or ""
        inputs = [*list_simulator_inputs(settings.game), *POLICY_INPUTS]
        self._function = UserFunction(code["policy_function"], f"The policy function {function_name}", inputs)
        self.needs_start_screen = not SCREEN_INPUTS.isdisjoint(self._function.keywords)

    def begin_rollout(self, step: Step) -> None:
        self._step = step
        self._rng = np.random.default_rng([self.settings.seed, step.request.rollout_id])

    def select_action(self, step: Step) -> Any:
        return self._call_function()

    @cached_property
    def _call_function(self) -> Callable[[], Any]:
        action_count = len(self.simulator.actions)
        getters = {
            "rng": lambda: self._rng,
            "action_count": lambda: action_count,
            "previous_action": lambda: self._step.action,
        }
        return self._function.bind(self.simulator.input_getters | getters)
