"""The flags that are generated from settings models. The models parse and validate the values."""

import functools
import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo

from gxstore.cli.help import show_full_help
from gxstore.engine.settings import Settings
from gxstore.errors import GxError

# The keywords of the Python API that are not settings, and that --set therefore cannot name.
RESERVED_NAMES = frozenset(
    {"game", "out", "folder", "resume", "start_from", "at_frames", "config", "simulator", "watcher"}
)
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A setting of your component. Repeatable."),
]
HelpAll = Annotated[
    bool,
    typer.Option("--help-all", is_eager=True, callback=show_full_help, help="List every setting."),
]

type CommandFunction = Callable[..., None]


def add_setting_flags(*models: type[Settings]) -> Callable[[CommandFunction], CommandFunction]:
    """Replace a command's `settings` parameter by --set, --help-all and a flag for each field of `models`.

    The command receives only the settings that the user gave.
    """
    fields = {name: field for model in models for name, field in model.model_fields.items() if name != "game"}

    def decorate(command: CommandFunction) -> CommandFunction:
        @functools.wraps(command)
        def execute_command(*, assignments: list[str] | None, help_all: bool, **arguments: Any) -> None:
            values = {name: arguments.pop(name) for name in fields}
            settings = {
                name: ",".join(value) if isinstance(value, list) else value
                for name, value in values.items()
                if value is not None
            }
            for name, value in map(parse_assignment, assignments or []):
                if name in settings:
                    raise GxError(f"The setting {name!r} is given twice. Keep one value.")
                settings[name] = value
            command(settings=settings, **arguments)

        signature = inspect.signature(command)
        parameters = [
            *(parameter for parameter in signature.parameters.values() if parameter.name != "settings"),
            _create_parameter("assignments", Assignments),
            _create_parameter("help_all", HelpAll, default=False),
            *(_create_parameter(name, _get_annotation(name, field)) for name, field in fields.items()),
        ]
        execute_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return execute_command

    return decorate


def parse_assignment(assignment: str) -> tuple[str, Any]:
    """Return the name and value of NAME=VALUE. A JSON array or object is decoded; other values stay text."""
    name, separator, value = assignment.partition("=")
    name = name.strip().replace("-", "_")
    if not separator or not name.isidentifier():
        raise GxError(f"Invalid --set {assignment!r}. Write --set NAME=VALUE.")
    if name in RESERVED_NAMES:
        raise GxError(f"Invalid --set {assignment!r}: {name} is not a component's setting. See --help.")
    if value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return name, json.loads(value)
    return name, value


def _get_annotation(name: str, field: FieldInfo) -> Any:
    option = typer.Option(metavar=_get_metavar(name))
    if field.annotation is bool:
        return Annotated[bool | None, option]
    return Annotated[list[str] | None, option] if name == "components" else Annotated[str | None, option]


def _get_metavar(name: str) -> str:
    return "CODE" if name == "components" or name.endswith("_function") else "VALUE"


def _create_parameter(name: str, annotation: Any, default: Any = None) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
