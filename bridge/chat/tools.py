"""Answering the companion, which waits for the bridge before and during pi's tool calls."""

import asyncio
import logging
import time
from typing import TYPE_CHECKING

from bridge.base.errors import Refusal
from bridge.chat import context
from bridge.chat.file_tools import FileTools
from bridge.pi import channel
from bridge.pi.process import PiProcess
from bridge.workspace import uris

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

log = logging.getLogger(__name__)

# Nothing tells when the language's own server has caught up with an edit.
_DIAGNOSTICS_SECONDS = 1.0


class Tools:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self.files = FileTools(chat)
        self._serving: dict[str, asyncio.Task[None]] = {}

    def serve(self, request: channel.Request, process: PiProcess) -> None:
        self._serving[request.call_id] = self._chat.tasks.spawn(self._serve(request, process))

    def call_ended(self, call_id: str) -> None:
        """pi does not say when it gives up on a dialog, but then its call ends."""
        if task := self._serving.pop(call_id, None):
            task.cancel()
        self.files.call_ended(call_id)
        self._chat.changes.call_ended(call_id)

    def run_ended(self) -> None:
        for call_id in list(self._serving):
            self.call_ended(call_id)
        self._chat.changes.run_ended()

    def note_takeover(self, names: list[str]) -> None:
        if new := [name for name in names if name not in self._chat.shared.taken_over]:
            self._chat.shared.taken_over.update(new)
            body = "It works on the disk, not on your buffers, and is approved like any other tool."
            self._chat.fold.notice(f"One of your extensions replaces pi's {' and '.join(new)} tool", body)

    async def _serve(self, request: channel.Request, process: PiProcess) -> None:
        try:
            await self._chat.changes.wait_until_recorded()
            process.reply(request, await self._answer(request))
        except Refusal as error:
            process.reply(request, error=str(error))
        except Exception as error:
            log.exception("Failed to serve a tool")
            process.reply(request, error=f"pi-bridge failed: {error!r}")

    async def _answer(self, request: channel.Request) -> object:
        step = self._chat.changes.current_step()
        match request:
            case channel.IsOpen():
                return self.files.is_open(request)
            case channel.Read():
                return await self.files.read(request)
            case channel.Write():
                return await self.files.write(request, step)
            case channel.Diagnostics():
                return await self._diagnostics(request.path)
            case channel.BeforeTool():
                await self._chat.approvals.approve_tool(request)
                await self._chat.files.write_unsaved_edits()
                if not request.is_read_only:
                    await self._chat.changes.before_command(request.call_id, step)
        return None

    async def _diagnostics(self, only: str | None) -> str:
        chat = self._chat
        last_write = max(chat.files.documents.written_at.values(), default=0)
        await asyncio.sleep(last_write + _DIAGNOSTICS_SECONDS - time.monotonic())
        reports = []
        for item in await chat.editor.diagnostics():
            path = uris.to_path(item.uri)
            serious = [found for found in item.diagnostics or [] if (found.severity or 1) <= 2]
            if path and serious and (not only or path.is_relative_to(uris.resolve(only, chat.cwd))):
                reports.append(context.describe(serious, uris.display(path, chat.cwd)))
        return "\n".join(reports)[:50_000] or "No errors or warnings. Editors may check only the files that are open."
