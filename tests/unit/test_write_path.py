"""The bytes that reach the disk."""

import contextlib
import os
import resource
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.base.errors import Refusal
from bridge.workspace import disk
from bridge.workspace.charsets import codec_named
from bridge.workspace.journal import Step
from tests.harness.editor import Buffer
from tests.harness.simulation import World


@pytest.mark.parametrize("has_link", [False, True])
def test_a_write_that_runs_out_of_room_leaves_the_file_whole(tmp_path, has_link):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    if has_link:
        (tmp_path / "link").hardlink_to(path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(Refusal, match=r"Cannot write.*too large"):
            disk.replace(path, b"x" * 2000, disk.stamp(path))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {one.read_bytes() for one in tmp_path.iterdir()} == {b"old"}


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *[("latin1", "iso8859-1"), ("cp936", "gbk"), ("iso-2022-jp", "iso2022_jp")],
        *[("windows1252", "cp1252"), ("iso885915", "iso8859-15"), ("shiftjis", "shift_jis"), ("koi8u", "koi8-u")],
        *[(name, None) for name in ("utf8bom", "utf-8", "", "base64", "aliases", "undefined", "nonesuch")],
    ],
)
def test_editors_names_of_encodings(name, codec):
    assert codec_named(name) == codec


class HidingWorld(World):
    """Its editor shows no BOM and only LF, and saves in the form that it found when it opened the file."""

    def open_as(self, data, codec):
        self.path.write_bytes(data)
        text = data.decode(codec)
        self.form = codec, text[:1] if text.startswith("\ufeff") else "", "\r\n" if "\r\n" in text else "\n"
        self.documents.encoding_named(self.uri, codec)
        self.buffers[self.uri] = Buffer(self, self.uri, shown(text))
        self.notify("didOpen", textDocument={"text": self.buffer.text, "version": 1})

    def write_buffer(self):
        codec, bom, ending = self.form
        self.path.write_bytes((bom + self.buffer.text.replace("\n", ending)).encode(codec))
        os.utime(self.path, (tick := next(self._ticks), tick))

    async def reload(self, uri):
        pass


def shown(text):
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


@st.composite
def two_versions(draw):
    codec = draw(st.sampled_from(["utf-8", "utf-16-le", "gbk"]))
    boms = {"utf-8": ["", "\ufeff"], "utf-16-le": ["\ufeff"], "gbk": [""]}[codec]
    pieces = st.lists(st.sampled_from(["a", "b", "中", "丂", "\n", "\n", "\r\n"]), max_size=10).map("".join)
    return codec, *((draw(st.sampled_from(boms)) + draw(pieces)).encode(codec) for _ in range(2))


@given(two_versions(), st.booleans(), st.booleans())
def test_a_reversal_leaves_the_very_bytes_in_an_open_file(versions, can_save, is_deleted):
    codec, before, after = versions
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("os.fsync"),
        contextlib.closing(HidingWorld(Path(folder).resolve() / "a.txt", "", can_save=can_save)) as world,
    ):
        world.open_as(before, codec)
        world.finish()
        if is_deleted:
            world.path.unlink()
        applied = world.finish(world.files.change(world.path, lambda _: after, Step("chat", "undo", "undo")))
        assert applied == (None if is_deleted else before, after)
        assert (world.path.read_bytes(), world.buffer.text) == (after, shown(after.decode(codec)))
