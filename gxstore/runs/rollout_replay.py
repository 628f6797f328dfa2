"""Re-executing one logged rollout, and checking it against the log."""

import math
from typing import Any

from gxstore.engine.projection import Projection, get_settings_epoch, replay_events
from gxstore.engine.reexecution import Reexecution
from gxstore.engine.simulator_bundle import create_search_bundle
from gxstore.errors import GxError, MismatchError
from gxstore.progress import ProgressCallback
from gxstore.runs.registry import get_algorithm
from gxstore.runs.run import Run
from gxstore.simulators.protocol import play_actions
from gxstore.store import reader

# A merge begins after the last earlier event that is not one of its own cell or sample events.
ROLLOUT_QUERY = """
    SELECT node, len(visited) AS cells_visited,
        (SELECT count(*) FROM nodes WHERE exploration = $1) AS nodes_found,
        (SELECT max(event) + 1 FROM events
            WHERE event < merged.event AND kind IN ('selected', 'explored', 'versioned')) AS first_event
    FROM events merged WHERE kind = 'explored' AND exploration = $1"""


def replay_rollout(
    run: Run, rollout_number: int, user_code: dict[str, Any], progress_callback: ProgressCallback
) -> dict[str, Any]:
    """Return a summary of the rollout. `user_code` holds the run's functions and components, by setting."""
    rows = run.sql(ROLLOUT_QUERY, rollout_number).to_pylist()
    if not rows:
        raise GxError(
            f"{run.folder} has no exploration {rollout_number}. The `explorations` view lists them."
        )
    logged = rows[0]
    commit = reader.open_commit(run.folder)
    spec = get_algorithm(commit.manifest)
    settings, _ = get_settings_epoch(spec, commit.manifest, logged["first_event"])
    bundle = create_search_bundle(settings, run.simulator, user_code)
    projection = Projection(spec, commit.manifest, bundle.code)
    projection = replay_events(
        projection, commit, _find_row(commit, logged["first_event"]), progress_callback
    )
    if projection.get_changed_versions():
        raise GxError(
            f"Exploration {rollout_number} ran under earlier rules. Replay one of its nodes with --node."
        )
    reexecution = Reexecution(spec, commit, projection, bundle)
    try:
        actions = reexecution.check_task(deadline=math.inf).actions
    except MismatchError as error:
        raise MismatchError(
            f"Exploration {rollout_number} no longer goes as the log says: {error}. "
            "Use the code and the versions that made the run, which `gxstore status --json` lists."
        ) from None
    bundle.simulator.restore(bundle.codec.unpack(reexecution.states.get(logged["node"])))
    return {
        "score": play_actions(bundle.simulator, actions, reexecution.get_tree().get_score(logged["node"])),
        "steps": len(actions),
        "exploration": rollout_number,
        "cells_visited": logged["cells_visited"],
        "nodes_found": logged["nodes_found"],
    }


def _find_row(commit: reader.Commit, event_number: int) -> int:
    """Return the row of the log that holds a search event."""
    for segment, table in zip(commit.manifest.segments, commit.read_tables(columns=["event"]), strict=True):
        if (index := table["event"].index(event_number).as_py()) >= 0:
            return int(segment.start + index)
    raise AssertionError(event_number)
