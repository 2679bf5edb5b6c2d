"""A conversation's pi process: starting it, letting it go, and starting it again on the same session."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.base.tasks import Tasks
from bridge.conversation.facts import Facts, Problem
from bridge.conversation.handshake import Handshake, restart_buttons
from bridge.conversation.mending import LastTry, retry_when_mended
from bridge.conversation.outbox import Stopped
from bridge.conversation.status import StatusMachine, Trigger
from bridge.conversation.trust import Trust
from bridge.panel.panel import Panel
from bridge.pi import commands, diagnose, replies
from bridge.pi.channel import LANGUAGE_TOOLS, AddTools, Hello
from bridge.pi.events import Event
from bridge.pi.launch import USUAL, Options
from bridge.pi.pool import Pool
from bridge.pi.process import Exited, PiGone, PiProcess


class LaunchSettings(NamedTuple):
    """Where a conversation's pi comes from, and how it is started."""

    cwd: Path
    pool: Pool
    trust: Trust
    has_diagnostics_tool: bool
    has_language_tools: bool = False


class AgentListener(NamedTuple):
    on_event: Callable[[Event, PiProcess], None]
    # The companion is in place on a session. The flag says whether that is in a new process.
    on_hello: Callable[[Hello, bool], None]
    # The process is no more. The text is its report if it exited by itself.
    on_lost: Callable[[str | None], None]


class _NewProcess(NamedTuple):
    process: PiProcess
    # Set for the spare process, which was started on a session of its own.
    switch_to: Path | None = None


class Agent:
    def __init__(
        self,
        setup: LaunchSettings,
        status: StatusMachine,
        panel: Panel,
        session_file: Callable[[], Path | None],
        listener: AgentListener,
    ) -> None:
        # Set from a launch until the process is let go, so also while it is not ready yet.
        self.process: PiProcess | None = None
        self.facts = Facts()
        # The companion's latest.
        self.hello: Hello | None = None
        self._setup = setup
        self._status = status
        self._panel = panel
        self._session_file = session_file
        self._listener = listener
        self.has_extensions = True
        self._tasks = Tasks()
        # The latest start. Everyone who needs the process waits for it, and gets the same outcome.
        self._start: asyncio.Task[PiProcess]
        self._slash_commands: list[replies.SlashCommand] | None = None
        self._last_try = LastTry(0.0, "")
        self._mending: asyncio.Task[None] | None = None

    async def launch(self, *, must_succeed: bool = True) -> None:
        """Start the first process, and return long before it is ready.

        If there is no pi at all, it raises Refusal, or without `must_succeed` leaves that to the chat's state.
        """
        try:
            self._begin_start(await self._new_process())
        except Refusal as error:
            if must_succeed:
                raise
            self.facts.problem = Problem.of(error)
            self._follow_problem()

    async def ready(self) -> PiProcess:
        """The process, started if need be, with its companion in place."""
        if self.process and not self.process.is_alive and self._start.done():
            await self.process.exited()
        if self._status.now.phase == "closed":
            raise Refusal("This chat is closed.")
        if self._status.now.phase == "exited":
            self._begin_start(None)
        start = self._start
        if not start.done():
            await asyncio.wait([start])
        if start.cancelled():
            raise Stopped("Stopped while pi was starting. Nothing was sent.")
        return start.result()

    async def ready_with_model(self) -> PiProcess:
        """Like `ready`, but raises SetupProblem if pi has no model that it can use."""
        if not self.facts.model and self._status.now.phase not in ("exited", "starting"):
            self.release()  # The user may have logged in since it started.
        process = await self.ready()
        if not self.facts.model:
            raise diagnose.no_login()
        return process

    async def restart(self, *, has_extensions: bool = True) -> None:
        self.has_extensions = has_extensions
        self.release()
        await self.ready()

    def release(self, report: str | None = None) -> None:
        """Let the process go, or give up starting it. `report` is the cause if it has exited by itself."""
        if self._status.now.phase in ("exited", "closed"):
            return
        if self._start is not asyncio.current_task():
            self._start.cancel()
        if self.process:
            self._setup.pool.retire(self.process)
            self.process = None
        self._listener.on_lost(report)
        self._status.fire(Trigger.PI_GONE)

    async def refresh_facts(self) -> None:
        if self.process:
            await self.facts.refresh(self.process)
            self._follow_problem()
            self._panel.changed()

    async def slash_commands(self) -> list[replies.SlashCommand]:
        """pi's extension commands, prompt templates and skills."""
        if self._slash_commands is None:
            data = await (await self.ready()).request(commands.GetCommands())
            self._slash_commands = replies.read(replies.without_companion(data), replies.SlashCommands).commands
        return self._slash_commands

    def _follow_problem(self) -> None:
        """Watch the set-up for as long as pi cannot work, and then take away what was said about that."""
        pool = self._setup.pool
        if not self.facts.problem:
            self._panel.remove_problems()
        elif not self._mending or self._mending.done():
            self._mending = self._panel.tasks.spawn(
                retry_when_mended(
                    pool.launcher.command,
                    self._last_try_if_at_rest,
                    lambda: self.facts.problem is not None,
                    lambda: self.restart(has_extensions=self.has_extensions),
                    pool.deadlines.setup_poll,
                )
            )

    def _last_try_if_at_rest(self) -> LastTry | None:
        is_in_use = self._panel.questions.open or (self.process and self.process.has_requests)
        return None if is_in_use or self._status.now.activity else self._last_try

    def _begin_start(self, launched: _NewProcess | None) -> None:
        self._status.fire(Trigger.PI_LAUNCHED)
        self._start = self._tasks.spawn(self._start_or_report(launched))

    async def _new_process(self) -> _NewProcess:
        """Take the spare process if it is as good as a new one, or else launch one."""
        cwd, pool, trust, *_ = self._setup
        options = Options(is_trusted=trust.is_trusted_once(cwd), has_extensions=self.has_extensions)
        began = time.time()
        spare = await pool.take_spare(cwd) if options == USUAL else None
        try:
            self.process = spare or pool.launch(cwd, options._replace(session=self._session_file()))
        except Refusal as error:
            self._last_try = LastTry(began, str(error))
            raise
        self._last_try = LastTry(began, self.process.program, self.process.node)
        return _NewProcess(self.process, self._session_file() if spare else None)

    async def _start_or_report(self, launched: _NewProcess | None) -> PiProcess:
        try:
            process, hello = await self._start_process(launched)
        except Refusal as error:
            self.facts.problem = Problem.of(error)
            self.release()
            self._panel.report_failed_start(error, restart_buttons(self._panel.links))
            self._follow_problem()
            raise
        self._panel.remove_problems()
        process.listen(lambda event: self._on_event(event, process))
        self._on_hello(hello, is_new_process=True)
        self._status.fire(Trigger.PI_READY)
        return process

    async def _start_process(self, launched: _NewProcess | None, *, is_retry: bool = False) -> tuple[PiProcess, Hello]:
        cwd, pool, trust, has_diagnostics_tool, has_language_tools = self._setup
        process, switch_to = launched or await self._new_process()
        handshake = Handshake(process, self._panel, self._listener.on_event)
        first = [] if self._session_file() else self.facts.commands_to_restore()
        hello, state = await handshake.complete(switch_to, first, pool.deadlines.slow_start)
        self.facts.take_state(state)
        if not is_retry and await trust.must_restart(cwd, self._panel, process, hello):
            self.release()
            self._status.fire(Trigger.PI_LAUNCHED)
            return await self._start_process(None, is_retry=True)
        tools = [*(["diagnostics"] if has_diagnostics_tool else []), *(LANGUAGE_TOOLS if has_language_tools else [])]
        if tools:
            await process.command_companion(AddTools(tools))
        if not process.is_alive:
            raise PiGone("pi exited as soon as it had started.")
        return process, hello

    def _on_event(self, event: Event, process: PiProcess) -> None:
        if isinstance(event, Hello):
            self._on_hello(event, is_new_process=False)
        elif isinstance(event, Exited):
            self.release(event.report)
        else:
            self._listener.on_event(event, process)

    def _on_hello(self, hello: Hello, *, is_new_process: bool) -> None:
        self._slash_commands = None
        self.hello = hello
        self._listener.on_hello(hello, is_new_process)
        self._panel.tasks.spawn(self.refresh_facts())
