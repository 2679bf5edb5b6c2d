"""One conversation with pi: the parts of this layer put together, and what each of pi's events means to them."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bridge.conversation.access import ProcessAccess
from bridge.conversation.agent import Agent, AgentListener, LaunchSettings
from bridge.conversation.events import (
    ConversationEvent,
    PiLost,
    RunEnded,
    RunStarted,
    StopRequested,
    ToolCallBegan,
    ToolEnded,
    ToolReported,
    ToolRequested,
    ToolsReplaced,
)
from bridge.conversation.other_writers import OtherWriters
from bridge.conversation.outbox import Outbox, Ticket
from bridge.conversation.pi_commands import PiCommands
from bridge.conversation.prompts import NoteSource, Prompts
from bridge.conversation.queue import PiQueue, QueuedDraft
from bridge.conversation.run import PromptResult, Run
from bridge.conversation.session import Session
from bridge.conversation.session_switch import SessionSwitch
from bridge.conversation.status import ConversationStatus, StatusMachine, Trigger
from bridge.conversation.stopping import Stopping
from bridge.panel.drafts import Draft, joined
from bridge.panel.extension_ui import TERMINAL_SCREEN
from bridge.panel.panel import Panel
from bridge.pi import channel, events
from bridge.pi.messages import Role
from bridge.pi.process import TOO_LARGE, PiProcess


class Conversation:
    def __init__(
        self,
        setup: LaunchSettings,
        panel: Panel,
        notes: NoteSource,
        is_open_elsewhere: Callable[[Path], bool],
        emit: Callable[[ConversationEvent], None],
    ) -> None:
        self._setup = setup
        self._panel = panel
        self._emit = emit
        self._status = status = StatusMachine(self._on_status_change)
        self._queue = PiQueue(setup.cwd)
        self.outbox = Outbox()
        listener = AgentListener(self._on_event, self._on_hello, self._on_pi_lost)
        self.agent = Agent(setup, status, panel, lambda: self.session.stored_file, listener)
        self.facts = self.agent.facts
        self.session: Session = Session(setup.cwd, panel, self.facts, self.agent.ready, emit)
        self._other_writers = OtherWriters(self.session, panel)
        access = ProcessAccess(status, self.outbox, self.agent, self.session, self._other_writers)
        seconds, on_stop = setup.pool.deadlines.stop, partial(emit, StopRequested())
        self.stopping = Stopping(status, self.outbox, self._queue, self.agent, panel, seconds, on_stop)
        self.prompts = Prompts(status, self.outbox, access, self._queue, panel, notes, self._begin_run)
        switch = SessionSwitch(setup.cwd, access, self.stopping, self._has_work, is_open_elsewhere)
        self.commands = PiCommands(status, self.outbox, access, self.agent, switch, panel)

    @property
    def status(self) -> ConversationStatus:
        return self._status.now

    @property
    def queued(self) -> list[QueuedDraft]:
        """The messages that were accepted and have not reached the model: those in pi's queue, then those held."""
        return self._queue.messages + self.outbox.held

    @property
    def undelivered(self) -> list[Draft]:
        """All that was accepted and is not in the session yet, so that it would be lost with the server."""
        run = self.status.run
        return [*([run.unstored_draft] if run and run.unstored_draft else []), *(one.draft for one in self.queued)]

    async def follow_session_file(self) -> None:
        """Show what another pi has added to the session, if this one is at rest."""

        async def reload(ticket: Ticket) -> None:
            await self.outbox.wait(ticket)
            if self.status.phase == "exited":
                await self.session.read_again()
            elif self.status.phase == "idle":
                await self._other_writers.reload_if_extended(await self.agent.ready())

        await self.outbox.run(reload)

    async def take_queue(self) -> list[QueuedDraft]:
        """Take every queued message back, and leave the run as it is."""
        taken = await self._queue.take_from_pi(await self.agent.ready()) + self.outbox.held
        self.outbox.take_held()
        self._panel.changed()
        return taken

    async def ask_for_trust(self) -> None:
        """Ask again whether the project is trusted, and start pi anew so that the answer holds."""
        self.status.require_not_working("change trust")
        if await self._setup.trust.ask(self._setup.cwd, self._panel, await self.agent.ready()):
            await self.agent.restart()

    async def ask_for_trust_if_new(self) -> None:
        """After a reload, the project may have resources of its own that it did not have when pi started."""
        process, hello = await self.agent.ready(), self.agent.hello
        if hello and await self._setup.trust.must_restart(self._setup.cwd, self._panel, process, hello):
            await self.agent.restart()

    async def close(self) -> None:
        self.agent.release()
        self.outbox.stop_all()
        self._status.fire(Trigger.CLOSED)
        await self.stopping.wait()
        await self._panel.asides.wait_until_stored()

    def _has_work(self) -> bool:
        return self.status.is_working or bool(self.queued)

    def _on_status_change(self) -> None:
        if process := self.agent.process:
            may_run_commands = self.status.run or self.status.shells
            process.busy_since = (process.busy_since or time.time()) if may_run_commands else None
        self.outbox.recheck()
        self._panel.changed()

    def _on_event(self, event: events.Event, process: PiProcess) -> None:
        self._panel.fold.event(event)
        if run := self.status.run:
            run.follow(event)
        match event:
            case events.MessageUpdate():  # By far the most frequent, so it comes first.
                if event.assistant_message_event.type == events.DeltaType.CALL_START:
                    self._emit(ToolCallBegan())
            case events.AgentStart():
                self._begin_run()
            case events.AgentSettled() if run:
                self._panel.fold.end_unfinished_blocks("cancelled")
                self._end_run(run, run.result(aborted=event.aborted))
            case events.CompactionStart():
                self._status.fire(Trigger.COMPACTION_STARTED)
            case events.CompactionEnd():
                self._status.fire(Trigger.COMPACTION_ENDED)
                self._panel.tasks.spawn(self.agent.refresh_facts())
            case events.QueueUpdate():
                self._queue.follow(event)
            case events.MessageEnd() if event.message.role == Role.USER:
                self.session.note_prompt(event.message.text)
            case channel.Request():
                self._emit(ToolRequested(event, partial(process.reply, event)))
            case channel.Report():
                self._emit(ToolReported(event))
            case events.ToolEnd():
                self._emit(ToolEnded(event.tool_call_id))
            case events.UiRequest():
                self._panel.extension_ui.handle(event, process.answer)
            case channel.AbortableDialog():
                self._panel.extension_ui.expect_abortable(event.key)
            case channel.DialogAborted():
                self._panel.extension_ui.abort(event.key)
            case channel.WidgetFailed():
                self._panel.extension_ui.widget_failed(event.key, event.error)
            case channel.TerminalScreen():
                self._panel.notice(*TERMINAL_SCREEN)
            case channel.ToolReplaced():
                self._emit(ToolsReplaced([event.name]))
            case events.NameChanged():
                self.facts.session_name = event.name
            case events.ThinkingLevelChanged():
                self.facts.thinking_level = event.level
            case events.TurnEnd() | channel.ModelChanged():
                self._panel.tasks.spawn(self.agent.refresh_facts())
            case events.TooLarge():
                self._panel.lasting_notice(TOO_LARGE, status="failed")
        self._panel.changed()

    def _on_hello(self, hello: channel.Hello, is_new_process: bool) -> None:
        if not is_new_process and hello.session_id != self.session.id:  # pi has dropped its queue without a word.
            self._panel.composer.add(joined(self._queue.take_lost() + self.outbox.take_held()))
            self.facts.is_chosen = False
        if hello.has_loaded_extensions and not is_new_process:
            self._panel.extension_ui.clear()
        self.session.follow(hello, is_new_process=is_new_process)
        self._other_writers.reset(hello.leaf)
        if hello.replaced_tools:
            self._emit(ToolsReplaced(hello.replaced_tools))

    def _on_pi_lost(self, report: str | None) -> None:
        """Close all that the process left open, and give back what it never stored. `report` is why it exited."""
        self._panel.questions.withdraw_all()
        self._panel.extension_ui.clear()
        self._panel.fold.end_unfinished_blocks("failed" if report else "cancelled")
        run = self.status.run
        if report:
            can_go_on = run is not None and not run.unstored_draft
            buttons = [self._panel.links.retry_button] if can_go_on else []
            self._panel.lasting_notice("pi has exited. The next prompt starts it again.", report, "failed", buttons)
        unstored = [run.unstored_draft] if run and run.unstored_draft else []
        self._panel.composer.add(joined(unstored + self._queue.take_lost() + self.outbox.take_held()))
        if run:
            self._end_run(run, PromptResult("failed", error=report) if report else PromptResult("aborted"))
        self.session.note_pi_gone()
        self._emit(PiLost())

    def _begin_run(self) -> Run:
        """The run, begun now unless it has been: pi's answer to a prompt and its own event both announce it."""
        if run := self.status.run:
            return run
        run = Run(self._setup.cwd)
        self._status.fire(Trigger.RUN_STARTED, run)
        self._emit(RunStarted())
        return run

    def _end_run(self, run: Run, result: PromptResult) -> None:
        self._status.fire(Trigger.RUN_ENDED)
        self._emit(RunEnded(pi_is_alive=self.agent.process is not None, outcome=result.outcome))
        run.ended.set_result(result)
