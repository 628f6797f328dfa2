"""The storage and memory audit of a run."""

from pathlib import Path
from typing import Any

from gxstore.analysis import audit as analysis
from gxstore.runs.run import PathArgument, Run
from gxstore.store import reader
from gxstore.trajectories.tree import read_tree


def audit(folder: PathArgument) -> dict[str, list[dict[str, Any]]]:
    """Return tables of disk and memory usage, and of the cost of alternative trajectory layouts."""
    return analysis.audit(Run(folder).connect(), read_tree(reader.open_commit(Path(folder))))
