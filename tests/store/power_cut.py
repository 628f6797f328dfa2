"""The possible contents of a directory after a crash at each write, rename, removal and fsync."""

import fcntl
import os
from contextlib import contextmanager

import pytest

from gxstore.store import manifests

OPERATIONS = ("fsync", "mkdir", "rename", "replace", "rmdir", "unlink")


class SimulatedDisk:
    """Tracks, by inode, what has been synced: a file's bytes, or a directory's entries."""

    def __init__(self, root):
        self.root = root.stat().st_ino
        self._descriptors = {self.root: os.open(root, os.O_RDONLY)}
        self._live = {}
        self._scan_directory(self.root)
        self._synced = dict(self._live)
        # Each distinct image that a crash could leave, with the frames that it must still hold.
        self.images = {}
        self.committed_frames = 0

    def record_images(self, synced=None):
        self._scan_directory(self.root)
        if synced in self._live:
            self._synced[synced] = self._live[synced]
        for entries, data in [
            (self._live.get, self._live),  # A kill.
            (self._synced.get, self._synced),  # A power cut that drops all that was not synced,
            (self._live.get, self._synced),  # or only files' bytes,
            (self._get_entries_after_removals, self._synced),  # or all but the removals.
        ]:
            image = frozenset(self._iterate_files(self.root, "", entries, data))
            self.images[image] = self.committed_frames

    def close(self):
        for descriptor in self._descriptors.values():
            os.close(descriptor)

    def _scan_directory(self, inode):
        """Read the current contents below `inode`. Descriptors stay open, so no inode number is reused."""
        directory = self._descriptors[inode]
        entries = {}
        for entry in list(os.scandir(directory)):
            child = entries[entry.name] = entry.inode()
            if child not in self._descriptors:
                self._descriptors[child] = os.open(entry.name, os.O_RDONLY, dir_fd=directory)
            if entry.is_dir():
                self._scan_directory(child)
            else:
                self._live[child] = os.pread(self._descriptors[child], 10**8, 0)
        self._live[inode] = entries

    def _get_entries_after_removals(self, inode):
        return {
            name: child for name, child in self._synced.get(inode, {}).items() if name in self._live[inode]
        }

    def _iterate_files(self, inode, prefix, entries, data):
        for name, child in (entries(inode) or {}).items():
            if isinstance(self._live[child], dict):
                yield f"{prefix}{name}", None
                yield from self._iterate_files(child, f"{prefix}{name}/", entries, data)
            else:
                yield f"{prefix}{name}", data.get(child, b"")


@contextmanager
def record_crash_images(root):
    disk = SimulatedDisk(root)

    def wrap_operation(name, operation):
        def record_operation(*arguments, **options):
            disk.record_images()
            operation(*arguments, **options)
            disk.record_images(os.fstat(arguments[0]).st_ino if name == "fsync" else None)

        return record_operation

    def publish(directory, manifest, original=manifests.publish):
        original(directory, manifest)
        disk.committed_frames = manifest.figures.get("frames", 0)

    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(fcntl, "F_FULLFSYNC", raising=False)  # On macOS, every sync then calls os.fsync.
        for name in OPERATIONS:
            patch.setattr(os, name, wrap_operation(name, getattr(os, name)))
        patch.setattr(manifests, "publish", publish)
        yield disk
    disk.close()


def write_image(image, root):
    root.mkdir()
    for path, data in sorted(image, key=lambda file: file[0]):
        if data is None:
            (root / path).mkdir()
        else:
            (root / path).write_bytes(data)
