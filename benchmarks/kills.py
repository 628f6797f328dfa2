"""Kill a run or one of its workers at 100 random times, and compare its digest with an uninterrupted run's.

The commit interval is 50 ms, so that many kills occur during a commit.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from common import read_status, run_command

KILL_COUNT = 100
RUN_SCRIPT = """
import sys, gxstore
from gxstore.engine import driver, recorder
driver.COMMIT_SECONDS = driver.TICK_SECONDS = 0.05
recorder.SNAPSHOT_ROWS = 500
def report_progress(progress):
    if progress.activity == "Searching":
        print(flush=True)
gxstore.run("ms_pacman", out=sys.argv[1], resume=True, frames="1B", workers=2, watcher=report_progress)
"""

rng = random.Random(0)
with tempfile.TemporaryDirectory() as temporary_directory:
    killed_directory = Path(temporary_directory, "killed")
    reference_directory = Path(temporary_directory, "calm")
    process = None
    for kill_number in range(1, KILL_COUNT + 1):
        if process is None:
            process = subprocess.Popen(
                [sys.executable, "-c", RUN_SCRIPT, killed_directory], stdout=subprocess.PIPE
            )
            if rng.random() < 0.8:  # Otherwise the kill may come while it starts.
                process.stdout.readline()
        time.sleep(rng.uniform(0, 0.8))
        assert process.poll() is None
        workers = psutil.Process(process.pid).children()
        if workers and kill_number < KILL_COUNT and rng.random() < 0.3:
            rng.choice(workers).kill()
            continue
        process.kill()
        process.communicate(timeout=5)  # The workers share its output, so they have ended too.
        process = None
    frames = read_status(killed_directory)["frames"] + 1_000
    run_command("run", "--resume", killed_directory, "--frames", frames)
    run_command("run", "ms_pacman", "--out", reference_directory, "--frames", frames)
    run_command("verify", killed_directory)
    digests_match = read_status(killed_directory)["digest"] == read_status(reference_directory)["digest"]
    print(
        f"{KILL_COUNT} kills in {frames:,} frames: the digests {'are equal' if digests_match else 'DIFFER'}"
    )
    sys.exit(not digests_match)
