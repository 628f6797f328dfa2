"""The `gxstore` command. Each subcommand is the `execute_command` of the module with its name."""

import functools
import inspect
import logging
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from gxstore.cli.streams import reserve_stdout
from gxstore.errors import GxError, Interrupted

# EX_TEMPFAIL: the run is intact, and the same job should be submitted again.
INTERRUPTED_EXIT_CODE = 75
COMMAND_SUMMARIES = {
    "run": "Search a game with Go-Explore, or resume a run.",
    "plan": "Play episodes with a lookahead planner.",
    "status": "Show a run's progress, and why it stopped.",
    "sql": "Query runs with DuckDB.",
    "export": "Replay trajectories of runs, and write them to files.",
    "replay": "Play actions from reset, and check the recorded results.",
    "verify": "Check a run's files, digest, scores and states.",
    "check": "Check that a search with your own code is reproducible.",
    "audit": "Show a run's disk and memory usage.",
    "fork": "Start a new run from an earlier point of a run.",
    "compact": "Merge a stopped run's segments, and drop unused states.",
    "sweep": "Run a grid of games, settings and seeds.",
    "compare": "Compare groups of runs at equal frames.",
    "report": "Write an HTML page of figures that works offline.",
    "taxonomy": "Classify games by reward sparsity and branching factor.",
}


class LazyGroup(TyperGroup):
    """Lists the commands from their summaries, and imports only the one that is invoked."""

    def __init__(self, **attributes: Any) -> None:
        super().__init__(**attributes)
        for name, summary in COMMAND_SUMMARIES.items():
            self.add_command(TyperCommand(name, help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, arguments = super().resolve_command(ctx, args)
        return name, name and load_command(name), arguments


def load_command(name: str) -> Any:
    """Import a command. Its module may define `Command`, the class that formats its help."""
    module = import_module(f"gxstore.cli.{name}")
    details = inspect.getdoc(module.execute_command) or ""
    command_app = typer.Typer(add_completion=False, rich_markup_mode=None)
    register = command_app.command(
        name, cls=getattr(module, "Command", TyperCommand), help=f"{COMMAND_SUMMARIES[name]} {details}"
    )
    register(report_errors(module.execute_command))
    return typer.main.get_command(command_app)


def report_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command`, so that an expected failure gives a message and an exit code, with no traceback."""

    @functools.wraps(command)
    def execute_command(**arguments: Any) -> None:
        try:
            with reserve_stdout():
                command(**arguments)
        except Interrupted as interruption:
            exit_with_message(f"Stopped, with everything committed. {interruption}", INTERRUPTED_EXIT_CODE)
        except BrokenPipeError:
            raise
        except GxError as error:
            exit_with_message(f"Error: {error}", 1)
        except OSError as error:
            exit_with_message(f"Error: {error}. Check the path, its permissions and the space left.", 1)

    return execute_command


def exit_with_message(message: str, exit_code: int) -> NoReturn:
    print(message, file=sys.stderr)
    raise typer.Exit(exit_code)


def show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"gxstore {version('gxstore')}")
        raise typer.Exit


app = typer.Typer(
    cls=LazyGroup,
    help="Search Atari games and other deterministic simulators, and keep each search as a log.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


@app.callback()
def configure_logging(
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, help="Show the version.")
    ] = False,
) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("gxstore").setLevel(logging.INFO)


def main() -> None:
    # Idle BLAS threads busy-wait, which takes CPU time from the workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    app()
