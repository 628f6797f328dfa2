"""Users' functions, which request their inputs by parameter name. Only requested inputs are computed."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from gxstore.errors import GxError
from gxstore.simulators.games import is_atari
from gxstore.simulators.guard import guard_user_code
from gxstore.simulators.protocol import SimulatorFactory

type InputGetters = dict[str, Callable[[], Any]]

SIMULATOR_INPUTS = ("observation", "info", "env", "lives")
ATARI_INPUTS = (*SIMULATOR_INPUTS, "ram", "screen")
# On Atari these depend on the screen, which a saved state does not hold.
SCREEN_INPUTS = frozenset(("observation", "env", "screen"))


class UserFunction:
    """`function`, with its parameters resolved against the input names in `available`.

    `label` names it in errors. A single parameter of an unknown name receives `default_input`, if set.
    Other unknown parameters must have default values.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        label: str,
        available: Collection[str],
        default_input: str | None = None,
    ) -> None:
        self.label = label
        self.call = guard_user_code(function, label)
        parameters = [
            parameter
            for parameter in _list_parameters(function, label)
            if parameter.name in available or parameter.default is parameter.empty
        ]
        # By input name, the keyword that passes it, or None to pass it by position.
        self.keywords: dict[str, str | None] = {}
        if default_input and len(parameters) == 1 and parameters[0].name not in {*available, *ATARI_INPUTS}:
            self.keywords[default_input] = _get_keyword(parameters.pop())
        for parameter in parameters:
            if parameter.name not in available:
                raise GxError(
                    f"{label} has the parameter {parameter.name!r}, which is not available. "
                    f"Its parameters may be: {', '.join(available)}."
                )
            self.keywords[parameter.name] = _get_keyword(parameter)

    def bind(self, getters: Mapping[str, Callable[..., Any]]) -> Callable[..., Any]:
        """Return a function that passes its arguments to the getters, and calls with their results."""
        call = self.call
        for name in self.keywords.keys() - getters.keys():
            raise GxError(
                f"{self.label} requests {name}, but the simulator has neither observe() nor cell()."
            )
        positional = [getters[name] for name, keyword in self.keywords.items() if keyword is None]
        named = [(keyword, getters[name]) for name, keyword in self.keywords.items() if keyword]

        def call_with_inputs(*arguments: Any) -> Any:
            return call(
                *[getter(*arguments) for getter in positional],
                **{keyword: getter(*arguments) for keyword, getter in named},
            )

        return call_with_inputs


def create_simulator_with_cells(
    factory: SimulatorFactory, cell_function: Callable[..., Any], name: str
) -> Any:
    """Return a simulator from `factory` whose `cell()` is `cell_function`."""
    simulator: Any = factory()
    getters = simulator.input_getters
    simulator.cell = parse_cell_function(cell_function, name, getters).bind(getters)
    return simulator


def parse_cell_function(function: Callable[..., Any], name: str, available: Collection[str]) -> UserFunction:
    return UserFunction(function, f"The cell function {name}", available, default_input="observation")


def list_simulator_inputs(game: str) -> tuple[str, ...]:
    return ATARI_INPUTS if is_atari(game) else SIMULATOR_INPUTS


def _list_parameters(function: Callable[..., Any], label: str) -> list[inspect.Parameter]:
    """Return the named parameters. A function without any, such as `tuple`, counts as having one."""
    if not callable(inspect.unwrap(function)):
        raise GxError(f"{label} is not callable. Name a function.")
    unnamed = [inspect.Parameter("argument", inspect.Parameter.POSITIONAL_ONLY)]
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        return unnamed
    if len(parameters) == 1 and parameters[0].kind is not inspect.Parameter.VAR_KEYWORD:
        (parameter,) = parameters
        if parameter.kind is parameter.VAR_POSITIONAL:
            return unnamed
        return [parameter.replace(default=parameter.empty)]
    variadic_kinds = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [parameter for parameter in parameters if parameter.kind not in variadic_kinds]


def _get_keyword(parameter: inspect.Parameter) -> str | None:
    return None if parameter.kind is parameter.POSITIONAL_ONLY else parameter.name
