import pytest
from helpers import query_rows, query_scalar
from toy_simulators import SmallGrid

import gxstore

ARCHIVE = "SELECT cell, node, score, depth FROM {} ORDER BY cell"


def test_the_views_agree_with_each_other_and_with_status(pacman_run):
    status = pacman_run.status()
    assert query_scalar(pacman_run, "SELECT 4 * sum(steps) FROM explorations") == status["frames"]
    assert query_scalar(pacman_run, "SELECT count(*) FROM discoveries") == status["cells"]
    assert query_scalar(pacman_run, "SELECT count(*) FROM updates") == status["nodes"] - status["cells"]
    assert query_scalar(pacman_run, "SELECT 4 * sum(visits) FROM cells") == status["frames"]
    assert query_scalar(pacman_run, "SELECT max(frames) FROM progress") == status["frames"]
    assert query_scalar(pacman_run, "SELECT count(*) = max(event) + 1 FROM events")
    assert query_scalar(pacman_run, "SELECT count(*) FROM states JOIN cells USING (node)") == status["cells"]
    assert query_rows(pacman_run, "SELECT game, digest FROM runs") == [
        {"game": "ms_pacman", "digest": status["digest"]}
    ]
    assert query_rows(pacman_run, "SELECT node, actions FROM nodes WHERE parent IS NULL") == [
        {"node": 0, "actions": []}
    ]
    assert query_scalar(
        pacman_run,
        "SELECT bool_and(n.depth = p.depth + len(n.actions)) FROM nodes n JOIN nodes p ON n.parent = p.node",
    )


def test_an_update_always_improves_its_cell(grid_run):
    assert query_scalar(
        grid_run,
        """SELECT bool_and(new.cell = old.cell AND (new.score, -new.depth) > (old.score, -old.depth))
        FROM updates new JOIN nodes old ON new.replaced = old.node""",
    )


def test_actions_of_a_node(grid_run):
    best = grid_run.best()
    assert query_scalar(grid_run, "SELECT actions_of(?)", best.source["node"]) == best.actions
    assert query_scalar(grid_run, "SELECT bool_and(len(actions_of(run, node)) = depth) FROM cells")


def test_the_archive_at_a_frame_count_is_that_of_a_run_stopped_there(grid_run):
    stopped = gxstore.run(SmallGrid, preset="thesis", frames=7_000, workers=1)
    frames = stopped.status()["frames"]
    assert query_rows(grid_run, ARCHIVE.format(f"archive_at({frames})")) == query_rows(
        stopped, ARCHIVE.format("cells")
    )


def test_runs_with_equal_names_are_named_by_path():
    runs = [gxstore.run(SmallGrid, out=f"{seed}/run", seed=seed, frames=500, workers=1) for seed in (1, 2)]
    table = gxstore.sql(
        "SELECT run, seed FROM runs JOIN nodes USING (run) WHERE node = 0 ORDER BY run", *runs
    )
    assert table.to_pylist() == [{"run": "1/run", "seed": 1}, {"run": "2/run", "seed": 2}]


def test_connection_returns_relations(grid_run):
    assert len(grid_run.connect().table("cells").filter("depth > 0").to_arrow_table()) == query_scalar(
        grid_run, "SELECT count(*) FROM cells WHERE depth > 0"
    )


def test_audit_matches_the_directory_and_the_log(pacman_run):
    audit = gxstore.audit(pacman_run.folder)
    disk_bytes = sum(path.stat().st_size for path in pacman_run.folder.rglob("*") if path.is_file())
    assert sum(row["bytes"] for row in audit["disk"]) == disk_bytes
    last_sample = audit["over_time"][-1]
    assert last_sample["memory_bytes"] == pytest.approx(last_sample["resident_bytes"], rel=0.25)
    schemes = {row["scheme"]: row for row in audit["schemes"]}
    assert schemes["one link per action"]["bytes_held"] == 9 * pacman_run.status()["frames"] // 4
    assert schemes["full copy per cell"]["bytes_written"] > schemes["linked partitions"]["bytes_written"]


def test_a_node_and_an_exploration_replay_as_logged(pacman_run):
    node = query_rows(pacman_run, "SELECT node, score, exploration FROM nodes ORDER BY node DESC LIMIT 1")[0]
    assert gxstore.replay(pacman_run.folder, node=node["node"])["score"] == node["score"]
    assert gxstore.replay(pacman_run.folder, exploration=node["exploration"])["nodes_found"] > 0
    with pytest.raises(gxstore.GxError, match="no exploration"):
        gxstore.replay(pacman_run.folder, exploration=10**6)


def test_new_columns_are_last(grid_run):
    rank_columns = ["cell_kind", "score_level", "level_lives", "tie_break_lives", "survival_steps"]
    cell_columns = ["run", "cell", "key", "node", "score", "depth", "visits", "seen", "selections"]
    assert grid_run.sql("FROM cells").column_names == [*cell_columns, "exploration", *rank_columns]
    event_columns = grid_run.sql("FROM events").column_names
    assert event_columns[:7] == ["run", "kind", "event", "exploration", "frames", "cell", "key"]
    assert event_columns.index("strategy") > event_columns.index("weights")
