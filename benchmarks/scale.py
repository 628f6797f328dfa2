"""Measure costs at the thesis's scale. The runs in DIRECTORY are created or extended, then timed.

log: a log the size of a 1B-frame run's, and a chain of 50,000 nodes. cells: a real archive of 1M cells.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from common import measure_directory_bytes, read_status, run_command, run_query, time_command

SYNTHETIC = Path(__file__).with_name("synthetic.py")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("part", choices=["log", "cells"])
parser.add_argument("directory", type=Path)
options = parser.parse_args()


def print_metric(label, value):
    print(f"{label}: {value:,.2f}" if isinstance(value, float) else f"{label}: {value:,}", flush=True)


def time_resume(run_directory, *extra_flags):
    """Return the seconds of a process that loads a copy of the run, merges one rollout and commits."""
    with tempfile.TemporaryDirectory(dir=options.directory) as temporary_directory:
        copy = shutil.copytree(run_directory, Path(temporary_directory, "copy"))
        return time_command(
            "run",
            "--resume",
            copy,
            "--frames",
            read_status(run_directory)["frames"] + 1,
            "--max-cells",
            "none",
            *extra_flags,
        )


def measure_large_log():
    run_directory = options.directory / "log"
    simulator_flags = ("--simulator", f"{SYNTHETIC}:RandomJumps")
    setting_flags = (
        "--preset",
        "thesis",
        "--steps",
        10,
        "--repeat-probability",
        0,
        "--frame-skip",
        40,
        "--workers",
        1,
    )
    run_command(
        "run", simulator_flags[1], "--out", run_directory, "--resume", "--frames", "1B", *setting_flags
    )
    for name in ("frames", "explorations", "cells", "nodes"):
        print_metric(name, read_status(run_directory)[name])
    print_metric("files", sum(path.is_file() for path in run_directory.rglob("*")))
    print_metric("bytes", measure_directory_bytes(run_directory))
    print_metric("resume, s", time_resume(run_directory, *simulator_flags))
    print_metric("status, s", time_command("status", run_directory))
    print_metric(
        "GROUP BY, s",
        time_command(
            "sql", "SELECT cell, count(*), sum(steps) FROM explorations GROUP BY cell", run_directory
        ),
    )
    print_metric("audit, s", time_command("audit", run_directory))
    with tempfile.TemporaryDirectory() as temporary_directory:
        print_metric(
            "export, s",
            time_command(
                "export", run_directory, "--out", Path(temporary_directory, "best.json"), *simulator_flags
            ),
        )
        print_metric(
            "report, s",
            time_command("report", run_directory, "--out", Path(temporary_directory, "report.html")),
        )
        print_metric("report, bytes", Path(temporary_directory, "report.html").stat().st_size)

    chain = options.directory / "chain"
    Path(options.directory, "chain.txt").write_text("0\n" * 50_000)
    demonstration_flags = (
        "--from",
        options.directory / "chain.txt",
        "--frames",
        1,
        "--preset",
        "thesis",
        "--workers",
        1,
    )
    run_command("run", f"{SYNTHETIC}:Chain", "--out", chain, "--resume", *demonstration_flags)
    print_metric("actions_of at 50,000 links, s", time_command("sql", "SELECT len(actions_of(50000))", chain))


def measure_large_archive():
    run_directory = options.directory / "cells"
    setting_flags = ("--preset", "thesis", "--cells", "20x26x64", "--workers", 2)
    for cells in (100_000, 1_000_000):
        run_command(
            "run", "riverraid", "--out", run_directory, "--resume", "--max-cells", cells, *setting_flags
        )
        if read_status(run_directory)["cells"] < 2 * cells:
            (memory,) = run_query(
                "SELECT max(bytes) AS max_bytes FROM resident WHERE part = 'coordinator'", run_directory
            )
            (parts,) = run_query(
                "SELECT sum(bytes) AS sum FROM memory GROUP BY seconds ORDER BY seconds DESC LIMIT 1",
                run_directory,
            )
            print_metric(f"coordinator at {cells:,} cells, MB", memory["max_bytes"] / 1e6)
            print_metric("sum of its parts, MB", parts["sum"] / 1e6)
            print_metric(f"resume at {cells:,} cells, s", time_resume(run_directory))
    rate_query = (
        "SELECT (max(frames) - min(frames)) / (max(seconds) - min(seconds)) AS rate FROM progress WHERE "
    )
    early_rate, late_rate = (
        run_query(rate_query + condition, run_directory)[0]["rate"]
        for condition in ("cells < 90000", "cells > 900000")
    )
    print_metric("frames/s below 90,000 cells", early_rate)
    print_metric("frames/s above 900,000 cells", late_rate)
    print_metric("ratio", late_rate / early_rate)


options.directory.mkdir(exist_ok=True)
measure_large_log() if options.part == "log" else measure_large_archive()
