"""The built-in components, and the set of components that a run's settings enable."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from gxstore.errors import GxError
from gxstore.explore.component import Component, Objective, Representation, RolloutPolicy
from gxstore.explore.core_settings import CoreSettings
from gxstore.explore.maintenance.best_score_reset import BestScoreReset
from gxstore.explore.maintenance.grid_refinement import GridRefinement
from gxstore.explore.maintenance.pruning import Pruning
from gxstore.explore.maintenance.representation_change import RepresentationChange
from gxstore.explore.maintenance.restarts import Restarts
from gxstore.explore.modifiers.frequent_improvement import FrequentImprovement
from gxstore.explore.modifiers.long_rollouts import LongRollouts
from gxstore.explore.modifiers.noop_starts import NoopStarts
from gxstore.explore.modifiers.short_rollouts import ShortRollouts
from gxstore.explore.objectives.failure_margin import FailureMargin
from gxstore.explore.objectives.reward_levels import RewardLevelObjective
from gxstore.explore.objectives.score import ScoreObjective
from gxstore.explore.objectives.score_levels import ScoreLevelObjective
from gxstore.explore.policies.policy_function import PolicyFunction
from gxstore.explore.policies.repeated_random import RepeatedRandomPolicy
from gxstore.explore.representations.dynamic_downscaling import DynamicDownscaling
from gxstore.explore.representations.fixed_cells import FixedCells
from gxstore.explore.representations.learned_ram import LearnedRam
from gxstore.explore.selectors.demonstration import Demonstration
from gxstore.explore.selectors.earliness import Earliness
from gxstore.explore.selectors.exhaustive_search import ExhaustiveSearch
from gxstore.explore.selectors.macro_replay import MacroReplay
from gxstore.explore.selectors.nature_weights import NatureWeights
from gxstore.explore.selectors.score_levels import ScoreLevelSelector
from gxstore.explore.selectors.shortening import Shortening
from gxstore.explore.selectors.subgoals.selector import SubgoalSelector
from gxstore.explore.selectors.thesis_weights import ThesisWeights
from gxstore.explore.selectors.weight_function import WeightFunction
from gxstore.explore.terminations.life_loss import LifeLoss
from gxstore.explore.terminations.life_loss_prediction import LifeLossPrediction
from gxstore.explore.terminations.reward_extension import RewardExtension
from gxstore.simulators.guard import guard_user_code
from gxstore.simulators.user_code import UserCode

# Within each role, this is the order in which components are asked. A user's follow the first.
BUILT_IN_COMPONENTS: tuple[type[Component], ...] = (
    Demonstration,
    Restarts,
    LearnedRam,
    RepresentationChange,
    Pruning,
    BestScoreReset,
    GridRefinement,
    DynamicDownscaling,
    FixedCells,
    ExhaustiveSearch,
    MacroReplay,
    Shortening,
    SubgoalSelector,
    Earliness,
    ScoreLevelSelector,
    ThesisWeights,
    NatureWeights,
    WeightFunction,
    ShortRollouts,
    LongRollouts,
    NoopStarts,
    FrequentImprovement,
    RepeatedRandomPolicy,
    PolicyFunction,
    LifeLossPrediction,
    LifeLoss,
    RewardExtension,
    FailureMargin,
    ScoreObjective,
    ScoreLevelObjective,
    RewardLevelObjective,
)
# A run has one component of each of these roles.
EXCLUSIVE_ROLES = (Representation, RolloutPolicy, Objective)


def get_component_class(loaded: Callable[..., Any], name: str) -> type[Component]:
    """Return the class behind what the user named `name`."""
    component_class = loaded if isinstance(loaded, type) else inspect.unwrap(loaded)
    if not (isinstance(component_class, type) and issubclass(component_class, Component)):
        raise GxError(
            f"{name} is not a component. Derive it from a role in gxstore.explore, such as Selector."
        )
    return component_class


def list_component_classes(settings: CoreSettings, code: UserCode) -> list[type[Component]]:
    """Return the enabled components in order, but for those whose user code is not in `code`."""
    code_names = settings.get_code_names()
    user_classes = [
        get_component_class(code[name], name) for name in code_names.get("components", []) if name in code
    ]
    missing_settings = {
        setting for setting, names in code_names.items() if not code.keys() >= {setting, *names}
    }
    replaced_roles = tuple(
        role for role in EXCLUSIVE_ROLES if any(issubclass(cls, role) for cls in user_classes)
    )
    built_in = [
        cls
        for cls in BUILT_IN_COMPONENTS
        if cls.is_enabled(settings)
        and cls.switch not in missing_settings
        and not issubclass(cls, replaced_roles)
    ]
    leading_count = built_in.count(Demonstration)
    return [*built_in[:leading_count], *user_classes, *built_in[leading_count:]]


class ComponentSet:
    """One instance of each enabled component. A failure in a user's component is reported by its name."""

    def __init__(self, components: Iterable[Component]) -> None:
        self.components = list(components)

    @classmethod
    def create(cls, settings: CoreSettings, code: UserCode) -> ComponentSet:
        classes = list_component_classes(settings, code)
        return cls(
            _guard(component_class, component_class, "__init__")(settings, code)
            for component_class in classes
        )

    def get_method(self, component: Component, method_name: str) -> Callable[..., Any]:
        return _guard(getattr(component, method_name), type(component), method_name)

    def filter_by_method(self, method_name: str, role: type[Component] = Component) -> list[Component]:
        """Return the components of `role`, but for those that inherit the method from `Component`."""
        default = getattr(Component, method_name, None)
        return [
            component
            for component in self.components
            if isinstance(component, role) and getattr(type(component), method_name) is not default
        ]

    def get_methods(self, method_name: str, role: type[Component] = Component) -> list[Callable[..., Any]]:
        return [
            self.get_method(component, method_name) for component in self.filter_by_method(method_name, role)
        ]

    def get_component[T: Component](self, role: type[T]) -> T:
        return next(component for component in self.components if isinstance(component, role))

    def has_user_components(self) -> bool:
        return any(type(component) not in BUILT_IN_COMPONENTS for component in self.components)


def _guard(function: Callable[..., Any], owner: type[Component], method_name: str) -> Callable[..., Any]:
    return (
        function
        if owner in BUILT_IN_COMPONENTS
        else guard_user_code(function, f"{owner.name}.{method_name}()")
    )
