"""The scores by which runs are compared. The start state's 0 is no result where actions only lose score."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gxstore.archive.cells import TERMINAL_KEY
from gxstore.store.reader import open_commit
from gxstore.trajectories.tree import read_tree

# A common table expression: the `results` view, with what COUNTED_NODES needs.
SCORED_NODES = f"""scored_nodes AS (
    SELECT run, game, node, score, depth, frames,
        is_planned OR terminal_cell IS NOT NULL AS is_finished,
        min(score) OVER (PARTITION BY game) < 0 AS has_penalties
    FROM results JOIN (SELECT run, game, kind = 'plan' AS is_planned FROM runs) USING (run)
    LEFT JOIN (SELECT DISTINCT run, cell, cell AS terminal_cell FROM events WHERE key = {TERMINAL_KEY})
        USING (run, cell)
)"""

# Filters scored_nodes. Without a positive score or a finished episode, a run scores 0 only if some action
# sequence does, and only if that would not rank it above runs that are compared by their finished episodes.
COUNTED_NODES = """QUALIFY CASE
        WHEN max(score) OVER (PARTITION BY run) > 0 THEN true
        WHEN bool_or(is_finished) OVER (PARTITION BY run) THEN is_finished
        WHEN max(score) OVER (PARTITION BY game) <= 0
            AND bool_or(is_finished AND score < 0) OVER (PARTITION BY game) THEN false
        ELSE score = 0 AND (depth > 0 OR NOT has_penalties)
    END"""


def read_result_score(status: Mapping[str, Any]) -> float | None:
    """Return the highest score among COUNTED_NODES for a single run, given its `Run.status()`."""
    best_score: float | None = status["best_score"]
    if best_score != 0 or status["kind"] == "plan":
        return best_score
    if status["best_finished_score"] is not None:
        return float(status["best_finished_score"])
    scores = read_tree(open_commit(Path(status["folder"]))).scores[1:]
    return None if len(scores) and scores.max() < 0 else best_score
