"""pi's messages and session entries, as far as a transcript needs them.

Every field has a default, and kinds are strings, because extensions add roles and entries of their own.
"""

import contextlib
import re
from datetime import datetime
from enum import StrEnum
from typing import Any

import msgspec

_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\(B|[\x00-\x08\x0b-\x1f\x7f]"
)
_NUMBERED_LINE = re.compile(r"^([-+ ]) *\d+ ?", re.MULTILINE)
_LINES_LEFT_OUT = re.compile(r"^ +\.\.\.$", re.MULTILINE)


def plain(text: str) -> str:
    """Text without terminal codes, which tools and extensions put in their output."""
    return _CONTROL.sub("", text)


class Role(StrEnum):
    USER = "user"
    ASSISTANT = "assistant"
    TOOL_RESULT = "toolResult"
    SHELL = "bashExecution"
    CUSTOM = "custom"


class StopReason(StrEnum):
    FINISHED = "stop"
    TOOL_USE = "toolUse"
    LENGTH = "length"
    ERROR = "error"
    ABORTED = "aborted"


class PartType(StrEnum):
    TEXT = "text"
    THINKING = "thinking"
    IMAGE = "image"
    TOOL_CALL = "toolCall"


class EntryType(StrEnum):
    HEADER = "session"
    NAME = "session_info"
    LABEL = "label"
    COMPACTION = "compaction"
    BRANCH_SUMMARY = "branch_summary"
    CUSTOM_MESSAGE = "custom_message"


class Wire(msgspec.Struct, rename="camel", gc=False):
    pass


class Part(Wire):
    """One piece of a message."""

    type: str = ""
    text: str = ""
    thinking: str = ""
    mime_type: str = ""
    data: str = ""
    id: str = ""
    name: str = ""
    arguments: Any = None


class StoredRow(Wire, omit_defaults=True):
    """What a call's row showed that pi knows nothing of. It is stored with the result, for a reopened chat."""

    marks: list[str] = []
    detail: str | None = None


class StoredRows(StoredRow, omit_defaults=True):
    # By the id of their call: the rows of this run that have changed since their own result was stored.
    earlier: dict[str, StoredRow] = {}


class Content(Wire):
    """What a message and a tool's result have in common."""

    content: str | list[Part] | None = None
    details: Any = None

    @property
    def parts(self) -> list[Part]:
        return [Part(PartType.TEXT, self.content)] if isinstance(self.content, str) else self.content or []

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if part.type == PartType.TEXT)

    @property
    def images(self) -> list[Part]:
        return [part for part in self.parts if part.type == PartType.IMAGE]

    @property
    def patch(self) -> str | None:
        """The unified diff of an edit. Older sessions have only a diff with numbered lines, which is converted."""
        if patch := self._detail("patch"):
            return patch
        numbered = _LINES_LEFT_OUT.sub("@@", self._detail("diff") or "")
        return _NUMBERED_LINE.sub(r"\1", numbered).removeprefix("@@\n").removesuffix("\n@@") or None

    @property
    def full_output_file(self) -> str | None:
        """Where pi put a command's output when it was too long for the model."""
        return self._detail("fullOutputPath")

    @property
    def stored_rows(self) -> "StoredRows":
        """What the companion has added to a tool's result."""
        match self.details:
            case {"pi-bridge": {"version": 1} as stored}:
                with contextlib.suppress(msgspec.ValidationError):
                    return msgspec.convert(stored, StoredRows)
        return StoredRows()

    @property
    def first_changed_line(self) -> int | None:
        line = self.details.get("firstChangedLine") if isinstance(self.details, dict) else None
        return line - 1 if isinstance(line, int) else None

    def _detail(self, name: str) -> str | None:
        value = self.details.get(name) if isinstance(self.details, dict) else None
        return value if isinstance(value, str) else None


class Call(Wire):
    """A tool call that another tool made, as its result records it."""

    id: str = ""
    name: str = ""
    arguments: Any = None
    status: str = "ok"
    duration_ms: float | None = None
    error: str = ""

    @property
    def failed(self) -> bool:
        return self.status != "ok"


class NestedCalls(Wire):
    calls: list[Call] = []


class Message(Content):
    role: str = ""
    timestamp: float | str | None = None
    # assistant
    stop_reason: str = ""
    error_message: str | None = None
    # toolResult
    tool_call_id: str = ""
    tool_name: str = ""
    is_error: bool = False
    duration_ms: float | None = None
    nested_calls: NestedCalls | None = None
    # bashExecution
    command: str = ""
    output: str = ""
    exit_code: int | None = None
    cancelled: bool = False
    exclude_from_context: bool | None = None
    full_output_path: str | None = None
    # custom
    custom_type: str = ""
    display: bool = False

    @property
    def time(self) -> int:
        """Milliseconds since 1970."""
        return int(self.timestamp) if isinstance(self.timestamp, float) else 0


class Entry(Content):
    """One line of a session file."""

    type: str = ""
    id: str | None = None
    parent_id: str | None = None
    timestamp: str = ""
    message: Message | None = None
    # compaction, branch_summary
    summary: str = ""
    tokens_before: int = 0
    # custom_message
    custom_type: str = ""
    display: bool = False
    # label
    target_id: str = ""
    label: str | None = None
    # session_info
    name: str | None = None

    @property
    def role(self) -> str:
        return self.message.role if self.message else ""

    @property
    def stop_reason(self) -> str:
        return self.message.stop_reason if self.message else ""

    @property
    def time(self) -> int:
        """When it was stored, in milliseconds. A queued message has the earlier time when it was sent."""
        try:
            return round(datetime.fromisoformat(self.timestamp).timestamp() * 1000)
        except ValueError:
            return self.message.time if self.message else 0
