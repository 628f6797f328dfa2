"""Measure the frames per second of `gxstore run`, relative to the emulator alone.

Unknown options are passed to `gxstore run`.
"""

import argparse
import tempfile

from common import measure_directory_bytes, read_status, time_with_emulator_rate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("games", nargs="+")
parser.add_argument("--frames", default="2M")
options, extra_arguments = parser.parse_known_args()

print("game | frames/s | bare | share | disk bytes/frame | cells | best score")
for game in options.games:
    with tempfile.TemporaryDirectory() as directory:
        flags = ["--out", directory, "--frames", options.frames, "--workers", 2, *extra_arguments]
        seconds, emulator_rate = time_with_emulator_rate(game, "run", game, *flags)
        status = read_status(directory)
        rate = status["frames"] / seconds
        bytes_per_frame = measure_directory_bytes(directory) / status["frames"]
        metrics = f"{rate:,.0f} | {emulator_rate:,.0f} | {rate / emulator_rate:.1%} | {bytes_per_frame:.2f}"
        print(f"{game} | {metrics} | {status['cells']:,} | {status['best_score']:,}", flush=True)
