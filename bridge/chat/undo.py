"""Taking back what runs did to files, and keeping what the user did since."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import frozen

from bridge.base.errors import Refusal
from bridge.changes import replay
from bridge.workspace import uris
from bridge.workspace.journal import Change, Kind, Step
from bridge.workspace.text import MergeConflict

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

_NO_CHANGES = "No run of this session has changed a file. To undo an earlier session's, resume it first."


@frozen
class UndoResult:
    restored: list[str]
    """URIs."""
    conflicts: list[str]
    """URIs of the files that were left alone, above all where later edits overlap pi's."""
    note: str | None = None
    """What the undo could not cover."""


async def undo_run(chat: "Chat") -> UndoResult:
    """Undo the last thing that changed files. If that was an undo, this is a redo."""
    async with _journal_at_rest(chat) as changes:
        last = await asyncio.to_thread(chat.files.journal.last_undoable, chat.session.id)
        chosen = [change for change in changes if last and change.run == last.run]
        kind: Kind = "redo" if last and last.kind == "undo" else "undo"
        return await _revert(chat, chosen, kind, chosen[0].time if chosen else 0, tell_pi=True)


async def undo_since(chat: "Chat", time: int, *, tell_pi: bool) -> UndoResult:
    """What the user has rejected or undone since is left out: reversing that would bring it back."""
    async with _journal_at_rest(chat) as changes:
        chosen = [change for change in changes if change.time >= time and change.kind == "run"]
        return await _revert(chat, chosen, "undo", time, tell_pi=tell_pi)


@contextlib.asynccontextmanager
async def _journal_at_rest(chat: "Chat") -> AsyncIterator[list[Change]]:
    chat.runs.require_idle("undo")
    await chat.tools.finished()
    async with chat.review.lock:
        yield await asyncio.to_thread(chat.files.journal.changes, chat.session.id)
    await chat.review.refreshed()


async def _revert(chat: "Chat", changes: list[Change], kind: Kind, since: int, *, tell_pi: bool) -> UndoResult:
    journal, step = chat.files.journal, Step.new(chat.session.id, kind)
    histories: dict[Path, list[Change]] = {}
    for change in changes:
        histories.setdefault(change.path, []).append(change)
    restored: list[Path] = []
    conflicts: dict[Path, str] = {}
    # Created files go last: one may be the new name of a file that cannot be put back.
    for path, history in sorted(histories.items(), key=lambda item: item[1][0].before is None):
        stranded = {change.before for other in conflicts for change in histories[other]} - {None}
        try:
            if history[0].before is None and any(change.after in stranded for change in history):
                raise Refusal("it holds the text of a file that could not be put back")
            landed = await chat.files.change(path, partial(replay.undone, journal, history), step, history[0].mode)
        except Refusal as error:
            conflicts[path] = f"later edits overlap {error}" if isinstance(error, MergeConflict) else str(error)
        else:
            restored += [path] * (landed.before != landed.after)
            await chat.tools.files.note_known_change(path, *landed)
            chat.review.note_change(path)
    gaps = await asyncio.to_thread(journal.uncovered, step.session, since, changes[0].run if changes else "")
    if restored and tell_pi:
        names = ", ".join(uris.display(path, chat.cwd) for path in restored)
        await chat.review.tell_pi(f"The user {'restored' if kind == 'redo' else 'undid'} your changes to: {names}.")
    why_not = "The files are as they were before." if changes else _NO_CHANGES
    _announce(chat, kind, restored, conflicts, gaps if restored or conflicts else [why_not, *gaps])
    uri_of = chat.files.documents.uri_of
    return UndoResult(list(map(uri_of, restored)), list(map(uri_of, conflicts)), " ".join(gaps) or None)


def _announce(chat: "Chat", kind: Kind, restored: list[Path], conflicts: dict[Path, str], gaps: list[str]) -> None:
    unsaved = set(filter(chat.files.has_unsaved_edits, restored))
    rows = [uris.display(path, chat.cwd) + " (in its buffer: save it)" * (path in unsaved) for path in restored]
    rows += [f"Left alone: {uris.display(path, chat.cwd)} ({cause})" for path, cause in conflicts.items()]
    count = f"{len(restored)} file{'s' * (len(restored) != 1)}"
    title = f"{'Redid' if kind == 'redo' else 'Undid'} the changes to {count}" if restored else "Nothing was undone"
    chat.fold.notice(title, "\n".join([*rows, *gaps]), "failed" if conflicts else "done")
