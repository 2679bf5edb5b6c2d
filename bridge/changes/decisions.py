"""Keeping and rejecting pi's changes: a hunk, a file, or everything."""

import asyncio
import contextlib
from functools import partial
from pathlib import Path

from attrs import frozen

from bridge.base.errors import Refusal
from bridge.base.naming import listed
from bridge.changes.confirmations import Choice, Confirmations
from bridge.changes.notes import Notes, RejectNote
from bridge.changes.pending import NOTHING_PENDING, Pending, reverted
from bridge.changes.replay import FileReview, Move
from bridge.changes.review import Review
from bridge.changes.seen import SeenFiles
from bridge.panel.extension_ui import Notify
from bridge.workspace import restoring, uris
from bridge.workspace.files import Applied, FilePlan, Files, Plan
from bridge.workspace.journal import Change, Step, content_hash
from bridge.workspace.text import MergeConflict, carried


@frozen
class RejectResult:
    conflicts: list[str]
    """URIs of files where changes stay, above all because the user has edited them since."""


class Decisions:
    """With no path, a decision is about every file. With no hunk, it is about all of the file."""

    def __init__(
        self,
        files: Files,
        cwd: Path,
        review: Review,
        notes: Notes,
        seen: SeenFiles,
        confirmations: Confirmations,
        notify: Notify,
    ) -> None:
        self._files = files
        self._journal = files.journal
        self._cwd = cwd
        self._review = review
        self._notes = notes
        self._seen = seen
        self._confirmations = confirmations
        self._notify = notify

    async def keep(self, path: Path | None, hunk: str | None) -> None:
        """Mark changes as reviewed. The files stay as they are."""
        async with self._review.deciding(path, hunk) as reviews:
            for one, review in reviews.items():
                left, now = NOTHING_PENDING, await self._files.peek(one) if hunk else None
                if hunk:
                    left = await asyncio.to_thread(review.pending.without, {hunk}, now, self._files.codec(one))
                if review.move:
                    # The move itself stays up for review until the whole file is kept.
                    base, last = (now, now) if left == NOTHING_PENDING else left
                    await self._save_kept(review.move.source, Pending(base, None), review.move.review.upto)
                    left = Pending(None, last)
                await self._save_kept(one, left, review.upto)

    async def reject(self, path: Path | None, hunk: str | None) -> RejectResult:
        """Take changes back. Hunks that the user has typed in stay, and if there are no others, the user is asked."""
        async with self._review.deciding(path, hunk) as reviews:
            if not self._is_all_edited(list(reviews), hunk):
                return await self._reject(reviews, hunk, overwrite=False)
        edited = list(reviews)
        title = f"Rejecting this drops text of yours in {self._names(edited)}"
        choice = await self._confirmations.ask(title, "Undo brings it back.", "Reject", [Choice.EVERYTHING])
        if choice is Choice.NOTHING:
            return RejectResult(list(map(self._files.documents.uri_of, edited)))
        async with self._review.deciding(path, hunk) as reviews:
            return await self._reject({one: reviews[one] for one in edited if one in reviews}, hunk, overwrite=True)

    async def reject_again(self, reject: Step, time: int) -> None:
        """After a rewind to `time` has undone a reject: take back again what it rejected of the runs before that."""
        async with self._review.lock:
            changes = await asyncio.to_thread(self._journal.changes, reject.session)
            earlier = {change.path for change in changes if change.kind == "run" and change.time < time}
            step, rejected = Step.new(reject.session, "reject", reject.title), RejectNote(self._cwd)
            for change in changes:
                if change.step == reject.id and change.path in earlier:
                    with contextlib.suppress(Refusal):  # It is then up for review again.
                        await self._change(change.path, partial(self._repeated, change), step, rejected)
                    self._review.note_change(change.path)
            await self._tell_pi(step, rejected)

    def _repeated(self, change: Change, now: bytes | None) -> bytes | None:
        return carried(self._journal.blob(change.file_before), self._journal.blob(change.file_after), now)

    def _is_all_edited(self, paths: list[Path], hunk: str | None) -> bool:
        files = [self._review.changed_files[path] for path in paths]
        hunks = [[one for one in file.hunks if hunk in (None, one.id)] for file in files]
        return bool(files) and all(of_file and all(one.edited for one in of_file) for of_file in hunks)

    async def _reject(self, reviews: dict[Path, FileReview], hunk: str | None, *, overwrite: bool) -> RejectResult:
        title = self._names(list(reviews)) if len(reviews) == 1 else ""
        step, rejected = Step.new(self._review.session, "reject", title), RejectNote(self._cwd)
        edited: list[Path] = []
        failed: dict[Path, Refusal] = {}
        stranded: set[bytes | None] = set()
        # Created files go last: one may be the new name of a file that cannot be put back.
        for path, review in sorted(reviews.items(), key=lambda item: item[1].pending.base is None):
            try:
                if review.pending.base is None and content_hash(review.pending.last) in stranded:
                    raise Refusal(f"{self._names([path])} stays: it holds a file that could not be put back.")
                is_complete = await self._reject_in(path, review, hunk, overwrite, step, rejected)
            except Refusal as error:
                stranded |= {change.file_before for change in review.sources}
                if isinstance(error, MergeConflict):
                    edited.append(path)
                else:
                    failed[path] = error
            else:
                if not is_complete:
                    edited.append(path)
        made = {path: review.sources[0].new_folders for path, review in reviews.items() if review.sources}
        await asyncio.to_thread(restoring.remove_empty_parents, self._journal, step, made)
        await self._tell_pi(step, rejected)
        if edited:
            names = self._names(edited)
            self._notify(
                "warning", f"You have edited pi's changes in {names}, so they stay. Reject again to drop them."
            )
        if failed:
            raise Refusal(listed([str(error) for error in failed.values()], 5, "\n"))
        return RejectResult(list(map(self._files.documents.uri_of, edited)))

    async def _reject_in(
        self, path: Path, review: FileReview, hunk: str | None, overwrite: bool, step: Step, rejected: RejectNote
    ) -> bool:
        """Reject in one file, and say whether all that was meant could be taken back."""
        to = review.move.source if review.move and not hunk else path
        if (to != path or review.pending.last is None) and await asyncio.to_thread(restoring.is_behind_link, to):
            raise Refusal(f"A folder above {self._names([to])} has become a link. Undo the run to get it back.")
        pending, codec = review.pending, self._files.codec(path)
        plan = partial(pending.rejected, hunk=hunk, overwrite=overwrite, codec=codec)
        if review.move and not hunk:
            after = await self._move_back(path, pending, review.move, plan, step, rejected)
            return not await asyncio.to_thread(pending.hunks, after, codec)
        file_plan = partial(pending.rejected_on_disk, hunk=hunk, overwrite=overwrite, codec=codec)
        applied = await self._change(path, plan, step, rejected, review.mode, file_plan)
        left = await asyncio.to_thread(pending.hunks, applied.after, codec)
        if any(edit.is_conflict for edit in left.values()) and not review.move and applied.before != applied.after:
            # Typing on both sides of a hunk that is gone looks like typing in it, so what is left is stored.
            pending = await asyncio.to_thread(pending.after_reject, applied, hunk, overwrite=overwrite, codec=codec)
            await self._save_left(step, path, pending)
            left = await asyncio.to_thread(pending.hunks, applied.after, codec)
        return hunk not in left if hunk else not left

    async def _move_back(
        self, path: Path, pending: Pending, move: Move, plan: Plan, step: Step, rejected: RejectNote
    ) -> bytes | None:
        """Give a file its old name, without pi's changes. The user's typing goes along."""
        now = await self._files.read(path)
        wanted = await asyncio.to_thread(plan, now)
        await self._change(move.source, partial(self._moved_back, move, wanted), step, rejected, move.review.mode)
        await self._save_left(step, move.source, await asyncio.to_thread(pending.without, set(), wanted))
        await self._change(path, partial(reverted, None, now), step, rejected)
        return wanted

    def _moved_back(self, move: Move, wanted: bytes | None, now: bytes | None) -> bytes | None:
        """The old name may still have a buffer, with typing that was unsaved when its file went."""
        return reverted(wanted, now and self._journal.blob(move.review.sources[-1].file_before), now)

    async def _change(
        self,
        path: Path,
        plan: Plan,
        step: Step,
        rejected: RejectNote,
        mode: int | None = None,
        file_plan: FilePlan | None = None,
    ) -> Applied:
        applied = await self._files.change(path, plan, step, mode, file_plan)
        await self._seen.apply_change(path, *applied)
        await rejected.add(path, applied)
        return applied

    async def _save_left(self, step: Step, path: Path, left: Pending) -> None:
        upto = (await asyncio.to_thread(self._journal.history, step.session, path))[-1].id
        await asyncio.to_thread(self._journal.save_checkpoint, step.session, path, *left, upto, is_kept=False)

    async def _save_kept(self, path: Path, left: Pending, upto: int) -> None:
        await asyncio.to_thread(self._journal.save_checkpoint, self._review.session, path, *left, upto, is_kept=True)

    async def _tell_pi(self, step: Step, rejected: RejectNote) -> None:
        if note := rejected.text:
            await self._notes.add(step.session, step.id, note)

    def _names(self, paths: list[Path]) -> str:
        return listed([uris.display(path, self._cwd) for path in paths], 3, ", ")
