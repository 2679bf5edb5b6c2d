"""Which of pi's sessions a chat is on, and keeping its history in one line when others write to it too."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bridge.base.errors import Refusal
from bridge.panel.drafts import joined
from bridge.panel.questions import Question
from bridge.pi import commands, replies, sessions
from bridge.pi.channel import Hello
from bridge.pi.messages import Entry, Role, StopReason
from bridge.pi.process import CommandFailed, PiProcess
from bridge.workspace import disk

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

# A run that has written nothing for this long is taken to be dead.
_LIVE_SECONDS = 600
COPY, CONTINUE = "Continue in a copy", "Reload and continue here"


class Tree(NamedTuple):
    entries: list[Entry]
    leaf_id: str | None


class Session:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self.id = ""
        self.file: Path | None = None
        self.name: str | None = None
        self.first_message = ""
        # The newest message that the transcript had when there was last no pi.
        self._tip: str | None = None
        # The file when pi last knew all of it, and its last entry then.
        self._checked: tuple[disk.Stamp | None, str | None] = (None, None)
        self._has_written = False

    @property
    def stored_file(self) -> Path | None:
        """pi creates the file with the first prompt."""
        return self.file if self.file and self.file.exists() else None

    async def open(self, file: Path, header: sessions.Header) -> None:
        """Show a stored session without waiting for pi."""
        self.id, self.file = header.id, file
        tip = await asyncio.to_thread(_newest_message, file)
        self._tip = tip.id if tip else None
        self._show(None)
        self._chat.changes.open_session(self.id, file, is_stored=True)

    def adopt(self, hello: Hello, *, is_new_process: bool) -> None:
        """pi is now on this session, at this leaf."""
        chat = self._chat
        is_other = hello.session_id != self.id
        self.id = hello.session_id
        self.file = chat.cwd / hello.session_file if hello.session_file else None
        self._checked = (None, hello.leaf)
        if hello.tip != self._tip or not is_new_process:
            self._has_written = self._has_written and not is_new_process and not is_other
            self._tip, self.first_message = hello.tip, ""
            if hello.leaf:
                self._show(hello.leaf)
            else:
                chat.panel.replace_transcript(None)
        elif is_other and self._has_written and self.first_message:
            chat.fold.notice("pi has started afresh. The messages above were not stored, and it does not know them.")
        if is_other and hello.is_fork:
            chat.changes.open_fork(self.id, self.file, original_is_in_use=False)
        elif is_other:
            chat.changes.open_session(self.id, self.file, is_stored=self.stored_file is not None)
        if not is_new_process:
            chat.changes.seen.forget_all()
        if is_other and not is_new_process:  # pi has dropped its queue without a word.
            chat.panel.composer.add(joined(chat.runs.queue.take_all()))
        chat.note_takeover(hello.taken_over)
        chat.tasks.spawn(chat.agent.refresh())

    def note_exit(self) -> None:
        with contextlib.suppress(Refusal):
            if self._has_written and (file := self.stored_file) and (tip := _newest_message(file)):
                self._tip = tip.id

    async def entries(self) -> Tree:
        process = await self._chat.agent.ready()
        if file := self.stored_file:  # It spares pi writing them all out, and us one huge record.
            stored = await asyncio.to_thread(lambda: list(sessions.read_backwards(file))[::-1])
            if stored and (later := await _entries_after(process, stored[-1].id)):
                return Tree(stored + later.parsed(), later.leaf_id)
        everything = replies.read(await process.request(commands.GetEntries()), replies.Entries)
        return Tree(await asyncio.to_thread(everything.parsed), everything.leaf_id)

    async def guard(self, process: PiProcess) -> None:
        """Call before pi appends. pi takes no lock, and a second writer would fork the history unnoticed."""
        if self._chat.phase == "idle" and (file := self.stored_file):
            stamp = disk.stamp(file)
            if stamp and stamp != self._checked[0]:
                await self._check(process, file, stamp)
        self._has_written = True

    async def _check(self, process: PiProcess, file: Path, stamp: disk.Stamp) -> None:
        last = await asyncio.to_thread(next, sessions.read_backwards(file), None)
        if last is None:
            return
        is_known = await _entries_after(process, last.id) is not None
        if is_known and self._has_written:
            self._checked = (stamp, last.id)
            return
        tip = await asyncio.to_thread(_newest_message, file)
        is_live = tip is not None and _is_mid_run(tip) and time.time() - stamp.modified / 1e9 < _LIVE_SECONDS
        if is_live:
            await self._ask(process, file, "Another pi seems to be in the middle of a run in this session.")
        elif is_known:
            self._checked = (stamp, last.id)
        elif await self._extends_ours(process, file):
            await process.request(commands.SwitchSession(str(file)))
            self._chat.fold.notice("Reloaded: another pi had added to this session")
        else:
            await self._ask(process, file, "Another pi has continued this session from an earlier point.")

    async def _extends_ours(self, process: PiProcess, file: Path) -> bool:
        ours = await _entries_after(process, self._checked[1])
        leaf = ours.leaf_id if ours else None
        return await asyncio.to_thread(lambda: any(entry.id == leaf for entry in sessions.read_branch(file)))

    async def _ask(self, process: PiProcess, file: Path, cause: str) -> None:
        question = Question("This session is in use elsewhere", cause, [COPY, CONTINUE])
        answer = (await self._chat.questions.ask(question)).value
        if answer is None:
            raise Refusal(f"{cause} Nothing was sent.")
        await process.request(commands.Clone() if answer == COPY else commands.SwitchSession(str(file)))

    def _show(self, leaf: str | None) -> None:
        file = self.stored_file

        async def source() -> Iterator[Entry]:
            if file:
                return await asyncio.to_thread(sessions.read_branch, file, leaf)
            return sessions.branch(reversed((await self.entries()).entries), leaf)

        self._chat.panel.replace_transcript(source)
        if file:
            self._chat.tasks.spawn(self._read_title(file))

    async def _read_title(self, file: Path) -> None:
        summary = await asyncio.to_thread(sessions.summarize, file, self._chat.cwd)
        if summary and file == self.file:
            self.name = self.name or summary.name
            self._chat.note_prompt(summary.first_message)


async def _entries_after(process: PiProcess, entry: str | None) -> replies.Entries | None:
    """None if pi does not know that entry."""
    try:
        return replies.read(await process.request(commands.GetEntries(entry)), replies.Entries)
    except CommandFailed:
        return None


def _newest_message(file: Path) -> Entry | None:
    return next((entry for entry in sessions.read_branch(file) if entry.message), None)


def _is_mid_run(tip: Entry) -> bool:
    return tip.role in (Role.USER, Role.TOOL_RESULT) or tip.stop_reason == StopReason.TOOL_USE
