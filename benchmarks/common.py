"""Helpers shared by the benchmarks."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import mean

import psutil

GXSTORE = str(Path(sys.executable).with_name("gxstore"))

STEPPING_SCRIPT = """
import random, sys, time
import ale_py
from ale_py import roms
ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
ale = ale_py.ALEInterface()
ale.setFloat("repeat_action_probability", 0)
ale.setInt("frame_skip", 4)
ale.loadROM(roms.get_rom_path(sys.argv[1]))
actions = ale.getMinimalActionSet()
for duration in map(float, sys.stdin):
    steps = 0
    seconds = 0.0
    while seconds < duration:
        action = random.choice(actions)
        start = time.perf_counter()
        for _ in range(20):
            ale.act(action)
        if ale.game_over():
            ale.reset_game()
        else:
            seconds += time.perf_counter() - start
            steps += 20
    print(4 * steps / seconds, flush=True)
"""


class EmulatorPool:
    """Processes that only step the emulator, on request. Start-up and resets are not timed."""

    def __init__(self, game, process_count=2):
        command = [sys.executable, "-c", STEPPING_SCRIPT, game]
        pipe = subprocess.PIPE
        self._processes = [
            subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) for _ in range(process_count)
        ]

    def measure_rate(self, seconds):
        """Return the total frames per second of all processes, over `seconds` of stepping."""
        for process in self._processes:
            print(seconds, file=process.stdin, flush=True)
        return sum(float(process.stdout.readline()) for process in self._processes)


def measure_emulator_rate(game, process_count=2, seconds=3):
    return EmulatorPool(game, process_count).measure_rate(seconds)


def time_with_emulator_rate(game, *arguments):
    """Return a gxstore command's seconds, and the mean frames per second of the emulator alone.

    The two are measured alternately, because a machine's speed drifts.
    """
    emulators = EmulatorPool(game)
    rates = [emulators.measure_rate(1)]
    seconds = 0.0
    run = psutil.Popen([GXSTORE, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while True:
        start = time.perf_counter()
        with suppress(psutil.TimeoutExpired):
            if run.wait(4):
                raise SystemExit(f"gxstore {arguments} failed")
            return seconds + time.perf_counter() - start, mean(rates)
        process_tree = [run, *run.children()]
        for process in process_tree:
            process.suspend()
        seconds += time.perf_counter() - start
        rates.append(emulators.measure_rate(0.7))
        for process in process_tree:
            process.resume()


def run_command(*arguments):
    result = subprocess.run([GXSTORE, *map(str, arguments)], capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(f"gxstore {arguments} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def time_command(*arguments):
    """Return the wall-clock seconds of a gxstore process."""
    start = time.perf_counter()
    run_command(*arguments)
    return time.perf_counter() - start


def read_status(directory):
    return json.loads(run_command("status", directory, "--json"))


def run_query(sql, *directories):
    return json.loads(run_command("sql", sql, *directories, "--format", "json"))


def measure_directory_bytes(directory):
    return sum(path.stat().st_size for path in Path(directory).rglob("*") if path.is_file())
