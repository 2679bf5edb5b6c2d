"""Noticing that another pi has written to our session, before ours adds to it.

pi takes no lock on a session's file, so two writers would fork its history and neither would know.
"""

import asyncio
import time
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.conversation.session import Session, entries_after
from bridge.panel.panel import Panel
from bridge.panel.questions import Question
from bridge.pi import commands, sessions
from bridge.pi.leftovers import has_other_pi
from bridge.pi.messages import Entry, Role, StopReason
from bridge.pi.process import PiProcess
from bridge.workspace import disk

COPY, CONTINUE = "Continue in a copy", "Reload and continue here"
# A run that has written nothing for this long is taken to be dead.
_LIVE_SECONDS = 600


class OtherWriters:
    def __init__(self, session: Session, panel: Panel) -> None:
        self._session = session
        self._panel = panel
        # The file when our pi last knew all of it, and its last entry then.
        self._known_stamp: disk.Stamp | None = None
        self._known_entry: str | None = None

    def reset(self, leaf: str | None) -> None:
        """Our pi has just loaded the session, and is at this entry."""
        self._known_stamp, self._known_entry = None, leaf

    async def check(self, process: PiProcess) -> None:
        """Reload the session if another pi has only added to it, and otherwise ask the user what to do."""
        file = self._session.stored_file
        stamp = disk.stamp(file) if file else None
        if stamp and stamp == self._known_stamp:
            return
        if self._session.file and self._session.first_message and not await _is_session(file):
            await self._session.store_again(process)
            self._panel.notice("The session's file had been deleted. The chat goes on in a new one.")
            return
        if not file or not stamp:
            return
        last = await asyncio.to_thread(next, sessions.read_backwards(file), None)
        if last is None:
            return
        is_known = await entries_after(process, last.id) is not None
        if not (is_known and self._session.has_our_entries) and await _is_in_mid_run(file, stamp, process.cwd):
            await self._ask(process, file, "Another pi seems to be in the middle of a run in this session.")
        elif is_known:
            self._known_stamp, self._known_entry = stamp, last.id
        elif await self._extends_our_branch(process, file):
            await self._reload(process, file)
        else:
            await self._ask(process, file, "Another pi has continued this session from an earlier point.")

    async def reload_if_extended(self, process: PiProcess) -> None:
        """Like `check`, for when nothing is about to be sent, so that there is nothing to ask."""
        if not (file := self._session.stored_file):
            return
        last = await asyncio.to_thread(next, sessions.read_backwards(file), None)
        if last and await entries_after(process, last.id) is None and await self._extends_our_branch(process, file):
            await self._reload(process, file)

    async def _reload(self, process: PiProcess, file: Path) -> None:
        await process.request(commands.SwitchSession(str(file)))
        self._session.has_our_entries = False
        self._panel.notice("Reloaded: another pi had added to this session")

    async def _extends_our_branch(self, process: PiProcess, file: Path) -> bool:
        ours = await entries_after(process, self._known_entry)
        leaf = ours.leaf_id if ours else None
        return await asyncio.to_thread(lambda: any(entry.id == leaf for entry in sessions.read_branch(file)))

    async def _ask(self, process: PiProcess, file: Path, cause: str) -> None:
        question = Question("This session is in use elsewhere", cause, [COPY, CONTINUE])
        answer = (await self._panel.questions.ask(question)).value
        if answer is None:
            raise Refusal(f"{cause} Nothing was sent.")
        if answer == COPY:
            await self._session.leave_to_another_pi(process)
        else:
            await process.request(commands.SwitchSession(str(file)))


async def _is_session(file: Path | None) -> bool:
    """If the file is deleted during a run, pi goes on appending, to a file with no header."""
    try:
        return file is not None and bool(await asyncio.to_thread(sessions.read_header, file))
    except Refusal:
        return False


async def _is_in_mid_run(file: Path, stamp: disk.Stamp, cwd: Path) -> bool:
    newest, written_at = await asyncio.to_thread(sessions.newest_message, file), stamp.modified / 1e9
    if newest is None or not _awaits_more(newest) or time.time() - written_at > _LIVE_SECONDS:
        return False
    return await asyncio.to_thread(has_other_pi, cwd, written_at)


def _awaits_more(message: Entry) -> bool:
    return message.role in (Role.USER, Role.TOOL_RESULT) or message.stop_reason == StopReason.TOOL_USE
