"""Optional dependencies, each of which belongs to an extra."""

import importlib
from importlib.util import find_spec
from typing import Any

from gxstore.errors import GxError


def import_extra(module: str, extra: str) -> Any:
    """Import `module`, or raise a GxError that says how to install `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise _create_missing_extra_error(extra, str(error)) from None


def require_packages(extra: str, *packages: str) -> None:
    """Raise GxError unless all `packages` are installed. They are not imported, which may be slow."""
    for package in packages:
        if not find_spec(package):
            raise _create_missing_extra_error(extra, f"no module named {package!r}")


def _create_missing_extra_error(extra: str, cause: str) -> GxError:
    return GxError(
        f"This needs the {extra} extra ({cause}). In a clone of gxstore, run "
        f'`uv sync --inexact --extra {extra}`, or `pip install ".[{extra}]"`.'
    )
