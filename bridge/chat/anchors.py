"""The selection that a run was started from, following edits until the run ends."""

import contextlib
from collections.abc import Callable, Iterator

from attrs import evolve

from bridge.chat.state import Anchor
from bridge.panel.drafts import ContextItem
from bridge.workspace.buffer import Splice
from bridge.workspace.documents import Document, Documents
from bridge.workspace.positions import Position, Range


class LiveAnchor:
    def __init__(self, document: Document, lines: range, on_move: Callable[[], None]) -> None:
        self._document = document
        self._lines = lines
        self._on_move = on_move
        document.buffer.watchers.append(self._follow)

    @classmethod
    def of(cls, items: list[ContextItem], documents: Documents, on_move: Callable[[], None]) -> "LiveAnchor | None":
        for item in items:
            if item.range and (document := documents.get(item.uri)):
                return cls(document, item.range.lines, on_move)
        return None

    @property
    def now(self) -> Anchor | None:
        if not self._document.is_open:
            return None
        end = self._document.buffer.line_end(self._lines.stop - 1)
        return Anchor(self._document.uri, Range(Position(min(self._lines.start, end.line), 0), end))

    def release(self) -> None:
        if self._follow in self._document.buffer.watchers:
            self._document.buffer.watchers.remove(self._follow)

    def _follow(self, splice: Splice) -> None:
        self._lines = splice.moved(self._lines)
        self._on_move()


@contextlib.contextmanager
def following(items: list[ContextItem], documents: Documents) -> Iterator[Callable[[], list[ContextItem]]]:
    """Gives a function that returns the items, with their selection where the user's typing has moved it."""
    moves: list[None] = []
    anchor = LiveAnchor.of(items, documents, lambda: moves.append(None))

    def followed() -> list[ContextItem]:
        now = anchor.now if anchor and moves else None
        return [evolve(item, range=now.range) if now and item.uri == now.uri else item for item in items]

    try:
        yield followed
    finally:
        if anchor:
            anchor.release()
