"""The two help pages of a command that takes settings: --help and --help-all."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import typer
from typer.core import TyperCommand

from gxstore.engine.settings import Settings


class SettingGroup(NamedTuple):
    """A section of --help-all: the fields `names` of `model`."""

    title: str
    model: type[Settings]
    names: Sequence[str]


class SettingsCommand(TyperCommand):
    # The sections of --help, by title. Each maps parameter names to a short text, or None for their own help.
    common_options: ClassVar[Mapping[str, Mapping[str, str | None]]]
    # The default values that --help shows, by setting.
    default_values: ClassVar[Mapping[str, Any]] = {}
    examples: ClassVar[Sequence[str]]
    setting_groups: ClassVar[Sequence[SettingGroup]]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for title, options in self.common_options.items():
            rows = [
                self._create_row(name, self._append_default(name, text)) for name, text in options.items()
            ]
            with formatter.section(title):
                formatter.write_dl(rows)
        with formatter.section("Examples"):
            for example in self.examples:
                formatter.write(f"  gxstore {self.name} {example}\n")
        formatter.write_paragraph()
        formatter.write_text(f"`gxstore {self.name} --help-all` lists every setting.")

    def format_full_help(self, context: Any) -> str:
        formatter = context.make_formatter()
        self.format_usage(context, formatter)
        self.format_help_text(context, formatter)
        setting_names = {name for group in self.setting_groups for name in group.names}
        with formatter.section("Options"):
            names = [parameter.name for parameter in self.params if parameter.name not in setting_names]
            formatter.write_dl([self._create_row(name) for name in names if name])
        for title, model, names_in_group in self.setting_groups:
            with formatter.section(title):
                rows = [self._create_row(name, describe_setting(model, name)) for name in names_in_group]
                formatter.write_dl(rows)
        return str(formatter.getvalue()).rstrip()

    def _append_default(self, name: str, text: str | None) -> str | None:
        default = self.default_values.get(name)
        return text if default is None else f"{text} [default: {format_value(default)}]"

    def _create_row(self, name: str, text: str | None = None) -> tuple[str, str]:
        parameter: Any = next(parameter for parameter in self.params if parameter.name == name)
        if parameter.param_type_name == "argument":
            label = parameter.metavar
        elif parameter.is_flag:
            label = " / ".join([*parameter.opts, *parameter.secondary_opts])
        else:
            label = f"{parameter.opts[0]} {parameter.metavar}"
        return label, text or parameter.help


def show_full_help(context: typer.Context, is_requested: bool) -> None:
    if is_requested:
        assert isinstance(context.command, SettingsCommand)
        print(context.command.format_full_help(context))
        raise typer.Exit


def get_default_values(model: type[Settings], preset: str) -> dict[str, Any]:
    """Return the value of each optional setting in a new Atari run under `preset`."""
    defaults = {name: field.default for name, field in model.model_fields.items() if not field.is_required()}
    return defaults | model.get_preset_values(preset)


def describe_setting(model: type[Settings], name: str) -> str:
    """Return the setting's description with its default or, where the presets differ, each one's value."""
    presets_by_value = defaultdict(list)
    for preset in model.PRESETS:
        presets_by_value[format_value(get_default_values(model, preset).get(name))].append(preset)
    if len(presets_by_value) > 1:
        defaults = [f"{', '.join(presets)}: {value}" for value, presets in presets_by_value.items()]
    else:
        defaults = [f"default: {value}" for value in presets_by_value if value != "none"]
    if name in (non_atari_defaults := model.get_non_atari_defaults()):
        defaults.append(f"outside Atari: {format_value(non_atari_defaults[name])}")
    description = model.model_fields[name].description or ""
    return f"{description} [{'; '.join(defaults)}]" if defaults else description


def list_field_names(model: type[Settings], excluded: Iterable[str] = ()) -> list[str]:
    """Return the names of the fields of `model` that have a flag, other than those in `excluded`."""
    excluded_names = {"game", *excluded}
    return [name for name in model.model_fields if name not in excluded_names]


def format_value(value: Any) -> str:
    """Return `value` as it is written on the command line."""
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
