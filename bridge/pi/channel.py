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
from bridge.pi.messages import StoredRows, Wire
from bridge.pi.tools import READ_ONLY, ToolCall

NAME = "pi-bridge"
LANGUAGE_TOOLS = ("symbol", "rename_symbol")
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
    # The extensions begin anew, as they do in another session or after a reload.
    has_loaded_extensions: bool = False
    # The models that the user has picked out in pi's settings, as `provider/id`.
    scoped_models: list[str] = msgspec.field(default_factory=list)
    is_trusted: bool = True
    trust_undecided: bool = False
    # The file tools that an extension of the user's replaces.
    replaced_tools: list[str] = msgspec.field(default_factory=list)


class ModelChanged(Event, tag="model"):
    pass


class AbortableDialog(Event, tag="abortableDialog"):
    """The dialog that comes next has a signal, by which its extension can close it."""

    key: str


class DialogAborted(Event, tag="dialogAborted"):
    key: str


class TerminalScreen(Event, tag="terminalScreen"):
    """An extension has tried to open a screen of its own, which pi can show only in its terminal."""


class WidgetFailed(Event, tag="widgetFailed"):
    """A widget that is a component could not be drawn without pi's terminal."""

    key: str
    error: str


class ToolReplaced(Event, tag="toolReplaced"):
    """An extension's file tool looks like pi's own, and has turned out to work in another way."""

    name: str


class Request(Event, kw_only=True):
    """A message about a tool call, which does not go on until the bridge has replied."""

    dialog: str = ""
    call_id: str


class Reply(Protocol):
    """Answers one request. With `error`, the tool call fails, and the model gets that text."""

    def __call__(self, result: object = None, *, error: str | None = None) -> None: ...


class ShellSetup(Wire):
    """How pi's bash tool runs a command."""

    # None for pi's own choice, which is bash.
    path: str | None = None
    # Code of the user's runs first, from pi's `shellCommandPrefix` or from BASH_ENV.
    has_prelude: bool = False

    @property
    def name(self) -> str:
        return PureWindowsPath(self.path or "bash").stem.lower()  # This kind of path takes both kinds of slash.

    @property
    def runs_text_as_it_is(self) -> bool:
        """Whether a command's text tells all that is done."""
        return self.name == "bash" and not self.has_prelude


class BeforeTool(Request, tag="tool"):
    """A tool is about to run, other than the file tools. The user's extensions have had their say on it.

    For a shell tool that is not routed, the reply is the changes to make to pi's variables.
    """

    name: str
    input: dict[str, Any]
    is_builtin: bool
    # It is the companion's own bash, which sends `StartCommand` next.
    is_routed: bool = False
    read_only_hint: bool = False
    # The names of all the arguments that the tool takes.
    parameters: list[str] = msgspec.field(default_factory=list)
    shell: ShellSetup = msgspec.field(default_factory=ShellSetup)
    # Of pi's process: its id, the mark that its children inherit, the names of its variables, and its PATH.
    pid: int = 0
    marker: str = ""
    variables: list[str] = msgspec.field(default_factory=list)
    path: str = ""

    @property
    def call(self) -> ToolCall:
        return ToolCall(self.name, self.input)

    @property
    def is_read_only(self) -> bool:
        return self.read_only_hint or (self.is_builtin and self.name in READ_ONLY)

    @property
    def is_for_a_posix_shell(self) -> bool:
        """Whether its command is in a language that we can parse."""
        return self.name == "bash" and self.shell.name in ("bash", "sh", "dash", "zsh")


class StartCommand(Request, tag="start"):
    """The companion is about to start a shell. The reply is a `HowToStart`."""

    command: str
    shell: ShellSetup
    # The names of the variables that it would have, and its PATH.
    variables: list[str]
    path: str
    # The user has typed it, after a `!`. It ends with a `CallEnded`.
    is_the_users: bool = False


class Wrapper(Wire):
    """Programs to start the shell through."""

    words: list[str]
    # In base64, for file descriptor 3.
    options: str
    # The command goes into this variable, and not after the shell's arguments.
    command_variable: str


class HowToStart(Wire):
    # By name: a new value, or None to unset it.
    variables: dict[str, str | None]
    # The file for whatever is printed after the shell has exited.
    log: str
    wrapper: Wrapper | None = None


class Result(Request, tag="result"):
    """A call has ended, and its result is about to go to the model. The reply is an `Outcome`."""

    # Only a command's.
    text: str
    is_error: bool
    # Another tool has made the call, so the model may never see its result.
    is_nested: bool = False


class Outcome(Wire):
    # For the model, after the output.
    notes: list[str]
    # The model gets only the notes.
    is_withheld: bool = False
    rows: StoredRows = msgspec.field(default_factory=StoredRows)


class AgentRunning(Request, tag="agentRunning"):
    """An extension runs a sub-agent inside pi. The reply stops it."""

    prompt: str


class Ready(Request, tag="ready"):
    """A sub-agent waits for this reply, by which time its changes are watched."""


class WakeUp(Request, tag="wakeUp"):
    """After a stop, an extension's message is about to start a run. The reply is None to let it, or else a note."""


class Report(Event, kw_only=True):
    """A message about a call that needs no reply."""

    call_id: str


class CommandStarted(Report, tag="started"):
    pid: int


class CommandOutput(Report, tag="output"):
    """The end of what a command has printed so far, or its job since the shell exited."""

    text: str


class CallEnded(Report, tag="callEnded"):
    pass


class AgentStep(Report, tag="agentStep"):
    """A sub-agent inside pi calls a tool."""

    name: str
    input: Any = None


class AgentEnded(Report, tag="agentEnded"):
    pass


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


class Symbol(Request, tag="symbol"):
    """The reply is the text for the model."""

    action: str
    path: str = ""
    line: int | None = None
    name: str = ""


class Rename(Request, tag="rename_symbol"):
    """The reply has the `text` for the model, and a `patch`."""

    path: str
    line: int
    name: str
    new_name: str


class CompanionCommand(msgspec.Struct, rename="camel", tag_field="operation"):
    """Something for the companion to do, which pi has no command for."""


class AddTools(CompanionCommand, tag="addTools"):
    """Offer the model these of the tools that only an editor can serve."""

    names: list[str]


class Attach(CompanionCommand, tag="attach"):
    content: str
    custom_type: str = CONTEXT_MESSAGE


class SaveTrust(CompanionCommand, tag="saveTrust"):
    # None takes a saved trust back.
    trusted: bool | None


class Reload(CompanionCommand, tag="reload"):
    pass


class StoreAgain(CompanionCommand, tag="storeAgain"):
    """Have pi make a new session file from what it has in memory, and go on in that."""


class Navigate(CompanionCommand, tag="navigate"):
    entry: str


_NEWS = [Hello, ModelChanged, AbortableDialog, DialogAborted, TerminalScreen, WidgetFailed, ToolReplaced]
_MESSAGE: msgspec.json.Decoder[Event] = msgspec.json.Decoder(
    functools.reduce(operator.or_, [*_NEWS, *Request.__subclasses__(), *Report.__subclasses__()])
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
