"""The representations that are not fitted: a grid, a game's RAM layout, or the user's cells."""

from gxstore.explore.component import Representation
from gxstore.explore.core_settings import CoreSettings
from gxstore.explore.requirements import Requirement
from gxstore.simulators.user_code import UserCode
from gxstore.simulators.user_functions import SCREEN_INPUTS, list_simulator_inputs, parse_cell_function


class FixedCells(Representation):
    name = "fixed-cells"
    requirements = (Requirement("other --cells", lambda settings: settings.cells not in ("auto", "dynamic")),)

    def __init__(self, settings: CoreSettings, code: UserCode) -> None:
        super().__init__(settings, code)
        if settings.cell_function and settings.cell_function in code:
            inputs = list_simulator_inputs(settings.game)
            function = parse_cell_function(code["cell_function"], settings.cell_function, inputs)
            self.needs_screen = not SCREEN_INPUTS.isdisjoint(function.keywords)

    def get_description(self) -> str:
        """A refined grid stays in use."""
        scheme = self.scheme
        return scheme.description if scheme.family == self.settings.cells else self.settings.cells
