"""The function that computes cell keys for a scheme, with the run's components."""

from typing import Any

from gxstore.explore.component import Representation
from gxstore.explore.registry import ComponentSet
from gxstore.features.cell_scheme import CellScheme
from gxstore.features.keys import KeyFunction, hash_key
from gxstore.simulators.check import encode_cell


def create_key_function(scheme: CellScheme, components: ComponentSet, simulator: Any) -> KeyFunction:
    """A user's representation computes custom cells. Without one, the simulator's `cell()` does."""
    representation = components.get_component(Representation)
    if scheme.is_custom and type(representation).compute_cell is not Representation.compute_cell:
        compute_cell = components.get_method(representation, "compute_cell")
        return lambda: hash_key(encode_cell(compute_cell(simulator)))
    return scheme.create_key_function(simulator)
