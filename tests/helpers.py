import json
import subprocess
import sys
import time
from pathlib import Path

import ale_py
import gymnasium
import pyarrow as pa

import gxstore
from gxstore.schemas.events.registry import get_log_schema
from gxstore.trajectories.tree import Tree

gymnasium.register_envs(ale_py)

ROOT = Path(__file__).parent.parent
GXSTORE = str(Path(sys.executable).with_name("gxstore"))
TOY_SIMULATORS_PATH = ROOT / "tests" / "toy_simulators.py"


def run_cli(*arguments, code=0, **options):
    done = subprocess.run(
        [GXSTORE, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def run_cli_json(*arguments):
    return json.loads(run_cli(*arguments).stdout)


def start_cli(*arguments):
    command = [GXSTORE, *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0
    )


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def get_frames(directory):
    try:
        return gxstore.open(directory).status()["frames"]
    except gxstore.GxError:
        return 0


def get_digest(run):
    return run.status()["digest"]


def query_rows(run, query, *parameters):
    return run.sql(query, *parameters).to_pylist()


def query_scalar(run, query, *parameters):
    return run.sql(query, *parameters)[0][0].as_py()


def replay_in_gymnasium(file):
    """An action file's score, without gxstore."""
    env = gymnasium.make(file["env_id"], **file["env_kwargs"])
    env.reset(seed=file["seed"])
    return sum(env.step(action)[1] for action in file["actions"])


def read_files(directory):
    return {
        str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


def build_tree(edges):
    """Return one path from the root, with a node for each (actions, score, key)."""
    nodes = [{"parent": None, "actions": [], "score": 0, "depth": 0, "key": 0}]
    for parent, (actions, score, key) in enumerate(edges):
        depth = nodes[-1]["depth"] + len(actions)
        nodes.append({"parent": parent, "actions": actions, "score": score, "depth": depth, "key": key})
    return Tree(pa.Table.from_pylist(nodes, get_log_schema()))
