"""The rate of a search on a two-node Ray cluster with a core each, relative to two local workers.

Ray's head node asks cloud metadata addresses about itself, so run this where it can reach nothing. The
process namespace ends the cluster afterwards.

    unshare -rnpf --mount-proc sh -c 'ip link set lo up && python benchmarks/cluster.py GAME --frames 2M'
"""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from common import read_status, time_command

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    sys.exit(__doc__)

RAY = Path(sys.executable).with_name("ray")
ADDRESS = "127.0.0.1:6379"


def measure_rates(*worker_flags):
    """Return the frames per second of the whole process, and of the search within it."""
    with tempfile.TemporaryDirectory() as directory:
        seconds = time_command("run", *sys.argv[1:], "--out", directory, *worker_flags)
        status = read_status(directory)
        return status["frames"] / seconds, status["frames"] / status["seconds"]


with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home_directory:
    os.environ.update(HOME=home_directory, RAY_TMPDIR=home_directory)
    local_rates = measure_rates("--workers", 2)
    subprocess.run([RAY, "get-auth-token", "--generate"], check=True, capture_output=True)
    for role in (["--head", "--port", "6379", "--disable-usage-stats"], ["--address", ADDRESS]):
        subprocess.run([RAY, "start", *role, "--num-cpus", "1"], check=True, stdout=sys.stderr)
    for part, local_rate, cluster_rate in zip(
        ("whole process", "search"), local_rates, measure_rates("--cluster", ADDRESS), strict=True
    ):
        ratio = cluster_rate / local_rate
        print(f"{part}: Ray {cluster_rate:,.0f} frames/s, local {local_rate:,.0f}, {ratio:.1%}")
