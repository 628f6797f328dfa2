"""Game names: an Atari ROM, a Gymnasium id, or module:Class for a user's simulator."""

import difflib
import re
from typing import Any

from gxstore.errors import GxError

TWO_PLAYER_GAMES = ("combat", "joust", "maze_craze", "warlords")
SEED = 0
# The module that registers each family of Gymnasium ids.
MODULES_BY_ID_PREFIX = {"minigrid": "minigrid", "babyai": "minigrid"}


def list_single_player_games() -> list[str]:
    from ale_py import roms

    return sorted(set(roms.get_all_rom_ids()) - set(TWO_PLAYER_GAMES))


def find_game(name: str) -> str:
    """Return the canonical name for any usual spelling. A Gymnasium id takes priority over a ROM."""
    name = _remove_ale_module(name)
    if ":" in name:
        return name
    lower_name = name.strip().lower()
    if is_env_id(lower_name) and (built_in_id := _find_built_in_id(name.strip())):
        return built_in_id
    games = {_remove_punctuation(game): game for game in (*list_single_player_games(), *TWO_PLAYER_GAMES)}
    normalized_name = _normalize_rom_name(lower_name)
    game = games.get(normalized_name)
    if game in TWO_PLAYER_GAMES:
        raise GxError(f"{game} needs two players. Choose a single-player game.")
    if game is None:
        games |= {_remove_punctuation(known.lower()): known for known in _list_built_in_ids()}
        raise GxError(f"There is no game called {name!r}. {_suggest_names(name.strip(), games)}")
    return game


def get_implied_frame_skip(name: str) -> int | None:
    """Return the frame skip that the Atari id `name` fixes, or None if it fixes none."""
    lower_name = _remove_ale_module(name).strip().lower()
    if ":" in lower_name:
        return None
    if re.search(r"deterministic-v\d$", lower_name):
        return 3 if _normalize_rom_name(lower_name) == "spaceinvaders" else 4
    return 1 if re.search(r"noframeskip-v\d$", lower_name) else None


def is_atari(game: str) -> bool:
    """Return whether the canonical name `game` is an Atari ROM."""
    return re.fullmatch(r"[a-z0-9_]+", game) is not None


def is_env_id(game: str) -> bool:
    return re.search(r"-v\d+$", game) is not None


def get_env_id(game: str) -> str:
    return f"ALE/{game.title().replace('_', '')}-v5" if is_atari(game) else game


def get_atari_kwargs(frame_skip: int, max_episode_frames: int) -> dict[str, Any]:
    return {
        "frameskip": frame_skip,
        "repeat_action_probability": 0.0,
        "full_action_space": False,
        "max_num_frames_per_episode": max_episode_frames,
    }


def _remove_punctuation(name: str) -> str:
    return re.sub(r"[-_ *'.]", "", name)


def _normalize_rom_name(lower_name: str) -> str:
    return _remove_punctuation(re.sub(r"^ale/|(-ram)?(deterministic|noframeskip)?-v\d$", "", lower_name))


def _remove_ale_module(name: str) -> str:
    """Turn `ale_py:ALE/Pong-v5` into `ALE/Pong-v5`."""
    return re.sub(r"^\s*ale_py(\.\w+)*:(?=.*-v\d+\s*$)", "", name)


def _list_built_in_ids() -> list[str]:
    """Return Gymnasium's own ids. Any other id would import code that the user has not named."""
    import gymnasium

    specs = gymnasium.registry.values()
    return [spec.id for spec in specs if str(spec.entry_point).startswith("gymnasium.envs.")]


def _find_built_in_id(name: str) -> str | None:
    """Return the built-in Gymnasium id `name`, in any letter case, or None if `name` may be an Atari id.

    Raise GxError for another version of a built-in id, and for an id that other code has registered.
    """
    import gymnasium

    built_in_ids = {known.lower(): known for known in _list_built_in_ids()}
    if name.lower() in built_in_ids:
        return built_in_ids[name.lower()]
    spec = gymnasium.registry.get(name)
    if spec and not str(spec.entry_point).startswith("ale_py."):
        raise GxError(f"{name} is not built into Gymnasium. {_suggest_module(name)}")
    stem, _, version = name.lower().rpartition("-v")
    versions = [known for lower, known in built_in_ids.items() if lower.rpartition("-v")[0] == stem]
    if versions and version != "5":  # Every ROM has version 5.
        raise GxError(f"There is no game called {name!r}. Did you mean {' or '.join(versions)}?")
    return None


def _suggest_module(name: str) -> str:
    module = MODULES_BY_ID_PREFIX.get(name.lower().partition("-")[0], "MODULE")
    return f"Write the module that registers the id first: {module}:{name}."


def _suggest_names(name: str, games: dict[str, str]) -> str:
    """Return a hint for the unknown `name`. `games` maps normalised spellings to canonical names."""
    normalized_name = _normalize_rom_name(name.lower())
    completions = [known for known in games if normalized_name and known.startswith(normalized_name)]
    matches = completions[:3] or difflib.get_close_matches(normalized_name, games, n=3)
    hints = [f"Did you mean {' or '.join(games[match] for match in matches)}?"] if matches else []
    if is_env_id(name) and not name.lower().startswith("ale/"):
        hints.append(_suggest_module(name))
    return " ".join(hints) or f"The games are: {', '.join(list_single_player_games())}."
