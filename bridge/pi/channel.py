"""The messages between the bridge and its companion, companion/companion.js, which is an extension inside pi.

The companion's messages ride on pi's extension UI, as a dialog or a status with a reserved name, so they come in order
with pi's events. The bridge's commands go to it as an extension command.
"""

import functools
import operator
import re
from pathlib import PureWindowsPath
from typing import Any, Protocol

import msgspec

from bridge.base import jsontext
from bridge.pi.commands import Prompt
from bridge.pi.events import Event, ExtensionError, UiMethod, UiRequest, Unknown
from bridge.pi.tools import READ_ONLY, ToolCall

NAME = "pi-bridge"
CONTEXT_MESSAGE = "pi-bridge.context"
# What follows the name of the file in a line that grep has found, or shows as context.
_LINE_NUMBER = re.compile(r":\d+: |-\d+- ")


class Hello(Event, tag="hello"):
    """The companion is in place in a session: a first one, a replacement, or one at another leaf."""

    version: str
    session_id: str
    session_file: str | None = None
    leaf: str | None = None
    # The id of the newest message on the branch. The leaf can be another kind of entry.
    newest_message: str | None = None
    # The session is a fork or a copy of the one that this pi was on.
    is_fork: bool = False
    trust_undecided: bool = False
    # The file tools that an extension of the user's replaces.
    replaced_tools: list[str] = msgspec.field(default_factory=list)


class ModelChanged(Event, tag="model"):
    pass


class Request(Event, kw_only=True):
    """A message about a tool call, which does not go on until the bridge has replied."""

    dialog: str = ""
    call_id: str


class Reply(Protocol):
    """Answers one request. With `error`, the tool call fails, and the model gets that text."""

    def __call__(self, result: object = None, *, error: str | None = None) -> None: ...


class ShellSetup(msgspec.Struct, rename="camel"):
    """How pi's bash tool runs a command."""

    path: str
    # Code of the user's runs first, from pi's `shellCommandPrefix` or from BASH_ENV.
    has_prelude: bool
    # An extension has changed an earlier command after it was reported.
    is_rewritten: bool


class BeforeTool(Request, tag="tool"):
    """A tool is about to run, other than the file tools. The reply says whether its changes are watched."""

    name: str
    input: dict[str, Any]
    is_builtin: bool
    read_only_hint: bool = False
    # Only for the tool named bash.
    shell: ShellSetup | None = None

    @property
    def call(self) -> ToolCall:
        return ToolCall(self.name, self.input)

    @property
    def is_read_only(self) -> bool:
        return self.read_only_hint or (self.is_builtin and self.name in READ_ONLY)

    @property
    def plain_bash_command(self) -> str | None:
        """The call's command, if pi's own tool gives it to bash as it is, so that its text tells what it does."""
        if not self.is_builtin or self.shell is None or self.shell.has_prelude or self.shell.is_rewritten:
            return None
        # This kind of path takes both kinds of slash.
        is_bash = PureWindowsPath(self.shell.path).name.lower() in ("bash", "bash.exe")
        return self.call.command if is_bash else None


class Found(Request, tag="found"):
    """pi's grep tool has a result, which the model does not get until the reply."""

    # The file or folder that was searched, as the model named it.
    path: str
    text: str

    def files(self) -> list[str]:
        """The names that the result's lines could begin with. They are relative to `path`, if that is a folder."""
        ends = ((line, found.start()) for line in self.text.split("\n") for found in _LINE_NUMBER.finditer(line))
        return list(dict.fromkeys(line[:end] for line, end in ends))


class IsOpen(Request, tag="isOpen"):
    path: str


class Read(Request, tag="read"):
    """A file tool reads. The reply is the text, or None for pi to read the disk itself."""

    path: str
    for_edit: bool


class Write(Request, tag="write"):
    """A file tool writes. The reply is a note for the model, or None."""

    path: str
    text: str


class Diagnostics(Request, tag="diagnostics"):
    path: str | None = None


class CompanionCommand(msgspec.Struct, rename="camel", tag_field="operation"):
    """Something for the companion to do, which pi has no command for."""


class AddDiagnosticsTool(CompanionCommand, tag="addDiagnosticsTool"):
    pass


class Attach(CompanionCommand, tag="attach"):
    content: str
    custom_type: str = CONTEXT_MESSAGE


class SaveTrust(CompanionCommand, tag="saveTrust"):
    trusted: bool


class Reload(CompanionCommand, tag="reload"):
    pass


class Navigate(CompanionCommand, tag="navigate"):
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
        return event if event.is_dialog else Unknown(NAME, str(error))
    if isinstance(message, Request):
        message.dialog = event.id
    return message


def as_prompt(command: CompanionCommand) -> Prompt:
    """The extension command that carries it. Before the companion's hello, pi would pass it to the model as text."""
    return Prompt(f"/{NAME} {jsontext.encode(command).decode()}")


def is_companion_failure(event: Event) -> bool:
    return isinstance(event, ExtensionError) and event.extension_path == f"command:{NAME}"
