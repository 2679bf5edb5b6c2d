"""Replacing a file on disk."""

import resource

import pytest

from bridge.base.errors import Refusal
from bridge.workspace import disk


def test_a_write_that_runs_out_of_room_leaves_the_file_whole(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(Refusal, match=r"Cannot write.*too large"):
            disk.replace(path, b"x" * 2000, disk.stamp(path))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [one.read_bytes() for one in tmp_path.iterdir()] == [b"old"]
