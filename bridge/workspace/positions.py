"""Positions in the editor's encoding, and the one place where their columns are converted."""

from enum import StrEnum

from attrs import frozen


@frozen(order=True)
class Position:
    """A place in a text, as in LSP: from zero, with `character` in the agreed encoding."""

    line: int
    character: int


@frozen
class Range:
    """A part of a text, as in LSP: from `start` up to `end`."""

    start: Position
    end: Position

    @classmethod
    def of_lines(cls, start: int, stop: int) -> "Range":
        return cls(Position(start, 0), Position(stop, 0))

    @property
    def lines(self) -> range:
        """The lines that it covers. If it ends at the start of a line, that one is not among them."""
        ends_before = self.end.character == 0 and self.end.line > self.start.line
        return range(self.start.line, self.end.line if ends_before else self.end.line + 1)


@frozen
class TextEdit:
    range: Range
    new_text: str


class Encoding(StrEnum):
    UTF8 = "utf-8"
    UTF16 = "utf-16"
    UTF32 = "utf-32"

    def width(self, text: str) -> int:
        """The column at which `text` ends."""
        if self is Encoding.UTF32 or text.isascii():
            return len(text)
        return len(text.encode()) if self is Encoding.UTF8 else len(text.encode("utf-16-le")) // 2

    def index_at(self, line: str, column: int) -> int:
        """The index at a column. One inside a character means its start; one past the end, the end."""
        head = line[: max(column, 0)]
        if self is Encoding.UTF32 or head.isascii():
            return len(head)
        codec, unit = ("utf-8", 1) if self is Encoding.UTF8 else ("utf-16-le", 2)
        return len(head.encode(codec)[: column * unit].decode(codec, "ignore"))
