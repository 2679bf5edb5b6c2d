"""Putting pi on another session: a new one, a stored one, a fork or a copy."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bridge.base.errors import Refusal
from bridge.base.spelling import real_path
from bridge.conversation.access import ProcessAccess
from bridge.conversation.outbox import Ticket
from bridge.conversation.stopping import Stopping
from bridge.pi import commands, sessions
from bridge.pi.commands import Command

SWITCHING_COMMANDS = (commands.NewSession, commands.SwitchSession, commands.Fork, commands.Clone)


class SessionSwitch:
    def __init__(
        self,
        cwd: Path,
        access: ProcessAccess,
        stopping: Stopping,
        has_work: Callable[[], bool],
        is_open_elsewhere: Callable[[Path], bool],
    ) -> None:
        self._cwd = cwd
        self._access = access
        self._stopping = stopping
        self._has_work = has_work
        self._is_open_elsewhere = is_open_elsewhere

    async def send(self, command: Command, ticket: Ticket) -> Any:
        """Send one of `SWITCHING_COMMANDS`. Work is stopped first, or pi would drop its queue without a word."""
        if isinstance(command, commands.SwitchSession):
            command = commands.SwitchSession(str(await self._checked(self._cwd / command.session_path)))
        process = await self._access.process_for(ticket, writes_session=False)
        while self._has_work():
            await self._stopping.stop_before_sending(process)
            process = await self._access.process_for(ticket, writes_session=False)
        return await process.request(command)

    async def _checked(self, file: Path) -> Path:
        """Refuse a file that pi would mistake: a missing one for a new session, another folder's for a move there."""
        file = real_path(file)
        header = await asyncio.to_thread(sessions.read_header, file)
        if real_path(header.cwd) != self._cwd:
            raise Refusal(f"That session belongs to {header.cwd}. Open it as a chat of its own.")
        if self._is_open_elsewhere(file):
            raise Refusal("That session is open in another chat.")
        return file
