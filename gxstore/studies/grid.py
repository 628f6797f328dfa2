"""The expansion of a sweep's description into runs."""

import json
import math
import re
import reprlib
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from gxstore.engine.algorithm import AlgorithmSpec
from gxstore.engine.settings import (
    ALLOWED_UNUSED,
    Role,
    Settings,
    normalize_setting_names,
    parse_count,
    split_code,
)
from gxstore.errors import GxError, UnusedSettingError
from gxstore.runs.registry import ALGORITHMS, get_algorithm
from gxstore.simulators.user_code import get_code_name
from gxstore.store import manifests

AXIS_TYPES = (list, tuple, range)
MAX_RUNS = 100_000
PLURALS = {"games": "game", "seeds": "seed", "presets": "preset", "variants": "variant"}


class Job(NamedTuple):
    directory: Path
    spec: AlgorithmSpec
    settings: Settings
    # As the user gave them, with any functions and classes.
    values: dict[str, Any]


def expand_sweep(description: Mapping[str, Any], output_directory: Path) -> list[Job]:
    """Return a job for each distinct run, ordered by seed so that added seeds keep earlier indices."""
    existing_directories = {
        _hash_settings(settings): directory for directory, settings in _list_existing_runs(output_directory)
    }
    jobs: dict[str, Job] = {}
    code_by_name: dict[str, Any] = {}
    used_names: set[str] = set()
    unused_errors: dict[str, UnusedSettingError] = {}
    for values, label in sorted(
        _generate_combinations(description), key=lambda pair: str(pair[0].get("seed")).zfill(20)
    ):
        _require_distinct_code_names(values, code_by_name)
        name = str(values.pop("kind", "plan" if "planner" in values else "explore")).lower()
        if name not in ALGORITHMS:
            raise GxError(f"There is no kind of run called {name!r}. The kinds are: {', '.join(ALGORITHMS)}.")
        settings, errors = _parse_allowing_unused(ALGORITHMS[name], values)
        used_names |= values.keys() - errors.keys()
        unused_errors |= errors
        settings_hash = _hash_settings(settings)
        if settings_hash in jobs and jobs[settings_hash].settings.get_values(
            Role.LIMIT
        ) != settings.get_values(Role.LIMIT):
            raise GxError("Two runs differ only in a limit. Give the largest: its log holds the shorter run.")
        name_parts = [settings.game.rpartition(":")[2], *label, f"seed{settings.seed}", settings_hash[:6]]
        directory = output_directory / "-".join(re.sub(r"[^\w.]+", "_", part)[:40] for part in name_parts)
        jobs.setdefault(
            settings_hash,
            Job(existing_directories.get(settings_hash, directory), ALGORITHMS[name], settings, values),
        )
    for name in unused_errors.keys() - used_names:
        raise unused_errors[name]
    return list(jobs.values())


def _parse_allowing_unused(
    spec: AlgorithmSpec, values: dict[str, Any]
) -> tuple[Settings, dict[str, UnusedSettingError]]:
    """Return the settings, and an error for each value that cannot act. `values` gains their names."""
    errors: dict[str, UnusedSettingError] = {}
    while True:
        try:
            return spec.settings.parse(values).with_default_limit(), errors
        except UnusedSettingError as error:
            errors[error.name] = error
            values[ALLOWED_UNUSED] = list(errors)


def _generate_combinations(description: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], list[str]]]:
    """Yield each run's values and label parts. A list is an axis, and a variant overrides the top level."""
    common = _normalize_table(description)
    variants = common.pop("variant", [{}])
    if not isinstance(variants, list) or not all(isinstance(variant, Mapping) for variant in variants):
        raise GxError("Write each variant as a table headed [[variant]].")
    run_count = 0
    for variant in map(_normalize_table, variants or [{}]):
        axes = {
            name: value if isinstance(value, AXIS_TYPES) else [value]
            for name, value in (common | variant).items()
        }
        for name in (name for name, axis in axes.items() if not axis):
            raise GxError(f"The list for {name} is empty. Give it a value, or leave it out.")
        # len() overflows on a range of over 2**63 items.
        run_count += math.prod(len(axis[: MAX_RUNS + 1]) for axis in axes.values())
        if run_count > MAX_RUNS:
            raise GxError(f"The sweep has over {MAX_RUNS:,} runs. Split it.")
        label_settings = [
            name for name in axes if (len(axes[name]) > 1 or name in variant) and name not in ("game", "seed")
        ]
        for combination in product(*axes.values()):
            values = dict(zip(axes, combination, strict=True))
            yield values, [f"{name}_{_format_label(values[name])}" for name in label_settings[:3]]


def _list_code(value: Any) -> list[Any]:
    """Return the functions and classes in a setting's value, and the names of the form source:name."""
    return [item for item in split_code(value) if callable(item) or (isinstance(item, str) and ":" in item)]


def _format_label(value: Any) -> str:
    """Return `value` for a directory name. User code is shortened to its unqualified name."""
    code = [] if str(value).startswith("{") else _list_code(value)
    return "_".join(re.split("[:.]", get_code_name(item))[-1] for item in code) or str(value)


def _require_distinct_code_names(values: Mapping[str, Any], code_by_name: dict[str, Any]) -> None:
    """Add the callables in `values` to `code_by_name`. A run stores only names, so each must be unique."""
    for setting, value in values.items():
        for code in filter(callable, _list_code(value)):
            name = get_code_name(code)
            if code_by_name.setdefault(name, code) != code:
                raise GxError(
                    f"The sweep has two different callables named {name}, one of them for {setting}. "
                    "Runs are identified by that name. Replace each lambda, partial or closure "
                    "with a def that has a name of its own."
                )


def _normalize_table(table: Mapping[str, Any]) -> dict[str, Any]:
    """Return `table` with normalized, singular setting names."""
    values = normalize_setting_names(table, "The sweep")
    if "seeds" in values and not isinstance(values["seeds"], AXIS_TYPES):
        values["seeds"] = range(_parse_seed_count(values["seeds"]))
    for plural in values.keys() & PLURALS:
        if PLURALS[plural] in values:
            raise GxError(f"The sweep has both {plural} and {PLURALS[plural]}. Keep one.")
        values[PLURALS[plural]] = values.pop(plural)
    return values


def _parse_seed_count(value: Any) -> int:
    """Parse a scalar `seeds`, which is a count however it is written: 5, 5.0 or "5"."""
    try:
        count = parse_count(str(value))
    except ValueError:
        count = 0
    if count < 1:
        raise GxError(
            f"Invalid seeds {reprlib.repr(value)}: write a positive count, such as seeds = 5, "
            "or a list, such as seeds = [3, 7]."
        )
    if count > MAX_RUNS:
        raise GxError(
            f"seeds = {reprlib.repr(value)} makes over {MAX_RUNS:,} runs. For one seed, write seed."
        )
    return int(count)


def _hash_settings(settings: Settings) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(settings.get_values(Role.HISTORY), sort_keys=True).encode())


def _list_existing_runs(output_directory: Path) -> Iterator[tuple[Path, Settings]]:
    for directory in filter(manifests.is_run, output_directory.glob("*/")):
        try:
            manifest = manifests.read_newest_manifest(directory)[0]
            yield directory, get_algorithm(manifest).settings.load(manifest.settings)
        except GxError, OSError:
            continue  # If it is one of this sweep's, it fails under its own name.
