"""Search deterministic simulators, and keep each search as a log to resume, query and replay."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gxstore.errors import DamageError, GxError, Interrupted, MismatchError

if TYPE_CHECKING:
    from gxstore.maintenance.audit import audit
    from gxstore.maintenance.compact import compact
    from gxstore.maintenance.contract import check_contract
    from gxstore.maintenance.fork import fork
    from gxstore.maintenance.repair import repair
    from gxstore.maintenance.verify import verify
    from gxstore.runs.export import export
    from gxstore.runs.plan import plan
    from gxstore.runs.replay import replay
    from gxstore.runs.run import Run, sql
    from gxstore.runs.run import Run as open
    from gxstore.runs.start import resume, run
    from gxstore.studies.compare import compare
    from gxstore.studies.report import report
    from gxstore.studies.sweep import sweep
    from gxstore.studies.taxonomy import taxonomy

__all__ = [
    "DamageError",
    "GxError",
    "Interrupted",
    "MismatchError",
    "Run",
    "audit",
    "check_contract",
    "compact",
    "compare",
    "export",
    "fork",
    "open",
    "plan",
    "repair",
    "replay",
    "report",
    "resume",
    "run",
    "sql",
    "sweep",
    "taxonomy",
    "verify",
]

# Each name is imported on first use, so that a command or a worker pays only for what it needs.
_MODULES = (
    dict.fromkeys(("Run", "open", "sql"), "runs.run")
    | dict.fromkeys(("run", "resume"), "runs.start")
    | {"check_contract": "maintenance.contract"}
    | {name: f"runs.{name}" for name in ("export", "plan", "replay")}
    | {name: f"maintenance.{name}" for name in ("audit", "compact", "fork", "repair", "verify")}
    | {name: f"studies.{name}" for name in ("compare", "report", "sweep", "taxonomy")}
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'gxstore' has no attribute {name!r}")
        module = import_module(f"gxstore.{_MODULES[name]}")
        return getattr(module, "Run" if name == "open" else name)

    def __dir__() -> list[str]:
        return __all__
