"""Ray starts only in a loopback-only network namespace: its head node queries cloud metadata addresses."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from helpers import ROOT, run_cli, wait_until

from gxstore.engine.worker_pool import get_node_versions

# The PID namespace kills every process of the cluster when the script exits.
ISOLATION_PREFIX = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
ISOLATION_PREFIX += ["sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def test_runs_on_a_ray_cluster():
    if not find_spec("ray"):
        pytest.skip("needs the ray extra")
    if (
        not shutil.which("unshare")
        or subprocess.run([*ISOLATION_PREFIX, "true"], capture_output=True).returncode
    ):
        pytest.skip("no loopback-only network namespace can be made")
    with tempfile.TemporaryDirectory() as home:  # Short, since the paths of Ray's sockets are under it.
        environment = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "PYTHONPATH": str(ROOT / "tests"),
        }
        command = [*ISOLATION_PREFIX, sys.executable, ROOT / "tests" / "workers" / "ray_scenario.py"]
        result = subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True, timeout=400
        )
    assert "All scenarios passed" in result.stdout, result.stdout + result.stderr


def test_an_address_where_nothing_listens_fails_before_the_run_starts():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        stderr = run_cli("run", "pong", "--cluster", address, "--out", "run", code=1).stderr
    assert f"No Ray cluster answers at {address}" in stderr
    assert not Path("run").exists()


def test_only_a_learners_node_check_includes_the_instruction_set(monkeypatch):
    torch = pytest.importorskip("torch")

    def compute_fingerprints():
        return [get_node_versions("pong", packages) for packages in ([], ["torch"])]

    search, learner = compute_fingerprints()
    with monkeypatch.context() as patch:
        patch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "OTHER")
        assert compute_fingerprints() == [search, learner | {"CPU instruction set": "OTHER"}]
    monkeypatch.setenv("MKL_CBWR", "COMPATIBLE")
    assert compute_fingerprints() == [search, learner | {"MKL_CBWR": "COMPATIBLE"}]


@pytest.mark.parametrize(("stop_signal", "is_requeued"), [(signal.SIGUSR1, True), (signal.SIGTERM, False)])
def test_slurm_script_requeues_at_the_time_limit_but_not_on_scancel(stop_signal, is_requeued):
    script = re.search(r"#!/bin/bash.*?(?=```)", (ROOT / "docs" / "cluster.md").read_text(), re.DOTALL)[0]
    stubs = """
        ray() { :; }
        srun() { :; }
        scontrol() { touch requeued; }
        gxstore() {
            trap 'touch committed; exit 75' USR1 TERM
            sleep 0.2; touch started; while :; do sleep 0.05; done
        }
    """
    job = subprocess.Popen(["bash", "-c", stubs + script])
    wait_until(Path("started").exists)
    job.send_signal(stop_signal)
    job.wait(timeout=30)
    assert Path("committed").exists()
    assert Path("requeued").exists() == is_requeued
