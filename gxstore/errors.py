"""User-facing errors. Each message names the cause and the remedy."""

import shlex
from pathlib import Path
from typing import Any


class _Picklable(BaseException):
    """Unpickles without calling `__init__`, whose parameters may differ from `args`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _create_exception, (type(self), self.args), vars(self)


def _create_exception(exception_type: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    return exception_type.__new__(exception_type, *args)


class GxError(_Picklable, Exception):
    """The base class of every error that gxstore raises deliberately."""


class DamageError(GxError):
    """A file of a run is missing or corrupt. `problem` names the file."""

    def __init__(self, directory: Path, problem: str) -> None:
        super().__init__(
            f"{directory} is damaged: {problem}. Run `{format_command('verify', directory, '--repair')}`."
        )
        self.problem = problem


class MismatchError(GxError):
    """A replay differs from the log."""


class UnusedSettingError(GxError):
    """The user gave the setting `name`, which cannot act in the run."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


class UserCodeError(GxError):
    """User code raised an exception, called `sys.exit` or returned an invalid value."""


class InvalidStepError(UserCodeError):
    """`step` returned an invalid value, `step_count` steps after the latest reset or restore."""

    def __init__(self, problem: str, step_count: int, is_restored: bool) -> None:
        super().__init__(f"At step {step_count} after {'a restore' if is_restored else 'reset'}, {problem}")
        self.problem = problem
        self.step_count = step_count


class UserCodeInterrupt(BaseException):
    """Raised inside user code that delays a stop. `args` are the function's name and its formatted frames."""


class Interrupted(_Picklable, KeyboardInterrupt):
    """A signal stopped the search, which was committed first."""

    def __init__(self, directory: Path, resume: str) -> None:
        super().__init__(f"Continue with: {resume}")
        self.folder = directory


def format_command(*words: object) -> str:
    """Return a gxstore command line with `words` quoted for a shell."""
    return shlex.join(["gxstore", *map(str, words)])
