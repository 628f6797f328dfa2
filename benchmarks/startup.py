"""Measure the seconds until `--help` exits, and until a search has its first result."""

import statistics
import tempfile

from common import time_command


def time_first_result():
    """Return the seconds of a one-frame run's process, an upper bound on the time to the first result."""
    with tempfile.TemporaryDirectory() as directory:
        return time_command(
            "run", "montezuma_revenge", "--preset", "thesis", "--frames", 1, "--out", directory
        )


for name, measure in {
    "--help": lambda: time_command("--help"),
    "run --help": lambda: time_command("run", "--help"),
    "run --frames 1": time_first_result,
}.items():
    print(f"{name}: {statistics.median(measure() for _ in range(5)):.2f}")
