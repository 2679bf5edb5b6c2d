"""Replaying the journal: forwards for a file's unreviewed changes, and backwards for its content without them.

All of this blocks: call it off the event loop.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from bridge.changes.pending import Pending, reverted
from bridge.workspace.journal import Change, Journal, content_hash

# Replaying is repeated at every pause in typing, so a longer tail is saved as a checkpoint.
_LONGEST_TAIL = 2


class FileReview(NamedTuple):
    pending: Pending
    # The last change that is part of `pending`.
    upto: int
    # For bringing back a file that was deleted.
    mode: int | None


def reviews(journal: Journal, session: str, paths: Iterable[Path]) -> dict[Path, FileReview]:
    return {path: _review(journal, session, path) for path in sorted(paths)}


def _review(journal: Journal, session: str, path: Path) -> FileReview:
    base, last, upto = journal.checkpoint(session, path)
    pending, history = Pending(journal.blob(base), journal.blob(last)), journal.history(session, path)
    tail = [change for change in history if change.id > upto]
    for change in tail:
        pending, upto = _replayed(journal, pending, change), change.id
    if len(tail) > _LONGEST_TAIL:
        journal.save_checkpoint(session, path, *pending, upto)
    return FileReview(pending, upto, next((change.mode for change in reversed(history) if change.mode), None))


def undone(journal: Journal, history: list[Change], now: bytes | None) -> bytes | None:
    """A file's content without these changes. Raises MergeConflict."""
    here = content_hash(now)
    # What came after the present text has been taken back already.
    last = next((index for index in reversed(range(len(history))) if history[index].after == here), len(history))
    # Unbroken runs of changes are reversed as one, which also works once a part of them has been rejected.
    steps: list[tuple[bytes | None, bytes | None]] = []
    for change in history[: last + 1]:
        before = steps.pop()[0] if steps and steps[-1][1] == change.before else change.before
        steps.append((before, change.after))
    for before, after in reversed(steps):
        now = reverted(journal.blob(before), journal.blob(after), now)
    return now


def _replayed(journal: Journal, pending: Pending, change: Change) -> Pending:
    after = journal.blob(change.after)
    if change.kind in ("run", "redo"):
        return pending.then(journal.blob(change.before), after)
    return pending.without(set(), after)
