"""Statistics of groups of runs, at equal frame counts."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa

from gxstore.analysis.scores import COUNTED_NODES, SCORED_NODES
from gxstore.analysis.sql import fetch_table
from gxstore.analysis.statistics import summarize_sample
from gxstore.errors import GxError

MIN_SAMPLE_SIZE = 5
EVALUATION_CALLS = 20_000_000

# For each run: its score and cells at its game's budget, and the frames that it took to its game's target.
METRICS_QUERY = f"""WITH {SCORED_NODES}, budgets AS (
    SELECT run, game, kind, coalesce({{at_frames}}, min(frames_done) OVER (PARTITION BY game)) AS budget
    FROM runs
), counted_nodes AS (
    SELECT run, score FROM scored_nodes JOIN budgets USING (run, game) WHERE frames <= budget
    {COUNTED_NODES}
), scores AS (
    SELECT run, game, kind, budget, max(score) AS best_score
    FROM budgets LEFT JOIN counted_nodes USING (run) GROUP BY ALL
), targets AS (
    SELECT *, coalesce(
        {{score}},
        min(best_score) FILTER (best_score > 0) OVER (PARTITION BY game),
        min(best_score) FILTER (best_score < 0) OVER (PARTITION BY game)
    ) AS target
    FROM scores
), generations AS (
    SELECT run, budget, max(first_cell) AS first_cell FROM representations JOIN budgets USING (run)
    WHERE frames < budget OR first_cell = 0 GROUP BY ALL
), counts AS (
    SELECT run, count(*) AS cells FROM events JOIN generations USING (run)
    WHERE kind IN ('discovered', 'carried') AND cell >= first_cell
        AND frames <= budget - (kind = 'carried')::INT GROUP BY run
), first_successes AS (
    SELECT run, min(frames) AS frames_to_score FROM scored_nodes JOIN targets USING (run)
    WHERE score >= target AND (score > 0 OR is_finished OR NOT has_penalties) GROUP BY run
), samples AS (
    SELECT run, list(score ORDER BY episode) AS episode_scores
    FROM (FROM evaluation({{calls}}) SEMI JOIN (FROM episodes WHERE "interval" >= 0) USING (run, episode)
        UNION ALL BY NAME FROM episodes WHERE "interval" IS NULL)
    GROUP BY run
)
FROM targets LEFT JOIN counts USING (run) LEFT JOIN first_successes USING (run) LEFT JOIN samples USING (run)
ORDER BY run"""


class Comparison(NamedTuple):
    # A row for each game, group and measure.
    table: pa.Table
    # Caveats: confounders, small samples and missing results.
    notes: list[str]
    sql: str
    # A row for each pair of methods and class of games.
    wins: pa.Table | None = None


def compare_groups(
    connection: duckdb.DuckDBPyConnection,
    groups: Mapping[str, Any],
    by: str,
    at_frames: int | None = None,
    score: float | None = None,
    calls: int = EVALUATION_CALLS,
) -> Comparison:
    """Return the measures of each game and group. `groups` maps each run to its value of `by`."""
    for run, frames in connection.sql("SELECT run, frames_done FROM runs").fetchall():
        if frames < (at_frames or 1):
            raise GxError(f"{run} has only {frames:,} frames. Resume it, leave it out, or lower --at-frames.")
    query = METRICS_QUERY.format(
        at_frames=at_frames or "NULL", score="NULL" if score is None else f"'{score}'::DOUBLE", calls=calls
    )
    runs_by_group = defaultdict(list)
    for row in fetch_table(connection, query).to_pylist():
        runs_by_group[row["game"], groups[row["run"]]].append(row)
    sorted_groups = sorted(runs_by_group, key=lambda key: (key[0], str(type(key[1])), key[1]))
    rows = [
        {"game": game, by: value} | row
        for game, value in sorted_groups
        for row in _summarize_measures(runs_by_group[game, value])
    ]
    notes = []
    for game, value in sorted_groups:
        episode_scores = _pool_episode_scores(runs_by_group[game, value])
        unit, count = (
            ("episodes", len(episode_scores)) if episode_scores else ("runs", len(runs_by_group[game, value]))
        )
        if count < MIN_SAMPLE_SIZE:
            shortfall = f"too few {unit} for a trustworthy interval: {count}, not {MIN_SAMPLE_SIZE}"
            notes.append(f"{game} with {by} = {value} has {shortfall}.")
        runs = runs_by_group[game, value]
        if unscored := [run["run"] for run in runs if run["best_score"] is None and not episode_scores]:
            notes.append(f"These runs have no positive score and no finished episode: {', '.join(unscored)}.")
    return Comparison(pa.Table.from_pylist(rows), notes, query)


def _summarize_measures(runs: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yield a row for each measure that applies to `runs`.

    `at` is the frame budget or, for frames_to_score, the target score. `counted` runs have a value.
    """
    if episode_scores := _pool_episode_scores(runs):
        yield {
            "measure": "episode_score",
            "at": None,
            "runs": len(runs),
            "counted": len(episode_scores),
        } | summarize_sample(episode_scores)
    for measure, threshold_column in (
        ("best_score", "budget"),
        ("cells", "budget"),
        ("frames_to_score", "target"),
    ):
        values = [run[measure] for run in runs]
        if threshold_column == "target":
            applies = runs[0][threshold_column] is not None and set(values) != {0}
        else:  # A planner has no cells, and no score during its first episode.
            applies = all(run[measure] is not None for run in runs if run["kind"] == "plan")
        if applies:
            counts = {"runs": len(values), "counted": len(values) - values.count(None)}
            summary = summarize_sample(
                values, missing=math.inf if threshold_column == "target" else -math.inf
            )
            yield {"measure": measure, "at": float(runs[0][threshold_column])} | counts | summary


def _pool_episode_scores(runs: list[dict[str, Any]]) -> list[float | None]:
    return [score for run in runs for score in run["episode_scores"] or ()]
