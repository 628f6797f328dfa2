"""The environment of an action file: what the file states, completed by the user's options."""

import json
import logging
import re
from pathlib import Path
from typing import Any, NamedTuple

from gxstore.errors import GxError
from gxstore.schemas.action_file import Trajectory
from gxstore.simulators import games
from gxstore.simulators.user_code import Code, get_code_name
from gxstore.trajectories.fields import ATARI_FIELDS

logger = logging.getLogger("gxstore")

DEFAULT_FRAME_SKIP = 4
NO_FRAME_LIMIT = 0
FRAME_LIMIT_KEY = "max_num_frames_per_episode"


class EnvironmentOptions(NamedTuple):
    """Each option supplies a value that the file omits, and must equal one that it states."""

    game: str | None = None
    frame_skip: int | None = None
    simulator: Code | None = None
    full_action_space: bool = False
    # A dictionary, or one as JSON.
    env_kwargs: dict[str, Any] | str | None = None
    env_seed: int | None = None


def resolve_environment(fields: dict[str, Any], options: EnvironmentOptions, path: Path) -> Trajectory:
    """Return a trajectory without actions."""
    stated = fields.get("env_id")
    requested = options.game or (get_code_name(options.simulator) if options.simulator else None)
    names = [str(name) for name in (stated, requested) if name] or [_get_game_from_filename(path)]
    game = games.find_game(names[0])
    if (games.is_atari(game) or ":" not in "".join(names)) and games.find_game(names[-1]) != game:
        raise GxError(f"It is for {stated}, not {requested}. Leave out the game.")
    kwargs = _parse_kwargs(fields.get("env_kwargs"), "env_kwargs")
    requested_kwargs = _parse_kwargs(options.env_kwargs, "--env-kwargs")
    if games.is_atari(game):
        kwargs = {name: fields[name] for name in ATARI_FIELDS if name in fields} | kwargs
        if options.frame_skip is not None:
            kwargs = _merge_kwargs(kwargs, {"frameskip": options.frame_skip}, "--frame-skip")
        if options.full_action_space:
            kwargs = _merge_kwargs(kwargs, {"full_action_space": True}, "--full-action-space")
    elif options.full_action_space:
        raise GxError(f"--full-action-space is for Atari games, not {game}. Leave it out.")
    kwargs = _merge_kwargs(kwargs, requested_kwargs, "--env-kwargs")
    if games.is_atari(game):
        if "frameskip" not in kwargs:
            kwargs["frameskip"] = _infer_frame_skip(names, fields, path)
        kwargs = games.get_atari_kwargs(_parse_frame_skip(kwargs.pop("frameskip")), NO_FRAME_LIMIT) | kwargs
        if kwargs["full_action_space"] not in (True, False):
            raise GxError(f"full_action_space is {kwargs['full_action_space']!r}. Make it true or false.")
    seed = fields.get("seed", games.SEED if options.env_seed is None else options.env_seed)
    trajectory = Trajectory(env_id=games.get_env_id(game), env_kwargs=kwargs, seed=seed, actions=[])
    if trajectory.seed < 0:
        raise GxError(f"The seed is {trajectory.seed}. It must be at least 0.")
    if options.env_seed not in (None, trajectory.seed):
        raise GxError(f"Its seed is {trajectory.seed}, not {options.env_seed}. Leave out --env-seed.")
    return trajectory


def get_required_kwargs(trajectory: Trajectory) -> dict[str, Any]:
    """Return the env_kwargs, other than Atari's frameskip, whose defaults could change the replay."""
    if not trajectory.is_atari:
        return trajectory.env_kwargs
    defaults = games.get_atari_kwargs(trajectory.frame_skip, NO_FRAME_LIMIT)
    kwargs = {key: value for key, value in trajectory.env_kwargs.items() if value != defaults.get(key)}
    if len(trajectory.actions) * trajectory.frame_skip < kwargs.get(FRAME_LIMIT_KEY, 0):
        del kwargs[FRAME_LIMIT_KEY]
    return kwargs


def _parse_kwargs(value: Any, label: str) -> dict[str, Any]:
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        parsed = value
    if not isinstance(parsed, dict | None):
        raise GxError(f'{label} is {value!r:.60}. It must be a JSON object, such as {{"mode": 1}}.')
    return dict(parsed or {})


def _merge_kwargs(stated: dict[str, Any], requested: dict[str, Any], flag: str) -> dict[str, Any]:
    for key, value in requested.items():
        if stated.get(key, value) != value:
            raise GxError(f"Its {key} is {stated[key]!r:.40}, not {value!r:.40}. Leave out {flag}.")
    return stated | requested


def _infer_frame_skip(game_names: list[str], fields: dict[str, Any], path: Path) -> int:
    if implied := next(filter(None, map(games.get_implied_frame_skip, game_names)), None):
        return implied
    if path.suffix.lower() == ".demo":
        return 1
    if "actions" in fields and not fields.keys() & {"score", "rewards"}:
        logger.warning(
            "%s states no frame skip, so %d is used. Give --frame-skip for another.", path, DEFAULT_FRAME_SKIP
        )
    return DEFAULT_FRAME_SKIP


def _parse_frame_skip(value: Any) -> int:
    text = str(value).strip()
    if not re.fullmatch(r"\+?\d{1,9}([.,]0{0,2})?", text) or not 1 <= int(re.split("[.,]", text)[0]) <= 60:
        raise GxError(f"The frame skip is {text:.40}. Make it an integer from 1 to 60.")
    return int(re.split("[.,]", text)[0])


def _get_game_from_filename(path: Path) -> str:
    """atari-reset names each demonstration after its game."""
    try:
        games.find_game(path.stem)
    except GxError:
        raise GxError(
            "It does not say which game it is for. Name the game, with --game for a replay."
        ) from None
    return path.stem
