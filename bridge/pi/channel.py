"""The bridge's end of the channel to companion/companion.js, which rides on pi's extension UI."""

import functools
import json
import operator
from typing import Any, Literal

import msgspec

from bridge.base import jsontext
from bridge.pi.commands import Prompt
from bridge.pi.events import Event, ExtensionError, UiRequest, Unknown

NAME = "pi-bridge"
CONTEXT_MESSAGE = "pi-bridge.context"


class Hello(Event, tag="hello"):
    """The companion is in place in a session: a first one, a replacement, or one at another leaf."""

    version: str
    session_id: str
    session_file: str | None = None
    leaf: str | None = None
    # The newest message on the branch.
    tip: str | None = None
    trust_undecided: bool = False
    taken_over: list[str] = msgspec.field(default_factory=list)


class ModelChanged(Event, tag="model"):
    pass


class Request(Event, kw_only=True):
    """The companion waits for `PiProcess.reply`."""

    dialog: str = ""
    call_id: str


class BeforeTool(Request, tag="tool"):
    name: str
    input: dict[str, Any]
    # `routed` is a file tool that comes back here; `builtin` is any other of pi's own.
    origin: Literal["routed", "builtin", "extension"]
    read_only_hint: bool = False


class Stat(Request, tag="stat"):
    path: str


class Read(Request, tag="read"):
    path: str
    for_edit: bool


class Write(Request, tag="write"):
    path: str
    text: str


class Diagnostics(Request, tag="diagnostics"):
    path: str | None = None


_MESSAGE: msgspec.json.Decoder[Event] = msgspec.json.Decoder(
    functools.reduce(operator.or_, [Hello, ModelChanged, *Request.__subclasses__()])
)


def unwrap(event: Event) -> Event:
    """The companion's message, if the event carries one; else the event."""
    if not isinstance(event, UiRequest):
        return event
    if event.method == "input" and event.title == NAME:
        payload = (event.placeholder or "").encode()
    elif event.method == "setStatus" and event.status_key == NAME:
        payload = (event.status_text or "").encode()
    else:
        return event
    try:
        message = jsontext.decode(payload, _MESSAGE)
    except ValueError as error:
        return event if event.is_dialog else Unknown(NAME, payload, str(error))
    if isinstance(message, Request):
        message.dialog = event.id
    return message


def order(operation: str, **fields: object) -> Prompt:
    """A command to the companion. Before its hello, pi would pass this to the model as text."""
    return Prompt(f"/{NAME} {json.dumps({'operation': operation, **fields})}")


def is_failed_order(event: Event) -> bool:
    return isinstance(event, ExtensionError) and event.extension_path == f"command:{NAME}"
