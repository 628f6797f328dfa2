"""The conversion of a format 1 manifest. Every value here is fixed: none may follow a preset or a default."""

from typing import Any

RENAMED_SETTINGS = {
    "tiers": "max_score_levels",
    "tier_power": "level_rank_exponent",
    "scene_power": "region_count_exponent",
    "cell_power": "cell_count_exponent",
    "survival": "survival_horizon",
    "pace": "shortening_rollouts_per_level",
    "echoes": "macro_replay_count",
    "errand_share": "subgoal_probability",
    "route_share": "path_reuse_probability",
    "retreat_after": "restart_after_rollouts",
    "restless_share": "low_repeat_fraction",
    "restless_repeat_probability": "low_repeat_probability",
    "idle_steps": "max_stationary_steps",
    "bold_share": "long_rollout_probability",
    "wait_share": "noop_start_probability",
    "death_margin": "failure_margin_steps",
    "omens": "max_life_loss_predictors",
    "brisk_gap": "improvement_interval_threshold",
    "scene_bytes": "max_region_bytes",
}
# Settings of Go-Explore that were constants, or did not exist.
ADDED_EXPLORE_SETTINGS = {
    "components": None,
    "weight_function": None,
    "policy_function": None,
    "policy": "random",
    "demonstration_part_frames": 32_000,
    "first_calibration_frames": 21_000,
    "second_calibration_frames": 64_000,
    "calibration_growth": 1.5,
    "slow_calibration_growth": 4.0,
    "refinement_factor": 1.25,
    "max_evicted_cells": 20_000,
    "max_restart_subgoal_fraction": 0.1,
    "no_lives_restart_divisor": 4,
    "region_count_prior": 10,
    "earliness_sample_size": 16,
    "max_macro_count": 6,
    "subgoal_ramp_rollouts": 100,
    "subgoal_noop_probability": 0.55,
    "subgoal_steering_probability": 0.8,
    "short_rollouts_after_restarts": 2,
    "short_rollout_divisor": 4,
    "max_long_rollout_steps": 4_000,
    "max_noop_steps": 32,
    "narrow_window_divisor": 8,
    "min_narrow_window": 4,
    "min_narrow_window_after_restarts": 16,
    "high_repeat_factor": 3,
    "ignore_predictions_interval": 8,
}


def convert_manifest(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of the equivalent format 2 manifest.

    Its segments and its snapshot stay as they are.
    """
    kind = fields["kind"]
    origins = [
        origin | {"settings": _convert_settings(kind, origin["settings"])} for origin in fields["origins"]
    ]
    settings = _convert_settings(kind, fields["settings"])
    # Format 1 had no versions. Its score levels stand for all the rules that have changed since.
    initial_versions = {"score-levels": 0} if settings.get("weighting") == "score-levels" else {}
    return fields | {
        "format": 2,
        "settings": settings,
        "origins": origins,
        "segments": [segment | {"format": 1} for segment in fields["segments"]],
        "initial_versions": initial_versions,
    }


def _convert_settings(kind: str, settings: dict[str, Any]) -> dict[str, Any]:
    settings = {"env_seed": 0} | settings
    if kind != "explore":
        return settings
    converted = {RENAMED_SETTINGS.get(name, name): value for name, value in settings.items()}
    if settings["weighting"] == "tiers":
        converted["weighting"] = "score-levels"
    converted["slow_calibration_interval"] = settings["brisk_gap"]
    # It was a fifth of bold_share, and had no effect without score levels.
    bold_share = settings["bold_share"] if settings["weighting"] == "tiers" else 0.15
    converted["subgoal_ignore_life_loss_probability"] = round(bold_share / 5, 12)
    return converted | ADDED_EXPLORE_SETTINGS
