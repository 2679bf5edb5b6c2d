"""The records that pi writes to stdout."""

from enum import StrEnum
from typing import Any

from msgspec import Raw, Struct, field

from bridge.pi.messages import Content, Entry, Message, plain
from bridge.pi.tools import ToolCall


class Event(Struct, rename="camel", tag_field="type", gc=False):
    pass


class Response(Event, tag="response"):
    id: str | None = None
    success: bool = False
    # Left as JSON: most is passed on as it is, and building a large one would hold up the event loop.
    data: Raw = field(default_factory=lambda: Raw(b"null"))
    error: str = ""


class AgentStart(Event, tag="agent_start"):
    pass


class AgentSettled(Event, tag="agent_settled"):
    aborted: bool = False


class _Speaker(Struct, gc=False):
    role: str = ""


class MessageStart(Event, tag="message_start"):
    message: _Speaker = field(default_factory=_Speaker)


class DeltaType(StrEnum):
    TEXT = "text_delta"
    THINKING = "thinking_delta"
    CALL_START = "toolcall_start"
    CALL_ARGUMENTS = "toolcall_delta"


class Delta(Struct, rename="camel", gc=False):
    type: str
    content_index: int = 0
    delta: str = ""
    id: str = ""
    tool_name: str = ""


class MessageUpdate(Event, tag="message_update"):
    assistant_message_event: Delta


class MessageEnd(Event, tag="message_end"):
    message: Message


class ToolStart(Event, tag="tool_execution_start"):
    tool_call_id: str
    tool_name: str
    args: Any = None
    parent_tool_call_id: str | None = None

    @property
    def call(self) -> ToolCall:
        return ToolCall(self.tool_name, self.args)


class Progress(Content):
    """What a tool has to show before its result."""

    # From the companion: what the tool's own renderer makes of it.
    drawn: str = ""

    @property
    def text(self) -> str:
        """Whichever says more. One tool has only "running" for a text, and another draws only that."""
        drawn = "\n".join(line.rstrip() for line in plain(self.drawn).split("\n")).strip("\n")
        return max(super().text, drawn, key=len)


class ToolUpdate(Event, tag="tool_execution_update"):
    tool_call_id: str
    partial_result: Progress | None = None


class ToolEnd(Event, tag="tool_execution_end"):
    tool_call_id: str
    result: Content | None = None
    is_error: bool = False
    duration_ms: float | None = None


class ShellUpdate(Event, tag="bash_execution_update"):
    delta: str
    id: str = ""


class QueueUpdate(Event, tag="queue_update"):
    steering: list[str] = []
    follow_up: list[str] = []


class EntryAppended(Event, tag="entry_appended"):
    entry: Entry


class NameChanged(Event, tag="session_info_changed"):
    name: str | None = None


class ThinkingLevelChanged(Event, tag="thinking_level_changed"):
    level: str


class CompactionStart(Event, tag="compaction_start"):
    reason: str = ""


class CompactionEnd(Event, tag="compaction_end"):
    result: Entry | None = None
    aborted: bool = False
    error_message: str | None = None


class RetryStart(Event, tag="auto_retry_start"):
    attempt: int = 0
    max_attempts: int = 0
    delay_ms: float = 0
    error_message: str = ""


class RetryEnd(Event, tag="auto_retry_end"):
    success: bool = True
    attempt: int = 0


class SummaryRetryStart(RetryStart, tag="summarization_retry_scheduled"):
    pass


class SummaryRetryAttempt(Event, tag="summarization_retry_attempt_start"):
    pass


class ExtensionError(Event, tag="extension_error"):
    extension_path: str = ""
    event: str = ""
    error: str = ""


class UiMethod(StrEnum):
    SELECT = "select"
    CONFIRM = "confirm"
    INPUT = "input"
    EDITOR = "editor"
    NOTIFY = "notify"
    STATUS = "setStatus"
    WIDGET = "setWidget"
    TITLE = "setTitle"
    COMPOSER_TEXT = "set_editor_text"


class UiRequest(Event, tag="extension_ui_request"):
    id: str
    method: str
    title: str | None = None
    message: str | None = None
    options: list[str] = []
    placeholder: str | None = None
    prefill: str | None = None
    timeout: float | None = None
    notify_type: str | None = None
    status_key: str = ""
    status_text: str | None = None
    widget_key: str = ""
    widget_lines: list[str] | None = None
    widget_placement: str | None = None
    text: str = ""

    @property
    def is_dialog(self) -> bool:
        return self.method in (UiMethod.SELECT, UiMethod.CONFIRM, UiMethod.INPUT, UiMethod.EDITOR)


class TurnStart(Event, tag="turn_start"):
    pass


# These repeat what others said, some at great length. Without fields, nothing of them is built.
class TurnEnd(Event, tag="turn_end"):
    pass


class AgentEnd(Event, tag="agent_end"):
    pass


class SummaryRetryEnd(Event, tag="summarization_retry_finished"):
    pass


ON_THE_WIRE = (*Event.__subclasses__(), SummaryRetryStart)


class Unknown(Event):
    """A JSON record that none of the above describes."""

    name: str
    problem: str
    # Set if it has one, as responses and dialogs do.
    id: str | None = None


class NotJson(Event):
    line: bytes


class TooLarge(Event):
    """A record past the limit. `response_id` is set if it was the response to a command."""

    response_id: str | None
