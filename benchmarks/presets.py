"""Score against frames and against wall time for each preset on two workers, drawn to a file.

python benchmarks/presets.py GAME FRAMES SEED FILE.png
"""

import sys
import tempfile

from common import measure_emulator_rate, read_status, run_query, time_command
from matplotlib.figure import Figure

game, frames, seed, output_path = sys.argv[1:]
figure = Figure((8, 3), layout="constrained")
frame_axes, time_axes = figure.subplots(1, 2, sharey=True)

print("preset | best score | seconds | frames/s | share of bare | digest")
rate_before = measure_emulator_rate(game)
for preset, style in {"fast": "-", "nature": "--", "thesis": ":"}.items():
    with tempfile.TemporaryDirectory() as directory:
        options = ["--preset", preset, "--frames", frames, "--seed", seed, "--workers", 2]
        seconds = time_command("run", game, "--out", directory, *options)
        status = read_status(directory)
        points = run_query("SELECT frames, seconds, best_score FROM progress ORDER BY seconds", directory)
    rate_after = measure_emulator_rate(game)
    rate = status["frames"] / seconds
    emulator_rate = (rate_before + rate_after) / 2
    rate_before = rate_after
    metrics = f"{status['best_score']:,.0f} | {seconds:.0f} | {rate:,.0f} | {rate / emulator_rate:.0%}"
    print(f"{preset} | {metrics} | {status['digest']}", flush=True)
    for axes, column in ((frame_axes, "frames"), (time_axes, "seconds")):
        x_values, scores = ([0, *(point[name] for point in points)] for name in (column, "best_score"))
        axes.step(x_values, scores, style, where="post", label=preset)
        axes.set_xlabel(column)
frame_axes.set_ylabel("best score")
frame_axes.legend(frameon=False)
figure.savefig(output_path, dpi=90)
