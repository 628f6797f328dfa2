"""The settings that all algorithms share, and the parsing of users' values."""

import difflib
import json
import re
import sys
import tomllib
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    JsonValue,
    ValidationError,
    field_validator,
    model_validator,
)

from gxstore.errors import GxError, UnusedSettingError
from gxstore.simulators.games import find_game, get_implied_frame_skip, is_atari, is_env_id
from gxstore.simulators.user_code import Code, UserCode, create_untrusted_code_error, get_code_name, load_code

SUFFIX_MULTIPLIERS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
# Among given values, the key of the names that need not act, since they act in other runs of a sweep.
ALLOWED_UNUSED = "allowed unused"
MAX_CONFIG_BYTES = 1_000_000


class Role(Enum):
    """When a setting may change. A field without a role annotation has the role HISTORY."""

    HISTORY = "decides the search events, so only a fork can change it"
    LIMIT = "says when to stop; it is stored, and a resume can change it"
    INVOCATION = "applies to one invocation"


def parse_count(value: Any) -> Any:
    """Convert text such as "2.5M" to an integer. Other values are returned for pydantic to validate."""
    if not isinstance(value, str | bool):
        return value
    match = re.fullmatch(r"(\d[\d_]*(?:\.\d+)?(?:e\+?\d\d?)?)\s*([kmb]?)", str(value).strip().lower())
    count = Decimal(match[1].replace("_", "")) * SUFFIX_MULTIPLIERS[match[2]] if match else None
    if count is None or count != int(count):
        raise ValueError("write a whole number such as 2000000, 2M, 2.5M, 500k or 2e6")
    return int(count)


def parse_count_flag(value: int | str, flag: str) -> int:
    try:
        return int(parse_count(value))
    except ValueError as error:
        raise GxError(f"Invalid {flag} {value!r}: {error}.") from None


def normalize_word(value: Any) -> str:
    return str(value).strip().lower().replace("_", "-")


def parse_json(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


Count = Annotated[int, BeforeValidator(parse_count), Field(lt=2**62)]
Word = BeforeValidator(lambda value: value if value is None else normalize_word(value))


class Settings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True):
    # The setting that names a preset, and how each preset differs from the fields' defaults.
    PRESET: ClassVar[str]
    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]]
    # The advice on how to raise `get_max_useful_workers`.
    MORE_WORKERS: ClassVar[str]
    # The settings that may name user code, as module:name or file.py:name, with commas between names.
    CODE_SETTINGS: ClassVar[tuple[str, ...]] = ("cell_function",)

    game: str = Field(description="An Atari game, a Gymnasium id, or your own simulator as module:Class.")
    seed: int = Field(0, ge=0, lt=2**63, description="Seeds every random choice of the search.")
    frame_skip: int = Field(4, ge=1, le=60, description="Frames in one step.")
    max_episode_frames: Count = Field(400_000, ge=1, le=10**9, description="An Atari episode ends here.")
    env_kwargs: Annotated[dict[str, JsonValue] | None, BeforeValidator(parse_json)] = Field(
        None, description="Keywords for a Gymnasium environment or your own simulator, as JSON."
    )
    env_seed: int = Field(0, ge=0, lt=2**32, description="The seed of a Gymnasium environment's reset.")
    cell_function: str | None = Field(
        None, description="Your function from a state to its cell: file.py:name or module:name."
    )
    frames: Annotated[Count | None, Role.LIMIT] = Field(
        None, ge=1, description="Stop at this total of frames."
    )
    target_score: Annotated[float | None, Role.LIMIT] = Field(None, description="Stop at this score.")
    workers: Annotated[int | None, Role.INVOCATION] = Field(
        None, ge=1, le=1024, description="Worker processes. Without it, one for each usable core."
    )
    cluster: Annotated[str | None, Role.INVOCATION] = Field(
        None, description="Run the tasks on this Ray cluster: HOST:PORT, or auto."
    )
    max_seconds: Annotated[float | None, Role.INVOCATION] = Field(
        None, gt=0, description="Stop this invocation after so many seconds."
    )

    @field_validator("game")
    @classmethod
    def _normalize_game(cls, game: str) -> str:
        return find_game(game)

    @model_validator(mode="after")
    def _check_simulator_settings(self) -> Self:
        if self.env_kwargs and is_atari(self.game):
            raise ValueError("env_kwargs is not for Atari games. Use frame_skip and max_episode_frames")
        for setting in self.CODE_SETTINGS:
            if setting != self.PRESET and (name := getattr(self, setting)) and ":" not in name:
                raise ValueError(f"{setting} is {name!r}. Write file.py:name or module:name")
        if self.env_seed and not (is_env_id(self.game) or is_atari(self.game)):
            raise ValueError("env_seed is for Gymnasium environments. Pass a class its seed in env_kwargs")
        return self

    @classmethod
    def get_non_atari_defaults(cls) -> dict[str, Any]:
        return {"frame_skip": 1}

    @classmethod
    def load(cls, values: Mapping[str, Any]) -> Self:
        """Validate explicit values, such as a run's stored ones.

        No preset applies, and no code is imported.
        """
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            raise GxError(" ".join(map(cls.describe_problem, error.errors()))) from None

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Return the settings of a new run.

        The user's values in `given` may include functions and classes.
        """
        is_non_atari = "game" in given and not is_atari(
            find_game(str(_replace_code_with_names(given["game"])))
        )
        return cls._merge_values(cls.get_non_atari_defaults() if is_non_atari else {}, given)

    def apply_changes(self, changes: Mapping[str, Any]) -> Self:
        """Return these settings with the user's `changes`, for another invocation or for a fork."""
        if "game" in changes and find_game(str(_replace_code_with_names(changes["game"]))) != self.game:
            raise GxError(f"This run's game is {self.game}, not {changes['game']}. Start a new run for that.")
        # Naming the run's own preset again does not undo what the user first changed in it.
        if normalize_word(changes.get(self.PRESET)) == getattr(self, self.PRESET):
            changes = {name: value for name, value in changes.items() if name != self.PRESET}
        return self._merge_values(self.get_values(Role.HISTORY, Role.LIMIT), changes)

    @classmethod
    def derive_values(cls, values: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Return `values` with the settings that follow from others. `given` has the user's own code."""
        return values

    def check_given_values(self, given: Mapping[str, Any]) -> None:
        """Raise GxError if a setting that the user gave cannot act."""

    @classmethod
    def get_preset_values(cls, preset: object) -> dict[str, Any]:
        """Return the value under `preset` of every setting that any preset changes."""
        names = (name for values in cls.PRESETS.values() for name in values)
        defaults = {name: cls.model_fields[name].default for name in names}
        return defaults | dict(cls.PRESETS.get(normalize_word(preset), {}))

    @classmethod
    def _merge_values(cls, base: Mapping[str, Any], given: Mapping[str, Any]) -> Self:
        """`given` overrides the preset that it names, and both override `base`. The word `none` is None."""
        given = dict(given)
        allowed_unused = given.pop(ALLOWED_UNUSED, ())
        given = {name: None if str(value).lower() == "none" else value for name, value in given.items()}
        named = {name: _replace_code_with_names(value) for name, value in given.items()}
        if implied_frame_skip := get_implied_frame_skip(str(named.get("game"))):
            frame_skip = named.setdefault("frame_skip", implied_frame_skip)
            if frame_skip not in (implied_frame_skip, str(implied_frame_skip)):
                raise GxError(
                    f"{named['game']} means frame skip {implied_frame_skip}, but --frame-skip is "
                    f"{frame_skip}. Leave it out, or name the game {find_game(named['game'])}."
                )
        preset_values = cls.get_preset_values(named[cls.PRESET]) if cls.PRESET in named else {}
        values = {**base, **preset_values, **named}
        if "game" not in base:  # A new run's defaults outside Atari outrank those of the preset.
            values |= {name: value for name, value in base.items() if name not in named}
        settings = cls.load(cls.derive_values(values, given))
        given = {name: value for name, value in given.items() if name not in allowed_unused}
        settings._check_simulator_values(given)
        settings.check_given_values(given)
        return settings

    def _check_simulator_values(self, given: Mapping[str, Any]) -> None:
        """Raise UnusedSettingError for a value in `given` that is for another kind of simulator."""
        max_episode_frames = type(self).model_fields["max_episode_frames"].default
        fixed_values = (
            {"env_seed": 0}
            if is_atari(self.game)
            else {"frame_skip": 1, "max_episode_frames": max_episode_frames}
        )
        for name, value in fixed_values.items():
            if name in given and getattr(self, name) != value:
                raise UnusedSettingError(
                    name, f"{format_setting_name(name)} cannot act in {self.game}. Leave it out."
                )

    @classmethod
    def get_role(cls, name: str) -> Role:
        metadata = cls.model_fields[name].metadata if name in cls.model_fields else []
        return next((annotation for annotation in metadata if isinstance(annotation, Role)), Role.HISTORY)

    def get_values(self, *roles: Role) -> dict[str, Any]:
        return {name: value for name, value in self.model_dump().items() if self.get_role(name) in roles}

    def get_code_names(self) -> dict[str, list[str]]:
        """Return the names of the user's code, by the setting that holds them."""
        values = {setting: getattr(self, setting) or "" for setting in self.CODE_SETTINGS}
        return {setting: value.split(",") for setting, value in values.items() if ":" in value}

    def load_user_code(self, given: Mapping[str, Any]) -> UserCode:
        """Import the code of these settings. `given` must name it: a stored name is never imported."""
        code: dict[str, Any] = {}
        for setting, names in self.get_code_names().items():
            if not given.get(setting):
                description = f"the {setting.replace('_', ' ')} {','.join(names)!r}"
                raise create_untrusted_code_error(description, f"--{setting.replace('_', '-')}")
            code |= {get_code_name(item): load_code(item) for item in split_code(given[setting])}
            # Two settings may hold lambdas of the same name.
            code[setting] = code[names[0]]
        return code

    def diff_history_settings(self, other: Self) -> dict[str, tuple[Any, Any]]:
        """Return (this value, the value in `other`) for each HISTORY setting that differs."""
        other_values = other.get_values(Role.HISTORY)
        own_values = self.get_values(Role.HISTORY)
        pairs = {name: (own_values.get(name), other_values.get(name)) for name in own_values | other_values}
        return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}

    def get_fixed_names(self) -> set[str]:
        """Return the settings that a fork cannot change, because the logged events depend on them."""
        return {"frame_skip", "max_episode_frames", "env_kwargs", "env_seed", "cell_function"}

    def get_default_limit(self) -> dict[str, int]:
        raise NotImplementedError

    def with_default_limit(self) -> Self:
        """Return these settings, with the default limit if they have no limit."""
        if self.max_seconds or any(limit is not None for limit in self.get_values(Role.LIMIT).values()):
            return self
        return self.model_copy(update=self.get_default_limit())

    def get_stop_reason(self, metrics: Mapping[str, Any]) -> str | None:
        """Return the description of a limit that `metrics` reach, or None."""
        best_score = metrics["best_score"]
        if self.target_score is not None and best_score is not None and best_score >= self.target_score:
            return "reached the target score"
        if self.frames and metrics["frames"] >= self.frames:
            return "reached the frame limit"
        return None

    def check_simulator(self, simulator: Any) -> None:
        """Raise GxError if `simulator` cannot be searched with these settings."""

    def check_discrete_observations(self, environment: Any) -> None:
        if not self.cell_function and not environment.has_discrete_observations():
            raise GxError(
                f"Nearly every observation of {self.game} would be new. "
                "Name a function that coarsens them, with --cell-function module:function."
            )

    def get_packages(self) -> list[str]:
        """Return the packages that affect the events, besides gxstore and ale-py."""
        return ["gymnasium"] * is_env_id(self.game)

    def get_max_useful_workers(self) -> int:
        """Return the most workers that can be busy at once."""
        return 1024

    def get_idle_core_warning(self, cores: int) -> str | None:
        """Return a warning if fewer than `cores` workers can be busy, or else None."""
        max_useful_workers = self.get_max_useful_workers()
        return (
            f"Only {max_useful_workers} of {cores} cores can be busy. {self.MORE_WORKERS}"
            if cores > max_useful_workers
            else None
        )

    def get_frame_budget(self) -> int | None:
        return self.frames

    def get_task_limit(self) -> int:
        """Return the first task id that cannot be merged before a limit is reached."""
        return sys.maxsize

    @classmethod
    def describe_problem(cls, problem: Mapping[str, Any]) -> str:
        name = str(problem["loc"][0]) if problem["loc"] else ""
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            close_matches = difflib.get_close_matches(name, cls.model_fields, n=1)
            hint = (
                f"Did you mean {close_matches[0]}?"
                if close_matches
                else f"They are: {', '.join(cls.model_fields)}."
            )
            return f"There is no setting called {name!r}. {hint}"
        if problem["type"] == "missing":
            return f"Name a {name}."
        return (
            f"Invalid {format_setting_name(name)} {problem['input']!r}: {message}." if name else f"{message}."
        )


def split_code(value: Any) -> list[Code]:
    """Return the items of a code setting: a callable, names with commas between them, or a list of either."""
    if isinstance(value, list | tuple):
        return [code for item in value for code in split_code(item)]
    if isinstance(value, str):
        return [name.strip() for name in value.split(",")]
    return [value] if value else []


def _replace_code_with_names(value: Any) -> Any:
    is_code_list = isinstance(value, list | tuple) and all(
        callable(item) or ":" in str(item) for item in value
    )
    return (
        ",".join(map(get_code_name, split_code(value))) or None if callable(value) or is_code_list else value
    )


def format_setting_name(name: str) -> str:
    """Return `name`, followed by its flag if that is spelled differently."""
    return f"{name} (--{name.replace('_', '-')})" if "_" in name else name


def read_config(path: Path) -> dict[str, Any]:
    """Return the settings of the TOML file at `path`. Names may have hyphens or underscores."""
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise GxError(f"{path} is over {MAX_CONFIG_BYTES:,} bytes. Give a TOML file of settings.")
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise GxError(f'{path} is not UTF-8 TOML: {error}. Write lines such as frames = "2M".') from None
    return normalize_setting_names(table, path)


def normalize_setting_names(table: Mapping[str, Any], source: object) -> dict[str, Any]:
    values = {name.lower().replace("-", "_"): value for name, value in table.items()}
    if len(values) < len(table):
        raise GxError(f"{source} gives a setting twice, in two spellings. Keep one.")
    return values
