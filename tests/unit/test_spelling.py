"""Where case counts, two spellings are two files. tests/systems has the other kind of file system."""

import os
import sys
from pathlib import Path

import pytest

from bridge.base.spelling import ignores_case, is_inside, is_same_path, real_path

pytestmark = pytest.mark.linux


def test_two_spellings_are_two_files(tmp_path):
    for one, other in (("a.txt", "A.TXT"), ("\u00e9", "e\u0301")):
        one, other = tmp_path / one, tmp_path / other
        for create in (lambda: None, one.touch, lambda: os.link(one, other)):  # noqa: B023
            create()
            assert (real_path(one), real_path(other)) == (one, other)
            assert not is_same_path(one, other)
            assert not is_inside(one / "below", other)
    assert not ignores_case(tmp_path)


def test_a_known_folder_costs_no_system_call_beyond_resolving_links(tmp_path):
    (file := tmp_path / "a.txt").touch()

    def calls_of(resolve):
        called = []
        sys.setprofile(lambda _, event, function: event == "c_call" and called.append(function))
        try:
            resolve(file)
        finally:
            sys.setprofile(None)
        return [one for one in called if one.__module__ == "posix" and one not in (os.fspath, os.path.normpath)]

    real_path(file)
    assert calls_of(real_path) == calls_of(lambda path: Path(os.path.realpath(path))) != []
