"""Small simulators, for tests that need many runs or a simulator that misbehaves."""

import os
import signal
import struct
from pathlib import Path


class LargeGrid:
    """A walk on a large torus, where every square is a cell and some pay or cost."""

    actions = ("north", "south", "east", "west")
    size = 500

    def reset(self):
        self.x = 1
        self.y = 1
        self.steps = 0

    def step(self, action):
        dx, dy = ((0, 1), (0, -1), (1, 0), (-1, 0))[action]
        self.x = (self.x + dx) % self.size
        self.y = (self.y + dy) % self.size
        self.steps += 1
        return {0: 3, 1: -1}.get((self.x * 7 + self.y * 13) % 41, 0), self.steps >= 400

    def cell(self):
        return self.x, self.y

    def clone(self):
        return struct.pack("3i", self.x, self.y, self.steps)

    def restore(self, state):
        self.x, self.y, self.steps = struct.unpack("3i", state)


class SmallGrid(LargeGrid):
    """So few cells that most nodes are replaced."""

    size = 12


class VariableLengthStateGrid(SmallGrid):
    """Its states vary in length, so most cannot be stored."""

    def clone(self):
        return f"{self.x} {self.y} {self.steps}".encode()

    def restore(self, state):
        self.x, self.y, self.steps = map(int, state.split())


class StepPenaltyGrid(SmallGrid):
    """Every step costs, so nothing beats the start."""

    def step(self, action):
        return -1, super().step(action)[1] or (self.x, self.y) == (1, 6)


class ProcessKillingGrid(LargeGrid):
    """Kills its process far from the start, while the file that KILL_TRIGGER_PATH names exists."""

    def step(self, action):
        if self.steps == 250 and Path(os.environ["KILL_TRIGGER_PATH"]).exists():
            os.kill(os.getpid(), signal.SIGKILL)
        return super().step(action)


class DoubleRewardGrid(SmallGrid):
    """A later version of SmallGrid, with other rewards and longer states."""

    def step(self, action):
        reward, done = super().step(action)
        return 2 * reward, done

    def clone(self):
        return super().clone() + b"2"

    def restore(self, state):
        super().restore(state[:-1])


class OpenRoom:
    """A 9 by 9 grid with a pillar. Reaching one column is a problem of width 1."""

    actions = ("north", "south", "east", "west")

    def __init__(self, column=8):
        self.column = column

    def reset(self):
        self.x = 0
        self.y = 4

    def step(self, action):
        dx, dy = ((0, 1), (0, -1), (1, 0), (-1, 0))[action]
        if 0 <= self.x + dx < 9 and 0 <= self.y + dy < 9 and (self.x + dx, self.y + dy) != (3, 0):
            self.x += dx
            self.y += dy
        return int(self.x == self.column), self.x == self.column

    def cell(self):
        return self.x, self.y

    def clone(self):
        return bytes(self.cell())

    def restore(self, state):
        self.x, self.y = state


class KeyAndDoor:
    """A corridor with the door at one end and its key at the other: a problem of width 2."""

    actions = ("left", "right")

    def reset(self):
        self.x = 8
        self.key = 0

    def step(self, action):
        self.x = min(max(self.x + (-1, 1)[action], 0), 12)
        self.key |= self.x == 0
        opened = self.x == 12 and self.key == 1
        return int(opened), opened

    def atoms(self):
        return self.x, self.key

    observe = atoms

    def cell(self):
        return self.key

    def clone(self):
        return bytes(self.atoms())

    def restore(self, state):
        self.x, self.key = state


class Quiz:
    """Twenty questions with six answers each. A lookahead too small to try them all has to learn them."""

    actions = tuple("abcdef")

    def reset(self):
        self.asked = 0

    def step(self, action):
        self.asked += 1
        return int(action == self.asked % 3), self.asked == 20

    def observe(self):
        return [4 * (self.asked % 3 == question) for question in range(3)]

    def cell(self):
        return self.asked // 10

    def clone(self):
        return bytes([self.asked])

    def restore(self, state):
        (self.asked,) = state
