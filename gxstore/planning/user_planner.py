"""The adapter from a user's function or `Planner` subclass to a planner whose errors name it."""

import inspect
from collections.abc import Callable, Generator
from typing import Any, override

from gxstore.errors import GxError, UserCodeError
from gxstore.planning.action_selection import ActionChoice
from gxstore.planning.planner import Planner
from gxstore.planning.tree import Lookahead
from gxstore.simulators.guard import guard_user_code


def check_user_planner(code: Callable[..., Any], name: str) -> None:
    """Raise GxError unless `code` is a `Planner` subclass or a function of one argument, with a version."""
    definition = inspect.unwrap(code)
    remedy = "Give a function of the tree, or a subclass of gxstore.planning.planner.Planner."
    if isinstance(definition, type):
        if not issubclass(definition, Planner):
            raise GxError(f"{name} is not a planner. {remedy}")
    else:
        try:
            inspect.signature(definition).bind(None)
        except (TypeError, ValueError) as error:
            raise GxError(f"{name} is not a planner ({error}). {remedy}") from None
    for version in get_user_planner_version(code).values():
        if type(version) is not int:
            raise GxError(f"The version of the planner {name} is {version!r}. It must be an integer.")


def get_user_planner_version(code: Callable[..., Any]) -> dict[str, int]:
    """Return the entry of `code` in a run's versions. Its key does not depend on the source's path."""
    definition = inspect.unwrap(code)
    name = getattr(definition, "__name__", type(definition).__name__)
    return {f"planner {name}": getattr(definition, "version", Planner.version)}


class UserPlanner(Planner):
    """A function stands for `grow_tree`. If either returns a value, that is the action to play."""

    def __init__(self, code: Callable[..., Any], name: str) -> None:
        self._description = f"The planner {name}"
        is_class = isinstance(inspect.unwrap(code), type)
        self._planner: Planner = self._call(code) if is_class else Planner()
        self._grow_tree = self._planner.grow_tree if is_class else code
        self._returned_action: Any = None
        self.optimistic_backup = self._planner.optimistic_backup

    @override
    def grow_tree(self, tree: Lookahead) -> Generator[None]:
        result = self._call(self._grow_tree, tree)
        if isinstance(result, Generator):
            while self._call(self._advance_generator, result):
                yield
        else:
            self._returned_action = result

    @override
    def select_action(self, tree: Lookahead) -> int | ActionChoice:
        result = self._returned_action
        if result is None:
            result = self._call(self._planner.select_action, tree)
        try:
            if isinstance(result, ActionChoice):
                return _normalize_choice(result, tree)
            return tree.validate_action(result)
        except (TypeError, ValueError) as error:
            raise UserCodeError(f"{self._description} returned an invalid result: {error}.") from None

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return guard_user_code(function, self._description)(*arguments)

    def _advance_generator(self, generator: Generator[Any, None, Any]) -> bool:
        """Return False once `generator` is exhausted, and store its return value."""
        try:
            next(generator)
        except StopIteration as stop:
            self._returned_action = stop.value
            return False
        return True


def _normalize_choice(choice: ActionChoice, tree: Lookahead) -> ActionChoice:
    """Return `choice` with the types of its log columns."""
    values = [None if value is None else float(value) for value in choice.action_values]
    target = [float(probability) for probability in choice.policy_target]
    if len(values) != tree.action_count or len(target) not in (0, tree.action_count):
        raise ValueError(f"action_values and any policy_target must have {tree.action_count} entries")
    return ActionChoice(tree.validate_action(choice.action), values, target)
