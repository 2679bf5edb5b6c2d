"""The data in pi's responses, where the bridge itself reads it."""

from typing import Any, TypeVar

import msgspec

from bridge.base.errors import Refusal
from bridge.pi import channel
from bridge.pi.messages import Entry, Wire

T = TypeVar("T")


def read(data: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        raise Refusal(f"pi answered in a form that this pi-bridge does not know: {error}.") from error


class Disposition(Wire):
    disposition: str


class Model(Wire):
    id: str
    provider: str
    name: str = ""

    @property
    def exists(self) -> bool:
        """Without credentials, pi reports a stand-in."""
        return self.id != "unknown"


class Models(Wire):
    models: list[Model]


class Levels(Wire):
    levels: list[str]


class State(Wire):
    model: Model | None = None
    thinking_level: str = "off"
    session_name: str | None = None


class ContextUsage(Wire):
    tokens: float | None = None
    context_window: float | None = None
    percent: float | None = None


class Tokens(Wire):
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
    entries: list[Entry]
    leaf_id: str | None = None


class SlashCommand(Wire):
    name: str
    source: str
    description: str | None = None


class SlashCommands(Wire):
    commands: list[SlashCommand]


class Exported(Wire):
    path: str


class Replaced(Wire):
    """After new_session, switch_session, fork and clone, which an extension may cancel."""

    cancelled: bool = False
    text: str | None = None


def without_companion(data: Any) -> dict[str, Any]:
    """get_commands' answer, less the command that only the bridge may send."""
    return {"commands": [command for command in data["commands"] if command["name"] != channel.NAME]}


def flat_tree(data: Any) -> dict[str, Any]:
    """get_tree's answer, made from get_entries' and not nested: nesting overflows the stack at both ends."""
    nodes = {entry["id"]: {"entry": entry, "children": []} for entry in data["entries"]}
    roots: list[str] = []
    for entry in data["entries"]:
        parent = nodes.get(entry.get("parentId"))
        (parent["children"] if parent else roots).append(entry["id"])
        if entry["type"] == "label" and entry.get("targetId") in nodes:
            nodes[entry["targetId"]]["label"] = entry.get("label")
    ordered, pending = [], roots[::-1]
    while pending:
        ordered.append(nodes[pending.pop()])
        pending += ordered[-1]["children"][::-1]
    return {"tree": ordered, "leafId": data["leafId"]}
