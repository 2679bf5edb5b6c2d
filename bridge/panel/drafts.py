"""A draft is a message as it stands in the composer, with what is attached to it."""

from pathlib import Path

from attrs import Factory, frozen

from bridge.base.naming import counted
from bridge.pi.commands import Image
from bridge.transcript.attachments import label
from bridge.transcript.tools import one_line
from bridge.workspace import uris
from bridge.workspace.positions import Range


@frozen
class Diagnostic:
    """An error or a warning that the editor shows, as in LSP."""

    range: Range
    message: str
    severity: int | None = None
    source: str | None = None


@frozen
class ContextItem:
    """A file or a part of it, to send along. An image file is sent as an image."""

    uri: str
    range: Range | None = None
    diagnostics: list[Diagnostic] | None = None
    text: str | None = None
    """The selected text, for what the server has no copy of, such as a terminal."""
    name: str | None = None
    """What to call it, if it is no file, such as "a.ipynb, cell 3". A `file:` URI at its start is shortened."""
    id: str | None = None
    """From `pi/getChips`. With it, `range` follows edits."""


@frozen
class Draft:
    message: str
    context: list[ContextItem] = Factory(list)
    images: list[Image] = Factory(list)

    @property
    def is_empty(self) -> bool:
        return not (self.message.strip() or self.context or self.images)


def as_ordinary(message: str) -> str:
    """A message to which more text can be added, without that becoming part of a `!command` or a `/command`."""
    return f" {message}" if message.startswith(("!", "/")) else message


def joined(drafts: list[Draft]) -> Draft:
    """Several drafts as one, with an empty line between their messages."""
    messages = [draft.message for draft in drafts if draft.message]
    return Draft(
        as_ordinary("\n\n".join(messages)) if len(messages) > 1 else "".join(messages),
        [item for draft in drafts for item in draft.context],
        [image for draft in drafts for image in draft.images],
    )


def name_of(item: ContextItem, cwd: Path) -> str:
    uri, comma, rest = (item.name or item.uri).partition(", ") if item.name else (item.uri, "", "")
    path = uris.to_path(uri)
    return (
        one_line(f"{uris.display(path, cwd) if path else uri}{comma}{rest}")
        if item.name or not path
        else uris.display(path, cwd)
    )


def label_of(item: ContextItem, cwd: Path) -> str:
    """The name under which the composer shows an item, such as `app.py:10-20`."""
    name = label(name_of(item, cwd), item.range.lines if item.range else None)
    if not item.diagnostics:
        return name
    return f"{name} ({counted(len(item.diagnostics), 'diagnostic')})"
