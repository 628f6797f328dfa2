"""All settings of Go-Explore: the core's, those of each built-in component, and those of the user's."""

import difflib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from pydantic import ValidationError, create_model

from gxstore.engine.settings import format_setting_name, normalize_word, split_code
from gxstore.errors import GxError, UnusedSettingError
from gxstore.explore.component import Component, Representation, RolloutPolicy
from gxstore.explore.core_settings import CoreSettings
from gxstore.explore.presets import PRESETS
from gxstore.explore.registry import BUILT_IN_COMPONENTS, EXCLUSIVE_ROLES, ComponentSet, get_component_class
from gxstore.explore.terminations.reward_extension import RewardExtension
from gxstore.explore.window import MAX_WINDOW, MIN_WINDOW
from gxstore.simulators.games import find_game, is_atari, is_env_id
from gxstore.simulators.user_code import create_untrusted_code_error, get_code_name, load_code

DEFAULT_FRAMES = 10_000_000
# Parts of a snapshot or of the `memory` view, which components' names share.
RESERVED_NAMES = ["archive", "index", "runtime", "libraries", "states", "tree", "weights"]

if TYPE_CHECKING:
    BuiltInSettings = CoreSettings
else:
    BuiltInSettings = create_model(
        "BuiltInSettings",
        __base__=CoreSettings,
        **{
            name: (field.annotation, field)
            for component in BUILT_IN_COMPONENTS
            for name, field in component.Config.model_fields.items()
        },
    )


class ExploreSettings(BuiltInSettings, frozen=True):
    PRESETS = PRESETS
    MORE_WORKERS = "For more, start a run or a fork with a larger --window or --batch."

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        return super().parse({"preset": "fast", **given})

    @classmethod
    def derive_values(cls, values: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """User code replaces the built-in component of its role, and brings its own settings."""
        if values.get("components") and not given.get("components"):
            raise create_untrusted_code_error(f"the components {values['components']!r}", "--components")
        classes = [
            get_component_class(load_code(code), get_code_name(code))
            for code in split_code(given.get("components"))
        ]
        roles = {role for role in EXCLUSIVE_ROLES for component in classes if issubclass(component, role)}
        is_on_atari = "game" not in values or is_atari(find_game(str(values["game"])))
        preset_values = cls.get_preset_values(values["preset"])
        derived = {
            "policy": "custom" if values.get("policy_function") or RolloutPolicy in roles else "random"
        }
        if Representation in roles or (is_on_atari and values.get("cell_function")):
            derived["cells"] = "custom"
        elif values.get("cells") == "custom" or not (is_on_atari or "cells" in given):
            derived["cells"] = preset_values["cells"] if is_on_atari else "domain"
        if values.get("weight_function"):
            derived["weighting"] = "custom"
        elif values.get("weighting") == "custom":
            derived["weighting"] = preset_values["weighting"]
        for name, value in derived.items():
            if name in given and normalize_word(given[name]) != value:
                raise GxError(
                    f"{name} is {given[name]!r}, but your functions and components make it {value!r}. "
                    f"Leave out --{name}."
                )
        _check_user_components(classes, values)
        built_in_values = {name: value for name, value in values.items() if name in cls.model_fields}
        user_values = cls._parse_user_values(classes, values)
        for name in given.keys() - built_in_values.keys() - user_values.keys():
            guesses = difflib.get_close_matches(name, [*cls.model_fields, *user_values], n=1)
            hint = f"Did you mean {guesses[0]}?" if guesses else "`gxstore run --help-all` lists them."
            raise GxError(f"There is no setting called {name!r}. {hint}")
        return built_in_values | user_values | derived

    def check_given_values(self, given: Mapping[str, Any]) -> None:
        """A value can act if an enabled component has it, or if it switches one off or repeats the preset."""
        preset_values = self.get_preset_values(self.preset)
        for name in given.keys() & type(self).model_fields.keys():
            value = getattr(self, name)
            owners = [component for component in BUILT_IN_COMPONENTS if name in component.Config.model_fields]
            if not owners or any(owner.is_enabled(self) for owner in owners):
                continue
            is_switched_off = owners[0].switch == name and not value
            if not is_switched_off and value != preset_values.get(
                name, type(self).model_fields[name].default
            ):
                unmet = [item.description for item in owners[0].requirements if not item.is_met(self)]
                needed = " and ".join(unmet) or format_setting_name(owners[0].switch or "")
                if unmet or owners[0].switch:
                    raise UnusedSettingError(
                        name,
                        f"{format_setting_name(name)} cannot act: {owners[0].name} needs {needed}. "
                        "Change that, or leave the setting out.",
                    )
        core_requirements = {
            "window_growth": (not self.window and not self.batch, "no --window and no --batch"),
            "max_steps": (RewardExtension.is_enabled(self) or self.components, "--steps-after-reward"),
        }
        for name, (is_met, needed) in core_requirements.items():
            default = preset_values.get(name, type(self).model_fields[name].default)
            if name in given and not is_met and getattr(self, name) != default:
                raise UnusedSettingError(name, f"{format_setting_name(name)} cannot act: it needs {needed}.")
        if self.weight_function and self.selection == "uniform":
            raise GxError("weight_function cannot act: --selection uniform ignores weights. Leave one out.")
        for component in BUILT_IN_COMPONENTS:
            if component.is_enabled(self):
                self._validate_config(component, self.model_dump(include=set(component.Config.model_fields)))
        if self.get_code_names():
            # Creating the components also checks the parameters of the user's functions.
            for instance in ComponentSet.create(self, self.load_user_code(given)).components:
                if unmet := [item.description for item in instance.requirements if not item.is_met(self)]:
                    raise GxError(f"The component {instance.name} needs {' and '.join(unmet)}.")

    @classmethod
    def _parse_user_values(cls, classes: list[type[Component]], values: Mapping[str, Any]) -> dict[str, Any]:
        user_values: dict[str, Any] = {}
        for component in classes:
            names = component.Config.model_fields.keys()
            for name in names:
                if name in cls.model_fields or hasattr(cls, name):
                    raise GxError(f"The setting {name!r} of {component.name} is a built-in one. Rename it.")
            user_values |= cls._validate_config(
                component, {name: values[name] for name in names if name in values}
            )
        return user_values

    @classmethod
    def _validate_config(cls, component: type[Component], values: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return component.Config.model_validate(values).model_dump(mode="json")
        except ValidationError as error:
            raise GxError(" ".join(map(cls.describe_problem, error.errors()))) from None

    def get_fixed_names(self) -> set[str]:
        return {*super().get_fixed_names(), "start_actions"}

    def get_default_limit(self) -> dict[str, int]:
        return {"frames": DEFAULT_FRAMES}

    def get_stop_reason(self, metrics: Mapping[str, Any]) -> str | None:
        if self.max_cells and metrics["cells"] >= self.max_cells:
            return "reached the cell limit"
        return super().get_stop_reason(metrics)

    def check_simulator(self, simulator: Any) -> None:
        if self.cells == "custom" or is_atari(self.game):
            return
        if is_env_id(self.game):
            self.check_discrete_observations(simulator)
        if not hasattr(simulator, "cell"):
            raise GxError("A search needs cells. Give your simulator a cell() method, or a --cell-function.")

    def get_max_useful_workers(self) -> int:
        return self.batch or self.window or MAX_WINDOW

    def get_idle_core_warning(self, core_count: int) -> str | None:
        if self.batch or self.window or not MIN_WINDOW < core_count <= MAX_WINDOW:
            return super().get_idle_core_warning(core_count)
        is_narrowed = getattr(self, "improvement_interval_threshold")  # noqa: B009
        narrowing = ", and is narrower while the score improves frequently" if is_narrowed else ""
        return (
            f"Some of the {core_count} cores will be idle at first: the window is that wide only after "
            f"{core_count * self.window_growth:,} rollouts{narrowing}. "
            f"A run or a fork with --window {2 * core_count} keeps them busy, but needs more frames."
        )


def _check_user_components(classes: list[type[Component]], values: Mapping[str, Any]) -> None:
    names = [component.name for component in (*BUILT_IN_COMPONENTS, *classes)] + RESERVED_NAMES
    for component in classes:
        if names.count(component.name) > 1:
            raise GxError(f"The component name {component.name!r} is already in use. Choose another.")
    function_settings = {Representation: "cell_function", RolloutPolicy: "policy_function"}
    for role in EXCLUSIVE_ROLES:
        users = [component.name for component in classes if issubclass(component, role)]
        users += filter(None, [values.get(function_settings.get(role, ""))])
        if len(users) > 1:
            raise GxError(f"{' and '.join(users)} are each a {role.__name__}, but a run has one. Keep one.")
