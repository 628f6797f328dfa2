"""A run's disk and memory usage, and the cost of its trajectories in the thesis's three storage layouts."""

import timeit
from collections.abc import Callable
from typing import Any

import duckdb

from gxstore.analysis.sql import fetch_table
from gxstore.trajectories.tree import Tree

LAST_SAMPLE = "QUALIFY seconds = max(seconds) OVER ()"

QUERIES = {
    "disk": "SELECT part, count(*) AS files, sum(bytes) AS bytes FROM files GROUP BY 1 ORDER BY 3 DESC",
    "memory": f"SELECT part, bytes FROM memory {LAST_SAMPLE} ORDER BY bytes DESC, part",
    "resident": f"SELECT part, bytes FROM resident {LAST_SAMPLE} ORDER BY part",
    "over_time": """
        SELECT seconds, frames, disk_bytes, memory_bytes, bytes AS resident_bytes
        FROM (SELECT seconds, sum(bytes) AS disk_bytes FROM disk GROUP BY seconds)
        JOIN (SELECT seconds, sum(bytes) AS memory_bytes FROM memory GROUP BY seconds) USING (seconds)
        JOIN resident USING (seconds) WHERE part = 'coordinator'
        QUALIFY (count(*) OVER () - row_number() OVER (ORDER BY seconds)) % (count(*) OVER () // 12 + 1) = 0
        ORDER BY seconds""",
    # An action takes one byte and a link eight.
    "schemes": """
        SELECT 'full copy per cell' AS scheme,
            (SELECT sum(depth) FROM cells) AS bytes_held, sum(depth) AS bytes_written FROM nodes
        UNION ALL SELECT 'linked partitions', sum(len(actions) + 8), sum(len(actions) + 8) FROM nodes
        UNION ALL SELECT 'one link per action', 9 * sum(steps), 9 * sum(steps) FROM explorations""",
}


def audit(connection: duckdb.DuckDBPyConnection, tree: Tree) -> dict[str, list[dict[str, Any]]]:
    """Return the rows of each of QUERIES. The parts of `memory` include the names of components."""
    tables = {name: fetch_table(connection, query).to_pylist() for name, query in QUERIES.items()}
    if fetch_table(connection, "FROM runs WHERE kind = 'plan'"):  # A planner has no archive.
        tables["schemes"] = []
    elif len(tree):
        reconstructors = _create_reconstructors(tree, int(tree.depths.argmax()))
        for row in tables["schemes"]:
            row["seconds_to_reconstruct"] = min(
                timeit.repeat(reconstructors[row["scheme"]], number=1, repeat=3)
            )
    return tables


def _create_reconstructors(tree: Tree, node: int) -> dict[str, Callable[[], list[int]]]:
    """Return, for each storage layout, a function that reconstructs the actions of `node` from it."""
    actions = tree.get_actions(node)
    partitions = [(index - 1, tree.get_edge_actions(link)) for index, link in enumerate(tree.get_path(node))]
    single_links = [(index - 1, [action]) for index, action in enumerate(actions)]

    def follow_links(links: list[tuple[int, list[int]]]) -> list[int]:
        link_index = len(links) - 1
        parts = []
        while link_index >= 0:
            link_index, part = links[link_index]
            parts.append(part)
        return [action for part in reversed(parts) for action in part]

    return {
        "full copy per cell": actions.copy,
        "linked partitions": lambda: follow_links(partitions),
        "one link per action": lambda: follow_links(single_links),
    }
