"""Loading of user code. It is imported only if the user names it, never because a stored file does."""

import pkgutil
import sys
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from gxstore.errors import GxError
from gxstore.simulators.games import is_env_id
from gxstore.simulators.guard import guard_user_code
from gxstore.simulators.protocol import Simulator, SimulatorFactory
from gxstore.simulators.source_file import SourceFile, SourceFileCallable
from gxstore.simulators.user import UserSimulator

# A function or class, or its name as module:name or file.py:name.
Code = str | Callable[..., Any]
# The functions and classes that the user has named for this invocation, by the names that settings hold.
# The key of a setting that has one function is that function too.
type UserCode = Mapping[str, Callable[..., Any]]


def get_code_name(code: Code) -> str:
    if isinstance(code, str):
        return code
    function = code.func if isinstance(code, partial) else code
    return f"{function.__module__}:{getattr(function, '__qualname__', type(function).__name__)}"


def load_code(code: Code) -> Callable[..., Any]:
    if not isinstance(code, str):
        return code
    source, _, attribute = code.rpartition(":")
    # As with `python script.py` or `python -m module`, modules in the same directory are importable.
    source_directory = str(Path(source).parent.resolve())
    if source_directory not in sys.path:
        sys.path.append(source_directory)
    try:
        if source.endswith(".py"):
            path = Path(source).resolve()
            return SourceFileCallable(SourceFile(path, path.read_bytes()), attribute)
    except (OSError, AttributeError) as error:
        raise GxError(f"Cannot load {code!r} ({error}). Name it as module:name or file.py:name.") from None
    return guard_user_code(_resolve_name, f"Importing {source}")(code)


def _resolve_name(code: str) -> Callable[..., Any]:
    """Import module:name. An error in the module's own statements propagates."""
    try:
        function: Callable[..., Any] = pkgutil.resolve_name(code)
    except (ImportError, AttributeError, ValueError) as error:
        if any(frame.name == "<module>" for frame in traceback.extract_tb(error.__traceback__)):
            raise
        raise GxError(f"Cannot load {code!r} ({error}). Name it as module:name or file.py:name.") from None
    return function


def create_simulator_factory(
    game: str, user_simulator: Code | None, env_kwargs: dict[str, Any]
) -> SimulatorFactory:
    """Return a factory for the stored name `game`. A `game` that names code requires `user_simulator`."""
    if user_simulator is None and ":" in game:
        raise create_untrusted_code_error(f"the simulator {game!r}", "--simulator")
    source = user_simulator or game
    if isinstance(source, str) and is_env_id(source):
        return partial(UserSimulator, partial(_create_gym_simulator, source), env_kwargs, source)
    return partial(UserSimulator, load_code(source), env_kwargs, get_code_name(source).rpartition(":")[2])


def _create_gym_simulator(env_id: str, /, **env_kwargs: Any) -> Simulator:
    from gxstore.simulators.gym import GymSimulator

    return GymSimulator(env_id, env_kwargs)


def start_simulator(factory: SimulatorFactory) -> Simulator:
    simulator = factory()
    simulator.reset()
    return simulator


def create_untrusted_code_error(code: str, flag: str) -> GxError:
    return GxError(
        f"This needs {code}, and gxstore imports no code that only a stored file names. "
        f"To trust it, give {flag}."
    )


def get_user_code_flags(game: str, code_names: Mapping[str, list[str]] = {}) -> list[str]:
    """Return the flags with which a later command names the simulator, and the code of each setting."""
    flags = ["--simulator", game] if ":" in game else []
    for setting, names in code_names.items():
        flags += [f"--{setting.replace('_', '-')}", ",".join(names)]
    return flags
