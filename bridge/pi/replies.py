"""The data in pi's responses, where the bridge itself reads it."""

from enum import StrEnum
from typing import Any, TypeVar

import msgspec

from bridge.base import jsontext
from bridge.base.errors import Refusal
from bridge.pi import channel, sessions
from bridge.pi.messages import Entry, EntryType, Wire

T = TypeVar("T")
# The `data` of a response, as JSON.
Data = msgspec.Raw


def read(data: msgspec.Raw, shape: type[T]) -> T:
    """Decode a response's data. Raises Refusal if it does not have that shape."""
    try:
        return jsontext.decode(bytes(data), msgspec.json.Decoder(shape))
    except ValueError as error:
        raise unknown_form(str(error)) from error


def unknown_form(problem: str) -> Refusal:
    return Refusal(f"pi answered in a form that this pi-bridge does not know: {problem}. Update pi-bridge.")


class Disposition(StrEnum):
    STARTED = "started"
    QUEUED = "queued"


class Accepted(Wire):
    """The answer to a prompt. With a disposition that is not in `Disposition`, an extension has handled it."""

    disposition: str


class Model(Wire):
    id: str
    provider: str
    name: str = ""
    # The kinds of content that it takes.
    input: list[str] | None = None

    @property
    def exists(self) -> bool:
        """False for the stand-in that pi reports when it has no credentials."""
        return self.id != "unknown"


class Models(Wire):
    models: list[Model]


class Levels(Wire):
    levels: list[str]


class State(Wire):
    model: Model | None = None
    thinking_level: str = "off"
    session_name: str | None = None
    session_file: str | None = None


class ContextUsage(Wire):
    tokens: float | None = None
    context_window: float | None = None
    percent: float | None = None


class Tokens(Wire):
    input: float = 0
    output: float = 0
    cache_read: float = 0
    cache_write: float = 0
    total: float = 0


class Stats(Wire):
    user_messages: int = 0
    assistant_messages: int = 0
    tool_calls: int = 0
    tokens: Tokens = msgspec.field(default_factory=Tokens)
    cost: float = 0
    context_usage: ContextUsage = msgspec.field(default_factory=ContextUsage)


class Queue(Wire):
    steering: list[str]
    follow_up: list[str]


class Entries(Wire):
    lines: list[msgspec.Raw] = msgspec.field(name="entries")
    leaf_id: str | None = None

    def parsed(self) -> list[Entry]:
        """The entries, decoded one at a time so that other threads can run in between."""
        return [sessions.parse_entry(bytes(line)) or Entry() for line in self.lines]


class LastText(Wire):
    text: str | None = None


class SlashCommand(Wire):
    name: str
    source: str
    description: str | None = None

    @property
    def is_extension(self) -> bool:
        return self.source == "extension"

    @property
    def is_template(self) -> bool:
        return self.source == "prompt"


class SlashCommands(Wire):
    commands: list[SlashCommand]


class Exported(Wire):
    path: str


class Replaced(Wire):
    """The answer to new_session, switch_session, fork and clone, which an extension may cancel."""

    cancelled: bool = False
    text: str | None = None


def write(reply: Wire) -> Data:
    return msgspec.Raw(jsontext.encode(reply))


def without_companion(data: msgspec.Raw) -> msgspec.Raw:
    """get_commands' answer, less the command that only the bridge may send."""
    commands = read(data, dict[str, list[dict[str, Any]]])["commands"]
    return msgspec.Raw(jsontext.encode({"commands": [one for one in commands if one["name"] != channel.NAME]}))


def flat_tree(data: msgspec.Raw) -> msgspec.Raw:
    """get_tree's answer, made from get_entries' and not nested: nesting overflows the stack at both ends."""
    session = read(data, Entries)
    nodes: dict[str | None, dict[str, Any]] = {}
    roots: list[str | None] = []
    for line, entry in zip(session.lines, session.parsed(), strict=True):
        (nodes[entry.parent_id]["children"] if entry.parent_id in nodes else roots).append(entry.id)
        nodes[entry.id] = {"entry": line, "children": []}
        if entry.type == EntryType.LABEL and entry.target_id in nodes:
            nodes[entry.target_id]["label"] = entry.label
    ordered, pending = [], roots[::-1]
    while pending:
        ordered.append(nodes[pending.pop()])
        pending += ordered[-1]["children"][::-1]
    return msgspec.Raw(jsontext.encode({"tree": ordered, "leafId": session.leaf_id}))
