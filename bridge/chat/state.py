"""All that an editor shows of a chat besides its transcript and its changed files."""

from typing import Literal

from attrs import Factory, frozen

from bridge.changes.changed_files import ChangedFile, ReviewTotals
from bridge.changes.steps import NextStep
from bridge.chat.attention import Standing
from bridge.chat.context.anchors import Anchor
from bridge.chat.context.chips import Chip
from bridge.conversation.facts import Model, Problem, Usage
from bridge.conversation.status import Phase
from bridge.panel.composer import ComposerDraft
from bridge.panel.extension_ui import Widget
from bridge.pi.commands import Delivery
from bridge.tools.policy import ApprovalLevel
from bridge.transcript.blocks import Block


@frozen
class Queued:
    """A message that was accepted, and has not reached the model yet."""

    text: str
    delivery: Delivery


@frozen
class ChatState:
    phase: Phase
    title: str
    cwd: str
    approval: ApprovalLevel
    activity: str | None = None
    """What pi is doing now. It is set exactly while there is something to stop."""
    questions: int = 0
    """How many are open."""
    needs_answer: bool = False
    """pi cannot go on until the user has answered a question."""
    standing: Standing = "idle"
    """For a list of chats. "unread" needs `pi/setVisibleChats`, and "failed" lasts until the next run."""
    standing_text: str = ""
    close_warning: str | None = None
    """Set if the user should be asked before the chat is closed: what would be lost."""
    outlives_editor: bool = False
    """It is working, and would go on if the editor closed now."""
    session_file: str | None = None
    model: Model | None = None
    thinking_level: str = "off"
    usage: Usage = Factory(Usage)
    queue: list[Queued] = Factory(list)
    statuses: list[str] = Factory(list)
    """Status texts of extensions."""
    widgets: list[Widget] = Factory(list)
    composer: ComposerDraft | None = None
    active_place: Chip | None = None
    """Where the user is, if the next prompt will say so. `/active remove` takes it out of that prompt."""
    chips_serial: int = 0
    """Ask for `pi/getChips` again whenever this or the model changes."""
    anchors: list[Anchor] = Factory(list)
    review: ReviewTotals = Factory(ReviewTotals)
    undo: Literal["undo", "redo"] | None = None
    """It is "undo" if there is a `nextUndo`, and never "redo" any more."""
    next_undo: NextStep | None = None
    """What `pi/undoRun` would do."""
    next_redo: NextStep | None = None
    """What `pi/redoRun` would do."""
    problem: Problem | None = None


@frozen
class Snapshot:
    """A chat as it is at `version`."""

    chat: str
    uri: str
    """The whole transcript as Markdown, for `workspace/textDocumentContent`."""
    composer_uri: str
    """Open the draft under this URI to get `textDocument/completion` in it."""
    version: int
    state: ChatState
    blocks: list[Block]
    """The newest ones."""
    has_older: bool
    changes: list[ChangedFile]
    """As the last `pi/reviewChanged` left them. Those of a stored session may come only with the next."""
