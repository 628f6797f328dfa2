"""Measure a planner's frames per second on two workers, relative to the emulator alone.

Unknown options are passed to `gxstore plan`. With --resume DIR, continue that run and print the rate of its
last interval, including training.
"""

import argparse
import tempfile
import time
from itertools import pairwise

import psutil
from common import measure_emulator_rate, read_status, run_query, time_command

import gxstore

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("game")
parser.add_argument("--resume", metavar="DIR")
parser.add_argument("--along", action="store_true", help="Time and memory in each tenth of one riw episode.")
options, extra_arguments = parser.parse_known_args()


def profile_episode(directory):
    samples = []
    process = psutil.Process()

    def record_sample(progress):
        if progress.note:
            samples.append((time.process_time(), progress.done, process.memory_info().rss))

    gxstore.plan(options.game, planner="riw", episodes=1, workers=1, out=directory, watcher=record_sample)
    deciles = [samples[tenth * (len(samples) - 1) // 10] for tenth in range(11)]
    print("ms per 100 calls | resident MB")
    for (start_time, before, _), (end_time, frames, resident) in pairwise(deciles):
        print(f"{1500e3 * (end_time - start_time) / (frames - before):.0f} | {resident / 1e6:.0f}")


def measure_relative_rate(directory):
    before = measure_emulator_rate(options.game)
    seconds = time_command(
        "plan", options.game, "--out", directory, "--resume", "--workers", 2, *extra_arguments
    )
    emulator_rate = (before + measure_emulator_rate(options.game)) / 2
    frames = read_status(directory)["frames"]
    if options.resume:
        frames, seconds = run_query("SELECT frames, seconds FROM intervals ORDER BY number", directory)[
            -1
        ].values()
    rate = frames / seconds
    print(f"{options.game}: {rate:,.0f} frames/s, bare {emulator_rate:,.0f}, {rate / emulator_rate:.1%}")
    print(run_query("SELECT part, max(bytes) // 1e6 AS megabytes FROM resident GROUP BY part", directory))


with tempfile.TemporaryDirectory() as temporary_directory:
    (profile_episode if options.along else measure_relative_rate)(options.resume or temporary_directory)
