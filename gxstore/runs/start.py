"""Starting and resuming a search."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gxstore.engine.algorithm import AlgorithmSpec
from gxstore.engine.driver import Driver
from gxstore.engine.settings import Settings, format_setting_name, read_config
from gxstore.engine.signals import capture_stop_signals
from gxstore.engine.simulator_bundle import SimulatorBundle, create_search_bundle
from gxstore.engine.watchdog import watch_search, watch_startup
from gxstore.errors import GxError, Interrupted, UserCodeInterrupt, format_command
from gxstore.progress import ProgressCallback, ignore_progress
from gxstore.runs import directories
from gxstore.runs.demonstration import load_demonstration
from gxstore.runs.registry import EXPLORE, get_algorithm
from gxstore.runs.run import PathArgument, Run
from gxstore.simulators.games import find_game
from gxstore.simulators.user_code import Code, get_code_name, get_user_code_flags
from gxstore.store import manifests
from gxstore.store.writer import Writer

logger = logging.getLogger("gxstore")


def run(
    game: Code | None = None,
    *,
    out: PathArgument | None = None,
    resume: bool = False,
    start_from: PathArgument | None = None,
    config: PathArgument | None = None,
    watcher: ProgressCallback = ignore_progress,
    **settings: Any,
) -> Run:
    """Search a game with Go-Explore. With `resume`, continue the run in `out` if there is one.

    `start_from` is an action file from which the archive starts. Keywords override the `config` file.
    A signal commits the run and raises `Interrupted`.
    """
    values = merge_config(config, settings)
    if start_from:
        game, values = load_demonstration(Path(start_from), game or values.get("game"), values)
    return start(EXPLORE, game, out, resume, values, watcher)


def resume(
    folder: PathArgument | None = None,
    *,
    simulator: Code | None = None,
    config: PathArgument | None = None,
    watcher: ProgressCallback = ignore_progress,
    **settings: Any,
) -> Run:
    """Continue the run in `folder`, by default the latest in the working directory. Limits are totals."""
    return resume_run(None, folder, simulator, merge_config(config, settings), watcher)


def resume_run(
    expected_spec: AlgorithmSpec | None,
    run_directory: PathArgument | None,
    simulator: Code | None,
    values: Mapping[str, Any],
    progress_callback: ProgressCallback,
) -> Run:
    """Continue a run with the settings `values`, which may change only limits and invocation settings."""
    path = Path(run_directory) if run_directory else directories.find_latest_run()
    with capture_stop_signals() as signals, directories.open_writer(path) as writer:
        spec = get_algorithm(writer.committed)
        if expected_spec not in (None, spec):
            raise GxError(
                f"{path} is a run of another kind. "
                f"Use `{format_command('run', '--resume', path)}` or another --out."
            )
        stored = spec.settings.load(writer.committed.settings)
        requested = stored.apply_changes(values)
        for name, (stored_value, requested_value) in stored.diff_history_settings(requested).items():
            fork_command = format_command("fork", path)
            raise GxError(
                f"{path} has {format_setting_name(name)} = {stored_value}, "
                f"and a resume cannot make it {requested_value}. "
                f"Leave that setting out, or change it with `{fork_command}`."
            )
        with watch_startup(path, signals, requested.max_seconds):
            bundle = create_search_bundle(requested, simulator, values)
        return search(spec, requested, bundle, writer, progress_callback, signals)


def start(
    spec: AlgorithmSpec,
    game: Code | None,
    output_directory: PathArgument | None,
    may_resume: bool,
    values: Mapping[str, Any],
    progress_callback: ProgressCallback,
    weights: Mapping[str, bytes] = {},
) -> Run:
    """Create a run with the initial `weights`, and search. If `may_resume`, an existing run is continued."""
    game = game or values.get("game")
    values = {**values, "game": get_code_name(game)} if game else values
    simulator = game if game and ":" in values["game"] else None
    if may_resume and not output_directory:
        output_directory = (
            directories.find_latest_run_of(spec.name, find_game(values["game"]))
            if game
            else directories.find_latest_run()
        )
    if may_resume and output_directory and manifests.is_run(Path(output_directory)):
        return resume_run(spec, output_directory, simulator, values, progress_callback)
    settings = spec.settings.parse(values).with_default_limit()
    if output_directory:
        directories.require_empty_directory(Path(output_directory))
    with capture_stop_signals() as signals:
        with watch_startup(
            Path(output_directory or directories.RUNS_DIRECTORY), signals, settings.max_seconds
        ):
            bundle = create_search_bundle(settings, simulator, values)
        run_directory = (
            Path(output_directory) if output_directory else directories.create_unused_directory(settings.game)
        )
        with directories.create_run(run_directory, kind=spec.name, settings=settings.model_dump()) as writer:
            if weights:
                for name, data in weights.items():
                    writer.write_weights(name, data)
                writer.commit()
            return search(spec, settings, bundle, writer, progress_callback, signals)


def search(
    spec: AlgorithmSpec,
    settings: Settings,
    bundle: SimulatorBundle,
    writer: Writer,
    progress_callback: ProgressCallback,
    signals: list[str],
) -> Run:
    """Drive the run until a limit is reached. Raise `Interrupted` if `signals` received a stop signal."""
    try:
        with watch_search(signals, settings.max_seconds, progress_callback) as watched_callback:
            state = Driver(spec, settings, bundle, writer, watched_callback, signals).drive()
    except UserCodeInterrupt as interrupt:
        # The driver itself was in user code, possibly within a transaction, so uncommitted rows are dropped.
        logger.warning("Interrupted %s to stop the run.%s", *interrupt.args)
        state = "interrupted" if signals else "stopped"
        writer.roll_back()
        writer.commit(state=state, reason=f"received {signals[0]}" if signals else "reached the time limit")
    if state == "interrupted":
        code_flags = get_user_code_flags(settings.game, settings.get_code_names())
        raise Interrupted(writer.directory, format_command("run", "--resume", writer.directory, *code_flags))
    return Run(writer.directory, simulator=bundle.user_simulator)


def merge_config(config: PathArgument | None, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings of the `config` file, overridden by `settings`."""
    return (read_config(Path(config)) if config else {}) | dict(settings)
