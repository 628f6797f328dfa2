"""Go-Explore, as a kind of run."""

from collections.abc import Callable

from gxstore.archive.cells import TERMINAL_KEY
from gxstore.archive.state import ARCHIVE_VERSION
from gxstore.engine.algorithm import AlgorithmSpec
from gxstore.errors import MismatchError
from gxstore.explore.registry import list_component_classes
from gxstore.explore.rollout_context import RolloutContext
from gxstore.explore.search import ARCHIVE, GoExplore
from gxstore.explore.settings import ExploreSettings
from gxstore.features.keys import hash_key
from gxstore.schemas.manifest import Versions
from gxstore.simulators.check import serialize_cell
from gxstore.simulators.games import is_atari
from gxstore.simulators.protocol import Simulator
from gxstore.simulators.user_code import UserCode
from gxstore.trajectories.tree import Tree


def get_versions(settings: ExploreSettings, code: UserCode | None) -> Versions:
    classes = [] if code is None else list_component_classes(settings, code)
    return {ARCHIVE: ARCHIVE_VERSION} | {component.name: component.version for component in classes}


def create_node_check(
    epochs: list[ExploreSettings], simulator: Simulator
) -> Callable[[Tree, int, bool], None]:
    """Keys are compared if `simulator.cell()` made them all."""
    has_fixed_cells = all(
        settings.cell_function if is_atari(settings.game) else settings.cells == "domain"
        for settings in epochs
    )

    def check_node(tree: Tree, node: int, is_over: bool) -> None:
        key = tree.get_key(node)
        if is_over != (key == TERMINAL_KEY):
            raise MismatchError(f"The episode {'now ends' if is_over else 'no longer ends'} at node {node}. ")
        if has_fixed_cells and key >= 0 and hash_key(serialize_cell(simulator)) != key:
            raise MismatchError(f"Node {node} is now in another cell. ")

    return check_node


EXPLORE = AlgorithmSpec(
    name="explore",
    settings=ExploreSettings,
    create_algorithm=GoExplore,
    create_task_context=RolloutContext,
    get_versions=get_versions,
    create_node_check=create_node_check,
)
