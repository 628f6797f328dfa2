"""The boundary around user code: a failure inside it becomes a `UserCodeError` with the user's frames."""

import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path
from types import FrameType

from gxstore.errors import GxError, UserCodeError, UserCodeInterrupt

MAX_FRAME_COUNT = 12
_INTERNAL_PREFIXES = (f"{Path(__file__).parent.parent}/", "<frozen ")
_LIBRARY_PREFIXES = tuple(f"{sysconfig.get_path(name)}/" for name in ("stdlib", "purelib", "platlib"))


def guard_user_code[**P, R](function: Callable[P, R], name: str) -> Callable[P, R]:
    """Wrap `function`, so that an exception or `sys.exit` in it raises a `UserCodeError` that has `name`.

    A `GxError` or an interrupt propagates unchanged. The watchdog can interrupt only guarded calls.
    """

    def call_user_code(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except GxError, KeyboardInterrupt:
            raise
        except UserCodeInterrupt as interrupt:
            interrupt.args = interrupt.args or (name, _format_user_frames(interrupt))
            raise
        except BaseException as error:
            raise UserCodeError(f"{name} {_describe_failure(error)}{_format_user_frames(error)}") from error

    return call_user_code


_GUARD_CODE = guard_user_code(id, "").__code__


def find_guarded_call(frame: FrameType | None) -> FrameType | None:
    """Return the frame of the innermost guarded call on the stack of `frame`, or None."""
    while frame is not None and frame.f_code is not _GUARD_CODE:
        frame = frame.f_back
    return frame


def _describe_failure(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"called sys.exit({error.code!r})"
    return f"raised {''.join(traceback.format_exception_only(error)).strip()}"


def _format_user_frames(error: BaseException) -> str:
    """Format the innermost frames, each after a newline. Library frames appear only if no others exist."""
    frames = traceback.extract_tb(error.__traceback__)
    external_frames = [frame for frame in frames if not frame.filename.startswith(_INTERNAL_PREFIXES)]
    user_frames = [frame for frame in external_frames if not frame.filename.startswith(_LIBRARY_PREFIXES)]
    return "".join(
        f"\n{text.rstrip()}"
        for text in traceback.format_list((user_frames or external_frames)[-MAX_FRAME_COUNT:])
    )
