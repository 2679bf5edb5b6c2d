"""A command from its approval to its end. The companion asks here before it starts one, and again with its output."""

import asyncio
import base64
import contextlib
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bridge.base.deadlines import Deadlines
from bridge.base.errors import Refusal
from bridge.base.system import HAS_SESSIONS
from bridge.changes.changes import Changes
from bridge.changes.credentials import is_name_of_credentials, with_credentials
from bridge.panel.panel import Panel
from bridge.pi import channel
from bridge.tools.approvals import Approvals
from bridge.tools.commands import jobs, notes
from bridge.tools.commands.approval import CommandApproval, Verdict
from bridge.tools.commands.assessment import assess
from bridge.tools.commands.containment import Containment
from bridge.tools.commands.environment import Environment, known_values
from bridge.tools.commands.jobs import Job, Jobs
from bridge.tools.commands.processes import CALL_VARIABLE, Processes
from bridge.tools.commands.secrets import Secrets, secret_variables
from bridge.tools.known_text import KnownText
from bridge.tools.permissions import Permissions
from bridge.tools.sandbox.namespaces import COMMAND_VARIABLE
from bridge.tools.sandbox.sandbox import Needs, Sandbox
from bridge.workspace import disk, uris
from bridge.workspace.journal import Step
from bridge.workspace.left_behind import LeftBehind

# How pi ends the output of a command that it has stopped.
_CUT_SHORT = re.compile(r"Command (?:aborted|timed out after \S+ seconds.*)\Z")

# A search prints the name of a file before each line that it has found in it.
_NAME_OF_FOUND = re.compile(r"^([^:\n]{1,300}):.", re.MULTILINE)
_MOST_NAMES_OF_FOUND = 500


class Parts(NamedTuple):
    approval: CommandApproval
    approvals: Approvals
    permissions: Permissions
    environment: Environment
    sandbox: Sandbox
    containment: Containment
    known_text: KnownText
    jobs: Jobs
    left_behind: LeftBehind


@dataclass
class _Started:
    command: str
    processes: Processes
    # None for a command of the user's own.
    verdict: Verdict | None
    # Where the companion writes what a job of it prints.
    log: Path
    silence: asyncio.TimerHandle | None = None
    was_stopped: bool = False

    @property
    def is_sandboxed(self) -> bool:
        return self.verdict is not None and self.verdict.is_sandboxed


class Commands:
    def __init__(self, cwd: Path, parts: Parts, changes: Changes, panel: Panel, deadlines: Deadlines) -> None:
        self._cwd = cwd
        self._parts = parts
        self._sandbox, self._containment, self._jobs = parts.sandbox, parts.containment, parts.jobs
        self._changes = changes
        self._panel = panel
        self._deadlines = deadlines
        self._secrets = Secrets(parts.known_text)
        # By the id of the call.
        self._verdicts: dict[str, Verdict] = {}
        self._started: dict[str, _Started] = {}
        self._logs: Path | None = None

    def titles(self) -> dict[str, str]:
        """The commands that are running, by the id of their call."""
        return {call_id: started.command for call_id, started in self._started.items()}

    async def approve(self, request: channel.BeforeTool, command: str) -> Verdict:
        verdict = self._verdicts[request.call_id] = await self._parts.approval.approve(request, command)
        if verdict.mark:
            self._panel.fold.mark_call(request.call_id, verdict.mark)
        if not verdict.is_sandboxed and self._sandbox.temp and self._parts.permissions.level == "auto":
            self._panel.fold.mark_call(request.call_id, "outside")
        return verdict

    async def start(self, request: channel.StartCommand, step: Step) -> channel.HowToStart:
        """Take the snapshot, and say how to start the command."""
        call_id, verdict = request.call_id, self._verdicts.get(request.call_id)
        if request.is_the_users:
            self._panel.fold.adopt_shell(call_id, request.command)
        elif not verdict or verdict.command != request.command:
            raise Refusal("Not run, because it was changed after it had been approved.")
        variables = await self._parts.environment.changes(request.variables, request.path) | {CALL_VARIABLE: call_id}
        how = channel.HowToStart(variables, str(self._log_for(call_id)))
        processes = Processes(call_id, self._sandbox.holds if verdict and verdict.is_sandboxed else None)
        if verdict:
            await self._prepare(request, verdict, step, how)
        elif self._sandbox.temp:
            named = (await asyncio.to_thread(assess, request.command, self._cwd)).named
            await self._containment.starts_outside(call_id, request.command, named, is_pis=False)
        self._started[call_id] = _Started(request.command, processes, verdict, Path(how.log))
        self._expect_output(call_id)
        return how

    def follow(self, event: channel.CommandStarted | channel.CommandOutput) -> None:
        started = self._started.get(event.call_id)
        if isinstance(event, channel.CommandStarted):
            if started:
                started.processes.add(event.pid)
        elif started:
            self._panel.fold.show_call_output(event.call_id, event.text)
            self._expect_output(event.call_id)
        else:
            self._jobs.show_output(event.call_id, event.text)

    async def finish(self, request: channel.Result) -> list[str]:
        """Returns notes for the model. Raises Refusal if it is not to get the output."""
        call_id, output = request.call_id, request.text
        started, verdict = self._started.get(call_id), self._verdicts.get(call_id)
        told: list[str | None] = []
        if started and not HAS_SESSIONS and request.is_error and _CUT_SHORT.search(output):
            started.processes.kill()  # There is no group to signal, and `taskkill` misses orphans.
        if started:
            told += [notes.STOPPED if started.was_stopped else None, self._end(call_id)]
        if started and verdict and verdict.is_sandboxed:
            has_failed, only_reads = request.is_error and not started.was_stopped, verdict.assessment.only_reads
            told += [notes.on_sandbox(output, has_failed=has_failed, only_reads=only_reads)]
        if started:
            told += await self._containment.finish(call_id, has_job=self._jobs.get(call_id) is not None)
        if verdict and verdict.checks_output:
            shown = await asyncio.to_thread(self._credentials_in, output, verdict)
            await self._parts.approvals.approve_credentials(call_id, shown)
        return list(filter(None, told))

    def call_ended(self, call_id: str) -> None:
        """Usually `finish` has come before, but not if pi was lost."""
        if started := self._started.get(call_id):
            started.processes.kill()
            self._end(call_id)
        self._containment.call_ended(call_id)
        self._verdicts.pop(call_id, None)

    async def stop(self, call_id: str) -> None:
        """End one command, and leave the run as it is."""
        if started := self._started.get(call_id):
            started.was_stopped = True
            await jobs.stop(started.processes, self._deadlines)

    async def approve_logs(self, call_id: str, names: list[str]) -> None:
        """A job's output is checked as a command's is, when a file tool reads it."""
        paths = {uris.resolve(name, self._cwd) for name in names}
        for log in [path for path in paths if path.parent == self._logs]:
            output = (await asyncio.to_thread(disk.read, log)).data or b""
            nearby = await asyncio.to_thread(self._sandbox.credentials, [])
            shown = await asyncio.to_thread(self._secrets.shown_in, output.decode(errors="replace"), nearby)
            await self._parts.approvals.approve_credentials(call_id, shown)

    def close(self) -> None:
        if self._logs:
            shutil.rmtree(self._logs, ignore_errors=True)

    def _may_write(self, request: channel.StartCommand, verdict: Verdict) -> bool:
        """Whether it has to be watched for changes to files, which costs a snapshot."""
        if verdict.is_sandboxed and self._parts.permissions.level == "plan":
            return False
        return not (verdict.assessment.only_reads and request.shell.runs_text_as_it_is)

    async def _prepare(
        self, request: channel.StartCommand, verdict: Verdict, step: Step, how: channel.HowToStart
    ) -> None:
        call_id, may_write, named = request.call_id, self._may_write(request, verdict), verdict.assessment.named
        if any(is_name_of_credentials(os.path.basename(name)) for name in verdict.assessment.written):
            self._parts.known_text.add(request.command)
        for name in [*verdict.assessment.written, *verdict.assessment.removed] if may_write else []:
            await self._parts.left_behind.wait_for(uris.resolve(name, self._cwd))
        if verdict.is_sandboxed:
            named = await self._containment.prepare(call_id, request.command, named, may_write=may_write)
        else:
            await self._containment.starts_outside(call_id, request.command, named, is_pis=True)
        if may_write:
            await self._changes.before_command(call_id, step, request.command)
        values = known_values(request.variables, how.variables)
        if verdict.is_unasked:
            how.variables |= dict.fromkeys(await asyncio.to_thread(secret_variables, values))
        if not verdict.is_sandboxed:
            return
        try:
            uncovered = await self._changes.not_covered() if may_write else None
            search_path = (how.variables.get("PATH") or request.path).split(os.pathsep)
            needs = Needs(named, search_path, self._parts.permissions.denied(), uncovered)
            entrance = await self._containment.entrance(call_id, needs, self._parts.permissions.roots)
        except Refusal as error:
            raise Refusal(f"Not run. {error} Call it again with outsideSandbox, and the user is asked.") from error
        how.variables |= entrance.variables
        options = base64.b64encode(b"".join(os.fsencode(option) + b"\0" for option in entrance.options)).decode()
        how.wrapper = channel.Wrapper(entrance.wrapper, options, COMMAND_VARIABLE)

    def _end(self, call_id: str) -> str | None:
        """The shell has exited. If it has left a job, returns a note on that."""
        started = self._started.pop(call_id)
        self._stop_expecting_output(call_id, started)
        self._panel.fold.set_call_actions(call_id, [])
        if started.was_stopped or not started.processes.alive():
            return None
        with contextlib.suppress(OSError):
            started.log.touch()
        job = Job(started.command, started.processes, started.is_sandboxed, is_watched=started.verdict is not None)

        def on_end() -> None:
            self._containment.job_ended(call_id)
            self._changes.jobs_changed()

        self._jobs.add(call_id, job, self._containment.look_at_jobs, on_end)
        return notes.on_job(str(started.log), is_sandboxed=job.is_sandboxed)

    def _expect_output(self, call_id: str) -> None:
        started, fold = self._started[call_id], self._panel.fold

        def say_it_is_silent() -> None:
            fold.mark_call(call_id, self._silent_mark)
            fold.set_call_actions(call_id, [self._panel.links.button("Stop this command", f"/jobs {call_id}")])

        self._stop_expecting_output(call_id, started)
        started.silence = asyncio.get_running_loop().call_later(self._deadlines.silence, say_it_is_silent)

    def _stop_expecting_output(self, call_id: str, started: _Started) -> None:
        if started.silence:
            started.silence.cancel()
            self._panel.fold.unmark_call(call_id, self._silent_mark)

    @property
    def _silent_mark(self) -> str:
        return f"silent for over {self._deadlines.silence:g} s"

    def _log_for(self, call_id: str) -> Path:
        """It is in the real temp folder, where no command in the sandbox can put a link in its place."""
        try:
            self._logs = self._logs or Path(tempfile.mkdtemp(prefix="pi-jobs-")).resolve()
        except OSError:
            return Path(os.devnull)
        return self._logs / f"{os.urandom(4).hex()}.log"

    def _credentials_in(self, output: str, verdict: Verdict) -> list[Path]:
        """The files with credentials that an output has something of."""
        if verdict.is_sandboxed:
            return self._secrets.shown_in(output, self._sandbox.hidden_lately())
        shown = self._secrets.shown_in(output, self._sandbox.credentials(verdict.assessment.named))
        folders = {call.folder for call in verdict.assessment.outline.calls}
        names = list(dict.fromkeys(_NAME_OF_FOUND.findall(output)))[:_MOST_NAMES_OF_FOUND]
        files = filter(os.path.isfile, (os.path.join(folder, name) for folder in folders for name in names))
        return shown + with_credentials(files, self._cwd)
