"""The disk usage of each part of a run directory."""

import errno
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from gxstore.store.chunks import ARRAY
from gxstore.store.disk import suppress_errors
from gxstore.store.manifests import COMMITS, MANIFEST

PARTS = {
    "log": "log",
    ARRAY: "states",
    "snapshot": "snapshot",
    "weights": "weights",
    COMMITS: "manifest",
    MANIFEST: "manifest",
}


def list_file_sizes(directory: Path) -> Iterator[tuple[str, str, int]]:
    """Yield (part, relative path, bytes) for each file. Files that a writer removes meanwhile are skipped."""
    with suppress_errors(errno.ENOENT, errno.ESTALE):
        for path in directory.rglob("*"):
            with suppress_errors(errno.ENOENT, errno.ESTALE):
                if path.is_file():
                    relative_path = path.relative_to(directory)
                    yield PARTS.get(relative_path.parts[0], "other"), str(relative_path), path.stat().st_size


def measure_disk_usage(directory: Path) -> Counter[str]:
    usage = Counter(dict.fromkeys(PARTS.values(), 0))
    for part, _, size in list_file_sizes(directory):
        usage[part] += size
    return usage
