"""The comparison of runs by one setting."""

import reprlib
import sys
from pathlib import Path
from typing import Any

from gxstore.analysis import compare as analysis
from gxstore.analysis.published import Published, read_classes, read_published
from gxstore.analysis.wins import count_wins, describe_mismatches
from gxstore.engine.settings import parse_count_flag
from gxstore.errors import GxError
from gxstore.runs.run import PathArgument, Run, connect, open_runs
from gxstore.studies.differences import RunSettings, describe_confounders, read_history_settings

MAX_BUDGET = 10**18


def compare(
    *runs: Run | PathArgument,
    by: str,
    at_frames: int | str | None = None,
    score: float | None = None,
    at_calls: int | str = analysis.EVALUATION_CALLS,
    published: PathArgument | None = None,
    taxonomy: PathArgument | None = None,
) -> analysis.Comparison:
    """Return statistics for each game and value of the setting `by`. No user code is imported.

    `at_frames` defaults to the frames of a game's shortest run, and the target `score` to its lowest
    positive best score. Learners are evaluated after `at_calls` simulator calls. `published` and `taxonomy`
    are files of scores and of game classes, for the `wins` table.
    """
    frames = None if at_frames is None else _parse_budget(at_frames, "--at-frames")
    calls = _parse_budget(at_calls, "--at-calls", minimum=0)
    if score is not None and not abs(score) <= sys.float_info.max:
        raise GxError(f"Invalid --score {score}: it must be a finite number.")
    runs_by_name = open_runs(runs)
    settings = read_history_settings(runs_by_name)
    by = by.lower().removeprefix("--").replace("-", "_")
    if not any(by in values for values in settings.values()):
        setting_names = ", ".join(dict.fromkeys(name for values in settings.values() for name in values))
        raise GxError(f"Runs cannot be compared by {by!r}. Choose from: {setting_names}.")
    published_scores = read_published(Path(published)) if published else Published({}, [])
    classes = read_classes(Path(taxonomy)) if taxonomy else {}
    groups = _get_group_values(settings, by)
    connection = connect(runs_by_name.values(), analysis.METRICS_QUERY)
    comparison = analysis.compare_groups(connection, groups, by, frames, score, calls)
    means: dict[str, dict[str, float]] = {}
    for row in comparison.table.to_pylist():  # A planner's episode_score comes first, and takes precedence.
        if row["measure"] in ("episode_score", "best_score") and row["mean"] is not None:
            means.setdefault(str(row[by]), {}).setdefault(row["game"], row["mean"])
    notes = [
        *describe_confounders(runs_by_name, settings, by),
        *comparison.notes,
        *describe_mismatches(means, published_scores.scores, classes),
    ]
    if published_scores.unknown_games:
        notes.append(
            f"These names in {published} are no known games: {', '.join(published_scores.unknown_games)}."
        )
    return comparison._replace(notes=notes, wins=count_wins(means, published_scores.scores, classes))


def _parse_budget(value: int | str, flag: str, minimum: int = 1) -> int:
    count = parse_count_flag(value, flag) if isinstance(value, str) else value
    if not minimum <= count <= MAX_BUDGET:
        raise GxError(f"Invalid {flag} {reprlib.repr(value)}: it must be from {minimum} to {MAX_BUDGET:.0e}.")
    return int(count)


def _get_group_values(settings: RunSettings, by: str) -> dict[str, Any]:
    """Return each run's value of `by`, as text unless all values are scalars that fit one column type."""
    values = {run: run_settings.get(by) for run, run_settings in settings.items()}
    types = {type(value) for value in values.values() if value is not None}
    if types <= {int, float} or types == {bool}:
        return values
    return {run: None if value is None else str(value) for run, value in values.items()}
