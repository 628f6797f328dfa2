"""The user's weight function, as the selector."""

from collections.abc import Callable
from typing import Any

from xxhash import xxh3_64_hexdigest

from gxstore.errors import MismatchError, UserCodeError
from gxstore.explore.core_settings import CoreSettings
from gxstore.explore.selectors.weighted import WeightedSelector
from gxstore.simulators.user_code import UserCode
from gxstore.simulators.user_functions import UserFunction

WEIGHT_INPUTS = ("score", "depth", "visits", "seen", "selections")
# The sum of a billion such weights is finite.
MAX_WEIGHT = 1e290


class WeightFunction(WeightedSelector):
    name = "weight-function"
    switch = "weight_function"

    def __init__(self, settings: CoreSettings, code: UserCode) -> None:
        super().__init__(settings, code)
        self._name = settings.weight_function or ""
        self._function = UserFunction(
            code["weight_function"], f"The weight function {self._name}", WEIGHT_INPUTS
        )
        self._call_function = self._function.bind({name: self._create_getter(name) for name in WEIGHT_INPUTS})

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"function": self._name, "weights_hash": self._hash_weights()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """A fork may have replaced the function, but one of the same name must give the saved weights."""
        if state["function"] != self._name:
            return
        if state["weights_hash"] != self._hash_weights():
            raise MismatchError(f"The weight function {self._name} now gives the archive other weights. ")
        super().load_state_dict(state)

    def compute_weight(self, index: int) -> float:
        weight = self._call_function(index)
        try:
            if 0 <= weight <= MAX_WEIGHT:
                return float(weight)
        except TypeError, ValueError:
            pass
        inputs = ", ".join(f"{name}={getattr(self.archive, name)[index]}" for name in self._function.keywords)
        raise UserCodeError(
            f"{self._function.label} returned {weight!r:.60} for ({inputs}). "
            f"Return a number from 0 to {MAX_WEIGHT:g}."
        )

    def _create_getter(self, column: str) -> Callable[[int], Any]:
        return lambda index: getattr(self.search.state.archive, column)[index]

    def _hash_weights(self) -> str:
        return xxh3_64_hexdigest(self.sampler.weights)
