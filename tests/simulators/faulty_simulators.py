"""A walk on a torus, and variants with one fault each."""

import atexit
import os
import struct
import sys
import time
from pathlib import Path

import numpy as np


class Torus:
    actions = ("north", "south", "east", "west")

    def reset(self):
        self.x = 1
        self.y = 1
        self.step_count = 0

    def step(self, action):
        dx, dy = ((0, 1), (0, -1), (1, 0), (-1, 0))[action]
        self.x = (self.x + dx) % 500
        self.y = (self.y + dy) % 500
        self.step_count += 1
        return self.compute_reward(), self.step_count >= 400

    def compute_reward(self):
        return {0: 3, 1: -1}.get((self.x * 7 + self.y * 13) % 41, 0)

    def cell(self):
        return self.x, self.y

    def clone(self):
        return struct.pack("3i", self.x, self.y, self.step_count)

    def restore(self, state):
        self.x, self.y, self.step_count = struct.unpack("3i", state)


class Float32Reward(Torus):
    def compute_reward(self):
        return np.float32(super().compute_reward() * 0.1)


class LateFault(Torus):
    """At step 150, which the initial check does not reach, it has the fault named in $SIMULATOR_FAULT."""

    def compute_reward(self):
        if self.step_count == 150:
            match os.environ.get("SIMULATOR_FAULT"):
                case "nan":
                    return float("nan")
                case "raise":
                    raise ValueError("step_count reached 150")
                case "exit":
                    sys.exit(0)
                case "hang":
                    block_forever()
        return super().compute_reward()


class HangingConstructor(Torus):
    def __init__(self):
        block_forever()


class Printing(Torus):
    def __init__(self):
        print("from Python")
        os.write(1, b"from native code\n")
        atexit.register(print, "at exit")


def block_forever():
    Path("hanging").touch()
    while True:
        try:
            time.sleep(1)
        except Exception:
            continue
