"""An edit to a text's lines, and how a list of them is applied and shown."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

Lines = list[str]


class Edit(NamedTuple):
    """Replace the lines from `start` up to `end`."""

    start: int
    end: int
    lines: Lines
    # Set when the edit would overwrite someone else's change: the lines that it expected to find.
    expected: Lines | None = None

    @property
    def is_conflict(self) -> bool:
        return self.expected is not None

    @property
    def growth(self) -> int:
        """How many lines longer the edit makes the text."""
        return len(self.lines) - (self.end - self.start)

    @property
    def size(self) -> int:
        """How many lines the edit removes and adds."""
        return self.end - self.start + len(self.lines)

    def moved(self, lines: int) -> "Edit":
        return self._replace(start=self.start + lines, end=self.end + lines)


def apply(lines: Lines, edits: Sequence[Edit]) -> Lines:
    """The text after the edits, which are in order and do not overlap."""
    result: Lines = []
    position = 0
    for edit in edits:
        result += lines[position : edit.start]
        result += edit.lines
        position = edit.end
    return result + lines[position:]


def line_by_line(base: Lines, edits: list[Edit]) -> list[Edit]:
    """Splits replacements of equal length into single lines, so that neighbouring lines do not conflict."""
    split = []
    for edit in edits:
        if edit.growth:
            split.append(edit)
        else:
            split += [Edit(n, n + 1, [line]) for n, line in enumerate(edit.lines, edit.start) if line != base[n]]
    return split


def touching(ours: list[Edit], theirs: list[Edit]) -> Iterator[tuple[Edit, Edit]]:
    """The pairs of one edit from each side that have no unchanged line between them."""
    i = j = 0
    while i < len(ours) and j < len(theirs):
        if ours[i].start <= theirs[j].end and theirs[j].start <= ours[i].end:
            yield ours[i], theirs[j]
        if ours[i].end < theirs[j].end:
            i += 1
        else:
            j += 1


def unified(lines: Lines, edits: Sequence[Edit], context: int = 3) -> str:
    """The hunks of a unified diff, with no file header."""
    groups: list[list[Edit]] = []
    for edit in edits:
        if groups and edit.start - groups[-1][-1].end <= 2 * context:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    rows = []
    shift = 0
    for group in groups:
        start, end = max(group[0].start - context, 0), min(group[-1].end + context, len(lines))
        growth = sum(edit.growth for edit in group)
        rows.append(f"@@ -{start + 1},{end - start} +{start + shift + 1},{end - start + growth} @@")
        for edit in group:
            rows += [f" {line}" for line in lines[start : edit.start]]
            rows += [f"-{line}" for line in lines[edit.start : edit.end]]
            rows += [f"+{line}" for line in edit.lines]
            start = edit.end
        rows += [f" {line}" for line in lines[start:end]]
        shift += growth
    return "\n".join(row.removesuffix("\n") for row in rows)
