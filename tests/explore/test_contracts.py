"""Every built-in component meets the public contract, and the check catches components that do not."""

import random

import pytest
from helpers import ROOT, replay_in_gymnasium
from toy_simulators import LargeGrid, SmallGrid

import gxstore
from gxstore.explore import RolloutPolicy, RolloutRequest, Selector
from gxstore.explore.registry import BUILT_IN_COMPONENTS, list_component_classes
from gxstore.explore.settings import ExploreSettings
from gxstore.maintenance import contract
from gxstore.store.manifests import read_newest_manifest

EXAMPLES = ROOT / "examples" / "components"
# Each case: the settings, then the strategies and the causes of rebuilds that its log must have.
CASES = {
    "default": (
        {"game": "space_invaders", "frames": 34_000, "seed": 1, "first_calibration_frames": 4_000},
        {"score-levels", "adopt"},
    ),
    "subgoals": ({"game": "pitfall", "cells": "domain", "seed": 1, "frames": 32_000}, {"subgoals"}),
    "no lives": (
        {
            "game": "boxing",
            "frames": 12_000,
            "max_episode_frames": 400,
            "cells": "8x11x8",
            "shortening_rollouts_per_level": 4,
            "restart_after_rollouts": 20,
            "seed": 1,
        },
        {"shortening", "macro-replay", "earliness", "restart"},
    ),
    "pruning": (
        {"game": LargeGrid, "frames": 6_000, "max_score_levels": 2, "max_evicted_cells": 10},
        {"prune"},
    ),
    "thesis": (
        {
            "game": "ms_pacman",
            "preset": "thesis",
            "frames": 6_000,
            "cells": "2x2x4",
            "window": 2,
            "steps": 30,
            "refine_after": 1,
            "checkpoint_on_reward": True,
            "start_actions": "0*70 3*20",
            "demonstration_part_frames": 200,
        },
        {"demonstration", "thesis-weights", "checkpoint", "refine"},
    ),
    "exhaustive": ({"game": SmallGrid, "preset": "thesis", "full_width_depth": 1}, {"exhaustive-search"}),
    "nature": (
        {
            "game": "qbert",
            "preset": "nature",
            "frames": 6_000,
            "batch": 4,
            "warm_up_steps": 300,
            "refit_steps": 500,
            "fit_rounds": 20,
            "sample_probability": 0.2,
        },
        {"nature-weights", "refit"},
    ),
    "examples": (
        {
            "game": "montezuma_revenge",
            "frames": 5_000,
            "cell_function": f"{EXAMPLES}/cell.py:compute_cell",
            "weight_function": f"{EXAMPLES}/weight.py:compute_weight",
            "policy_function": f"{EXAMPLES}/network_policy.py:select_action",
            "components": f"{EXAMPLES}/selector.py:RecentDiscoveries",
        },
        {"weight-function", "recent-discoveries"},
    ),
}


def test_the_cases_cover_every_built_in_component():
    covered = set()
    for values, _ in CASES.values():
        settings = ExploreSettings.parse(values)
        covered.update(list_component_classes(settings, settings.load_user_code(values)))
    assert covered >= set(BUILT_IN_COMPONENTS)


@pytest.mark.parametrize("name", CASES)
def test_built_in_components_meet_the_contract(name, monkeypatch):
    values, expected_labels = CASES[name]
    compare = contract._compare_snapshot_with_fold

    def inspect_run(spec, directory, code):
        compare(spec, directory, code)
        run = gxstore.open(directory)
        labels = run.sql("SELECT strategy FROM explorations UNION SELECT cause FROM representations")
        assert set(labels[0].to_pylist()) >= expected_labels
        assert read_newest_manifest(directory)[0].snapshot
        if isinstance(values["game"], str):
            assert replay_in_gymnasium(run.best().model_dump()) == run.best().score

    monkeypatch.setattr(contract, "_compare_snapshot_with_fold", inspect_run)
    assert len(gxstore.check_contract(**values)) == 3


class UnseededPolicy(RolloutPolicy):
    def select_action(self, step):
        return random.randrange(4)


class CountsInSelect(Selector):
    def initialize(self):
        self.count = 0

    def select(self, random):
        self.count += 1
        return RolloutRequest(0) if self.count % 7 == 0 else None


class OmitsState(CountsInSelect):
    def on_rollout_issued(self, event):
        self.count += 1

    def select(self, random):
        return RolloutRequest(0) if self.count % 7 == 0 else None


@pytest.mark.parametrize(
    ("component", "check"),
    [(UnseededPolicy, contract.WORKERS), (CountsInSelect, contract.RESUME), (OmitsState, contract.RESUME)],
)
def test_a_violation_is_reported(component, check):
    with pytest.raises(gxstore.MismatchError, match=check):
        gxstore.check_contract(SmallGrid, components=component)
