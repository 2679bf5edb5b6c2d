"""Unreviewed changes, as editors are sent them."""

from collections.abc import Collection
from typing import Literal

from attrs import frozen

from bridge.workspace.diff import Edit

_SHOWN_REMOVED_LINES = 200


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
        removed = [line.rstrip("\n") for line in reversal.lines[:_SHOWN_REMOVED_LINES]]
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
    """Empty for a binary file."""
    version: int | None = None
    """The version of the open document that `hunks` is for."""
    cause: str | None = None
    """To show beside the path, if pi did not edit the file itself: "changed while `make` ran"."""


@frozen
class ReviewTotals:
    """The unreviewed changes of all files, added up."""

    files: int = 0
    added: int = 0
    removed: int = 0

    @classmethod
    def of(cls, files: Collection[ChangedFile]) -> "ReviewTotals":
        return cls(len(files), sum(file.added for file in files), sum(file.removed for file in files))
