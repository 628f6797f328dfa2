"""A small network as the rollout policy. Replace its random weights by trained ones.

gxstore run breakout --policy-function examples/components/network_policy.py:select_action --frames 100k
"""

import numpy as np

MAX_ACTION_COUNT = 18
REPEAT_PROBABILITY = 0.9

_weights_rng = np.random.default_rng(0)
HIDDEN_WEIGHTS = _weights_rng.normal(size=(128, 32)) / np.sqrt(128)
OUTPUT_WEIGHTS = _weights_rng.normal(size=(32, MAX_ACTION_COUNT)) / np.sqrt(32)


def select_action(ram, rng, action_count, previous_action):
    if previous_action is not None and rng.random() < REPEAT_PROBABILITY:
        return previous_action
    logits = np.tanh((ram / 128 - 1) @ HIDDEN_WEIGHTS) @ OUTPUT_WEIGHTS[:, :action_count]
    # Adding Gumbel noise samples from the softmax.
    return np.argmax(logits + rng.gumbel(size=action_count))
