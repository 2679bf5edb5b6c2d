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
        if not file or not stamp or stamp == self._known_stamp:
            return
        last = await asyncio.to_thread(next, sessions.read_backwards(file), None)
        if last is None:
            return
        is_known = await entries_after(process, last.id) is not None
        if not (is_known and self._session.has_our_entries) and await _is_in_mid_run(file, stamp):
            await self._ask(process, file, "Another pi seems to be in the middle of a run in this session.")
        elif is_known:
            self._known_stamp, self._known_entry = stamp, last.id
        elif await self._extends_our_branch(process, file):
            await process.request(commands.SwitchSession(str(file)))
            self._panel.notice("Reloaded: another pi had added to this session")
        else:
            await self._ask(process, file, "Another pi has continued this session from an earlier point.")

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


async def _is_in_mid_run(file: Path, stamp: disk.Stamp) -> bool:
    newest = await asyncio.to_thread(sessions.newest_message, file)
    return newest is not None and _awaits_more(newest) and time.time() - stamp.modified / 1e9 < _LIVE_SECONDS


def _awaits_more(message: Entry) -> bool:
    return message.role in (Role.USER, Role.TOOL_RESULT) or message.stop_reason == StopReason.TOOL_USE
