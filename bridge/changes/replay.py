"""Replaying the journal, for a file's unreviewed changes. All of this blocks: call it off the event loop."""

from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.changes.pending import NOTHING_PENDING, Pending
from bridge.workspace import disk
from bridge.workspace.journal import Change, Checkpoint, Journal

# Replaying is repeated at every pause in typing, so a longer tail is saved as a checkpoint.
_LONGEST_TAIL = 2
_START = Checkpoint(0, False, None, None)


class FileReview(NamedTuple):
    pending: Pending
    # The last change that is part of `pending`.
    upto: int
    # The changes of runs that `pending` comes from, oldest first.
    sources: list[Change]
    # Set if a command moved the file here. `pending` then has the base of the old path.
    move: "Move | None" = None

    @property
    def mode(self) -> int | None:
        """For bringing back a file that was deleted."""
        return next((one.before_mode for one in reversed(self.sources) if one.file_before and one.before_mode), None)

    @property
    def command(self) -> str | None:
        """The last command during which the file changed."""
        return next((change.command for change in reversed(self.sources) if change.command), None)


class Move(NamedTuple):
    source: Path
    review: FileReview


def review(journal: Journal, session: str, path: Path) -> FileReview:
    """One path's review, as if no file had been moved. Raises Refusal if a content that it needs is damaged."""
    return _Replay(journal, session, path).review()


def reviews(journal: Journal, session: str, paths: list[Path]) -> tuple[dict[Path, FileReview], dict[Path, Refusal]]:
    """Each file's review. One that the journal has lost is empty, and has its cause in the second result."""
    found, errors = {}, {}
    for path in sorted(paths):
        try:
            found[path] = _with_move(journal, session, path, review(journal, session, path))
        except Refusal as error:
            found[path], errors[path] = FileReview(NOTHING_PENDING, 0, []), error
    return found, errors


def _with_move(journal: Journal, session: str, path: Path, target: FileReview) -> FileReview:
    """A file that was deleted at one path and created at another is reviewed as one, so that its hunks follow it."""
    if target.pending.base is not None or target.pending.last is None:
        return target
    visited, at = {path}, target
    while source := next((one.renamed_from for one in reversed(at.sources) if one.file_before is None), None):
        if source in visited or disk.stamp(source) or not disk.stamp(path):
            break
        visited.add(source)
        at = review(journal, session, source)
        if at.pending.base != at.pending.last:
            if at.pending.last is None:
                return target._replace(pending=Pending(at.pending.base, target.pending.last), move=Move(source, at))
            break
    return target


class _Replay:
    def __init__(self, journal: Journal, session: str, path: Path) -> None:
        self._journal, self._session, self._path = journal, session, path
        self._changes = [one for one in journal.history(session, path) if one.file_before != one.file_after]
        self._checkpoints = [_START, *journal.checkpoints(session, path)]

    def review(self) -> FileReview:
        upto = max([self._checkpoints[-1].upto, *(change.id for change in self._changes[-1:])])
        pending = self._pending_at(upto, with_keeps=True)
        since = max(one.upto for one in self._checkpoints if one.base == one.last and one.upto < max(upto, 1))
        recent = {change.origin for change in self._changes if change.id > since}
        sources = [change for change in self._changes if change.kind == "run" and change.origin in recent]
        return FileReview(pending, upto, sources or [change for change in self._changes if change.kind == "run"])

    def _pending_at(self, upto: int, *, with_keeps: bool) -> Pending:
        """The review after the change with that id: straight after, or with what the user kept before the next."""
        start = max((one for one in self._checkpoints if one[:2] <= (upto, with_keeps)), key=lambda one: one[:2])
        pending = Pending(self._journal.blob(start.base), self._journal.blob(start.last))
        tail = [change for change in self._changes if start.upto < change.id <= upto]
        for change in tail:
            pending = self._after(pending, change)
            # Replaying an undo looks back, and a checkpoint ends that.
            if change.kind != "run" or (change is tail[-1] and len(tail) > _LONGEST_TAIL):
                saved = self._journal.save_checkpoint(self._session, self._path, *pending, change.id, is_kept=False)
                self._checkpoints.append(saved)
        return pending

    def _after(self, pending: Pending, change: Change) -> Pending:
        before, after = self._journal.blob(change.file_before), self._journal.blob(change.file_after)
        if change.kind == "run":
            return pending.then(before, after)
        if change.kind == "reject":
            return pending.without(set(), after)
        related = [one for one in self._changes if one.origin == change.origin and one.id < change.id]
        reversed_changes = [one for one in related if one.step == related[-1].step]
        if not reversed_changes:
            return pending.then(before, after).accepting(before, after)
        return self._after_reversal(pending, reversed_changes, before, after)

    def _after_reversal(
        self, pending: Pending, changes: list[Change], before: bytes | None, after: bytes | None
    ) -> Pending:
        """The review when these changes have been reversed, so that what was kept stays kept, and no more."""
        first, last = changes[0], changes[-1]
        earlier, later = self._pending_at(first.id - 1, with_keeps=True), self._pending_at(last.id, with_keeps=False)
        was_kept_between = any(one.is_kept and first.id <= one.upto < last.id for one in self._checkpoints)
        if _normal(pending) == _normal(later) and not was_kept_between:
            return earlier
        if first.kind == "run":
            return pending.then(before, after).accepting(before, after)
        # What that undo or redo did to the text that the user had accepted is reversed too.
        accepted_later = later.accepted(self._journal.blob(last.file_after))
        return pending.then(before, after).accepting(
            accepted_later, earlier.accepted(self._journal.blob(first.file_before))
        )


def _normal(pending: Pending) -> Pending:
    return NOTHING_PENDING if pending.base == pending.last else pending
