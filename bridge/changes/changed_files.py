"""Unreviewed changes, as editors are sent them."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from attrs import frozen

from bridge.base.naming import shortened
from bridge.changes.replay import FileReview
from bridge.workspace import uris
from bridge.workspace.diff import Edit
from bridge.workspace.text import is_binary, readable

_SHOWN_REMOVED_LINES = 200
_COMMAND_LENGTH = 40
_CONTEXT_LINES = 3
_MOST_DIFF_LINES = _LONGEST_DIFF_LINE = 1000


@frozen
class Hunk:
    id: str
    """It stays the same while the user types."""
    start: int
    """pi's lines are those from `start` up to `end`, from zero."""
    end: int
    removed: list[str]
    """The lines that they replaced; at most 200."""
    removed_count: int
    edited: bool
    """The user has typed in it, so rejecting it asks first."""

    @classmethod
    def of(cls, hunk_id: str, reversal: Edit) -> "Hunk":
        """The hunk that an edit would take back."""
        removed = [readable(line.rstrip("\n")) for line in reversal.lines[:_SHOWN_REMOVED_LINES]]
        return cls(hunk_id, reversal.start, reversal.end, removed, len(reversal.lines), reversal.is_conflict)


@frozen
class ChangedFile:
    uri: str
    path: str
    """For display."""
    base_uri: str
    """The file without the unreviewed changes, for `workspace/textDocumentContent`."""
    status: Literal["modified", "created", "deleted"]
    added: int
    removed: int
    hunks: list[Hunk]
    """Empty for a binary file, and for one that was only moved."""
    version: int | None = None
    """The version of the open document that `hunks` is for."""
    cause: str | None = None
    """To show beside the path, if no edit explains the change: "changed while `make` ran", "moved from a.py"."""


@frozen
class DiffLine:
    text: str
    """With its sign: a space, `+` or `-`. Or `@@`, where lines are left out."""
    line: int
    """Where that is in the file now, from zero."""
    hunk: str | None = None


@frozen
class FileDiff:
    """A file's unreviewed changes with the lines around them, for a view of all files."""

    file: ChangedFile
    lines: list[DiffLine]

    @classmethod
    def of(cls, file: ChangedFile, text: Sequence[str], reversals: Mapping[str, Edit]) -> "FileDiff":
        """`reversals` are by the id of their hunk, in order."""
        lines: list[DiffLine] = []

        def add(sign: str, numbers: range, hunk: str | None = None) -> None:
            lines.extend(DiffLine(sign + _shown(text[number]), number, hunk) for number in numbers)

        shown_until = None
        for hunk, edit in reversals.items():
            if shown_until is not None and edit.start - shown_until > 2 * _CONTEXT_LINES:
                add(" ", range(shown_until, shown_until + _CONTEXT_LINES))
                lines.append(DiffLine("@@", shown_until + _CONTEXT_LINES))
                shown_until = None
            add(" ", range(max(edit.start - _CONTEXT_LINES, 0) if shown_until is None else shown_until, edit.start))
            lines += [DiffLine(f"-{_shown(line)}", edit.start, hunk) for line in edit.lines]
            add("+", range(edit.start, edit.end), hunk)
            shown_until = edit.end
        if shown_until is not None:
            add(" ", range(shown_until, min(shown_until + _CONTEXT_LINES, len(text))))
        if len(lines) > _MOST_DIFF_LINES:
            lines[_MOST_DIFF_LINES:] = [DiffLine("@@", lines[_MOST_DIFF_LINES].line)]
        return cls(file, lines)


def _shown(line: str) -> str:
    return readable(line.rstrip("\n")[:_LONGEST_DIFF_LINE])


@frozen
class ReviewTotals:
    """The unreviewed changes of all files, added up."""

    files: int = 0
    added: int = 0
    removed: int = 0

    @classmethod
    def of(cls, files: Collection[ChangedFile]) -> "ReviewTotals":
        return cls(len(files), sum(file.added for file in files), sum(file.removed for file in files))


class Place(NamedTuple):
    """The fields of a `ChangedFile` that say which text it is about."""

    uri: str
    path: str
    base_uri: str
    version: int | None


def describe(place: Place, review: FileReview, now: bytes | None, cwd: Path, codec: str | None) -> ChangedFile | None:
    """None if nothing of the review is in the present text. It compares texts, so call it off the event loop."""
    pending = review.pending
    reversals = pending.hunks(now, codec)
    if not (reversals or review.move or (any(map(is_binary, pending)) and now == pending.last)):
        return None
    cause = None
    if review.move:
        cause = f"moved from {uris.display(review.move.source, cwd)}"
    elif review.command:  # Nothing tells who wrote a file during a command, so it is not put down to pi.
        cause = f"changed while `{shortened(review.command, _COMMAND_LENGTH)}` ran"
    return ChangedFile(
        place.uri,
        place.path,
        place.base_uri,
        "created" if pending.base is None else "deleted" if pending.last is None and not now else "modified",
        sum(edit.end - edit.start for edit in reversals.values()),
        sum(len(edit.lines) for edit in reversals.values()),
        [Hunk.of(hunk_id, edit) for hunk_id, edit in reversals.items()],
        place.version,
        cause,
    )
