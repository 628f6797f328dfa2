"""The settings in which runs differ. Only stored values are read, so no user code is imported."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from gxstore.engine.settings import Role
from gxstore.runs.registry import ALGORITHMS, get_algorithm
from gxstore.runs.run import Run
from gxstore.store import manifests

# By run name, then setting name.
RunSettings = Mapping[str, Mapping[str, Any]]

# Each setting that becomes "custom" when the user gives this function, or a component of the same role.
FUNCTION_SETTINGS = {"cells": "cell_function", "weighting": "weight_function", "policy": "policy_function"}


def read_history_settings(runs: Mapping[str, Run]) -> RunSettings:
    """Return the settings that determine each run's events."""
    stored = {name: manifests.read_newest_manifest(run.folder)[0] for name, run in runs.items()}
    return {
        name: get_algorithm(manifest).settings.load(manifest.settings).get_values(Role.HISTORY)
        for name, manifest in stored.items()
    }


def find_differing_settings(settings: RunSettings) -> list[str]:
    """Return the settings, other than the seed, in which runs of the same game differ.

    A difference that follows from a function or from `components` is attributed to that setting alone.
    """
    built_in_names = {name for spec in ALGORITHMS.values() for name in spec.settings.model_fields}
    names = dict.fromkeys(name for values in settings.values() for name in values if name != "seed")
    distinct_values = defaultdict(set)
    for values in settings.values():
        for name in names:
            is_derived = name in FUNCTION_SETTINGS and values.get(name) == "custom"
            lacks_component = name not in values and name not in built_in_names
            if not (is_derived or lacks_component):
                distinct_values[name, values["game"]].add(str(values.get(name)))
    differing_names = {name for (name, _), distinct in distinct_values.items() if len(distinct) > 1}
    return [name for name in names if name in differing_names]


def describe_confounders(runs: Mapping[str, Run], settings: RunSettings, by: str) -> Iterator[str]:
    """Yield a note for settings besides `by` that differ, and for runs that are not independent."""
    explicit_settings = _remove_preset_values(runs, settings) if by in ("preset", "planner") else settings
    candidates = set(find_differing_settings(explicit_settings)) - {by}
    if function_setting := FUNCTION_SETTINGS.get(by):
        pairs = {(values.get(by), values.get(function_setting)) for values in settings.values()}
        # The function is no confounder if the value of `by` determines it.
        if len(pairs) == len(dict(pairs)):
            candidates.discard(function_setting)
    if confounders := [name for name in find_differing_settings(settings) if name in candidates]:
        yield f"The runs differ in more than {by}: also in {', '.join(confounders)}."
    if max(Counter(map(str, settings.values())).values()) > 1:
        yield "Some runs have the same settings and seed, so one history is counted more than once."
    if forks := [name for name, run in runs.items() if manifests.read_newest_manifest(run.folder)[0].origins]:
        yield f"These runs are forks, which share their start with another: {', '.join(forks)}."


def _remove_preset_values(runs: Mapping[str, Run], settings: RunSettings) -> RunSettings:
    """Return each run's game, and the values that differ from those of its preset or planner."""
    overrides = {}
    for run_name, values in settings.items():
        model = get_algorithm(manifests.read_newest_manifest(runs[run_name].folder)[0]).settings
        implied = model.parse({name: values[name] for name in ("game", model.PRESET)}).model_dump()
        overrides[run_name] = {
            name: value for name, value in values.items() if name == "game" or value != implied.get(name)
        }
    return overrides
