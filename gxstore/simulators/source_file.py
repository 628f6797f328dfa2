"""Functions and classes named as file.py:name, which can be sent to workers that lack the file."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

from gxstore.errors import UserCodeError
from gxstore.simulators.guard import guard_user_code


class SourceFile(NamedTuple):
    path: Path
    source: bytes

    def import_module(self) -> ModuleType:
        """Execute `source` once per process. `sys.modules` has the module, as pickle and dataclasses need."""
        name = f"gxstore_user_{self.path.stem.replace('.', '_')}"
        if getattr(sys.modules.get(name), "__source_file__", None) == self:
            return sys.modules[name]
        module = ModuleType(name)
        module.__file__ = str(self.path)
        sys.modules[name] = module
        guard_user_code(self._execute, f"Importing {self.path}")(module)
        vars(module)["__source_file__"] = self
        return module

    def _execute(self, module: ModuleType) -> None:
        exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))


class SourceFileCallable:
    """A callable of a source file. Its pickle holds the source, which the receiving process executes."""

    def __init__(self, file: SourceFile, attribute: str) -> None:
        self._file = file
        self._attribute = attribute
        self._module = file.import_module()
        self.__wrapped__ = getattr(self._module, attribute)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        by_value = None
        with suppress(Exception):  # Locks, open files and functools.cache have no by-value pickle.
            cloudpickle.register_pickle_by_value(self._module)
            by_value = cloudpickle.dumps(self.__wrapped__)
        return _load_callable, (self._file, self._attribute, by_value)


def _load_callable(file: SourceFile, attribute: str, by_value: bytes | None) -> Callable[..., Any]:
    """Use `by_value` where the import fails, such as on a node without a data file that the module reads."""
    try:
        return SourceFileCallable(file, attribute)
    except UserCodeError:
        if by_value is None:
            raise
    function: Callable[..., Any] = guard_user_code(cloudpickle.loads, f"Importing {file.path}")(by_value)
    return function
