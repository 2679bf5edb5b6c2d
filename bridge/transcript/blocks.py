"""What a transcript is made of. Headings, status and buttons are fields, so no text can fake them."""

from typing import Any, Literal

from attrs import Factory, define, frozen

Kind = Literal["user", "text", "thinking", "tool", "shell", "question", "notice", "summary"]
AttachmentKind = Literal["file", "diagnostics", "image", "note", "skill", "place"]
Status = Literal["running", "waiting", "done", "failed", "cancelled"]


@frozen
class Action:
    """A button. Pressing it is a `workspace/executeCommand`."""

    title: str
    command: str
    arguments: list[Any]
    kind: Literal["rewind", "fork"] | None = None
    """Set on the buttons that a plugin may draw as an icon."""


@frozen
class Attachment:
    """Something that went to the model with a prompt."""

    kind: AttachmentKind
    """`place` is where the user was."""
    label: str
    uri: str | None = None
    line: int | None = None
    """The first line, from zero."""
    end_line: int | None = None
    """The line after the last."""
    preview: str | None = None
    """Set on an image: the `source` for `pi/getImage`."""


@frozen
class Stretch:
    """The steps that pi took for a prompt, once it has finished. They fold into one line."""

    text: str
    """Such as "14 steps · 3 files +40 −12 · 1 failed · 2 min"."""
    blocks: list[str]
    """The ids of all its blocks, in order. Draw the line before the first of them that you have."""
    folded: list[str]
    """Those to hide until the user unfolds it. Failures are not among them."""


@frozen
class TextInput:
    """How a question takes typed text."""

    multiline: bool = False
    placeholder: str = ""
    prefill: str = ""


@define
class Block:
    """One item of a transcript."""

    id: str
    kind: Kind
    status: Status = "done"
    title: str = ""
    """One line of plain text."""
    body: str = ""
    format: Literal["markdown", "plain", "diff"] = "plain"
    """How to draw `body`."""
    folder: str | None = None
    """Where the file of the title is, or where its command runs. It is the first thing to cut in a narrow row."""
    command: str | None = None
    """The whole command, if the title has only a part. Show it above the body."""
    tool: str | None = None
    """The tool's name."""
    uri: str | None = None
    """The file that the block is about."""
    line: int | None = None
    """The line in `uri`, from zero."""
    more: str | None = None
    """Set if `body` is only a part: the URI of the whole, for `workspace/textDocumentContent`."""
    duration_ms: int | None = None
    parent: str | None = None
    """The id of the tool block that made this call."""
    attachments: list[Attachment] = Factory(list)
    actions: list[Action] = Factory(list)
    input: TextInput | None = None
    """Set on an open question that is answered with text."""
    reason_for: str | None = None
    """The answer to an open question that may carry a `reason`."""
    typed: str | None = None
    """What the user has typed into an open question so far, from `pi/saveAnswer`. Only a snapshot has it."""
    answer: str | None = None
    """How a question was answered, or why it was not."""
    detail: str | None = None
    """Lines of plain text to show under the body: why a question is asked, or the problems that an edit has brought."""
    marks: list[str] = Factory(list)
    """A few words each, to show after the title, such as "sandbox" or "allowed"."""
    added: int | None = None
    """How many lines a tool's diff adds."""
    removed: int | None = None
    """How many lines it removes. Set with `added`."""
    shows_end: bool = False
    """`body` is a command's output, whose last lines matter most."""
    stretch: Stretch | None = None
    """Set on the last block of one."""
    # The rest follow from the fields above. The transcript fills them in: see display.py.
    starts_open: bool = True
    """Show `body` until the user folds the block. Otherwise, show only the title until they unfold it."""
    needs_answer: bool = False
    """It is a question that is still open."""
    duration_text: str | None = None
    """`durationMs`, for display, such as "1.2 s"."""

    @property
    def is_unfinished(self) -> bool:
        """Whether it is unfinished, and so can still change."""
        return self.status in ("running", "waiting")


@frozen
class Patch:
    """A change to a transcript. Blocks are addressed by id, never by offset."""

    op: Literal["put", "append", "status", "remove"]
    """`put` replaces the block with that id, or adds it at the end."""
    id: str
    block: Block | None = None
    """For `put`."""
    text: str | None = None
    """For `append`: it goes at the end of `body`."""
    status: Status | None = None
    """For `status`. If other fields change with the status, the patch is a `put`."""
