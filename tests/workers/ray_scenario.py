"""Runs on a real Ray cluster. test_cluster.py starts this script in a loopback-only network namespace."""

import json
import signal
import socket
from pathlib import Path

import psutil
import ray
from helpers import (
    ROOT,
    TOY_SIMULATORS_PATH,
    get_digest,
    get_frames,
    query_scalar,
    run_cli,
    start_cli,
    wait_until,
)
from ray.cluster_utils import Cluster

import gxstore

assert [name for _, name in socket.if_nameindex()] == ["lo"], "Ray must not reach any network"

NODE_OPTIONS = {"num_cpus": 1, "object_store_memory": 100_000_000}
GRID = f"{TOY_SIMULATORS_PATH}:LargeGrid"
USER_FUNCTIONS = """
def compute_cell(observation):
    return observation[0] // 2, observation[1] // 2

def compute_weight(selections):
    return 1 / (1 + selections)

def select_action(rng, action_count):
    return int(rng.integers(action_count))
"""


def check_user_code(cluster):
    Path("functions.py").write_text(USER_FUNCTIONS)
    settings = {
        "preset": "thesis",
        "frames": "4k",
        "cell_function": "functions.py:compute_cell",
        "weight_function": "functions.py:compute_weight",
        "policy_function": "functions.py:select_action",
        "components": f"{ROOT}/examples/components/selector.py:RecentDiscoveries",
    }
    run = gxstore.run(GRID, cluster=cluster.address, **settings)
    ray.shutdown()
    assert query_scalar(run, "SELECT count(*) FROM explorations WHERE strategy = 'recent-discoveries'")
    assert get_digest(run) == get_digest(gxstore.run(GRID, workers=1, **settings))


def check_sweep_of_planners(cluster):
    study = {"game": "pong", "planner": "riw", "calls_per_decision": 10, "max_decisions": 10, "episodes": 3}
    Path("study.toml").write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in study.items()))
    run_cli("sweep", "study.toml", "--out", "study", "--cluster", cluster.address)
    (run_directory,) = Path("study").glob("pong*")
    run = gxstore.open(run_directory)
    assert run.status()["settings"]["cluster"] == cluster.address
    assert get_digest(run) == get_digest(gxstore.plan(workers=1, **study))


def check_resume_with_node_changes(cluster, node):
    """A local run resumes on the cluster, where nodes fail, join and are refused, and then locally again."""

    def wait_for_commit():
        frame_count = get_frames("moved")
        wait_until(lambda: get_frames("moved") > frame_count or process.poll() is not None)

    settings = {"preset": "thesis", "steps": 20, "workers": 1}
    gxstore.run("ms_pacman", out="moved", frames=1000, **settings)
    add_incompatible_node(cluster)
    process = start_cli("run", "--resume", "moved", "--frames", "1B", "--cluster", cluster.address)
    warning = next(line for line in process.stderr if "is refused" in line)
    assert "it has ale-py 0.11.2, not 0.12." in warning, warning
    wait_for_commit()
    cluster.remove_node(node, allow_graceful=False)
    wait_for_commit()
    cluster.add_node(**NODE_OPTIONS)
    wait_until(lambda: count_actors() == 2)
    wait_for_commit()
    process.send_signal(signal.SIGTERM)
    stderr = process.communicate(timeout=5)[1]
    assert process.returncode == 75, stderr
    frame_count = get_frames("moved") + 1000
    moved = gxstore.resume("moved", frames=frame_count, workers=1)
    assert get_digest(moved) == get_digest(
        gxstore.run("ms_pacman", frames=frame_count, **settings | {"workers": 2})
    )


def add_incompatible_node(cluster):
    """Add a node whose sitecustomize.py changes the version of ale-py."""
    Path("other").mkdir()
    Path("other/sitecustomize.py").write_text("import ale_py\nale_py.__version__ = '0.11.2'\n")
    cluster.add_node(env_vars={"PYTHONPATH": str(Path("other").resolve())}, **NODE_OPTIONS)


def count_actors():
    processes = psutil.Process().children(recursive=True)
    command_lines = (process.as_dict(["cmdline"])["cmdline"] or () for process in processes)
    return sum("ray::WorkerActor" in "".join(command_line) for command_line in command_lines)


cluster = Cluster()
try:
    cluster.add_node(include_dashboard=False, **NODE_OPTIONS)
    second_node = cluster.add_node(**NODE_OPTIONS)
    check_user_code(cluster)
    check_sweep_of_planners(cluster)
    check_resume_with_node_changes(cluster, second_node)
finally:
    cluster.shutdown()
print("All scenarios passed")
