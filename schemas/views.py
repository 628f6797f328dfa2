"""The SQL views and macros. `log` holds every row of every run's log, with the run's name."""

from typing import NamedTuple


class View(NamedTuple):
    description: str
    # None for a table that the reader supplies.
    sql: str | None = None


def _select_events(kinds: str, columns: str) -> str:
    """Return a query for `columns` of the log rows whose kind is in the space-separated `kinds`."""
    return f"SELECT run, {columns} FROM log WHERE {' OR '.join(f'kind = {kind!r}' for kind in kinds.split())}"


NODE_COLUMNS = "node, parent, actions, score, depth, cell, exploration, frames"
RANK_COLUMNS = "cell_kind, score_level, level_lives, tie_break_lives, survival_steps"
TELEMETRY_COLUMNS = (
    "time, workers, versions, seconds, selecting_seconds, cells, best_score, resource, part, bytes"
)
# The order of a view's columns is stable: a new column goes last.
CELL_COLUMNS = f"cell, key, node, score, depth, visits, seen, selections, exploration, {RANK_COLUMNS}".split(
    ", "
)
LEADING_EVENT_COLUMNS = (
    "event, exploration, frames, cell, key, node, parent, replaced, actions, score, depth, steps, max_steps, "
    "rewards, script, screen, visited, visits, seen, selections, representation, cause, episode, decision, "
    'action, reward, calls, made, pruned, reach, widths, action_values, policy, game_over, "interval", '
    "mean_score, t, p, accepted, policy_loss, value_loss, weights"
)
RESOURCE_QUERY_PREFIX = (
    "SELECT run, seconds, frames, part, bytes FROM log WHERE kind = 'measured' AND resource = "
)

VIEWS = {
    "runs": View("Each run's settings, status and metrics."),
    "events": View(
        "Every search event, in order of `event`.",
        f"""SELECT run, kind::VARCHAR AS kind, {LEADING_EVENT_COLUMNS},
            * EXCLUDE (run, kind, {LEADING_EVENT_COLUMNS}, {TELEMETRY_COLUMNS})
        FROM log WHERE event >= 0""",
    ),
    "explorations": View(
        "Each merged exploration: the cell and node selected, the cells visited and the steps spent in each.",
        _select_events(
            "explored",
            "exploration, cell, node, steps, rewards, visited, visits, frames, terminated, truncated, "
            "strategy, stop_reason",
        ),
    ),
    "discoveries": View(
        "Each node that reached a new cell.",
        _select_events("discovered", f"{NODE_COLUMNS}, key, {RANK_COLUMNS}"),
    ),
    "updates": View(
        "Each node that replaced a cell's node.",
        _select_events("updated", f"{NODE_COLUMNS}, key, replaced, {RANK_COLUMNS}"),
    ),
    "nodes": View(
        "The search tree. `actions` lead from the parent.",
        _select_events("discovered updated rooted played", NODE_COLUMNS),
    ),
    "results": View(
        "The nodes whose scores count: all but a planner's start state.",
        _select_events("discovered updated played", NODE_COLUMNS),
    ),
    "cells": View("The archive. The cell whose key is -1 holds the best finished episode."),
    "states": View(
        "Where the state of each archived node belongs in the zarr array.",
        "SELECT run, node, cell, node AS row, node // 256 AS chunk FROM cells",
    ),
    "representations": View(
        "Each rebuild of the archive, with its cell representation and first cell.",
        _select_events("remapped", "event, frames, representation, cause, cell AS first_cell"),
    ),
    "decisions": View(
        "Each action that a planner played, and the lookahead behind it.",
        _select_events(
            "decided",
            "episode, decision, action, reward, calls, made, pruned, reach AS depth, "
            "widths, action_values, policy",
        ),
    ),
    "episodes": View(
        "Each episode that a planner played. `frames` is the run's count at its end.",
        _select_events(
            "played",
            'episode, node, score, depth AS decisions, calls, game_over, "interval", frames, '
            "terminated, truncated",
        ),
    ),
    "intervals": View(
        "Each interval of a learner, with its own frames and seconds, its test and its training.",
        """SELECT run, trained.interval AS number,
            trained.frames - lag(trained.frames, 1, 0) OVER w AS frames,
            clock.seconds - lag(clock.seconds, 1, 0) OVER w AS seconds,
            mean_score, accepted, t, p, policy_loss, value_loss, weights
        FROM (FROM log WHERE kind = 'trained') trained
        LEFT JOIN (SELECT run, "interval", seconds FROM log WHERE kind = 'timed') clock
            USING (run, "interval")
        WINDOW w AS (PARTITION BY run ORDER BY trained.interval) ORDER BY run, number""",
    ),
    "progress": View(
        "The run's metrics at each commit.",
        _select_events("progressed", "seconds, frames, cells, best_score, selecting_seconds"),
    ),
    "memory": View(
        "The coordinator's memory in bytes, by part or component, over time.",
        RESOURCE_QUERY_PREFIX + "'memory'",
    ),
    "resident": View(
        "The measured resident size of the coordinator and workers.", RESOURCE_QUERY_PREFIX + "'resident'"
    ),
    "disk": View("The run directory's size by part, over time.", RESOURCE_QUERY_PREFIX + "'disk'"),
    "files": View("The files in the run directory now."),
    "invocations": View(
        "Each start and resume.",
        _select_events("started", "make_timestamp((time * 1e6)::BIGINT) AS utc, frames, workers, versions"),
    ),
}

MACROS = {
    "actions_of": View(
        "actions_of(node) or actions_of(run, node): the node's actions from reset.",
        "(node) AS path_actions('', node), (run, node) AS path_actions(run, node)",
    ),
    "evaluation": View(
        "FROM evaluation(calls): the 10 episodes after the one that crosses `calls`, or else the last 10.",
        """(budget) AS TABLE
        SELECT run, episode, score FROM (
            SELECT run, episode, score, sum(calls) OVER (PARTITION BY run ORDER BY episode) - calls AS before
            FROM log WHERE kind = 'played'
        )
        QUALIFY episode - least(
            min(episode) FILTER (before >= budget) OVER (PARTITION BY run),
            max(episode) OVER (PARTITION BY run) - 9
        ) BETWEEN 0 AND 9""",
    ),
    "archive_at": View(
        "FROM archive_at(frames): the cell, node, score and depth of the archive at that frame count.",
        """(max_frames) AS TABLE
        WITH generation AS (
            SELECT run, max(cell) AS first_cell FROM log
            WHERE kind = 'remapped' AND (frames < max_frames OR cell = 0) GROUP BY run
        )
        SELECT run, cell, max(node) AS node, arg_max(score, node) AS score, arg_max(depth, node) AS depth
        FROM log JOIN generation USING (run)
        WHERE (kind = 'discovered' OR kind = 'updated' OR (kind = 'carried' AND frames < max_frames))
            AND frames <= max_frames AND cell >= first_cell
        GROUP BY run, cell""",
    ),
}
