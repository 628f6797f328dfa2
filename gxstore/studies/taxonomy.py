"""The classification of games by reward sparsity and by branching factor."""

import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

import pyarrow as pa

from gxstore.engine.simulator_bundle import create_bundle
from gxstore.errors import GxError
from gxstore.extras import require_packages
from gxstore.planning.welch import compute_welch_test
from gxstore.progress import ProgressCallback, ignore_progress
from gxstore.runs.run import PathArgument, Run
from gxstore.studies.grid import expand_sweep
from gxstore.studies.sweep import sweep

DECISION_COUNT = 50
SIGNIFICANCE_LEVEL = 0.1
MIN_LARGE_BRANCHING_FACTOR = 10


def taxonomy(
    *games: str,
    episodes: int = 20,
    seed: int = 0,
    out: PathArgument | None = None,
    workers: int | None = None,
    watcher: ProgressCallback = ignore_progress,
) -> pa.Table:
    """Return a row for each game. It is SMRF (sparse meaningful reward function) unless RTDP's mean score
    exceeds that of random play at SIGNIFICANCE_LEVEL.

    With `out`, the runs are kept in that directory as a sweep, which a second call resumes.
    """
    require_packages("stats", "scipy")
    if not games or episodes < 2:
        raise GxError("Name at least one game, and keep --episodes at 2 or more.")
    study = {"game": list(games), "planner": ["rtdp", "random"], "max_decisions": DECISION_COUNT}
    study |= {"episodes": episodes, "seed": seed}
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(out or temporary_directory)
        jobs = expand_sweep(study, directory)
        for error in filter(
            None,
            sweep(study, out=directory, resume=True, workers=workers, watcher=watcher)["error"].to_pylist(),
        ):
            raise GxError(error)
        scores = [Run(job.directory).status()["episode_scores"][:episodes] for job in jobs]
    rows = [
        _classify_game(
            job.settings.game, len(create_bundle(job.settings, job.settings.game).simulator.actions), *samples
        )
        for job, *samples in zip(jobs[::2], scores[::2], scores[1::2], strict=True)
    ]
    return pa.Table.from_pylist(rows)


def _classify_game(
    game: str, action_count: int, rtdp_scores: list[float], random_scores: list[float]
) -> dict[str, Any]:
    t_statistic, p_value = compute_welch_test(rtdp_scores, random_scores)
    return {
        "game": game,
        "actions": action_count,
        "large_branching": action_count >= MIN_LARGE_BRANCHING_FACTOR,
        "rtdp_mean": mean(rtdp_scores),
        "random_mean": mean(random_scores),
        "p": p_value,
        "smrf": t_statistic is None or p_value is None or t_statistic <= 0 or p_value >= SIGNIFICANCE_LEVEL,
    }
