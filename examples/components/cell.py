"""A cell function for Montezuma's Revenge.

gxstore run montezuma_revenge --cell-function examples/components/cell.py:compute_cell --frames 100k
"""


def compute_cell(ram):
    return {"room": ram[3], "inventory": ram[65], "x": ram[42] // 8, "y": ram[43] // 16}
