"""Keeping and rejecting pi's changes: a hunk, a file, or everything."""

import asyncio
import contextlib
from functools import partial
from pathlib import Path

from attrs import frozen

from bridge.base.errors import Refusal
from bridge.base.naming import listed
from bridge.changes.confirmations import Choice, Confirmations
from bridge.changes.notes import Notes, names_for_pi, with_details
from bridge.changes.pending import NOTHING_PENDING, carried
from bridge.changes.replay import FileReview
from bridge.changes.review import Review
from bridge.changes.seen import SeenFiles
from bridge.panel.extension_ui import Notify
from bridge.transcript.tools import DIFF
from bridge.workspace import restoring, uris
from bridge.workspace.diff import diff, unified
from bridge.workspace.files import Applied, Files
from bridge.workspace.journal import Change, Step, content_hash
from bridge.workspace.text import MergeConflict, is_binary, to_lines

# pi is shown how each file was changed back, unless there are more than this.
_MOST_DIFFS = 10


@frozen
class RejectResult:
    conflicts: list[str]
    """URIs of files where changes stay, above all because the user has edited them since."""


class _Rejected:
    """The files that one reject has changed, for its note."""

    def __init__(self, cwd: Path) -> None:
        self._cwd = cwd
        self._names: list[str] = []
        self._diffs: list[str] = []

    async def add(self, path: Path, applied: Applied) -> None:
        if applied.before == applied.after:
            return
        self._names.append(name := uris.display(path, self._cwd))
        if len(self._names) <= _MOST_DIFFS and all(data is not None and not is_binary(data) for data in applied):
            self._diffs.append(f"This reversed it in {name}:\n{DIFF.head(await asyncio.to_thread(_unified, *applied))}")

    @property
    def note(self) -> str | None:
        if not self._names:
            return None
        headline = f"The user rejected your change to {names_for_pi(self._names)}."
        return with_details(headline, self._diffs if len(self._names) <= _MOST_DIFFS else [])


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
                left = NOTHING_PENDING
                if hunk:
                    left = await asyncio.to_thread(review.pending.without, {hunk}, await self._files.peek(one))
                save = partial(self._journal.save_checkpoint, self._review.session, one, is_kept=True)
                await asyncio.to_thread(save, *left, review.upto)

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
            step, rejected = Step.new(reject.session, "reject", reject.title), _Rejected(self._cwd)
            for change in changes:
                if change.step == reject.id and change.path in earlier:
                    with contextlib.suppress(Refusal):  # It is then up for review again.
                        applied = await self._files.change(change.path, partial(self._repeated, change), step)
                        await self._seen.apply_change(change.path, *applied)
                        await rejected.add(change.path, applied)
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
        step, rejected = Step.new(self._review.session, "reject", title), _Rejected(self._cwd)
        edited: list[Path] = []
        failed: dict[Path, Refusal] = {}
        stranded: set[bytes | None] = set()
        # Created files go last: one may be the new name of a file that cannot be put back.
        for path, review in sorted(reviews.items(), key=lambda item: item[1].pending.base is None):
            pending = review.pending
            try:
                if pending.base is None and content_hash(pending.last) in stranded:
                    raise Refusal(f"{self._names([path])} stays: it holds a file that could not be put back.")
                plan = partial(pending.rejected, hunk=hunk, overwrite=overwrite)
                applied = await self._files.change(path, plan, step, review.mode)
            except Refusal as error:
                stranded |= {change.file_before for change in review.sources}
                if isinstance(error, MergeConflict):
                    edited.append(path)
                else:
                    failed[path] = error
                continue
            await self._seen.apply_change(path, *applied)
            await rejected.add(path, applied)
            left = await asyncio.to_thread(pending.hunks, applied.after)
            if hunk in left if hunk else left:
                edited.append(path)
        await asyncio.to_thread(_remove_new_folders, reviews)
        await self._tell_pi(step, rejected)
        if edited:
            names = self._names(edited)
            self._notify(
                "warning", f"You have edited pi's changes in {names}, so they stay. Reject again to drop them."
            )
        if failed:
            raise Refusal(listed([str(error) for error in failed.values()], 5, "\n"))
        return RejectResult(list(map(self._files.documents.uri_of, edited)))

    async def _tell_pi(self, step: Step, rejected: _Rejected) -> None:
        if note := rejected.note:
            await self._notes.add(step.session, step.id, note)

    def _names(self, paths: list[Path]) -> str:
        return listed([uris.display(path, self._cwd) for path in paths], 3, ", ")


def _remove_new_folders(reviews: dict[Path, FileReview]) -> None:
    made = {path: review.sources[0].new_folders for path, review in reviews.items() if review.sources}
    restoring.remove_empty_parents(made)


def _unified(before: bytes | None, after: bytes | None) -> str:
    lines = to_lines(before)
    return unified(lines, diff(lines, to_lines(after)), context=1)
