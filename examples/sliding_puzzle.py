"""A classical search problem as a simulator: the 8-puzzle.

Run this file, or:

    gxstore run examples/sliding_puzzle.py:SlidingPuzzle --repeat-probability 0 --target-score 7
"""

import gxstore

SIDE = 3
GOAL = bytes([1, 2, 3, 4, 5, 6, 7, 8, 0])
# One of the two hardest positions: its shortest solution has 31 moves.
START = bytes([8, 6, 7, 2, 5, 4, 3, 0, 1])


class SlidingPuzzle:
    """An action moves the blank. The score is the number of correct tiles, minus 1 for the start state's."""

    actions = ("up", "down", "left", "right")

    def reset(self):
        self.tiles = bytearray(START)

    def step(self, action):
        previous_count = self.count_correct_tiles()
        blank_index = self.tiles.index(0)
        row, column = divmod(blank_index, SIDE)
        row += (-1, 1, 0, 0)[action]
        column += (0, 0, -1, 1)[action]
        if 0 <= row < SIDE and 0 <= column < SIDE:
            tile_index = row * SIDE + column
            self.tiles[blank_index] = self.tiles[tile_index]
            self.tiles[tile_index] = 0
        return self.count_correct_tiles() - previous_count, self.tiles == GOAL

    def clone(self):
        return bytes(self.tiles)

    def restore(self, state):
        self.tiles = bytearray(state)

    def cell(self):
        return self.tiles

    def count_correct_tiles(self):
        return sum(tile == expected != 0 for tile, expected in zip(self.tiles, GOAL, strict=True))


if __name__ == "__main__":
    run = gxstore.run(SlidingPuzzle, preset="thesis", repeat_probability=0, target_score=7)
    moves = [SlidingPuzzle.actions[action] for action in run.best(finished=True).actions]
    print(f"Solved in {len(moves)} moves, after {run.status()['frames']:,} were tried:", *moves)
