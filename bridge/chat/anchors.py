"""Keeping a selection on its code while the user types on."""

from attrs import evolve

from bridge.chat.state import Anchor
from bridge.panel.drafts import ContextItem
from bridge.workspace.frozen import FrozenDocument, FrozenDocuments, TrackedLines
from bridge.workspace.positions import Position, Range


class LiveAnchor:
    """The lines that a prompt is about, where the editor shows the run's progress."""

    def __init__(self, document: FrozenDocument, selection: Range) -> None:
        self._document = document.live
        self._lines = TrackedLines(document, selection.lines)

    @classmethod
    def of_first_selection(cls, items: list[ContextItem], documents: FrozenDocuments) -> "LiveAnchor | None":
        for item in items:
            if item.range and (document := documents.get(item.uri)):
                return cls(document, item.range)
        return None

    @property
    def now(self) -> Anchor | None:
        """Where the lines are now, or None if their document was closed."""
        if not self._document.is_open:
            return None
        lines = self._lines.now
        end = self._document.buffer.line_end(lines.stop - 1)
        return Anchor(self._document.uri, Range(Position(min(lines.start, end.line), 0), end))


def followed(item: ContextItem, documents: FrozenDocuments) -> ContextItem:
    """An item that was selected in `documents`, as it is now. After any typing, it takes in whole lines."""
    document = documents.get(item.uri)
    if item.range and document and document.buffer.revision.next and (anchor := LiveAnchor(document, item.range).now):
        return evolve(item, range=anchor.range)
    return item
