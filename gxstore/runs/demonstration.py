"""The settings with which a search starts from a trajectory."""

import re
from itertools import groupby
from pathlib import Path
from typing import Any

from gxstore.errors import GxError, MismatchError
from gxstore.progress import ignore_progress
from gxstore.schemas.action_file import Trajectory
from gxstore.simulators import games
from gxstore.simulators.user_code import Code, get_code_name
from gxstore.trajectories.environment import FRAME_LIMIT_KEY, get_required_kwargs
from gxstore.trajectories.reading import read_trajectory
from gxstore.trajectories.replay import play_checked, replay
from gxstore.trajectories.replay_environments import AtariReplayEnvironment

MAX_STEPS = 400_000
SEARCHABLE_ATARI_KWARGS = {FRAME_LIMIT_KEY, "full_action_space", "obs_type"}


def load_demonstration(path: Path, game: Code | None, values: dict[str, Any]) -> tuple[Code, dict[str, Any]]:
    """Return the game and settings of a search that starts with the action file at `path`.

    `full_action_space` and `env_kwargs` in `values` describe the file. It is replayed first, as a check.
    """
    values = dict(values)
    simulator = game if game and ":" in get_code_name(game) else None
    trajectory = read_trajectory(
        path,
        None if simulator or not game else get_code_name(game),
        simulator=simulator,
        frame_skip=_get_integer(values, "frame_skip"),
        env_seed=_get_integer(values, "env_seed"),
        full_action_space=bool(values.pop("full_action_space", False)),
        env_kwargs=values.pop("env_kwargs", None),
    )
    if not 1 <= len(trajectory.actions) <= MAX_STEPS:
        raise GxError(f"{path} has {len(trajectory.actions):,} actions. --from takes 1 to {MAX_STEPS:,}.")
    settings: dict[str, Any] = {"env_kwargs": trajectory.env_kwargs or None}
    if trajectory.is_atari:
        settings = {"frame_skip": trajectory.frame_skip}
        if unsupported := sorted(get_required_kwargs(trajectory).keys() - SEARCHABLE_ATARI_KWARGS):
            description = ", ".join(f"{key}={trajectory.env_kwargs[key]!r}" for key in unsupported)
            raise GxError(
                f"{path} has {description}, which a search does not support. It can only be replayed."
            )
    elif games.is_env_id(trajectory.env_id):
        settings["env_seed"] = trajectory.seed
    result = replay(trajectory, simulator)
    actions = trajectory.actions[: result.episode_step_count]
    if trajectory.is_atari and (trajectory.env_kwargs["full_action_space"] or trajectory.seed != games.SEED):
        actions = _convert_for_search(result.trajectory, path)[: result.episode_step_count]
    encoded_actions = " ".join(f"{action}*{len(list(repeats))}" for action, repeats in groupby(actions))
    return game or trajectory.env_id, settings | values | {"start_actions": encoded_actions}


def _get_integer(values: dict[str, Any], name: str) -> int | None:
    """Return None for an invalid value, which the settings model reports later."""
    return int(values[name]) if str(values.get(name)).isdecimal() else None


def _convert_for_search(trajectory: Trajectory, path: Path) -> list[int]:
    """Return minimal-set actions that give the same step results and last screen at the search's seed.

    Most games ignore the inputs that their minimal set omits. ALE replaces the action by NOOP in some.
    """
    original = AtariReplayEnvironment(trajectory, "ram")
    expected = list(play_checked(trajectory, original, ignore_progress))
    minimal_kwargs = trajectory.env_kwargs | {"full_action_space": False}
    converted = trajectory.model_copy(update={"env_kwargs": minimal_kwargs, "seed": games.SEED})
    minimal_names = AtariReplayEnvironment(converted, "ram").actions
    nearest = [_find_nearest_action(name, minimal_names) for name in original.actions]
    exact = [minimal_names.index(name) if name in minimal_names else 0 for name in original.actions]
    for mapping in (nearest, exact):
        converted = converted.model_copy(update={"actions": [mapping[index] for index in trajectory.actions]})
        environment = AtariReplayEnvironment(converted, "ram")
        try:
            results = list(play_checked(converted, environment, ignore_progress))
        except MismatchError:
            continue
        if results == expected and (environment.render() == original.render()).all():
            return converted.actions
    unsupported_actions = sorted(
        {original.actions[index] for index in trajectory.actions} - set(minimal_names)
    )
    cause = (
        f"the actions {', '.join(unsupported_actions)}"
        if unsupported_actions
        else f"the seed {trajectory.seed}"
    )
    raise GxError(
        f"{path} depends on {cause}, but a search uses seed {games.SEED} and the minimal action set "
        f"({', '.join(minimal_names)}). It can only be replayed."
    )


def _find_nearest_action(name: str, minimal_names: list[str]) -> int:
    """Return the index of the action with the most of `name`'s joystick inputs, and no others."""
    inputs = re.compile("UP|DOWN|LEFT|RIGHT|FIRE")
    pressed = set(inputs.findall(name))
    candidates = [set(inputs.findall(candidate)) for candidate in minimal_names]
    return max(
        range(len(candidates)), key=lambda index: (candidates[index] <= pressed, len(candidates[index]))
    )
