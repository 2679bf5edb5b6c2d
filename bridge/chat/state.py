"""A chat's lifecycle, and all else that an editor shows of it besides the transcript."""

from typing import Literal

from attrs import Factory, frozen

from bridge.base.errors import Refusal, SetupProblem
from bridge.changes.changed_files import ReviewTotals
from bridge.changes.steps import NextStep
from bridge.panel.composer import ComposerDraft
from bridge.panel.extension_ui import Widget
from bridge.pi.commands import Delivery
from bridge.tools.policy import ApprovalLevel
from bridge.workspace.positions import Range

Phase = Literal["starting", "idle", "running", "compacting", "stopping", "exited", "closed"]
Trigger = Literal["launch", "ready", "run", "settle", "compact", "compacted", "stop", "stopped", "exit", "close"]

# A trigger that is not listed leaves the phase as it is: a compaction inside a run, say.
TRANSITIONS: dict[Phase, dict[Trigger, Phase]] = {
    "exited": {"launch": "starting", "close": "closed"},
    "starting": {"ready": "idle", "run": "running", "exit": "exited", "close": "closed"},
    "idle": {
        "run": "running",
        "compact": "compacting",
        "stop": "stopping",
        "exit": "exited",
        "close": "closed",
    },
    "running": {"settle": "idle", "stop": "stopping", "exit": "exited", "close": "closed"},
    "compacting": {
        "compacted": "idle",
        "run": "running",
        "stop": "stopping",
        "exit": "exited",
        "close": "closed",
    },
    "stopping": {"stopped": "idle", "exit": "exited", "close": "closed"},
    "closed": {},
}


@frozen
class Model:
    provider: str
    id: str
    name: str


@frozen
class Usage:
    cost: float = 0.0
    """US dollars, for the whole session."""
    context_tokens: int | None = None
    context_window: int | None = None
    context_percent: float | None = None
    cost_text: str = "$0.00"
    """`cost`, for display."""
    context_text: str | None = None
    """`contextPercent`, for display, such as "12%"."""


@frozen
class Queued:
    """A message that waits its turn."""

    text: str
    delivery: Delivery


@frozen
class Anchor:
    """The selection that the run is about. It follows edits."""

    uri: str
    range: Range


@frozen
class Problem:
    """Why pi cannot work."""

    message: str
    command: str | None = None
    """What to run in a terminal about it."""
    detail: str | None = None
    """More, for those who ask."""
    path_option: str | None = None
    """Set if giving a program's path mends it too: the server's option for that, such as `--pi`."""

    @classmethod
    def of(cls, error: Refusal) -> "Problem":
        if isinstance(error, SetupProblem):
            return cls(error.summary, error.command, error.detail, error.path_option)
        return cls(str(error))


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
    session_file: str | None = None
    model: Model | None = None
    thinking_level: str = "off"
    usage: Usage = Usage()
    queue: list[Queued] = Factory(list)
    statuses: list[str] = Factory(list)
    """Status texts of extensions."""
    widgets: list[Widget] = Factory(list)
    composer: ComposerDraft | None = None
    anchors: list[Anchor] = Factory(list)
    review: ReviewTotals = Factory(ReviewTotals)
    undo: Literal["undo", "redo"] | None = None
    """It is "undo" if there is a `nextUndo`, and never "redo" any more."""
    next_undo: NextStep | None = None
    """What `pi/undoRun` would do."""
    next_redo: NextStep | None = None
    """What `pi/redoRun` would do."""
    problem: Problem | None = None
