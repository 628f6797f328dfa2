"""The store on filesystems that behave like NFS, FUSE and macOS's."""

import errno
import fcntl
import os
import stat
from pathlib import Path

import pyarrow as pa
import pytest
from toy_simulators import SmallGrid

import gxstore
from gxstore.store import disk, reader
from gxstore.store.usage import measure_disk_usage


def raise_error(number):
    raise OSError(number, os.strerror(number))


def fail_directory_sync(monkeypatch, number):
    monkeypatch.delattr(fcntl, "F_FULLFSYNC", raising=False)
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: stat.S_ISDIR(os.fstat(descriptor).st_mode) and raise_error(number)
    )


@pytest.mark.parametrize("number", [errno.EINVAL, errno.ENOTSUP])
def test_run_works_without_directory_sync(monkeypatch, number):
    fail_directory_sync(monkeypatch, number)
    assert gxstore.run(SmallGrid, preset="thesis", frames=300, workers=1).status()["state"] == "finished"


def test_io_error_in_directory_sync_is_raised(monkeypatch):
    fail_directory_sync(monkeypatch, errno.EIO)
    with pytest.raises(OSError, match="Input/output"):
        disk.write_file(Path("file"), b"data")


def test_full_sync_is_used_where_supported(monkeypatch):
    calls = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: calls.append(command))
    disk.write_file(Path("file"), b"data")
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: raise_error(errno.ENOTSUP))
    disk.write_file(Path("file"), b"data")
    assert calls == [51, 51, "fsync", "fsync"]


def test_open_commit_does_not_depend_on_its_files(grid_run):
    expected_count = sum(map(len, reader.open_commit(grid_run.folder).read_tables()))
    commit = reader.open_commit(grid_run.folder)
    for path in grid_run.folder.glob("log/*"):
        os.truncate(path, 0)  # As a deletion on NFS does, this invalidates the pages of a memory map.
    assert sum(map(len, commit.read_tables())) == expected_count


def test_reader_moves_to_the_next_commit_after_a_stale_handle(grid_run, monkeypatch):
    expected_digest = grid_run.status()["digest"]
    open_file = pa.OSFile

    def compact_during_read(path):
        if path.endswith(".arrow"):
            monkeypatch.setattr(pa, "OSFile", open_file)
            gxstore.compact(grid_run.folder)
            raise_error(errno.ESTALE)
        return open_file(path)

    monkeypatch.setattr(pa, "OSFile", compact_during_read)
    assert grid_run.status()["digest"] == expected_digest
    assert pa.OSFile is open_file


def test_disk_usage_skips_a_stale_file(grid_run, monkeypatch):
    expected = measure_disk_usage(grid_run.folder)
    expected["log"] = 0
    stat_path = Path.stat
    monkeypatch.setattr(
        Path, "stat", lambda path: raise_error(errno.ESTALE) if path.parent.name == "log" else stat_path(path)
    )
    actual = measure_disk_usage(grid_run.folder)
    monkeypatch.undo()
    assert actual == expected
