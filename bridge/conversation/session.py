"""Which of pi's sessions a conversation is on, and showing that session's history in the panel."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.conversation.events import SessionChanged, SessionForked
from bridge.conversation.facts import Facts
from bridge.panel.panel import Panel
from bridge.pi import commands, replies, sessions
from bridge.pi.channel import Hello, StoreAgain
from bridge.pi.messages import Entry
from bridge.pi.process import CommandFailed, PiProcess
from bridge.transcript import attachments


class Tree(NamedTuple):
    """The entries of all branches, oldest first, and the one that the conversation goes on from."""

    entries: list[Entry]
    leaf_id: str | None


class Session:
    def __init__(
        self,
        cwd: Path,
        panel: Panel,
        facts: Facts,
        ready_process: Callable[[], Awaitable[PiProcess]],
        emit: Callable[[SessionChanged | SessionForked], None],
    ) -> None:
        self.id = ""
        self.file: Path | None = None
        # One line that stands for the first prompt.
        self.first_message = ""
        # Our own pi has been sent something that it adds to this session.
        self.has_our_entries = False
        self._cwd = cwd
        self._panel = panel
        self._facts = facts
        self._ready_process = ready_process
        self._emit = emit
        # The newest message in the transcript when there was last no pi. A new pi that agrees needs no new transcript.
        self._newest_message_id: str | None = None
        self._is_leaving_to_another_pi = self._is_storing_again = False

    @property
    def stored_file(self) -> Path | None:
        """The session's file if it exists. pi creates it with the first prompt."""
        return self.file if self.file and self.file.exists() else None

    async def open(self, file: Path, header: sessions.Header) -> None:
        """Show a stored session without waiting for pi."""
        self.id, self.file = header.id, file
        self._panel.asides.follow(file)
        newest = await asyncio.to_thread(sessions.newest_message, file)
        self._newest_message_id = newest.id if newest else None
        self._show_history(None)
        self._emit(SessionChanged(self.id, is_stored=True))

    async def read_again(self) -> None:
        """With no pi, show the session anew if its file has other messages by now."""
        if file := self.stored_file:
            newest = await asyncio.to_thread(sessions.newest_message, file)
            if newest and newest.id != self._newest_message_id:
                await self.open(file, await asyncio.to_thread(sessions.read_header, file))

    def follow(self, hello: Hello, *, is_new_process: bool) -> None:
        """Go to the session, and the point in it, that pi says it is on."""
        is_other = hello.session_id != self.id
        self.id = hello.session_id
        self.file = self._cwd / hello.session_file if hello.session_file else None
        is_copy = is_other and (hello.is_fork or self._is_storing_again)
        self._panel.asides.follow(self.file, is_copy=is_copy)
        if hello.newest_message != self._newest_message_id or not is_new_process:
            self.has_our_entries = self.has_our_entries and not is_new_process and not is_other
            self._newest_message_id, self.first_message = hello.newest_message, ""
            if hello.leaf:
                self._show_history(hello.leaf)
            else:
                self._panel.replace_transcript(None)
        elif is_other and self.has_our_entries and self.first_message:
            self._panel.notice("pi has started afresh. The messages above were not stored, and it does not know them.")
        if is_copy:
            self._emit(SessionForked(self.id, original_is_in_use=self._is_leaving_to_another_pi))
        elif is_other or not is_new_process:
            self._emit(SessionChanged(self.id, is_stored=self.stored_file is not None))

    def note_prompt(self, text: str) -> None:
        self.first_message = self.first_message or attachments.gist(text, self._cwd)

    def note_pi_gone(self) -> None:
        """Remember how far the transcript goes, to compare with where the next pi starts."""
        with contextlib.suppress(Refusal):
            if self.has_our_entries and (file := self.stored_file) and (newest := sessions.newest_message(file)):
                self._newest_message_id = newest.id

    async def leave_to_another_pi(self, process: PiProcess) -> None:
        """Continue in a copy, because another pi is using this session."""
        self._is_leaving_to_another_pi = True
        try:
            await process.request(commands.Clone())
        finally:
            self._is_leaving_to_another_pi = False

    async def store_again(self, process: PiProcess) -> None:
        """Continue in a copy of what pi has in memory, because the file was deleted."""
        self._is_storing_again = True
        try:
            await process.command_companion(StoreAgain())
        finally:
            self._is_storing_again = False

    async def tree(self) -> Tree:
        process = await self._ready_process()
        if file := self.stored_file:  # Reading the file spares pi writing all entries out, and us one huge record.
            stored = await asyncio.to_thread(lambda: list(sessions.read_backwards(file))[::-1])
            if stored and (later := await entries_after(process, stored[-1].id)):
                return Tree(stored + later.parsed(), later.leaf_id)
        everything = replies.read(await process.request(commands.GetEntries()), replies.Entries)
        return Tree(await asyncio.to_thread(everything.parsed), everything.leaf_id)

    def _show_history(self, leaf: str | None) -> None:
        file = self.stored_file

        async def source() -> Iterator[Entry]:
            if file:
                return await asyncio.to_thread(sessions.read_branch, file, leaf)
            return sessions.branch(reversed((await self.tree()).entries), leaf)

        self._panel.replace_transcript(source)
        if file:
            self._panel.tasks.spawn(self._read_title(file))

    async def _read_title(self, file: Path) -> None:
        summary = await asyncio.to_thread(sessions.summarize, file, self._cwd)
        if summary and file == self.file:
            self._facts.session_name = self._facts.session_name or summary.name
            self.note_prompt(summary.first_message)
            self._panel.changed()


async def entries_after(process: PiProcess, entry: str | None) -> replies.Entries | None:
    """The entries that pi has after one. None if it does not know that entry."""
    try:
        return replies.read(await process.request(commands.GetEntries(entry)), replies.Entries)
    except CommandFailed:
        return None
