"""The list of SQL views."""

from functools import partial
from pathlib import Path

import pyarrow as pa

from gxstore.analysis import sql
from gxstore.runs.registry import EXPLORE
from gxstore.runs.run import PathArgument, connect, describe_run, read_cells
from gxstore.schemas.manifest import Manifest
from gxstore.store.reader import Commit


def list_views(*run_directories: PathArgument) -> pa.Table:
    """Return each view and macro with its columns, for `run_directories` or else for an empty run."""
    if run_directories:
        return sql.describe_views(connect(run_directories))
    empty_manifest = Manifest(
        id="0", kind=EXPLORE.name, settings=EXPLORE.settings.parse({"game": "pong"}).model_dump()
    )
    commit = Commit(Path(), empty_manifest)
    source = sql.Source(commit, describe_run(empty_manifest, has_writer=False), partial(read_cells, commit))
    return sql.describe_views(sql.connect({"": source}))
