"""The bridge's end of the channel to companion/companion.js, which rides on pi's extension UI."""

import functools
import operator
from typing import Any

import msgspec

from bridge.base import jsontext
from bridge.pi.commands import Prompt
from bridge.pi.events import Event, ExtensionError, UiMethod, UiRequest, Unknown
from bridge.pi.tools import READ_ONLY, ToolCall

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
    # The session is a fork or a copy of the one that this pi was on.
    is_fork: bool = False
    trust_undecided: bool = False
    taken_over: list[str] = msgspec.field(default_factory=list)


class ModelChanged(Event, tag="model"):
    pass


class Request(Event, kw_only=True):
    """The companion waits for `PiProcess.reply`."""

    dialog: str = ""
    call_id: str


class BeforeTool(Request, tag="tool"):
    """For every tool but those that the companion routes here."""

    name: str
    input: dict[str, Any]
    is_builtin: bool
    read_only_hint: bool = False

    @property
    def call(self) -> ToolCall:
        return ToolCall(self.name, self.input)

    @property
    def is_read_only(self) -> bool:
        return self.read_only_hint or (self.is_builtin and self.name in READ_ONLY)


class IsOpen(Request, tag="isOpen"):
    path: str


class Read(Request, tag="read"):
    """Answered with the text, or with None for pi to read the disk itself."""

    path: str
    for_edit: bool


class Write(Request, tag="write"):
    """Answered with a note for the model, or None."""

    path: str
    text: str


class Diagnostics(Request, tag="diagnostics"):
    path: str | None = None


class Order(msgspec.Struct, rename="camel", tag_field="operation"):
    """Something for the companion to do, which pi has no command for."""


class OfferDiagnostics(Order, tag="offerDiagnostics"):
    pass


class Attach(Order, tag="attach"):
    content: str
    custom_type: str = CONTEXT_MESSAGE


class SaveTrust(Order, tag="saveTrust"):
    trusted: bool


class Reload(Order, tag="reload"):
    pass


class Navigate(Order, tag="navigate"):
    entry: str


_MESSAGE: msgspec.json.Decoder[Event] = msgspec.json.Decoder(
    functools.reduce(operator.or_, [Hello, ModelChanged, *Request.__subclasses__()])
)


def unwrap(event: Event) -> Event:
    """The companion's message, if the event carries one; else the event."""
    if not isinstance(event, UiRequest):
        return event
    if event.method == UiMethod.INPUT and event.title == NAME:
        payload = (event.placeholder or "").encode()
    elif event.method == UiMethod.STATUS and event.status_key == NAME:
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


def as_prompt(order: Order) -> Prompt:
    """Before the companion's hello, pi would pass this to the model as text."""
    return Prompt(f"/{NAME} {jsontext.encode(order).decode()}")


def is_failed_order(event: Event) -> bool:
    return isinstance(event, ExtensionError) and event.extension_path == f"command:{NAME}"
