"""Each planner's settings, as their differences from Rollout-IW's."""

from typing import Any

PI_LOOKAHEAD = {"atoms": "learnt", "novelty": "depth", "horizon": None, "discount": 0.99}
PI_TRAINING = {"interval": 0, "rejection_p": 0, "learning_rate": 7e-4, "batch_size": 32, "replay": 10_000}
PI_PLUS = PI_LOOKAHEAD | PI_TRAINING | {"max_nodes": 5_000, "gradient_clip": 50}

PRESETS: dict[str, dict[str, Any]] = {
    "iw": {},
    "riw": {},
    "bfs": {"novelty": None},
    "mcts": {"novelty": None},
    "rtdp": {"novelty": None},
    "random": {"novelty": None},
    "cpl": {"novelty": None},
    "n-cpl": {},
    "pi-iw": PI_LOOKAHEAD | PI_TRAINING | {"learning_rate": 5e-4, "replay": 1_000, "gradient_clip": 40},
    "pi-iw-plus": PI_PLUS,
    "pi-hiw": PI_PLUS,
    "alphazero": PI_TRAINING
    | {"novelty": None, "horizon": None, "discount": 0.99, "curiosity": 1, "gradient_clip": None},
}

# The network type of each planner that learns.
NETWORK_TYPES = {
    "cpl": "critical-path",
    "n-cpl": "critical-path",
    "pi-iw": "policy",
    "pi-iw-plus": "binned-value",
    "pi-hiw": "binned-value",
    "alphazero": "scalar-value",
}
