"""The adapter between a user's simulator class or a Gymnasium environment and the `Simulator` protocol."""

import reprlib
from collections.abc import Callable
from functools import cached_property
from math import isfinite
from typing import Any

from gxstore.errors import GxError, InvalidStepError, UserCodeError
from gxstore.simulators.guard import guard_user_code
from gxstore.simulators.protocol import StepResult
from gxstore.simulators.user_functions import InputGetters

REQUIRED_MEMBERS = ("actions", "reset", "step", "clone", "restore")
OPTIONAL_METHODS = ("cell", "atoms", "lives", "render", "observe")
_MISSING: Any = object()


class UserSimulator:
    """Guards every method and validates results. All other attributes are those of the wrapped instance.

    `name` identifies the simulator in error messages.
    """

    def __init__(self, constructor: Callable[..., Any], env_kwargs: dict[str, Any], name: str) -> None:
        self._name = name
        arguments = ", ".join(f"{key}={reprlib.repr(value)}" for key, value in env_kwargs.items())
        origin = ", called with these --env-kwargs," if env_kwargs else ""
        self._instance = guard_user_code(constructor, f"{name}({arguments}){origin}")(**env_kwargs)
        members = {member: self._get_member(member) for member in REQUIRED_MEMBERS}
        if missing := [member for member, value in members.items() if value is _MISSING]:
            raise GxError(f"{name} is not a simulator: it does not define {', '.join(missing)}.")
        try:
            self.actions = [str(action) for action in members["actions"]]
        except TypeError:
            raise GxError(f"{name}.actions is {members['actions']!r}. Set it to a list of names.") from None
        self._reset = members["reset"]
        self._step = members["step"]
        self._clone = members["clone"]
        self._restore = members["restore"]
        # Steps since the latest reset or restore.
        self._step_count = 0
        self._is_restored = False
        if (lives := self._get_member("lives")) is not _MISSING:
            self._lives = lives
            self.lives = self._get_lives

    def __getattr__(self, member: str) -> Any:
        if member.startswith("_") or (value := self._get_member(member)) is _MISSING:
            raise AttributeError(member)
        if callable(value):
            setattr(self, member, value)
        return value

    def reset(self, *args: Any, **kwargs: Any) -> None:
        self._reset(*args, **kwargs)
        self._step_count = 0
        self._is_restored = False

    def restore(self, state: bytes) -> None:
        self._restore(state)
        self._step_count = 0
        self._is_restored = True

    def clone(self) -> bytes:
        if not isinstance(state := self._clone(), bytes):
            raise UserCodeError(
                f"{self._name}.clone() returned a {type(state).__name__}, but must return bytes. "
                "Use struct.pack, or an array's tobytes()."
            )
        return state

    def step(self, action: int) -> StepResult:
        """Accept (reward, terminated) and (reward, terminated, truncated)."""
        result = self._step(action)
        self._step_count += 1
        try:
            if len(result) == 2:
                reward, terminated = result
                truncated = False
            else:
                reward, terminated, truncated = result
            if isfinite(reward):
                return float(reward), bool(terminated), bool(truncated)
        except TypeError, ValueError, OverflowError:
            pass
        problem = (
            f"{self._name}.step({action}) returned {reprlib.repr(result)}. It must return "
            "(reward, terminated) or (reward, terminated, truncated), where reward is a finite number."
        )
        raise InvalidStepError(problem, self._step_count, self._is_restored)

    @cached_property
    def input_getters(self) -> InputGetters:
        """A getter for each input of a user's function. The observation is `observe()`, or `cell()`."""
        get_info: Callable[[], dict[str, Any]] = getattr(self, "get_info", dict)
        env = self.env if hasattr(self, "get_info") and hasattr(self, "env") else self._instance
        getters = {
            "info": get_info,
            "env": lambda: env,
            "lives": getattr(self, "lives", lambda: get_info().get("lives", 0)),
        }
        observe = self._get_member("observe" if hasattr(self, "observe") else "cell")
        return getters if observe is _MISSING else {"observation": observe} | getters

    def _get_lives(self) -> int:
        lives = self._lives()
        try:
            if (count := int(lives)) == lives:
                return count
        except TypeError, ValueError, OverflowError:
            pass
        raise UserCodeError(
            f"{self._name}.lives() returned {reprlib.repr(lives)}, but must return an integer."
        )

    def _get_member(self, member: str) -> Any:
        """Return the instance's attribute, guarded if it is callable or a required method, or `_MISSING`."""
        name = f"{self._name}.{member}"
        value = guard_user_code(lambda: getattr(self._instance, member, _MISSING), name)()
        is_method = callable(value) or member in (*REQUIRED_MEMBERS[1:], *OPTIONAL_METHODS)
        if value is _MISSING or (value is None and member in OPTIONAL_METHODS):
            return _MISSING
        return guard_user_code(value, f"{name}()") if is_method and member != "actions" else value
