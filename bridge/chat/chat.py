"""One chat: its parts, the routing of pi's events to them, and the state that they add up to."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.changes.changes import Changes
from bridge.changes.undo import UndoResult
from bridge.chat.agent import Agent
from bridge.chat.feed import Feed
from bridge.chat.prompts import Prompts
from bridge.chat.runs import Runs
from bridge.chat.session import Session
from bridge.chat.state import TRANSITIONS, ChatState, Phase, Trigger
from bridge.chat.stopping import Stopping
from bridge.panel.panel import Panel
from bridge.pi import channel, events
from bridge.pi.messages import Role
from bridge.pi.process import TOO_LARGE, PiProcess
from bridge.tools.approvals import Approvals
from bridge.tools.tools import Tools
from bridge.transcript import attachments
from bridge.transcript.blocks import Block

if TYPE_CHECKING:
    from bridge.chat.chats import Chats

_PHASE_ACTIVITIES: dict[Phase, str] = {
    "starting": "Starting pi",
    "compacting": "Compacting",
    "stopping": "Stopping",
}


class Chat:
    def __init__(self, shared: "Chats", cwd: Path) -> None:
        self.id = os.urandom(4).hex()
        self.cwd = cwd
        self.phase: Phase = "exited"
        self.shared = shared
        self.editor = shared.editor
        self.files = shared.files
        self.feed = Feed(self)
        self.panel = panel = Panel(self.id, cwd, self._show_dialog, self.editor.notify, self.feed.touch)
        self.tasks, self.transcript, self.fold, self.history = panel.tasks, panel.transcript, panel.fold, panel.history
        self.outputs, self.questions, self.extension_ui = panel.outputs, panel.questions, panel.extension_ui
        self.transcript_uri, self.composer_uri = panel.links.transcript_uri, panel.links.composer_uri
        self.session = Session(self)
        self.agent = Agent(self)
        self.runs = Runs(self)
        self.stopping = Stopping(self)
        self.prompts = Prompts(self)
        self.approvals = Approvals(cwd, panel, lambda: shared.settings.approval, lambda: shared.roots)
        self.changes = Changes(self.files, cwd, panel, lambda *files: self.editor.review_changed(self, *files))
        self.review = self.changes.review
        self.tools = Tools(self.files, cwd, self.changes, self.approvals, panel, self.editor.diagnostics)

    def state(self) -> ChatState:
        run, ui, questions = self.runs.current, self.extension_ui, len(self.questions.open)
        activity = "Waiting for you" if questions else _PHASE_ACTIVITIES.get(self.phase) or self.runs.activity
        return ChatState(
            phase=self.phase,
            title=self.session.name or ui.title or self.session.first_message or "New chat",
            cwd=str(self.cwd),
            approval=self.approvals.level,
            activity=None if self.phase == "closed" else activity,
            questions=questions,
            needs_answer=questions > 0,
            review=self.review.totals,
            session_file=str(self.session.file) if self.session.file else None,
            model=self.agent.model,
            thinking_level=self.agent.thinking_level,
            usage=self.agent.usage,
            queue=self.runs.queue.shown,
            statuses=list(ui.statuses.values()),
            widgets=list(ui.widgets.values()),
            composer=self.panel.composer.latest,
            anchors=[now for anchor in run.anchors if (now := anchor.now)] if run else [],
            undo="undo" if self.changes.next_undo else None,
            next_undo=self.changes.next_undo,
            next_redo=self.changes.next_redo,
            problem=self.agent.problem,
        )

    def move(self, trigger: Trigger) -> None:
        self.phase = TRANSITIONS[self.phase].get(trigger, self.phase)
        self.feed.touch()

    def on_event(self, event: events.Event, process: PiProcess) -> None:
        self.fold.event(event)
        self.runs.on_event(event, process)
        match event:
            case events.MessageEnd() if event.message.role == Role.USER:
                self.note_prompt(event.message.text)
            case events.MessageUpdate():
                self.changes.prepare_for_commands()
            case channel.Request():
                self.tools.serve(event, functools.partial(process.reply, event))
            case events.ToolEnd():
                self.tools.call_ended(event.tool_call_id)
            case events.UiRequest():
                self.extension_ui.handle(event, process.answer)
            case events.NameChanged():
                self.session.name = event.name
            case events.ThinkingLevelChanged():
                self.agent.thinking_level = event.level
            case channel.ModelChanged():
                self.tasks.spawn(self.agent.refresh())
            case events.TooLarge():
                self.fold.notice(TOO_LARGE, status="failed")
        self.feed.touch()

    def lost_pi(self, report: str | None) -> None:
        """`report` is the cause, if pi was not let go on purpose."""
        self.move("exit")
        self.questions.withdraw_all()
        self.fold.end_open_blocks("failed" if report else "cancelled")
        if report:
            self.fold.notice("pi has exited. The next prompt starts it again.", report, "failed")
        self.runs.lost_pi(report)
        self.extension_ui.clear()
        self.session.note_exit()

    def note_prompt(self, text: str) -> None:
        self.session.first_message = self.session.first_message or attachments.gist(text, self.cwd)
        self.feed.touch()

    async def _show_dialog(self, question: Block) -> str | None:
        self.feed.flush()  # The block goes out before the dialog that names it.
        return await self.editor.ask(self, question)

    def note_takeover(self, names: list[str]) -> None:
        if new := [name for name in names if name not in self.shared.taken_over]:
            self.shared.taken_over.update(new)
            body = "It works on the disk, not on your buffers, and is approved like any other tool."
            self.fold.notice(f"One of your extensions replaces pi's {' and '.join(new)} tool", body)

    async def undo(self, step: str | None = None) -> UndoResult:
        self.runs.require_idle("undo")
        return await self.changes.undo("undo", step)

    async def redo(self, step: str | None = None) -> UndoResult:
        self.runs.require_idle("redo")
        return await self.changes.undo("redo", step)

    async def close(self) -> None:
        self.move("close")
        self.agent.release()
        await self.stopping.ended()
        await self.changes.wait_until_listed()
        self.changes.close()
        self.feed.close()
        self.editor.chat_closed(self)
        self.panel.close()
