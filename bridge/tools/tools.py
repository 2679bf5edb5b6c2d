"""The tool calls that are in flight. The companion waits for an answer from here before and during each of them."""

import asyncio
import logging
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bridge.base.deadlines import Deadlines
from bridge.base.errors import BadInput, Refusal
from bridge.changes.changes import Changes
from bridge.panel.panel import Panel
from bridge.pi import channel
from bridge.pi.tools import SHELLS
from bridge.tools.approvals import Approvals
from bridge.tools.asking import Asker
from bridge.tools.commands.environment import Environment, GetEnvironment, Variables
from bridge.tools.commands.jobs import Jobs
from bridge.tools.diagnostics import DiagnosticsTool
from bridge.tools.file_tools import FileTools
from bridge.tools.known_text import KnownText
from bridge.tools.languages.checking import Checker
from bridge.tools.languages.servers import LanguageHost, LanguageServers
from bridge.tools.permissions import Permissions
from bridge.tools.problems import GetDiagnostics
from bridge.tools.temp_files import TempFiles
from bridge.tools.unsaved import UnsavedFiles
from bridge.tools.writing_risk import WritingRisk
from bridge.workspace.disk import require_folder
from bridge.workspace.files import Files
from bridge.workspace.journal import Step

if TYPE_CHECKING:
    from bridge.tools.agents import Agents
    from bridge.tools.commands.commands import Commands
    from bridge.tools.sandbox.sandbox import Sandbox

log = logging.getLogger(__name__)


class Workplace(NamedTuple):
    """Where the tools work, and what they get from the editor."""

    cwd: Path
    files: Files
    deadlines: Deadlines
    get_diagnostics: GetDiagnostics
    get_environment: GetEnvironment
    languages: LanguageHost | None = None


class Tools:
    """The parts for commands are made on first use, so that start-up does not pay for importing them."""

    def __init__(self, place: Workplace, changes: Changes, permissions: Permissions, jobs: Jobs, panel: Panel) -> None:
        self._place = place
        self._changes = changes
        self._permissions = permissions
        self._jobs = jobs
        self._panel = panel
        self._asker, self._writing_risk = Asker(panel, permissions), WritingRisk()
        self._approvals = Approvals(place.cwd, permissions, self._asker, self._writing_risk)
        self._known_text = KnownText(place.cwd)
        self._temp_files = TempFiles(permissions, lambda: self._sandbox)
        cwd, documents, touched = place.cwd, place.files.documents, changes.review.touched
        self._servers = LanguageServers(place.languages, documents, cwd, touched) if place.languages else None
        self._checker = Checker(self._servers, documents, cwd, panel, place.deadlines) if self._servers else None
        self._file_tools = FileTools(
            place.files, cwd, changes, self._approvals, self._temp_files, self._known_text, self._checker
        )
        self._diagnostics = DiagnosticsTool(documents, cwd, place.get_diagnostics, self._servers, touched)
        self._unsaved = UnsavedFiles(place.files, cwd)
        self._environment = Environment(place.get_environment, place.deadlines.environment)
        # The requests of each call that has not ended, by the call's id. The companion keeps ids unique.
        # There can be several: a stopped call sends its result without waiting for the answer to the one before.
        self._serving: dict[str, list[asyncio.Task[None]]] = {}
        # The ids of the user's own commands and of sub-agents, which do not end with a run.
        self._apart_from_the_run: set[str] = set()

    def serve(self, request: channel.Request, reply: channel.Reply) -> None:
        if isinstance(request, channel.AgentRunning):
            self._agents.started_inside_pi(request, reply)
            return
        if isinstance(request, channel.WakeUp):
            reply(self._agents.note_of_stop() if self._has("_agents") else None)
            return
        if isinstance(request, channel.Ready) or (isinstance(request, channel.StartCommand) and request.is_the_users):
            self._apart_from_the_run.add(request.call_id)
        step = self._changes.current_step()
        unanswered = [task for task in self._serving.get(request.call_id, []) if not task.done()]
        self._serving[request.call_id] = [*unanswered, self._panel.tasks.spawn(self._serve(request, step, reply))]

    def follow(self, report: channel.Report) -> None:
        match report:
            case channel.CommandStarted() | channel.CommandOutput():
                self._commands.follow(report)
            case channel.AgentStep():
                self._agents.took_step(report)
            case channel.AgentEnded():
                self._agents.ended_inside_pi(report)
                self.call_ended(report.call_id)
            case channel.CallEnded():
                self.call_ended(report.call_id)

    def call_ended(self, call_id: str) -> None:
        """Stop serving a call, and withdraw its question. This is the only sign that pi has given up on one."""
        for task in self._serving.pop(call_id, []):
            task.cancel()
        self._apart_from_the_run.discard(call_id)
        self._file_tools.call_ended(call_id)
        if self._has("_commands"):
            self._commands.call_ended(call_id)
        if self._has("_agents"):
            self._agents.call_ended(call_id)
        self._changes.call_ended(call_id)

    def run_ended(self) -> None:
        for call_id in self._serving.keys() - self._apart_from_the_run:
            self.call_ended(call_id)
        self._unsaved.run_ended()
        if self._checker:
            self._checker.run_ended()

    async def late_notes(self) -> list[str]:
        """What the language servers have reported too late for the last run."""
        return await self._checker.notes(None) if self._checker else []

    def pi_lost(self) -> None:
        """Its jobs have nobody to read their output any more."""
        for call_id in list(self._serving):
            self.call_ended(call_id)
        self._jobs.kill(lambda job: True)

    def running(self) -> dict[str, str]:
        """The commands and the jobs that can be stopped, by their id."""
        return (self._commands.titles() if self._has("_commands") else {}) | self._jobs.titles()

    async def stop(self, call_id: str) -> None:
        if call_id not in self.running():
            raise BadInput("That command is not running any more.")
        await asyncio.gather(self._commands.stop(call_id), self._jobs.stop(lambda other, _: other == call_id))

    async def stop_agents(self) -> None:
        if self._has("_agents"):
            await self._agents.stop()

    async def stop_jobs(self) -> None:
        await self._jobs.stop(lambda *_: True)

    async def close(self) -> None:
        if self._servers:
            self._servers.release()
        if self._has("_commands"):
            self._commands.close()
        if self._has("_sandbox"):
            await asyncio.to_thread(self._sandbox.close)

    def mention_replaced(self, names: list[str], mentioned: set[str]) -> None:
        """Tell the user that extensions replace these file tools. `mentioned` has those that they know of."""
        if new := [name for name in names if name not in mentioned]:
            mentioned.update(new)
            body = "It works on the disk, not on your buffers, and is approved like any other tool."
            self._panel.notice(f"One of your extensions replaces pi's {' and '.join(new)} tool", body)

    async def _serve(self, request: channel.Request, step: Step, reply: channel.Reply) -> None:
        try:
            await self._changes.wait_until_recorded()
            if not isinstance(request, channel.Result):
                require_folder(self._place.cwd)
            reply(await self._answer(request, step))
        except Refusal as error:
            reply(error=str(error))
        except Exception as error:  # pi would otherwise wait for ever.
            log.exception("Failed to serve a tool")
            reply(error=f"pi-bridge failed: {error!r}")

    async def _answer(self, request: channel.Request, step: Step) -> object:
        match request:
            case channel.IsOpen():
                return await self._file_tools.is_open(request)
            case channel.Read():
                await self._approve_logs(request.call_id, [request.path])
                return await self._file_tools.read(request)
            case channel.Write():
                return await self._file_tools.write(request, step)
            case channel.Found():
                await self._approve_logs(request.call_id, await self._approvals.approve_found(request))
            case channel.Diagnostics():
                return await self._diagnostics.report(request.path)
            case channel.Symbol() | channel.Rename():
                return await self._use_language_server(request, step)
            case channel.BeforeTool():
                return await self._prepare_for(request, step)
            case channel.StartCommand():
                if not request.is_the_users:
                    await self._bring_disk_up_to_date()
                return await self._commands.start(request, step)
            case channel.Result():
                return await self._finish(request)
        return None

    async def _prepare_for(self, request: channel.BeforeTool, step: Step) -> Variables | None:
        """Approve a tool that works on the disk by itself. One that runs commands its own way is told the variables."""
        command, may_write = request.call.command, not request.is_read_only
        if command is None:
            await self._approvals.approve_tool(request)
            await self._temp_files.before_reading(request.call.path)
        else:
            await self._commands.approve(request, command)
            if request.is_routed:  # It asks again when it is about to start.
                return None
        await self._bring_disk_up_to_date()
        if may_write:
            await self._changes.before_command(request.call_id, step, command or request.name)
        if command is not None:
            return await self._environment.changes(request.variables, request.path)
        if may_write:
            self._agents.call_starts(request)
        return None

    async def _use_language_server(self, request: channel.Symbol | channel.Rename, step: Step) -> object:
        from bridge.tools.languages.renaming import RenameTool
        from bridge.tools.languages.symbols import SymbolTool

        assert self._servers and self._checker  # The model is offered these tools only then.
        files, cwd = self._place.files, self._place.cwd
        await self._approvals.approve_read(request.call_id, [request.path])
        if isinstance(request, channel.Symbol):
            return await SymbolTool(self._servers, files, cwd, self._permissions).answer(request)
        return await RenameTool(self._servers, self._checker, files, cwd, self._changes, self._approvals).rename(
            request, step
        )

    async def _finish(self, request: channel.Result) -> channel.Outcome:
        outcome, call = channel.Outcome([]), self._panel.fold.open_calls().get(request.call_id)
        if self._has("_commands"):
            try:
                outcome.notes = await self._commands.finish(request)
            except Refusal as error:
                outcome = channel.Outcome([f"The command ran, but its output has credentials in it. {error}"], True)
        if self._servers and call and call.name in SHELLS:
            self._panel.tasks.spawn(self._servers.refresh())
        if call and not request.is_nested:
            if call.name in (*SHELLS, "grep", "codemode") and (note := await self._unsaved.note()):
                outcome.notes.append(note)
            if self._checker:
                outcome.notes += await self._checker.notes(request.call_id)
        outcome.rows = self._panel.fold.rows_to_store(request.call_id)
        return outcome

    async def _approve_logs(self, call_id: str, names: list[str]) -> None:
        if self._has("_commands"):
            await self._commands.approve_logs(call_id, names)

    async def _bring_disk_up_to_date(self) -> None:
        await self._changes.notice_user_changes()
        await self._place.files.write_unsaved_edits()

    def _has(self, part: str) -> bool:
        return part in vars(self)

    @cached_property
    def _sandbox(self) -> "Sandbox":
        from bridge.tools.sandbox.sandbox import Sandbox

        return Sandbox(self._place.cwd, self._writing_risk, self._known_text)

    @cached_property
    def _agents(self) -> "Agents":
        from bridge.tools.agents import Agents

        return Agents(self._place.cwd, self._jobs, self._changes)

    @cached_property
    def _commands(self) -> "Commands":
        from bridge.tools.commands.approval import CommandApproval, Surroundings
        from bridge.tools.commands.commands import Commands, Parts
        from bridge.tools.commands.containment import Containment
        from bridge.tools.commands.taking_back import TakingBack

        cwd, sandbox, permissions, jobs = self._place.cwd, self._sandbox, self._permissions, self._jobs
        changes, panel = self._changes, self._panel
        around = Surroundings(cwd, sandbox, self._writing_risk, jobs.has_sandboxed, changes.is_under_review)
        approval = CommandApproval(around, permissions, self._asker, panel)
        taking_back = TakingBack(sandbox, permissions, self._asker, self._place.files.documents, changes, panel)
        containment = Containment(cwd, sandbox, taking_back, jobs, panel)
        parts = Parts(
            approval,
            self._approvals,
            permissions,
            self._environment,
            sandbox,
            containment,
            self._known_text,
            jobs,
            self._place.files.left_behind,
        )
        return Commands(cwd, parts, changes, panel, self._place.deadlines)
