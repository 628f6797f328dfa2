"""Starting a planner."""

from pathlib import Path
from typing import Any

from gxstore.engine.projection import load_projection
from gxstore.engine.settings import Role
from gxstore.errors import GxError
from gxstore.planning.state import PlanState
from gxstore.progress import ProgressCallback, ignore_progress
from gxstore.runs.registry import PLAN, get_algorithm
from gxstore.runs.run import PathArgument, Run
from gxstore.runs.start import merge_config, start
from gxstore.simulators.user_code import Code, create_untrusted_code_error, get_code_name
from gxstore.store import reader


def plan(
    game: Code | None = None,
    *,
    out: PathArgument | None = None,
    resume: bool = False,
    start_from: PathArgument | None = None,
    config: PathArgument | None = None,
    watcher: ProgressCallback = ignore_progress,
    **settings: Any,
) -> Run:
    """Play episodes with a planner. With `resume`, continue the run in `out` if there is one.

    `start_from` is a trained run, whose settings and frozen_values weights the new one plays with.
    """
    values = merge_config(config, settings)
    weights: dict[str, bytes] = {}
    if start_from:
        values, weights = _load_trained_run(Path(start_from), game, values)
    return start(PLAN, game, out, resume, values, watcher, weights)


def _load_trained_run(
    run_directory: Path, game: Code | None, values: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Return the values and weight files of a run that plays with the weights of `run_directory`."""
    commit = reader.open_commit(run_directory)
    state = load_projection(get_algorithm(commit.manifest), commit).algorithm
    names = state.schedule.weights if isinstance(state, PlanState) else []
    if not isinstance(state, PlanState) or not names or not commit.manifest.weights.keys() >= set(names):
        raise GxError(
            f"{run_directory} holds no trained weights. Name a learner's run that has ended an interval."
        )
    stored = state.settings
    if ":" in stored.game and not game:
        raise create_untrusted_code_error(f"the simulator {stored.game!r}", "--simulator")
    stored.load_user_code(values)
    frozen_values = dict.fromkeys(stored.get_values(Role.LIMIT)) | {
        "learning": False,
        "start_weights": " ".join(names),
    }
    requested = stored.apply_changes(frozen_values | values | ({"game": get_code_name(game)} if game else {}))
    excluded = values.keys() | requested.get_unused_settings().keys()
    inherited = {
        name: value for name, value in requested.get_values(Role.HISTORY).items() if name not in excluded
    }
    return inherited | values, {
        name: reader.read_weights(run_directory, commit.manifest, name) for name in names
    }
