"""Keeping and rejecting pi's changes: a hunk, a file, or everything."""

import asyncio
from pathlib import Path

from attrs import frozen

from bridge.base.errors import Refusal
from bridge.changes.notes import Notes
from bridge.changes.pending import NOTHING_PENDING, reverted
from bridge.changes.replay import FileReview
from bridge.changes.review import Review
from bridge.changes.seen import SeenFiles
from bridge.panel.extension_ui import Notify
from bridge.transcript.tools import DIFF
from bridge.workspace import uris
from bridge.workspace.diff import Edit, unified
from bridge.workspace.files import Files
from bridge.workspace.journal import Step
from bridge.workspace.text import UNDECODABLE, MergeConflict, is_utf8, splice, to_lines


@frozen
class RejectResult:
    conflicts: list[str]
    """URIs of files where changes stay, because the user has edited them since."""


class Decisions:
    """With no path, a decision is about every file. With no hunk, it is about all of the file."""

    def __init__(self, files: Files, cwd: Path, review: Review, notes: Notes, seen: SeenFiles, notify: Notify) -> None:
        self._files = files
        self._cwd = cwd
        self._review = review
        self._notes = notes
        self._seen = seen
        self._notify = notify

    async def keep(self, path: Path | None, hunk: str | None) -> None:
        """Mark changes as reviewed. The files stay as they are."""
        async with self._review.deciding(path, hunk) as reviews:
            session = self._review.session
            for one, review in reviews.items():
                left = NOTHING_PENDING
                if hunk:
                    left = await asyncio.to_thread(review.pending.without, {hunk}, await self._files.peek(one))
                await asyncio.to_thread(self._files.journal.save_checkpoint, session, one, *left, review.upto)

    async def reject(self, path: Path | None, hunk: str | None) -> RejectResult:
        """Take changes back. A hunk that the user has typed in stays, unless it is the one that was named."""
        async with self._review.deciding(path, hunk) as reviews:
            step = Step.new(self._review.session, "reject")
            left = [one for one, review in reviews.items() if not await self._reject_in(one, review, hunk, step)]
        if left:
            names = ", ".join(uris.display(one, self._cwd) for one in left)
            self._notify("warning", f"You have edited pi's changes in {names}, so they stay. Reject them one by one.")
        return RejectResult([self._files.documents.uri_of(one) for one in left])

    async def _reject_in(self, path: Path, review: FileReview, hunk: str | None, step: Step) -> bool:
        """Reject in one file, and say whether all that was meant could be taken back."""
        pending = review.pending
        rejected: list[Edit] = []
        is_complete = True

        def plan(now: bytes | None) -> bytes | None:
            nonlocal rejected, is_complete
            if pending.is_whole or now is None:
                return pending.base if hunk else reverted(*pending, now)
            hunks = pending.hunks(now)
            rejected = [edit for key, edit in hunks.items() if (key == hunk if hunk else not edit.is_conflict)]
            is_complete = bool(rejected) if hunk else len(rejected) == len(hunks)
            if not is_utf8(pending.base) and any(UNDECODABLE in "".join(edit.lines) for edit in rejected):
                raise Refusal(f"Those lines of {path} were not UTF-8. Undo the run to get them back.")
            return splice(now, rejected)

        try:
            applied = await self._files.change(path, plan, step, review.mode)
        except MergeConflict:
            return False
        if applied.before != applied.after:
            await self._seen.apply_change(path, *applied)
            note = f"The user rejected your change to {uris.display(path, self._cwd)}."
            if rejected:
                reversal = await asyncio.to_thread(lambda: unified(to_lines(applied.before), rejected, context=1))
                note += f"\nThis reversed it:\n{DIFF.head(reversal)}"
            await self._notes.add(step.session, note)
        return is_complete
