"""One chat: its parts, the routing of pi's events to them, and the state that they add up to."""

import os
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from attrs import evolve

from bridge.base.errors import Refusal
from bridge.base.tasks import Tasks
from bridge.chat import context
from bridge.chat.agent import Agent
from bridge.chat.approvals import Approvals
from bridge.chat.drafts import Draft, joined
from bridge.chat.extension_ui import ExtensionUi
from bridge.chat.feed import Feed
from bridge.chat.history import History
from bridge.chat.outputs import Outputs
from bridge.chat.prompts import Prompts
from bridge.chat.questions import Questions
from bridge.chat.review import Review
from bridge.chat.runs import Runs
from bridge.chat.session import Session
from bridge.chat.state import TRANSITIONS, ChatState, Offer, Phase, Trigger
from bridge.chat.stopping import Stopping
from bridge.chat.tools import Tools
from bridge.pi import channel, events
from bridge.pi.messages import Role
from bridge.pi.process import TOO_LARGE, PiProcess
from bridge.transcript import attachments
from bridge.transcript.blocks import Action
from bridge.transcript.fold import Fold
from bridge.transcript.transcript import Transcript

if TYPE_CHECKING:
    from bridge.chat.chats import Chats

SCHEME = "pi-bridge"
COMPOSER_SCHEME = "pi-composer"
_PHASE_ACTIVITIES: dict[Phase, str] = {
    "starting": "Starting pi",
    "compacting": "Compacting",
    "stopping": "Stopping",
}


class Chat:
    def __init__(self, shared: "Chats", cwd: Path) -> None:
        self.id = os.urandom(4).hex()
        self.cwd = cwd
        self.transcript_uri = self.uri_for("transcript", 0, "pi-chat.md")
        self.composer_uri = f"{COMPOSER_SCHEME}:///{self.id}"
        self.phase: Phase = "exited"
        self.shared = shared
        self.editor = shared.editor
        self.files = shared.files
        self.tasks = Tasks(self.report)
        self.feed = Feed(self)
        self.transcript = Transcript(self.feed.touch)
        self.fold = Fold(self.transcript, self)
        self.history = History(self)
        self.outputs = Outputs()
        self.session = Session(self)
        self.agent = Agent(self)
        self.runs = Runs(self)
        self.stopping = Stopping(self)
        self.prompts = Prompts(self)
        self.questions = Questions(self)
        self.extension_ui = ExtensionUi(self)
        self.approvals = Approvals(self)
        self.tools = Tools(self)
        self.review = Review(self)
        self._offer: Offer | None = None
        self._offers = 0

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
            composer=self._offer,
            anchors=[now for anchor in run.anchors if (now := anchor.now)] if run else [],
            undo=self.review.undo,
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
            case channel.Request():
                self.tools.serve(event, process)
            case events.ToolEnd():
                self.tools.call_ended(event.tool_call_id)
            case events.UiRequest():
                self.extension_ui.handle(event, process)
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
        self.fold.settle("failed" if report else "cancelled")
        if report:
            self.fold.notice("pi has exited. The next prompt starts it again.", report, "failed")
        self.runs.lost_pi(report)
        self.extension_ui.clear()
        self.session.note_exit()

    def transcript_replaced(self) -> None:
        for question in self.questions.open:
            self.transcript.put(question)

    def offer(self, draft: Draft) -> None:
        """Put a draft in the composer."""
        if not (draft.message or draft.context or draft.images):
            return
        if self._offer and not self.feed.has_sent(self._offer):
            draft = joined([self._offer.draft, draft])
        self._offers += 1
        self._offer = Offer(self._offers, draft, [context.label_of(item, self.cwd) for item in draft.context])
        self.feed.touch()

    def offer_attachments(self, draft: Draft) -> None:
        """For a draft whose text has gone elsewhere."""
        self.offer(Draft("", draft.context, draft.images))

    def forget_offer(self) -> None:
        """Its images would otherwise go out again with every change of state."""
        if self._offer and self.feed.has_sent(self._offer):
            self._offer = None

    def report(self, error: Refusal) -> None:
        """Show a refusal that no request is waiting for."""
        if not (self.agent.problem and self.phase == "exited"):  # A failed start has shown its own.
            self.fold.notice("That did not work", str(error), "failed")

    def note_prompt(self, text: str) -> None:
        self.session.first_message = self.session.first_message or attachments.gist(text, self.cwd)
        self.feed.touch()

    def action(self, title: str, message: str) -> Action:
        return Action(title, "pi.send", [{"chat": self.id, "message": message}])

    def prompt_actions(self, block_id: str) -> list[Action]:
        rewind, fork = self.action("Rewind", f"/rewind {block_id}"), self.action("Fork", f"/fork {block_id}")
        return [evolve(rewind, kind="rewind"), evolve(fork, kind="fork")]

    def keep_output(self, text: str, file: str | None) -> str | None:
        number = self.outputs.keep(text, file)
        return None if number is None else self.uri_for("output", number, "output.txt")

    def uri_for(self, kind: str, number: int, name: str) -> str:
        """`name` is only for editors to show, and to choose a language by."""
        return f"{SCHEME}:/{self.id}/{kind}/{number}/{quote(os.fsencode(name))}"

    async def close(self) -> None:
        self.move("close")
        self.agent.release()
        await self.stopping.ended()
        await self.tools.finished()
        self.feed.close()
        self.editor.chat_closed(self)
        self.tasks.cancel()
        self.outputs.close()
