"""The sections of --help-all for each kind of run, and the sections of --help that commands share."""

from gxstore.cli.help import SettingGroup, list_field_names
from gxstore.engine.settings import Settings
from gxstore.explore.component import Component
from gxstore.explore.core_settings import CoreSettings
from gxstore.explore.registry import BUILT_IN_COMPONENTS
from gxstore.explore.settings import ExploreSettings
from gxstore.planning.settings import PlanSettings

USER_CODE_TITLE = "Your code (CODE is file.py:name or module:name)"
USER_CODE_OPTIONS = {
    "cell_function": "Maps a state to its cell.",
    "weight_function": "Maps a cell's counts to its selection weight.",
    "policy_function": "Maps a state to an action.",
    "components": "Component classes. Repeat it, or use commas.",
    "assignments": None,
}


def _format_title(component: type[Component]) -> str:
    requirements = " and ".join(requirement.description for requirement in component.requirements)
    return f"Component {component.name}" + (f" (needs {requirements})" if requirements else "")


EXPLORE_GROUPS = [
    SettingGroup("Go-Explore: environment, limits and workers", ExploreSettings, list_field_names(Settings)),
    SettingGroup(
        "Go-Explore: search", ExploreSettings, list_field_names(CoreSettings, Settings.model_fields)
    ),
    *(
        SettingGroup(_format_title(component), ExploreSettings, list(component.Config.model_fields))
        for component in BUILT_IN_COMPONENTS
        if component.Config.model_fields
    ),
]
PLAN_GROUPS = [
    SettingGroup("Planners: environment, limits and workers", PlanSettings, list_field_names(Settings)),
    SettingGroup(
        "Planners: lookahead and learning",
        PlanSettings,
        list_field_names(PlanSettings, Settings.model_fields),
    ),
]
