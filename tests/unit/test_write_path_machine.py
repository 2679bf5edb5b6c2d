"""Any order of typing, saves, closes, pi's edits, other programs' writes and late messages loses nothing.

Everyone writes characters that occur only once, and nobody deletes any. So whatever the server does to the buffer or
to the file must keep each character that was there, and must not double one.
"""

import contextlib
import itertools
import logging
import os
from collections import Counter

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from bridge.base.errors import Refusal
from bridge.workspace import reports
from bridge.workspace.journal import Step
from bridge.workspace.text import merge
from tests.harness.simulation import World

places = st.integers(0, 11)
# What happens inside the server and on the connection after an action, before the next one.
progress = st.lists(st.integers(0, 2), max_size=4) | st.integers(0, 40).map(lambda count: [0] * count)


def marks(text):
    return Counter(character for character in text if not character.isascii())


def inserted(text, place, new):
    lines = text.splitlines(keepends=True)
    lines[place % len(lines)] = new + lines[place % len(lines)]
    return "".join(lines)


class WritePath(RuleBasedStateMachine):
    def __init__(self, path, patch):
        super().__init__()
        self.path, self.patch = path, patch
        self.world = self.pi = None
        self.pi_is_writing, self.is_saving = "", False
        self.characters = map(chr, itertools.count(0x4E00))

    @initialize(**dict.fromkeys(["is_large", "can_save", "admits_stale_edits", "gives_base"], st.booleans()))
    def begin(self, is_large, **editor):
        self.patch.setattr(reports, "READ_AT_ONCE_BYTES", 0 if is_large else 10_000)
        text = "".join(f"line {number}\n" for number in range(12))
        self.world = World(self.path, text, **editor)
        self.world.open()

    def advance(self, choices):
        world = self.world
        for choice in choices:
            before = marks(world.disk), marks(world.buffer.text if world.buffer else "")
            is_busy = world.step(choice)
            after = marks(world.disk), marks(world.buffer.text if world.buffer else "")
            assert not before[0] - after[0], "lost from the file"
            # pi's edit is taken back if it cannot be saved.
            assert not before[1] - after[1] - marks(self.pi_is_writing), "lost from the buffer"
            assert set((after[0] | after[1]).values()) <= {1}, "doubled"
            if not is_busy:
                break
        if self.pi and self.pi.done():
            self.pi.result()
            self.pi, self.pi_is_writing = None, ""

    def report_save(self):
        if self.is_saving:
            self.is_saving = False
            self.world.report_save()

    @rule(then=progress)
    def time_goes_by(self, then):
        self.report_save()
        self.advance(then)

    @precondition(lambda self: self.world.buffer)
    @rule(place=places, ending=st.sampled_from(["", "  ", "\n"]), then=progress)
    def user_types(self, place, ending, then):
        buffer = self.world.buffer
        offset = inserted(buffer.text, place, "\0").index("\0")
        buffer.change([(offset, offset, next(self.characters) + ending)])
        self.advance(then)

    @precondition(lambda self: self.world.buffer and not self.world.is_file_newer)
    @rule(
        formatter=st.sampled_from([None, "editor", "program"]),
        types_at=st.none() | places,
        is_reported_late=st.booleans(),
        then=progress,
    )
    def user_saves(self, formatter, types_at, is_reported_late, then):
        world = self.world
        self.report_save()
        if formatter == "editor" and "  " in world.buffer.text:
            world.buffer.replace("  ", " ")
        world.write_buffer()
        if formatter == "program":
            world.write(world.disk.replace("  ", " ") + f"formatted {next(self.characters)}\n")
        if types_at is not None:
            self.user_types(types_at, "", [])
        self.is_saving = True
        if not is_reported_late:
            self.report_save()
        self.advance(then)

    @precondition(lambda self: self.world.buffer)
    @rule(then=progress)
    def user_closes(self, then):
        self.report_save()
        self.world.buffer.close()
        self.advance(then)

    @precondition(lambda self: not self.world.buffer)
    @rule(then=progress)
    def user_opens(self, then):
        self.world.open()
        self.advance(then)

    @rule(place=places, ending=st.sampled_from(["", "\n"]), then=progress)
    def another_program_writes(self, place, ending, then):
        self.world.write(inserted(self.world.disk, place, next(self.characters) + ending))
        self.advance(then)

    @precondition(lambda self: not self.pi)
    @rule(place=places, ending=st.sampled_from(["", "\n"]), runs_a_command=st.booleans(), then=progress)
    def pi_edits(self, place, ending, runs_a_command, then):
        self.pi_is_writing = next(self.characters)
        self.pi = self.world.start(self.edit(place, self.pi_is_writing + ending, runs_a_command))
        self.advance(then)

    async def edit(self, place, new, runs_a_command):
        files = self.world.files
        with contextlib.suppress(Refusal):
            base = await files.read_text(self.path)
            wanted = inserted(base.decode(), place, new).encode()
            await files.change_text(self.path, lambda now: merge(base, wanted, now), Step("chat", "run"))
            if runs_a_command:
                await files.write_unsaved_edits()
                await files.merge_disk_changes()

    def teardown(self):
        if self.world:
            with contextlib.closing(self.world):
                self.report_save()
                self.advance([0] * 5000)
                assert not self.pi, "never finished"
                document = self.world.documents.at(self.path)
                assert (document and document.buffer.text) == (self.world.buffer and self.world.buffer.text)


@pytest.mark.timeout(1800)
def test_nothing_that_anyone_wrote_is_lost_or_doubled(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    run_state_machine_as_test(
        lambda: WritePath(tmp_path / "file.txt", monkeypatch), settings=settings(stateful_step_count=25)
    )
    assert [record.message for record in caplog.records if record.levelno >= logging.ERROR] == []
