"""Counting it as a reject when the user takes a hunk back in the editor, as with its own undo.

This is looked for only when something is about to depend on it, such as a prompt or a command. Until then the user can
redo in the editor, and the hunk is simply up for review again.
"""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.changes.notes import Notes, RejectNote
from bridge.changes.pending import Pending
from bridge.changes.review import Review
from bridge.changes.seen import SeenFiles
from bridge.workspace import disk, uris
from bridge.workspace.diff import Edit, diff
from bridge.workspace.files import Applied, Files
from bridge.workspace.journal import Step
from bridge.workspace.text import carried, exact_lines, splice_from


async def record_taken_back(
    files: Files, cwd: Path, review: Review, notes: Notes, seen: SeenFiles, report: Callable[[Refusal, str], None]
) -> bool:
    """Journal it as one reject, make it on disk, and note it for pi. False if there was nothing."""
    async with review.taken_back_in_editor() as reviews:
        step, note = Step.new(review.session, "reject", "in the editor"), RejectNote(cwd)
        for path, file_review in reviews.items():
            with contextlib.suppress(Refusal):
                now = await files.read(path)  # A tab that is behind its file has taken nothing back.
                with_hunks = await asyncio.to_thread(_with_hunks, file_review.pending, now)
                if with_hunks != now:
                    await asyncio.to_thread(_record, files, step, path, Applied(with_hunks, now))
                    await seen.apply_change(path, with_hunks, now)
                    await note.add(path, Applied(with_hunks, now))
                    review.note_change(path)
                    await _save(files, path, Applied(with_hunks, now), note, report)
        if note.text:
            await notes.add(step.session, step.id, note.text)
        return note.text is not None


async def _save(
    files: Files, path: Path, change: Applied, note: RejectNote, report: Callable[[Refusal, str], None]
) -> None:
    try:
        await files.save_only(path, change)
    except Refusal as error:
        note.add_unsaved(path)
        report(error, f"What you took back in {path.name} is still on disk, until you save it")


def _with_hunks(pending: Pending, now: bytes | None) -> bytes | None:
    """`now` with those hunks made again where it is back at what they replaced.

    A hunk whose lines the user has put somewhere else was moved, and is not among them.
    """
    if pending.base == pending.last or now == pending.last:
        return now
    with_all = carried(pending.base, pending.last, now)
    if pending.is_whole or now is None or with_all is None or with_all == now:
        return with_all
    typed = _text_of(diff(exact_lines(pending.last), exact_lines(with_all)))
    hunks = diff(exact_lines(now), exact_lines(with_all))
    taken_back = [hunk for hunk in hunks if not (_text_of([hunk]) and _text_of([hunk]) <= typed)]
    return with_all if taken_back == hunks else splice_from(now, taken_back, with_all)


def _text_of(edits: list[Edit]) -> set[str]:
    """The lines that some edits add, whatever their indentation, and without the empty ones."""
    return {line.strip() for edit in edits for line in edit.lines} - {""}


def _record(files: Files, step: Step, path: Path, change: Applied) -> None:
    stored = disk.Stored() if uris.is_untitled(path) else disk.read(path)
    files.journal.record(step, path, *change, stored.data, stored.stamp.mode if stored.stamp else None)
