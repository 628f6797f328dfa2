"""The report's figures for one run."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from gxstore.analysis import audit
from gxstore.analysis.page import ReportFigure, create_plot, encode_image, escape_math_text
from gxstore.analysis.sql import fetch_table
from gxstore.archive.cells import TERMINAL_KEY
from gxstore.engine.restorer import StateRestorer
from gxstore.engine.simulator_bundle import SimulatorBundle
from gxstore.errors import GxError
from gxstore.features.cell_scheme import CellScheme, parse_cell_scheme
from gxstore.features.downscale import Downscaler, Grid
from gxstore.features.ram_cells import BIN_COUNT
from gxstore.simulators.atari import Atari
from gxstore.simulators.protocol import play_actions
from gxstore.store.reader import Commit
from gxstore.trajectories.tree import read_tree

THESIS_GRID = Grid(8, 11, 8)
FILMSTRIP_LENGTH = 16
MAX_MAPPED_REGIONS = 32
MAX_MEMORY_PARTS = 8

FRONTIER_QUERY = "SELECT {frames} AS frames, depth FROM archive_at({frames})"
TREE_QUERY = """
    SELECT parent.depth AS parent_depth, parent.frames AS parent_frames,
        child.depth, child.frames, child.score
    FROM nodes child JOIN nodes parent ON child.parent = parent.node
    WHERE child.node % {stride} = 0 ORDER BY child.node"""
MEMORY_QUERY = (
    "SELECT frames, part, max(bytes) / 1e6 AS megabytes FROM memory GROUP BY ALL ORDER BY part, frames"
)
RESIDENT_QUERY = """
    SELECT frames, max(bytes) / 1e6 AS megabytes FROM resident
    WHERE part = 'coordinator' GROUP BY frames ORDER BY frames"""
BEST_NEGATIVE_EPISODE_QUERY = (
    f"SELECT if(max(score) < 0, arg_max(node, score), 0) FROM events WHERE key = {TERMINAL_KEY}"
)
NODES_QUERY = "SELECT node, depth, score, actions_of(node) FROM nodes WHERE node IN ({})"
LOOKAHEADS_QUERY = """
    SELECT decision, made, pruned, depth FROM decisions
    WHERE episode = (SELECT episode FROM episodes WHERE node = {}) ORDER BY decision"""
MAP_QUERY = f"""
    SELECT key // {BIN_COUNT**2} AS region, key // {BIN_COUNT} % {BIN_COUNT} AS x, key % {BIN_COUNT} AS y,
        sum(visits)::BIGINT AS visits
    FROM cells WHERE key >= 0 GROUP BY ALL"""


class RunData:
    """The input of one run's figures. If `bundle` is None, no screens are rendered."""

    def __init__(
        self, connection: DuckDBPyConnection, commit: Commit, bundle: SimulatorBundle | None
    ) -> None:
        self.connection = connection
        self.commit = commit
        self.bundle = bundle
        self.tree = read_tree(commit)
        best = self.tree.get_best_node() or int(
            fetch_table(connection, BEST_NEGATIVE_EPISODE_QUERY)[0][0].as_py()
        )
        self.restorer = StateRestorer(commit, bundle, self.tree) if bundle else None
        self.is_best = best > 0
        self.shown_node = best or int(self.tree.depths.argmax())

    @cached_property
    def cell_scheme(self) -> CellScheme:
        description = str(
            fetch_table(self.connection, "SELECT arg_max(representation, event) FROM representations")[0][0]
        )
        return parse_cell_scheme(description, self.commit.manifest.settings["game"])

    def fetch_columns(self, query: str) -> dict[str, Any]:
        table = fetch_table(self.connection, query)
        return {name: table[name].to_numpy() for name in table.column_names}

    def render_screens(self, depths: list[int]) -> list[tuple[Any, float]]:
        """Return (screen, score) at each of the ascending `depths` on the path to `shown_node`.

        The list is empty if the simulator cannot render.
        """
        simulator: Any = self.bundle and self.bundle.simulator
        if not self.restorer or not hasattr(simulator, "render"):
            return []
        tree = self.tree
        screens = []
        current_depth = -1
        score = 0.0
        path = np.array(tree.get_path(self.shown_node))
        actions = tree.get_actions(self.shown_node)
        for depth in depths:
            if tree.depths[node := path[tree.depths[path].searchsorted(depth, "right") - 1]] > current_depth:
                self.restorer.restore_node(int(node))
                current_depth = tree.depths[node]
                score = tree.get_score(int(node))
            score = play_actions(simulator, actions[current_depth:depth], score)
            current_depth = depth
            try:
                screens.append((simulator.render(), score))
            except GxError:  # Its drawing library is not installed.
                return []
        return screens


def plot_frontier(run_data: RunData) -> ReportFigure:
    frame_count = run_data.commit.manifest.figures["frames"]
    frame_counts = [frame_count // 20, frame_count // 4, frame_count // 2, frame_count]
    query = "\nUNION ALL ".join(FRONTIER_QUERY.format(frames=frames) for frames in frame_counts)
    cells = run_data.fetch_columns(query)
    figure, axes = create_plot("depth, in steps from reset", "cells")
    bins = np.linspace(0, cells["depth"].max() + 1, 50)
    for frames in frame_counts:
        counts = np.histogram(cells["depth"][cells["frames"] == frames], bins)[0]
        axes.stairs(counts, bins, fill=True, alpha=0.5, label=f"{frames:,} frames")
    axes.legend(frameon=False, fontsize="small")
    return ReportFigure("Depth of the frontier", "As the thesis's Figure 9.", query, encode_image(figure))


def plot_search_tree(run_data: RunData) -> ReportFigure:
    stride = len(run_data.tree) // 6_000 + 1
    query = TREE_QUERY.format(stride=stride)
    links = run_data.fetch_columns(query)
    ends = np.column_stack([links[name] for name in ("parent_depth", "parent_frames", "depth", "frames")])
    figure, axes = create_plot("depth, in steps from reset", "frames when found")
    lines = LineCollection(list(ends.reshape(-1, 2, 2)), array=links["score"], linewidths=0.6, alpha=0.7)
    axes.add_collection(lines)
    axes.autoscale()
    figure.colorbar(lines, label="score")
    sampled = f" One link in {stride} is drawn." if stride > 1 else ""
    return ReportFigure(
        "The search tree", f"Each line joins a node to its parent.{sampled}", query, encode_image(figure)
    )


def plot_memory(run_data: RunData) -> ReportFigure | None:
    """Plot the largest parts separately and the rest as a sum. A part is 0 in the samples that lack it."""
    samples = run_data.fetch_columns(MEMORY_QUERY)
    resident = run_data.fetch_columns(RESIDENT_QUERY)
    if not len(resident["frames"]):
        return None
    figure, axes = create_plot("frames", "MB")
    names, name_indices = np.unique(samples["part"], return_inverse=True)
    frames, frame_indices = np.unique(samples["frames"], return_inverse=True)
    megabytes = np.zeros((len(names), len(frames)))
    megabytes[name_indices, frame_indices] = samples["megabytes"]
    order = np.argsort(-megabytes.max(axis=1), kind="stable")
    labels = [escape_math_text(name.lstrip("_")) for name in names[order[:MAX_MEMORY_PARTS]]]
    layers = list(megabytes[order[:MAX_MEMORY_PARTS]])
    if len(remaining := order[MAX_MEMORY_PARTS:]):
        labels.append(f"{len(remaining)} more")
        layers.append(megabytes[remaining].sum(axis=0))
    # The first sample is extended back to frame 0.
    axes.stackplot(np.r_[0, frames], [np.r_[layer[0], layer] for layer in layers], labels=labels, alpha=0.8)
    axes.plot(resident["frames"], resident["megabytes"], "k.-", markersize=3, label="measured")
    axes.legend(fontsize="x-small", ncols=3, loc="lower right")
    caption = "The coordinator's memory by part and component, and its resident size."
    return ReportFigure("Memory", caption, f"{MEMORY_QUERY};\n{RESIDENT_QUERY}", encode_image(figure))


def tabulate_storage_layouts(run_data: RunData) -> ReportFigure:
    query = audit.QUERIES["schemes"]
    caption = "What this run's trajectories would cost under each of the thesis's three schemes."
    return ReportFigure(
        "Trajectory storage", caption, query, rows=fetch_table(run_data.connection, query).to_pylist()
    )


def plot_frame_and_cell(run_data: RunData) -> ReportFigure | None:
    if not run_data.bundle or not isinstance(atari := run_data.bundle.simulator, Atari):
        return None
    ((screen, _),) = run_data.render_screens([run_data.tree.depths[run_data.shown_node]])
    grid = run_data.cell_scheme.grid
    plotted_grid = grid or THESIS_GRID
    levels = np.reshape(
        list(Downscaler(plotted_grid, atari.grey().shape).compute_levels(atari.grey())),
        (-1, plotted_grid.width),
    )
    figure = Figure(figsize=(5.6, 3.5))
    for axes, image in zip(figure.subplots(1, 2), (screen, levels), strict=True):
        axes.imshow(image, cmap="gray", extent=(0, 160, 0, 210), interpolation="nearest")
        axes.axis("off")
    figure.subplots_adjust(0, 0, 1, 1, 0.03)
    cell = (
        f"its {grid} cell"
        if grid
        else f"the {THESIS_GRID} cell that it would have (this run uses another representation)"
    )
    caption = f"As the thesis's Figures 6 and 7: node {run_data.shown_node} and {cell}."
    return ReportFigure(
        "A frame and its cell", caption, NODES_QUERY.format(run_data.shown_node), encode_image(figure)
    )


def plot_filmstrip(run_data: RunData) -> ReportFigure | None:
    depths = np.unique(
        np.linspace(0, run_data.tree.depths[run_data.shown_node], FILMSTRIP_LENGTH, dtype=int)
    ).tolist()
    if not (screens := run_data.render_screens(depths)):
        return None
    rows = 1 + (len(depths) > 8)
    figure = Figure(figsize=(11.5, 2.1 * rows))
    figure.subplots_adjust(0, 0, 1, 1 - 0.12 / rows, 0.04, 0.16)
    for index, (depth, (screen, score)) in enumerate(zip(depths, screens, strict=True), start=1):
        axes = figure.add_subplot(rows, 8, index)
        axes.imshow(screen)
        axes.axis("off")
        axes.set_title(f"step {depth:,}: {score:,.10g}", fontsize="small")
    title = "The best trajectory" if run_data.is_best else "The deepest trajectory"
    query = NODES_QUERY.format(run_data.shown_node)
    return ReportFigure(
        title, "Steps along it, with their scores.", query, encode_image(figure), is_wide=True
    )


def plot_lookaheads(run_data: RunData) -> ReportFigure:
    query = LOOKAHEADS_QUERY.format(run_data.shown_node)
    decisions = run_data.fetch_columns(query)
    figure, axes = create_plot("decision", "steps, or nodes")
    for name in ("made", "pruned", "depth"):
        axes.plot(decisions["decision"], decisions[name], linewidth=0.8, label=name)
    axes.legend(frameon=False, fontsize="small")
    caption = "Along the best episode: the nodes made and pruned, and the depth reached."
    return ReportFigure("Lookaheads", caption, query, encode_image(figure))


def plot_room_map(run_data: RunData) -> ReportFigure | None:
    if not run_data.cell_scheme.ram_layout:
        return None
    positions = run_data.fetch_columns(MAP_QUERY)
    regions, sizes = np.unique(positions["region"], return_counts=True)
    shown_regions = np.sort(regions[np.argsort(-sizes, kind="stable")[:MAX_MAPPED_REGIONS]])
    x = positions["x"] - positions["x"].min()
    y = positions["y"] - positions["y"].min()
    width = x.max() + 2
    height = y.max() + 4
    rows = -(-len(shown_regions) // 8)
    image = np.full((rows * height, 8 * width), np.nan)
    figure = Figure(figsize=(11.5, 1.3 * rows))
    axes = figure.add_axes((0, 0, 1, 1))
    for index, region in enumerate(shown_regions):
        top = index // 8 * height + 3
        left = index % 8 * width
        in_region = positions["region"] == region
        image[top : top + height - 3, left : left + width - 1] = 0
        image[top + y[in_region], left + x[in_region]] = 1 + np.log1p(positions["visits"][in_region])
        axes.text(left, top - 0.7, f"region {region:#x}", fontsize="x-small")
    axes.imshow(image, cmap="magma", aspect="auto", interpolation="nearest")
    axes.axis("off")
    caption = (
        f"{len(shown_regions)} of {len(regions):,} regions, each named by its RAM bytes. Brighter "
        "positions had more visits. The axes are RAM values, so the screen's orientation may differ."
    )
    return ReportFigure("Rooms reached", caption, MAP_QUERY, encode_image(figure), is_wide=True)


FIGURE_BUILDERS: dict[str, list[Callable[[RunData], ReportFigure | None]]] = {
    "explore": [
        plot_filmstrip,
        plot_frontier,
        plot_search_tree,
        plot_memory,
        tabulate_storage_layouts,
        plot_frame_and_cell,
        plot_room_map,
    ],
    "plan": [plot_filmstrip, plot_lookaheads, plot_memory],
}
