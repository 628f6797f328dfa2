"""A weight function that prefers high scores and rarely selected cells.

gxstore run ms_pacman --weight-function examples/components/weight.py:compute_weight --frames 100k
"""


def compute_weight(score, selections):
    return (1 + max(score, 0)) ** 4 / (1 + selections)
