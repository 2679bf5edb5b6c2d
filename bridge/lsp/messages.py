"""The params and results of the `pi/` methods and the `pi.` commands."""

from typing import Any, ClassVar, Literal

from attrs import Factory, frozen

from bridge.changes.changed_files import ChangedFile, FileDiff
from bridge.chat.choices import Topic
from bridge.chat.going_back import Scope
from bridge.chat.state import ChatState
from bridge.chat.stored_sessions import StoredSession
from bridge.lsp.registry import sent
from bridge.panel.composer import ComposerDraft
from bridge.panel.drafts import ContextItem, Diagnostic
from bridge.panel.extension_ui import Level
from bridge.pi.commands import Delivery, Image
from bridge.tools.languages.servers import Columns, FileProblems, LanguageAnswer
from bridge.tools.permissions import Grant
from bridge.tools.policy import ApprovalLevel
from bridge.transcript.blocks import Block, Patch
from bridge.workspace.notebooks import CellEdit, Notebook
from bridge.workspace.positions import Position, Range


@frozen
class Nothing:
    pass


@frozen
class ChatParams:
    chat: str


@frozen
class OpenChatParams:
    cwd: str | None = None
    """A path or a `file:` URI. By default, the first workspace folder."""
    session_file: str | None = None
    or_new: bool = False
    """Open a new chat if the session or the folder is no longer there. For bringing back a chat with its draft."""
    continue_here: bool = False
    """The session is another folder's. Go on in a copy of it in `cwd`."""
    needs_pi: bool = True
    """If false, a chat opens even if there is no pi, with that as its `problem`, so that it can keep a draft."""


@frozen
class OlderBlocksParams:
    chat: str
    before: str
    """The id of the oldest block that the client has."""


@frozen
class OlderBlocks:
    blocks: list[Block]
    has_older: bool


@frozen
class OpenChat:
    chat: str
    uri: str
    """As in a snapshot."""
    state: ChatState
    changes: list[ChangedFile]
    draft: ComposerDraft
    """From the last `pi/saveDraft`, of any editor. Start its composer with this, unless you have a draft for it."""
    opened_at: float
    """In seconds since 1970, to order tabs by."""


@frozen
class OpenChats:
    chats: list[OpenChat]
    current: str | None
    """The one that a command goes to if it names none. An earlier editor's chat is that only if it has news."""


@frozen
class SaveDraftParams:
    chat: str
    message: str
    serial: int = 0
    """That of the last `ComposerDraft` which is in it."""
    context: list[ContextItem] | None = None
    images: list[Image] | None = None
    """Leave these two out while they stay the same."""


@frozen
class SaveAnswerParams:
    chat: str
    question: str
    text: str


@frozen
class VisibleChatsParams:
    chats: list[str]


@frozen
class SessionParams:
    session_file: str


@frozen
class RenameSessionParams(SessionParams):
    name: str


@frozen
class Deleted:
    is_in_trash: bool


@frozen
class ListSessionsParams:
    cwd: str | None = None
    query: str = ""
    """Words that must all be in a session's name or prompts."""
    everywhere: bool = False
    """Also those of other folders."""


@frozen
class Sessions:
    sessions: list[StoredSession]
    """Newest first."""


@frozen
class PromptParams:
    chat: str
    message: str
    context: list[ContextItem] = Factory(list)
    images: list[Image] = Factory(list)
    streaming_behavior: Delivery = "followUp"
    """How to queue it if pi is working."""
    work_done_token: str | int | None = None
    draft_id: str | None = None
    """Comes back in `pi/promptAccepted`."""


@frozen
class AbortResult:
    restored: list[str]
    """The queued messages, for the composer. What was attached to them comes in `state.composer`."""


@frozen
class ChoicesParams:
    chat: str
    topic: Topic


@frozen
class TextParams:
    chat: str
    text: str


@frozen
class Place:
    uri: str
    line: int


@frozen
class ContextParams:
    chat: str
    context: list[ContextItem]


@frozen
class ChipsParams:
    chat: str
    message: str = ""
    context: list[ContextItem] = Factory(list)
    has_images: bool = False


@frozen
class ActivePlaceParams:
    item: ContextItem | None = None
    """The active file, with its selection or an empty range at the cursor. Leave it out if there is none."""


@frozen
class Texts:
    texts: list[str]


@frozen
class StepParams(ChatParams):
    step: str | None = None
    """From the state's `nextUndo` or `nextRedo`. If another step is next by now, nothing happens."""


@frozen
class ReviewParams:
    chat: str | None = None
    """By default, the last used chat that has such changes."""
    uri: str | None = None
    """By default, all files."""
    hunk: str | None = None
    """By default, all of the file."""


@frozen
class FindHunkParams:
    direction: Literal["next", "previous"]
    uri: str | None = None
    """With `line`, where the cursor is."""
    line: int = 0


@frozen
class DecideHunkParams:
    decision: Literal["keep", "reject"]
    uri: str
    line: int = 0
    """Where the cursor is."""
    chat: str | None = None
    """With `hunk`, in place of `line`."""
    hunk: str | None = None


@frozen
class FileDiffs:
    files: list[FileDiff]


@frozen
class ImageParams:
    chat: str
    source: str
    """An attachment's `preview`, or the path in a Markdown image."""


@frozen
class ChangedFiles:
    files: list[ChangedFile]


@frozen
class RewindParams:
    chat: str
    prompt: str
    """The id of a user block, or of its entry."""
    scope: Scope = "both"


@frozen
class SetApprovalParams:
    chat: str
    level: ApprovalLevel


@frozen
class Grants:
    grants: list[Grant]


@frozen
class RevokeParams:
    chat: str
    id: str


@frozen
class AnyChat:
    chat: str | None = None
    """By default, the last used one."""


@frozen
class AnyChatStep(AnyChat):
    step: str | None = None
    """As in `pi/undoRun`."""


@frozen
class OpenArguments:
    chat: str | None = None
    new: bool = False


@frozen
class ContinueArguments:
    focus: bool = True


@frozen
class AskArguments:
    bare: ClassVar[str] = "message"
    uri: str | None = None
    range: Range | None = None
    diagnostics: list[Diagnostic] | None = None
    text: str | None = None
    name: str | None = None
    """These five are as in a `ContextItem`."""
    cursor: Position | None = None
    """For `pi.fix` with no `range`: if there are diagnostics on this line, it is about those alone."""
    message: str | None = None
    chat: str | None = None
    """By default, the last used chat of that file's folder, or a new one."""


@frozen
class SendArguments:
    bare: ClassVar[str] = "message"
    message: str
    chat: str | None = None


@frozen
class SendDraftArguments:
    chat: str | None = None
    streaming_behavior: Delivery = "steer"


@frozen
class AnswerArguments:
    bare: ClassVar[str] = "answer"
    chat: str | None = None
    question: str | None = None
    """The block's id. By default, the oldest open question."""
    answer: str | None = None
    """One of the options, or the text. Without it, the question is dismissed."""
    reason: str = ""


@sent("pi/transcriptChanged")
@frozen
class TranscriptChanged:
    """For clients that declare `transcript`."""

    chat: str
    version: int
    """One more than the last. If one was missed, ask for `pi/getSnapshot`."""
    patches: list[Patch]
    reset: bool
    """The transcript was replaced. Ask for `pi/getSnapshot`."""


@sent("pi/stateChanged")
@frozen
class StateChanged:
    """The whole state, whenever any of it changes."""

    chat: str
    version: int
    state: ChatState


@sent("pi/reviewChanged")
@frozen
class ReviewChanged:
    """The files whose unreviewed changes are new or have moved."""

    chat: str
    changed: list[ChangedFile]
    settled: list[str]
    """URIs of the files that have none left."""


@sent("pi/promptAccepted")
@frozen
class PromptAccepted:
    """The composer may clear now. It comes before the response to `pi/prompt`."""

    chat: str
    draft_id: str | None


@sent("pi/chatsChanged")
@frozen
class ChatsChanged:
    """A chat has come or gone, and not on your request. Ask for `pi/listChats`."""


@sent("pi/chatNews")
@frozen
class ChatNews:
    """A chat that is out of sight has ended, has failed or has a question. It follows `pi/setVisibleChats`."""

    chat: str
    message: str
    """It has the chat's title in it, which can be any text."""
    level: Level
    sound: bool


@sent("pi/showChat")
@frozen
class ShowChat:
    """A command wants this chat in view. For clients that declare `transcript`."""

    chat: str
    focus: bool
    """Whether the user is to type in its composer."""
    at_the_code: bool = False
    """Only draw its progress and its hunks in the files, and leave the panel as it is."""


@sent("pi/pick")
@frozen
class Pick:
    """The user typed a command that needs a choice: see `pi/getChoices`. For clients that declare `pick`."""

    chat: str
    topic: Topic


@sent("pi/input", is_request=True, result=str | None)
@frozen
class InputParams:
    """Ask for text; null is a dismissal. For clients that declare `input`."""

    title: str
    multiline: bool = False
    placeholder: str = ""
    prefill: str = ""
    chat: str | None = None
    question: str | None = None
    """Set if it is a question in the transcript."""


@sent("pi/askSecret", is_request=True)
@frozen
class AskSecretParams:
    """Ask for a line, masked. Answer true once it is written, or false. For clients that declare `secrets`."""

    title: str
    address: str
    """A Unix socket, or on Windows a named pipe. Write the line there in UTF-8, with its LF, and nowhere else."""


@sent("pi/save", is_request=True)
@frozen
class SaveParams:
    """Save the buffer with no formatting, or fail with the cause. For clients that declare `save`."""

    uri: str
    overwrite: bool
    """The buffer has all that the file has. Otherwise, fail if the file has changed since the editor read it."""
    stamp: str | None = None
    """A file that has nothing the buffer lacks, as `modified:size` in nanoseconds and bytes. Save over no other."""


@sent("pi/acceptFile")
@frozen
class AcceptFile:
    """The buffer has all that its newer file has, so the user's next save need not warn. For clients with `save`."""

    uri: str
    stamp: str
    """As in `SaveParams`. It holds only for the file with this stamp."""


@frozen
class FileEncoding:
    uri: str
    encoding: str
    """Such as `utf-8`, `gbk` or `windows-1252`."""


@sent("pi/reload", is_request=True, result=str | None)
@frozen
class ReloadParams:
    """Read the file again, or let it go if deleted. A buffer that stays gives its saved text if it can."""

    uri: str


@frozen
class Diagnosed:
    items: list[ContextItem]
    """Each with `uri` and `diagnostics`."""


@sent("pi/diagnostics", is_request=True, result=Diagnosed)
@frozen
class DiagnosticsParams:
    """All current diagnostics. For clients that declare `diagnostics`."""


@frozen
class Environment:
    variables: dict[str, str | None]
    """By name, the value of each that differs, or null if it is unset."""


@sent("pi/environment", is_request=True, result=Environment)
@frozen
class EnvironmentParams:
    """How a new terminal's variables would differ from the server's. For clients that declare `environment`."""


@frozen
class Checked:
    files: list[FileProblems]


@sent("pi/checkFiles", is_request=True, result=Checked)
@frozen
class CheckFilesParams:
    """The diagnostics of these files' present text. Load closed ones out of sight. For `languages`."""

    uris: list[str]
    written: list[str]
    """The closed files that have changed on disk, for language servers that do not watch it."""
    milliseconds: int
    """Answer as soon as every server has, and after this time at the latest."""


@frozen
class LanguageAnswers:
    answers: list[LanguageAnswer]
    """One for each server that has this method for the file."""


@sent("pi/askLanguageServers", is_request=True, result=LanguageAnswers)
@frozen
class AskLanguageServersParams:
    """Passes a request of LSP on to the editor's own servers. Load a closed file out of sight. For `languages`."""

    method: str
    params: dict[str, Any]
    """Add `textDocument` and `position` to these."""
    written: list[str]
    uri: str | None = None
    position: Columns | None = None


@sent("pi/releaseFiles")
@frozen
class ReleaseFiles:
    """Unload these files, if they were loaded out of sight and the user has not opened them since."""

    uris: list[str]


@sent("pi/terminalText", is_request=True, result=str | None)
@frozen
class TerminalTextParams:
    """The end of the last used terminal's output, or null. For clients that declare `terminal`."""

    is_preview: bool
    """It is only for a chip, so any text will do if there is a terminal."""


@sent("pi/getNotebook", is_request=True, result=Notebook | None)
@frozen
class GetNotebookParams:
    """The notebook that is open for a file, or null. For clients that declare `notebooks`."""

    uri: str


@sent("pi/editNotebook", is_request=True, result=bool)
@frozen
class EditNotebookParams:
    """Makes the edits as one and saves, also if there are none. False, with nothing done, if one no longer fits."""

    uri: str
    edits: list[CellEdit]
