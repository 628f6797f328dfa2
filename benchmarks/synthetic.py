"""Fast simulators with states the size of Atari's, for growing large logs through the real store."""

import struct

PADDING = bytes(range(256)) * 30


class RandomJumps:
    """Jumps pseudorandomly among 20,000 cells. A rare reward leads to an update of every cell."""

    actions = tuple("abcdefghijklmnopqr")
    reward_interval = 6_500_003

    def reset(self):
        self.state = 1

    def step(self, action):
        self.state = (self.state * 6364136223846793005 + action + 1) % 2**64
        return int((self.state >> 11) % self.reward_interval == 0), False

    def cell(self):
        return (self.state >> 32) % 20_000

    def clone(self):
        return struct.pack("Q", self.state) + PADDING

    def restore(self, data):
        (self.state,) = struct.unpack_from("Q", data)


class Chain(RandomJumps):
    """Every step reaches a new cell with a higher score, so a rollout adds one node per step."""

    def step(self, action):
        self.state += 1
        return 1, False

    def cell(self):
        return self.state
