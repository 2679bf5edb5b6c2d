"""The text of an open document, kept in step with the editor."""

import copy
import io
from collections.abc import Callable
from typing import NamedTuple

from bridge.workspace.diff import Edit, Lines, common_ends
from bridge.workspace.positions import Encoding, Position, Range, TextEdit


class Splice(NamedTuple):
    """What one change did: the lines from `start` up to `end` became `size` lines."""

    start: int
    end: int
    size: int

    @property
    def growth(self) -> int:
        return self.size - (self.end - self.start)

    def moved(self, lines: range) -> range:
        """Where those lines are now. They take in whatever replaced a part of them."""
        if self.end <= lines.start:
            return range(lines.start + self.growth, lines.stop + self.growth)
        if self.start >= lines.stop:
            return lines
        start = min(lines.start, self.start)
        return range(start, max(max(lines.stop, self.end) + self.growth, start + 1))


class Revision:
    """A point in a buffer's history. It links forwards only, so the history that nobody follows is freed."""

    __slots__ = ("next",)

    def __init__(self) -> None:
        # The change that came after this point, and the point after that. None at the present.
        self.next: tuple[Splice, Revision] | None = None


class Buffer:
    def __init__(self, text: str, encoding: Encoding, *, lf_only: bool = False) -> None:
        """Hold a text. `lf_only` is for editors in which, against the specification, a CR can be part of a line."""
        self.encoding = encoding
        self.watchers: list[Callable[[Splice], None]] = []
        self._lf_only = lf_only
        # Each with its ending. The last has none, and may be empty.
        self.lines = self.split(text)
        self.revision = Revision()
        # A copy has the same list of lines, so the next change has to make a new one.
        self._shares_lines = False

    @property
    def text(self) -> str:
        return "".join(self.lines)

    def copy(self) -> "Buffer":
        """The text as it is now, which later changes leave alone."""
        self._shares_lines = True
        frozen = copy.copy(self)
        frozen.watchers = []
        return frozen

    def fork(self) -> "Buffer":
        """A copy that can be changed, with a history of its own."""
        forked = self.copy()
        forked.revision = Revision()
        return forked

    def split(self, text: str) -> Lines:
        # Not str.splitlines, which also splits at form feeds and U+2028.
        lines = list(io.StringIO(text, newline="\n" if self._lf_only else ""))
        return lines if lines and self._content(lines[-1]) == lines[-1] else [*lines, ""]

    def change(self, where: Range | None, text: str) -> None:
        if where is None:
            first, last = 0, len(self.lines) - 1
        else:
            (first, start), (last, end) = sorted(map(self._locate, (where.start, where.end)))
            text = self.lines[first][:start] + text + self.lines[last][end:]
            if first and self.lines[first - 1].endswith("\r"):  # It may now be followed by an LF.
                first -= 1
                text = self.lines[first] + text
        new = self.split(text)
        if last < len(self.lines) - 1:
            new.pop()
        old = self.lines[first : last + 1]
        if self._shares_lines:
            self.lines, self._shares_lines = list(self.lines), False
        self.lines[first : last + 1] = new
        head, tail = common_ends(old, new)
        splice, following = Splice(first + head, last + 1 - tail, len(new) - head - tail), Revision()
        self.revision.next, self.revision = (splice, following), following
        for watcher in list(self.watchers):
            watcher(splice)

    def text_in(self, where: Range) -> str:
        (first, start), (last, end) = sorted(map(self._locate, (where.start, where.end)))
        return "".join([*self.lines[first:last], self.lines[last][:end]])[start:]

    def line_end(self, line: int) -> Position:
        line = min(line, len(self.lines) - 1)
        return Position(line, self.encoding.width(self.lines[line].rstrip("\r\n")))

    def text_edit(self, edit: Edit) -> TextEdit:
        """A line edit narrowed to the characters that differ, which leaves cursors and marks in place."""
        old, new = "".join(self.lines[edit.start : edit.end]), "".join(edit.lines)
        head, tail = common_ends(old, new)
        head -= old[:head].endswith("\r")  # No position lies between a CR and its LF.
        tail -= tail > 0 and (old[:-tail].endswith("\r") or new[:-tail].endswith("\r")) and old[-tail] == "\n"
        start, end = (self._advance(edit.start, old[:offset]) for offset in (head, len(old) - tail))
        return TextEdit(Range(start, end), new[head : len(new) - tail])

    def _advance(self, line: int, text: str) -> Position:
        lines = self.split(text)
        return Position(line + len(lines) - 1, self.encoding.width(lines[-1]))

    def _locate(self, position: Position) -> tuple[int, int]:
        if position.line >= len(self.lines):
            return len(self.lines) - 1, len(self.lines[-1])
        line = max(position.line, 0)
        return line, self.encoding.index_at(self._content(self.lines[line]), position.character)

    def _content(self, line: str) -> str:
        return line.removesuffix("\n") if self._lf_only else line.rstrip("\r\n")
