"""The report's figures for all runs of one game. `groups` maps each run to its label."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from gxstore.analysis.compare import compare_groups
from gxstore.analysis.page import ReportFigure, create_plot, encode_image, escape_math_text
from gxstore.analysis.scores import COUNTED_NODES, SCORED_NODES
from gxstore.analysis.sql import fetch_table
from gxstore.analysis.statistics import compute_mean_interval

Groups = Mapping[str, str]

REQUIRED_VIEWS = "runs nodes results events representations progress decisions episodes intervals evaluation"
POINT_COUNT = 120

SCORE_QUERY = f"""
    WITH {SCORED_NODES}, counted_nodes AS (FROM scored_nodes {COUNTED_NODES})
    SELECT run, min(frames) AS frames, best AS y
    FROM (SELECT run, frames, max(score) OVER (PARTITION BY run ORDER BY node) AS best FROM counted_nodes)
    GROUP BY run, best ORDER BY run, frames, y"""
CELLS_QUERY = """
    SELECT generation.run, frames, max(cell - first_cell + 1) AS y
    FROM events ASOF JOIN (SELECT run, first_cell FROM representations) generation
        ON events.run = generation.run AND cell >= first_cell
    WHERE kind IN ('discovered', 'carried')
    GROUP BY generation.run, frames, first_cell ORDER BY generation.run, frames, first_cell"""
RATE_QUERY = """
    SELECT run, frames, (frames - lag(frames, 1, 0) OVER w) / (seconds - lag(seconds, 1, 0) OVER w) AS y
    FROM (SELECT run, max(frames) AS frames, max(seconds) AS seconds FROM progress
          JOIN (SELECT run, frames_done FROM runs WHERE kind = 'explore') USING (run)
          WHERE frames > 0 GROUP BY run, 60 * (frames - 1) // frames_done)
    WINDOW w AS (PARTITION BY run ORDER BY frames) ORDER BY run, frames"""
DISCOVERIES_QUERY = """
    SELECT run, max(frames) AS frames,
        count(*) FILTER (kind = 'discovered') / count(*) FILTER (kind = 'explored') AS y
    FROM events JOIN (SELECT run, frames_done FROM runs) USING (run)
    WHERE frames > 0 AND (kind = 'discovered' OR kind = 'explored')
    GROUP BY run, 40 * (frames - 1) // frames_done ORDER BY run, frames"""
EPISODES_QUERY = "SELECT run, frames, score FROM episodes ORDER BY run, episode"
INTERVALS_QUERY = """
    SELECT run, sum(frames) OVER (PARTITION BY run ORDER BY number)::BIGINT AS frames, mean_score, accepted
    FROM intervals ORDER BY run, number"""
SHAPE_QUERY = """
    SELECT run, floor(log2(depth * frame_skip))::INT AS octave,
        sum(nodes)::BIGINT AS nodes, max(trees) AS trees
    FROM (
        SELECT run, generate_subscripts(widths, 1) AS depth, unnest(widths) AS nodes, trees
        FROM (SELECT run, widths, count(*) OVER (PARTITION BY run) AS trees FROM decisions)
        UNION ALL SELECT run, depth, 1, 1 FROM nodes WHERE exploration IS NOT NULL
    ) JOIN (SELECT run, frame_skip FROM runs) USING (run) GROUP BY ALL ORDER BY ALL"""
RUNTIME_QUERY = """
    SELECT run, frames, min({0}) AS y FROM progress SEMI JOIN (FROM runs WHERE {1}) USING (run) GROUP BY ALL
    UNION ALL SELECT run, 0, 0 FROM runs WHERE {1} ORDER BY run, frames, y"""


def plot_curve(
    title: str,
    caption: str,
    y_label: str,
    query: str,
    connection: DuckDBPyConnection,
    groups: Groups,
    *,
    is_step_function: bool,
) -> ReportFigure | None:
    """Plot each group's mean `y` with its bootstrap interval, up to the frames of its shortest run."""
    table = fetch_table(connection, query)
    runs, frames, values = (table[name].to_numpy() for name in ("run", "frames", "y"))
    frame_counts = dict(connection.sql("SELECT run, frames_done FROM runs").fetchall())
    if not (runs_by_label := _group_runs(groups, runs)):
        return None
    figure, axes = create_plot("frames", y_label)
    for label, names in runs_by_label.items():
        grid = np.linspace(0, min(frame_counts[run] for run in names), POINT_COUNT)
        samples = np.column_stack(
            [_resample(grid, frames[runs == run], values[runs == run], is_step_function) for run in names]
        )
        is_defined = ~np.isnan(samples).any(axis=1)  # A run may have no score before an episode ends.
        grid = grid[is_defined]
        samples = samples[is_defined]
        (line,) = axes.plot(grid, samples.mean(axis=1), label=escape_math_text(f"{label} (n={len(names)})"))
        if len(names) > 1 and is_defined.any():
            axes.fill_between(
                grid, *compute_mean_interval(samples), color=line.get_color(), alpha=0.2, linewidth=0
            )
    axes.set_ylim(bottom=min(axes.get_ylim()[0], 0))
    axes.legend(frameon=False, fontsize="small")
    return ReportFigure(title, caption, query, encode_image(figure))


def tabulate_results(connection: DuckDBPyConnection, groups: Groups) -> ReportFigure:
    table, notes, query, _ = compare_groups(connection, groups, "group")
    caption = "As the thesis's Table 1. Low and high bound the 95% bootstrap interval of the mean. "
    caption += "Scores and cells are at equal frames, and the counted runs reached the target score."
    rows = table.drop_columns("game").to_pylist()
    return ReportFigure("Results", " ".join([caption, *notes]), query, rows=rows, is_wide=True)


def plot_episode_scores(connection: DuckDBPyConnection, groups: Groups) -> ReportFigure | None:
    episodes, intervals = (fetch_table(connection, query) for query in (EPISODES_QUERY, INTERVALS_QUERY))
    if not (runs_by_label := _group_runs(groups, episodes["run"].to_numpy())):
        return None
    figure, axes = create_plot("frames", "episode score")
    for group_index, (label, names) in enumerate(runs_by_label.items()):
        color = f"C{group_index}"
        group_episodes = episodes.filter(pc.field("run").isin(names))
        axes.plot(
            group_episodes["frames"],
            group_episodes["score"],
            ".",
            color=color,
            alpha=0.5,
            label=escape_math_text(label),
        )
        for means in (intervals.filter(pc.field("run") == run) for run in names):
            axes.plot(means["frames"], means["mean_score"], color=color)
    if rejected := intervals.filter(~pc.field("accepted")):
        axes.plot(rejected["frames"], rejected["mean_score"], "kx", markersize=9, label="rejected interval")
    axes.set_xlim(left=0)
    axes.legend(frameon=False, fontsize="small")
    caption = "Dots are episodes. A learner's line joins the means of its intervals, at their ends."
    return ReportFigure("Episodes", caption, f"{EPISODES_QUERY};\n{INTERVALS_QUERY}", encode_image(figure))


def plot_depth_distribution(connection: DuckDBPyConnection, groups: Groups) -> ReportFigure | None:
    table = fetch_table(connection, SHAPE_QUERY)
    runs, octaves, nodes, trees = (table[name].to_numpy() for name in table.column_names)
    if not (runs_by_label := _group_runs(groups, runs)):
        return None
    figure, axes = create_plot(
        "depth of a node below its search's root, in frames", "fraction of its nodes, per frame of depth"
    )
    for label, names in runs_by_label.items():
        counts = np.bincount(octaves[np.isin(runs, names)], nodes[np.isin(runs, names)])
        size = counts.sum() / sum(trees[runs == run][0] for run in names)
        edges = 2 ** np.arange(len(counts) + 1)
        axes.stairs(
            counts / counts.sum() / np.diff(edges),
            edges,
            fill=True,
            alpha=0.5,
            label=escape_math_text(f"{label}: {size:,.0f} nodes"),
        )
    axes.set(xscale="log", yscale="log")
    axes.legend(frameon=False, fontsize="small")
    caption = "A lookahead is wide and shallow. Go-Explore's one tree is deep and narrow."
    return ReportFigure("Shape of the search", caption, SHAPE_QUERY, encode_image(figure))


def _group_runs(groups: Groups, plotted_runs: np.ndarray) -> dict[str, list[str]]:
    """Return the names in `plotted_runs`, by label."""
    runs_by_label = defaultdict(list)
    for run in sorted(groups.keys() & set(plotted_runs), key=lambda run: (groups[run], run)):
        runs_by_label[groups[run]].append(run)
    return runs_by_label


def _resample(grid: np.ndarray, frames: np.ndarray, values: np.ndarray, is_step_function: bool) -> Any:
    """Return `values` at the frame counts in `grid`. A step function is NaN before its first value."""
    if is_step_function:
        return np.append(np.nan, values)[frames.searchsorted(grid, "right")]
    return np.interp(grid, frames, values.astype(float))


INTERVAL_CAPTION = "Lines are means, and bands their 95% bootstrap intervals."
FIGURE_BUILDERS: list[Callable[[DuckDBPyConnection, Groups], ReportFigure | None]] = [
    tabulate_results,
    plot_episode_scores,
    plot_depth_distribution,
    partial(plot_curve, "Best score", INTERVAL_CAPTION, "score", SCORE_QUERY, is_step_function=True),
    partial(
        plot_curve,
        "Cells",
        "The archive's size, which falls when cells change.",
        "cells",
        CELLS_QUERY,
        is_step_function=True,
    ),
    partial(
        plot_curve,
        "Rate",
        "Constant if the cost of a frame is constant.",
        "frames per second",
        RATE_QUERY,
        is_step_function=False,
    ),
    partial(
        plot_curve,
        "Discoveries",
        "As the thesis's Figure 11.",
        "discoveries per exploration",
        DISCOVERIES_QUERY,
        is_step_function=False,
    ),
    partial(
        plot_curve,
        "Runtime",
        "As the thesis's Figure 14.",
        "seconds",
        RUNTIME_QUERY.format("seconds", "true"),
        is_step_function=False,
    ),
    partial(
        plot_curve,
        "Time spent selecting",
        "The part of the runtime in which selection methods differ.",
        "seconds",
        RUNTIME_QUERY.format("selecting_seconds", "kind = 'explore'"),
        is_step_function=False,
    ),
]
