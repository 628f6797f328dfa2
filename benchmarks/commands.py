"""Time each command and its Python function, on a small run and on one ten times as large.

`max_output_gap` is the longest interval between output lines. `limit` is the emulator's time for the frames
that the job requires. The Python times exclude start-up and imports.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from common import GXSTORE, measure_emulator_rate

import gxstore

GAME = sys.argv[1] if len(sys.argv) > 1 else "wizard_of_wor"
SEED = 300
SIZES = {"small": 50_000, "large": 500_000}
QUERY = "SELECT cell, count(*) FROM explorations GROUP BY cell"


def format_flags(options):
    return [
        argument for name, value in options.items() for argument in (f"--{name.replace('_', '-')}", value)
    ]


def time_cli_command(name, *arguments, **options):
    start = time.perf_counter()
    command = map(str, [GXSTORE, name, *arguments, *format_flags(options)])
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        timestamps = [start, *(time.perf_counter() for _ in process.stdout), time.perf_counter()]
    assert process.returncode == 0, (name, arguments, options)
    return timestamps[-1] - start, max(later - earlier for earlier, later in pairwise(timestamps))


def time_python_call(name, *arguments, **options):
    call = (
        (lambda directory: gxstore.open(directory).status()) if name == "status" else getattr(gxstore, name)
    )
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start, 0


def generate_jobs(frames, directory):
    """Yield each job's label, command, arguments, options and required frames per core."""
    run = directory / "run"
    calls = frames // 15
    yield "run", "run", [GAME], {"out": run, "frames": frames, "seed": SEED}, frames / 2
    episodes = {"episodes": 2, "max_decisions": calls // 400, "seed": SEED}
    yield "plan", "plan", [GAME], {"out": directory / "plan", "planner": "riw", **episodes}, frames / 4
    yield "status", "status", [run], {}, 0
    yield "sql", "sql", [QUERY, run], {}, 0
    best_frames = 4 * len(gxstore.open(run).best().actions)
    yield "export .json", "export", [run], {"out": directory / "best.json"}, best_frames
    yield "export .mp4", "export", [run], {"out": directory / "best.mp4"}, 2 * best_frames
    yield "replay", "replay", [directory / "best.json"], {}, best_frames
    yield "verify", "verify", [run], {}, 0
    yield "audit", "audit", [run], {}, 0
    yield "fork", "fork", [run], {"at_frames": frames, "out": directory / "fork", "frames": frames}, 0
    yield "compact", "compact", [directory / "fork"], {}, 0
    yield "compare", "compare", [run, directory / "fork"], {"by": "preset"}, 0
    yield "report", "report", [run, directory / "plan"], {"out": directory / "report.html"}, 0
    Path(directory, "study.toml").write_text(
        f'game = "{GAME}"\nseeds = [{SEED}, {SEED + 1}]\nframes = {frames // 4}'
    )
    yield "sweep", "sweep", [directory / "study.toml"], {"out": directory / "study"}, frames / 4
    yield "taxonomy", "taxonomy", ["skiing"], {"episodes": frames // SIZES["small"] + 1}, 0


rate_per_core = measure_emulator_rate(GAME) / 2
table = {}
for size, frames in SIZES.items():
    for time_job in (time_cli_command, time_python_call):
        directory = Path(tempfile.mkdtemp())
        for label, name, arguments, options, required_frames in generate_jobs(frames, directory):
            table.setdefault(label, {})[size, time_job] = (
                *time_job(name, *arguments, **options),
                required_frames / rate_per_core,
            )
        shutil.rmtree(directory)

print("| Job | Small: command, s | Python, s | Large: command, s | Python, s | Over the limit | Silence, s |")
print("|---|--:|--:|--:|--:|--:|--:|")
for label, timings in table.items():
    seconds, _, limit = timings["large", time_cli_command]
    times = " | ".join(f"{timing[0]:.2f}" for timing in timings.values())
    max_output_gap = max(timing[1] for timing in timings.values())
    print(f"| `{label}` | {times} | {f'{seconds / limit:.2f}x' if limit else ''} | {max_output_gap:.1f} |")
