"""Keeping a selection on its code while the user types on."""

from typing import Literal

from attrs import evolve, frozen

from bridge.panel.drafts import ContextItem
from bridge.workspace.frozen import FrozenDocument, FrozenDocuments, TrackedLines
from bridge.workspace.positions import Position, Range


@frozen
class Anchor:
    """A place where pi is at work. It follows edits."""

    uri: str
    range: Range
    kind: Literal["selection", "edit"] = "selection"
    """The selection that the run is about, or the lines that the model is writing an edit for."""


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


class Selection:
    """A part of a document, followed through all that is typed after it was selected."""

    def __init__(self, document: FrozenDocument, where: Range, name: str | None) -> None:
        self._document = document.live
        self._name = name
        self._where = where
        self._text = document.buffer.lines[where.start.line : where.end.line + 1]
        self._selected = document.buffer.text_in(where)
        self._lines = TrackedLines(document, where.lines)

    def item_in(self, item: ContextItem, documents: FrozenDocuments) -> ContextItem:
        """The item with the selection's place in these documents. After typing inside it, it takes in whole lines."""
        item = evolve(item, text=None, name=self._name)
        document, count = documents.get(item.uri), len(self._where.lines)
        if not document or document.live is not self._document:  # It was closed, and the file may be another by now.
            lines = self._lines.now
            return evolve(
                item, text="".join(self._document.buffer.lines[lines.start : lines.stop]), range=_whole(lines)
            )
        lines = self._lines.at(document)
        if self._lines.were_deleted and self._selected:
            if not (moved := _nearest(self._text[:count], document.buffer.lines, lines.start)):
                return evolve(item, text=self._selected, range=None, name=f"{item.name or item.uri}, deleted lines")
            lines = moved
            self._lines = TrackedLines(document, lines)
        if document.buffer.lines[lines.start : lines.stop] != self._text[:count]:
            return evolve(item, range=_whole(lines))
        start, end = (
            evolve(one, line=one.line + lines.start - self._where.start.line)
            for one in (self._where.start, self._where.end)
        )
        return evolve(item, range=Range(start, end))


def _nearest(wanted: list[str], lines: list[str], near: int) -> range | None:
    """Where some lines stand, whatever their indentation has become."""
    bare, all_bare = [line.strip() for line in wanted], [line.strip() for line in lines]
    starts = [at for at, line in enumerate(all_bare) if line == bare[0] and all_bare[at : at + len(bare)] == bare]
    start = min(starts, key=lambda at: abs(at - near), default=None)
    return None if start is None else range(start, start + len(bare))


def _whole(lines: range) -> Range:
    return Range.of_lines(lines.start, lines.stop)


def followed(item: ContextItem, selected_in: FrozenDocuments, now: FrozenDocuments) -> ContextItem:
    """An item that was selected at one moment, as it is at a later one."""
    document = selected_in.get(item.uri)
    return Selection(document, item.range, item.name).item_in(item, now) if item.range and document else item
