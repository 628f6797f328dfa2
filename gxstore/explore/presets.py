"""Named settings, as their differences from the thesis's.

The settings decide which components are enabled.
"""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "fast": {
        "cells": "auto",
        "weighting": "score-levels",
        "window_growth": 512,
        "max_steps": 400,
        "steps_after_reward": 100,
        "deaths": "stop",
        "failure_margin_steps": 2,
        "max_life_loss_predictors": 6,
        "low_repeat_fraction": 0.5,
        "max_stationary_steps": 3,
        "long_rollout_probability": 0.15,
        "noop_start_probability": 0.33,
        "restart_after_rollouts": 500,
        "improvement_interval_threshold": 60,
        "slow_calibration_interval": 60,
    },
    "thesis": {},
    "nature": {"cells": "dynamic", "weighting": "nature", "batch": 100},
}
