"""The tool calls that are in flight. The companion waits for an answer from here before and during each of them."""

import asyncio
import logging
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.changes.changes import Changes
from bridge.panel.panel import Panel
from bridge.pi import channel
from bridge.shell.reading import only_reads
from bridge.tools.approvals import Approvals
from bridge.tools.diagnostics import DiagnosticsTool, GetDiagnostics
from bridge.tools.file_tools import FileTools
from bridge.workspace.files import Files
from bridge.workspace.journal import Step

log = logging.getLogger(__name__)


class Tools:
    def __init__(
        self,
        files: Files,
        cwd: Path,
        changes: Changes,
        approvals: Approvals,
        panel: Panel,
        get_diagnostics: GetDiagnostics,
    ) -> None:
        self._files = files
        self._changes = changes
        self._approvals = approvals
        self._panel = panel
        self._file_tools = FileTools(files, cwd, changes, approvals)
        self._diagnostics = DiagnosticsTool(files.documents, cwd, get_diagnostics)
        # The latest request of each call that has not ended, by the call's id. The companion keeps ids unique.
        self._serving: dict[str, asyncio.Task[None]] = {}

    def serve(self, request: channel.Request, reply: channel.Reply) -> None:
        step = self._changes.current_step()
        self._serving[request.call_id] = self._panel.tasks.spawn(self._serve(request, step, reply))

    def call_ended(self, call_id: str) -> None:
        """Stop serving a call, and withdraw its question. This is the only sign that pi has given up on one."""
        if task := self._serving.pop(call_id, None):
            task.cancel()
        self._file_tools.call_ended(call_id)
        self._changes.call_ended(call_id)

    def end_all_calls(self) -> None:
        for call_id in list(self._serving):
            self.call_ended(call_id)

    def mention_replaced(self, names: list[str], mentioned: set[str]) -> None:
        """Tell the user that extensions replace these file tools. `mentioned` has those that they know of."""
        if new := [name for name in names if name not in mentioned]:
            mentioned.update(new)
            body = "It works on the disk, not on your buffers, and is approved like any other tool."
            self._panel.notice(f"One of your extensions replaces pi's {' and '.join(new)} tool", body)

    async def _serve(self, request: channel.Request, step: Step, reply: channel.Reply) -> None:
        try:
            await self._changes.wait_until_recorded()
            reply(await self._answer(request, step))
        except Refusal as error:
            reply(error=str(error))
        except Exception as error:  # pi would otherwise wait for ever.
            log.exception("Failed to serve a tool")
            reply(error=f"pi-bridge failed: {error!r}")

    async def _answer(self, request: channel.Request, step: Step) -> object:
        match request:
            case channel.IsOpen():
                return self._file_tools.is_open(request)
            case channel.Read():
                return await self._file_tools.read(request)
            case channel.Write():
                return await self._file_tools.write(request, step)
            case channel.Found():
                await self._approvals.approve_found(request)
            case channel.Diagnostics():
                return await self._diagnostics.report(request.path)
            case channel.BeforeTool():
                return await self._prepare_for(request, step)
        return None

    async def _prepare_for(self, request: channel.BeforeTool, step: Step) -> bool:
        """Get ready for a tool that works on the disk by itself, such as a command. Says whether it is watched."""
        await self._approvals.approve_tool(request)
        await self._changes.notice_user_changes()
        await self._files.write_unsaved_edits()
        if not await _may_write(request):
            return False
        await self._changes.before_command(request.call_id, step, request.call.command or request.name)
        return True


async def _may_write(request: channel.BeforeTool) -> bool:
    """Whether a call has to be watched for changes to files, which costs a snapshot."""
    if request.is_read_only:
        return False
    command = request.plain_bash_command
    return command is None or not await asyncio.to_thread(only_reads, command)
