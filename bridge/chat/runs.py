"""A chat's runs: following each from start to end, and taking turns at sending to pi."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, Literal

from attrs import Factory, define, frozen

from bridge.base.errors import Refusal
from bridge.chat.anchors import LiveAnchor
from bridge.chat.queue import Queue
from bridge.panel.drafts import Draft, joined
from bridge.pi import commands, events, replies
from bridge.pi.messages import Message, Role, StopReason
from bridge.pi.process import PiProcess
from bridge.transcript import tools

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

_DELTA_ACTIVITIES: dict[str, str] = {events.DeltaType.THINKING: "Thinking", events.DeltaType.TEXT: "Writing"}


@frozen
class PromptResult:
    outcome: Literal["completed", "aborted", "failed", "queued", "handled"]
    text: str | None = None
    """pi's last answer."""
    error: str | None = None


@define
class Run:
    ended: asyncio.Future[PromptResult]
    # The prompt, until pi has echoed it into the session.
    unstored: Draft | None = None
    answer: Message | None = None
    was_stopped: bool = False
    activity: str = "Waiting for the model"
    tools: dict[str, str] = Factory(dict)
    anchors: list[LiveAnchor] = Factory(list)


class Runs:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self.current: Run | None = None
        self.queue = Queue(chat.cwd)
        # How many of the user's own commands are running.
        self.shells = 0
        self.lock = asyncio.Lock()
        self._clearing = 0
        self._is_sending = False

    @property
    def activity(self) -> str | None:
        if run := self.current:
            return f"Running {next(reversed(run.tools.values()))}" if run.tools else run.activity
        return "Running your command" if self.shells else "Sending" if self._is_sending else None

    @contextlib.contextmanager
    def awaiting_acceptance(self) -> Iterator[None]:
        """An extension's hook can take long over a prompt, and the user has to be able to stop that."""
        self._is_sending = True
        self._chat.feed.touch()
        try:
            yield
        finally:
            self._is_sending = False
            self._chat.feed.touch()

    @contextlib.contextmanager
    def running_shell(self, process: PiProcess) -> Iterator[None]:
        process.busy_since = process.busy_since or time.time()
        self.shells += 1
        try:
            yield
        finally:
            self.shells -= 1
            if not self.activity:
                process.busy_since = None

    @contextlib.asynccontextmanager
    async def turn(self, *, needs_model: bool = False) -> AsyncIterator[PiProcess]:
        """Prompts, stops and session changes go to pi one at a time: it loses those that overlap."""
        stopping = self._chat.stopping
        stops = stopping.count
        await stopping.ended()
        async with self.lock:
            stopping.require_none_since(stops)
            process = await (self._chat.agent.ready_with_model() if needs_model else self._chat.agent.ready())
            stopping.require_none_since(stops)
            yield process

    def require_idle(self, what: str) -> None:
        if self.current or self._chat.phase == "compacting":
            raise Refusal(f"Cannot {what} while pi is working. Wait for it, or stop it first.")

    def begin(self, process: PiProcess) -> Run:
        if not self.current:
            self._chat.changes.run_started()
            self.current = Run(asyncio.get_running_loop().create_future())
            process.busy_since = process.busy_since or time.time()
            self._chat.move("run")
        return self.current

    def on_event(self, event: events.Event, process: PiProcess) -> None:
        match event:
            case events.AgentStart():
                self.begin(process)
            # pi announces an emptied queue before it answers. Until it does, the drafts have to stay known.
            case events.QueueUpdate() if event.steering or event.follow_up or not self._clearing:
                self.queue.update(event.steering, event.follow_up)
            case events.CompactionStart():
                self._chat.move("compact")
            case events.CompactionEnd():
                self._chat.move("compacted")
                self._chat.tasks.spawn(self._chat.agent.refresh())
                self._chat.prompts.send_held()
        if self.current:
            self._follow(self.current, event)

    async def take_queue(self, process: PiProcess) -> list[Draft]:
        taken: list[Draft] = []

        def on_reply(data: replies.Data) -> None:
            cleared = replies.read(data, replies.Queue)
            self.queue.update(cleared.steering, cleared.follow_up)
            taken.extend(self.queue.take_all())
            self._chat.feed.touch()

        self._clearing += 1
        try:
            await process.request(commands.ClearQueue(), on_reply=on_reply)
        finally:
            self._clearing -= 1
        return taken

    def lost_pi(self, report: str | None) -> None:
        run = self.current
        self._chat.panel.composer.add(joined([*filter(None, [run.unstored if run else None]), *self.queue.take_all()]))
        if run:
            self._end(run, PromptResult("failed", error=report) if report else PromptResult("aborted"))

    def _follow(self, run: Run, event: events.Event) -> None:
        match event:
            case events.MessageUpdate(assistant_message_event=delta):
                preparing = f"Preparing {delta.tool_name}" if delta.tool_name else run.activity
                run.activity = _DELTA_ACTIVITIES.get(delta.type, preparing)
            case events.TurnStart():
                run.activity = "Waiting for the model"
            case events.MessageEnd(message=Message(role=Role.USER)):
                run.unstored = None
            case events.MessageEnd(message=Message(role=Role.ASSISTANT)):
                run.answer = event.message
            case events.ToolStart():
                run.tools[event.tool_call_id] = tools.summary(event.call, self._chat.cwd)
            case events.ToolEnd():
                run.tools.pop(event.tool_call_id, None)
            case events.TurnEnd():
                self._chat.tasks.spawn(self._chat.agent.refresh())
            case events.RetryStart():
                run.activity = f"Retrying ({event.attempt} of {event.max_attempts})"
            case events.CompactionStart() | events.SummaryRetryAttempt():
                run.activity = "Compacting"
            case events.AgentSettled():
                self._chat.fold.end_open_blocks("cancelled")
                self._chat.move("settle")
                self._end(run, _result(run, event.aborted))
                self._chat.prompts.send_held()
                self._chat.shared.prepare_spare(self._chat.cwd)

    def _end(self, run: Run, result: PromptResult) -> None:
        self.current = None
        if (process := self._chat.agent.process) and not self.shells:
            process.busy_since = None
        for anchor in run.anchors:
            anchor.release()
        self._chat.tools.end_all_calls()
        self._chat.changes.run_ended()
        run.ended.set_result(result)


def _result(run: Run, aborted: bool) -> PromptResult:
    """`agent_settled` carries no error; the last answer does."""
    answer = run.answer
    text = answer.text or None if answer else None
    if aborted or (answer and answer.stop_reason == StopReason.ABORTED) or run.was_stopped:
        return PromptResult("aborted", text)
    if not answer:
        return PromptResult("failed", error="pi ended the run with no answer.")
    if answer.stop_reason == StopReason.ERROR:
        return PromptResult("failed", text, answer.error_message or "The model's request failed.")
    return PromptResult("completed", text)
