"""Selecting the trajectories to export."""

from collections.abc import Iterator, Mapping

import numpy as np

from gxstore.errors import GxError
from gxstore.runs.run import Run, build_trajectory, sql
from gxstore.schemas.action_file import Trajectory
from gxstore.store import reader
from gxstore.trajectories.tree import read_tree

MAX_TRAJECTORIES = 10_000
FINISHED_NODES_QUERY = """SELECT run, node FROM nodes SEMI JOIN (FROM events WHERE cell_kind = 'terminal')
    USING (run, cell)
    UNION ALL SELECT run, node FROM episodes"""

RunTrajectory = tuple[Run, Trajectory]


def select_trajectories(
    runs: Mapping[str, Run], node: int | None, top: int | None, query: str | None, finished: bool
) -> list[RunTrajectory]:
    """Return one trajectory for each run, those that `query` selects, or the `top` best of all runs."""
    if (node is not None) + (query is not None) + finished > 1 or (node is not None and top):
        raise GxError("Give only one of --node, --query and --finished, and no --top with --node.")
    if top is not None and not 1 <= top <= MAX_TRAJECTORIES:
        raise GxError(f"--top must be from 1 to {MAX_TRAJECTORIES:,}.")
    if top is None and query is None:
        return [
            (run, run.best(finished=finished) if node is None else run.trajectory(node))
            for run in runs.values()
        ]
    query = query or (FINISHED_NODES_QUERY if finished else None)
    selected = _query_nodes(runs, query) if query else None
    if selected and top is None and len(selected) > MAX_TRAJECTORIES:
        raise GxError(
            f"The query selects {len(selected):,} nodes. Add --top, or LIMIT it to {MAX_TRAJECTORIES:,}."
        )
    commits = {name: reader.open_commit(run.folder) for name, run in runs.items()}
    if top is None:
        trees = {name: read_tree(commit) for name, commit in commits.items()}
        return [
            (runs[name], build_trajectory(commits[name], trees[name], node_id))
            for name, node_id in selected or []
        ]
    selections: list[RunTrajectory] = []
    for name, commit in commits.items():
        candidate_nodes = None if selected is None else [node_id for run, node_id in selected if run == name]
        selections += [
            (runs[name], trajectory)
            for trajectory in _iterate_best_trajectories(commit, candidate_nodes, top)
        ]
    return drop_overlapping(
        sorted(selections, key=lambda item: (-(item[1].score or 0), len(item[1].actions)))
    )[:top]


def drop_overlapping(selections: list[RunTrajectory]) -> list[RunTrajectory]:
    """Drop each trajectory that is a prefix or an extension of an earlier one."""
    kept: list[RunTrajectory] = []
    for run, trajectory in selections:
        if not any(_is_overlapping(trajectory, other) for _, other in kept):
            kept.append((run, trajectory))
    return kept


def _query_nodes(runs: Mapping[str, Run], query: str) -> list[tuple[str, int]]:
    table = sql(query, *runs.values())
    if "node" not in table.column_names or (len(runs) > 1 and "run" not in table.column_names):
        raise GxError("The query must select `node` and, with several runs, `run`.")
    names = table["run"].to_pylist() if len(runs) > 1 else list(runs) * len(table)
    rows = list(dict.fromkeys(zip(names, table["node"].to_pylist(), strict=True)))
    if not rows or not all(name in runs and isinstance(node, int) for name, node in rows):
        raise GxError("No nodes were selected. Try the query with `gxstore sql`, or search for longer.")
    return rows


def _iterate_best_trajectories(
    commit: reader.Commit, candidate_nodes: list[int] | None, count: int
) -> Iterator[Trajectory]:
    """Yield the `count` best of `candidate_nodes` (None for all nodes), none a prefix of another."""
    tree = read_tree(commit)
    nodes = (
        np.arange(1, len(tree))
        if candidate_nodes is None
        else np.array([tree.check_node(node) for node in candidate_nodes], int)
    )
    is_excluded = np.zeros(len(tree), bool)
    chosen: list[Trajectory] = []
    for node in nodes[np.lexsort((tree.depths[nodes], -tree.scores[nodes]))].tolist():
        if is_excluded[node]:
            continue
        trajectory = build_trajectory(commit, tree, node)
        # Nodes on different branches can share a prefix, if two rollouts began with the same actions.
        if not any(_is_overlapping(trajectory, other) for other in chosen):
            chosen.append(trajectory)
            yield trajectory
            if len(chosen) == count:
                return
            is_excluded[tree.get_path(node)] = True
            is_excluded[tree.get_descendants(node)] = True


def _is_overlapping(first: Trajectory, second: Trajectory) -> bool:
    prefix_length = min(len(first.actions), len(second.actions))
    same_environment = (first.env_id, first.env_kwargs, first.seed) == (
        second.env_id,
        second.env_kwargs,
        second.seed,
    )
    return same_environment and first.actions[:prefix_length] == second.actions[:prefix_length]
