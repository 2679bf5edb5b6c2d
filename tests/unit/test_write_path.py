"""The write path under typing, crashes, a full disk and a second server."""

import asyncio
import contextlib
import itertools
import random
import resource
from collections import deque

import pytest

from bridge.base.errors import Refusal
from bridge.lsp import wire
from bridge.workspace import disk
from bridge.workspace.documents import Documents
from bridge.workspace.files import Files
from bridge.workspace.journal import Journal, Step
from bridge.workspace.positions import Range
from bridge.workspace.text import merge
from tests.harness.editor import Buffer, Editor


class LaggingEditor:
    """Its messages reach the server late, in order, and the user acts while the server's are on their way."""

    can_edit = True
    encoding = "utf-16"

    def __init__(self, path, dice):
        self.path, self.dice = path, dice
        self.can_save = dice.random() < 0.7
        self.documents = Documents()
        self.buffers, self.outbox, self.typed = {}, deque(), []
        self.uri = path.as_uri()
        self.versions = itertools.count(1000, 1000)

    def notify(self, method, **params):
        self.outbox.append((method, params))

    def deliver(self, count=None):
        for _ in range(len(self.outbox) if count is None else min(count, len(self.outbox))):
            method, params = self.outbox.popleft()
            document = params["textDocument"]
            if method.endswith("didChange"):
                changes = [(wire.from_json(one["range"], Range), one["text"]) for one in params["contentChanges"]]
                self.documents.changed(self.uri, document["version"], changes)
            elif method.endswith("didOpen"):
                self.documents.opened(self.uri, document["version"], document["text"])
            else:
                (self.documents.saved if method.endswith("didSave") else self.documents.closed)(self.uri)

    def act(self):
        buffer, roll = self.buffers.get(self.uri), self.dice.random()
        if not buffer:
            if roll < 0.3:
                buffer = self.buffers[self.uri] = Buffer(self, self.uri, self.path.read_text())
                buffer.version = next(self.versions)
                self.notify("didOpen", textDocument={"text": buffer.text, "version": buffer.version})
        elif roll < 0.8:
            self.typed.append(chr(0x4E00 + len(self.typed)))
            place = self.dice.randrange(len(buffer.text) + 1)
            buffer.change([(place, place, self.typed[-1] + self.dice.choice(["", "", "\n"]))])
        else:
            buffer.save()
            if roll > 0.93:
                buffer.close()

    async def in_transit(self, handle):
        for _ in range(self.dice.randrange(2)):
            self.act()
        result = handle(self.buffers.get(self.uri))
        if self.dice.random() < 0.3:
            self.act()
        self.deliver()
        return result

    async def apply_edit(self, uri, version, edits):
        change = {"textDocument": {"uri": uri, "version": version}, "edits": wire.to_json(edits)}
        result = await self.in_transit(lambda _: Editor.apply_edit(self, {"edit": {"documentChanges": [change]}}))
        return None if result["applied"] or self.dice.random() < 0.5 else "stale"

    async def save(self, uri, *, overwrite):
        await self.in_transit(lambda buffer: buffer and buffer.save())

    async def reload(self, uri):
        await self.in_transit(lambda buffer: buffer and Editor.reload(self, {"uri": uri}))


async def interleave(folder, seed):
    path = folder / f"{seed}.txt"
    path.write_text("".join(f"line {number}\n" for number in range(30)))
    editor = LaggingEditor(path, random.Random(seed))
    files = Files(editor.documents, editor, Journal(lambda: folder), lambda _: None)
    landed = 0

    async def pi():
        nonlocal landed
        for number in range(6):
            with contextlib.suppress(Refusal):
                base = await files.read(path)
                lines = base.splitlines(keepends=True)
                # Like the edit tool, it keeps what it has read of the line.
                for line in editor.dice.sample(range(len(lines)), min(len(lines), 2)):
                    lines[line] = editor.dice.choice([b"pi %d ", b"pi %d\n"]) % number + lines[line]
                await files.change(path, lambda now, base=base, lines=lines: merge(base, b"".join(lines), now), STEP)
                landed += 1
                if editor.dice.random() < 0.5:
                    await files.write_unsaved_edits()

    work = asyncio.create_task(pi())
    while not work.done():
        if len(editor.typed) < 60:
            editor.act()
        editor.deliver(editor.dice.randrange(4))
        await asyncio.sleep(0.001)
    await work
    editor.deliver()
    text = (await files.read(path)).decode()
    assert [character for character in editor.typed if text.count(character) != 1] == [], seed
    assert editor.uri not in editor.buffers or editor.buffers[editor.uri].text == text
    return landed


STEP = Step("session", "run")


async def test_no_character_that_the_user_typed_is_lost(tmp_path, long):
    landed = 0
    for start in range(0, 1000 if long else 60, 10):
        landed += sum(await asyncio.gather(*(interleave(tmp_path, seed) for seed in range(start, start + 10))))
    assert landed > 200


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
