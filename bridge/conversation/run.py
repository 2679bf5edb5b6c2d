"""One run: all that pi does about a prompt and the messages queued behind it, until it is idle again."""

import asyncio
from pathlib import Path
from typing import Literal

from attrs import frozen

from bridge.panel.drafts import Draft
from bridge.pi import events
from bridge.pi.messages import Message, Role, StopReason
from bridge.transcript import tools

_WAITING = "Waiting for the model"
_DELTA_ACTIVITIES: dict[str, str] = {events.DeltaType.THINKING: "Thinking", events.DeltaType.TEXT: "Writing"}


@frozen
class PromptResult:
    outcome: Literal["completed", "aborted", "failed", "queued", "handled"]
    text: str | None = None
    """pi's last answer."""
    error: str | None = None


class Run:
    def __init__(self, cwd: Path) -> None:
        self.ended: asyncio.Future[PromptResult] = asyncio.get_running_loop().create_future()
        # The prompt, until pi has put it in the session. If pi exits before that, it goes back to the composer.
        self.unstored_draft: Draft | None = None
        self.was_stopped = False
        self._cwd = cwd
        self._last_answer: Message | None = None
        self._model_activity = _WAITING
        # What each tool call that is running does, by its id.
        self._calls: dict[str, str] = {}

    @property
    def activity(self) -> str:
        return f"Running {next(reversed(self._calls.values()))}" if self._calls else self._model_activity

    def follow(self, event: events.Event) -> None:
        """Take in one of pi's events."""
        match event:
            case events.MessageUpdate(assistant_message_event=delta):
                otherwise = f"Preparing {delta.tool_name}" if delta.tool_name else self._model_activity
                self._model_activity = _DELTA_ACTIVITIES.get(delta.type, otherwise)
            case events.TurnStart():
                self._model_activity = _WAITING
            case events.MessageEnd(message=Message(role=Role.USER)):
                self.unstored_draft = None
            case events.MessageEnd(message=Message(role=Role.ASSISTANT)):
                self._last_answer = event.message
            case events.ToolStart():
                self._calls[event.tool_call_id] = tools.heading(event.call, self._cwd).title
            case events.ToolEnd():
                self._calls.pop(event.tool_call_id, None)
            case events.RetryStart():
                self._model_activity = f"Retrying ({event.attempt} of {event.max_attempts})"
            case events.CompactionStart() | events.SummaryRetryAttempt():
                self._model_activity = "Compacting"

    def result(self, *, aborted: bool) -> PromptResult:
        """How the run ended. pi's event for the end carries no error, so this goes by the last answer."""
        answer = self._last_answer
        text = answer.text or None if answer else None
        if aborted or self.was_stopped or (answer and answer.stop_reason == StopReason.ABORTED):
            return PromptResult("aborted", text)
        if not answer:
            return PromptResult("failed", error="pi ended the run with no answer.")
        if answer.stop_reason == StopReason.ERROR:
            return PromptResult("failed", text, answer.error_message or "The model's request failed.")
        return PromptResult("completed", text)
