"""Taking back what runs did to files, and keeping what the user did since."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import frozen

from bridge.base.errors import Refusal
from bridge.chat.review import last_undoable
from bridge.workspace import uris
from bridge.workspace.journal import Author, Change, Kind
from bridge.workspace.pending import reverted
from bridge.workspace.text import Clash

if TYPE_CHECKING:
    from bridge.chat.chat import Chat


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
        last = last_undoable(changes)
        chosen = [change for change in changes if last and change.run == last.run]
        kind: Kind = "redo" if last and last.kind == "undo" else "undo"
        return await _revert(chat, chosen, kind, chosen[0].time if chosen else 0, tell_pi=True)


async def undo_since(chat: "Chat", time: int, *, tell_pi: bool) -> UndoResult:
    async with _journal_at_rest(chat) as changes:
        return await _revert(chat, [change for change in changes if change.time >= time], "undo", time, tell_pi=tell_pi)


@contextlib.asynccontextmanager
async def _journal_at_rest(chat: "Chat") -> AsyncIterator[list[Change]]:
    chat.runs.require_idle("undo")
    await chat.tools.finished()
    async with chat.review.lock:
        yield await asyncio.to_thread(chat.files.journal.changes, chat.session.id)
    await chat.review.refreshed()


async def _revert(chat: "Chat", changes: list[Change], kind: Kind, since: int, *, tell_pi: bool) -> UndoResult:
    journal, author = chat.files.journal, Author.new(chat.session.id, kind)
    by_path: dict[Path, list[Change]] = {}
    for change in changes:
        by_path.setdefault(change.path, []).append(change)
    restored: list[Path] = []
    conflicts: dict[Path, str] = {}
    for path, history in by_path.items():

        def plan(now: bytes | None, history: list[Change] = history) -> bytes | None:
            for change in reversed(history):
                now = reverted(journal.blob(change.before), journal.blob(change.after), now)
            return now

        try:
            landed = await chat.files.change(path, plan, author, history[0].mode)
        except Clash as clash:
            conflicts[path] = f"later edits overlap {clash}"
        except Refusal as error:
            conflicts[path] = str(error)
        else:
            restored += [path] * (landed.before != landed.after)
            chat.tools.files.forget(path)
            chat.review.note_change(path)
    gaps = await asyncio.to_thread(journal.gaps, author.session, since, changes[0].run if changes else "")
    names = [uris.display(path, chat.cwd) for path in restored]
    if names and tell_pi:
        verb = "restored" if kind == "redo" else "undid"
        await chat.review.tell_pi(f"The user {verb} your changes to: {', '.join(names)}.")
    left = [f"Left alone: {uris.display(path, chat.cwd)} ({cause})" for path, cause in conflicts.items()]
    count = f"{len(names)} file{'s' * (len(names) != 1)}"
    title = f"{'Redid' if kind == 'redo' else 'Undid'} the changes to {count}" if names else "Nothing was undone"
    chat.fold.notice(title, "\n".join([*names, *left, *gaps]), "failed" if conflicts else "done")
    uri_of = chat.files.documents.uri_of
    return UndoResult(list(map(uri_of, restored)), list(map(uri_of, conflicts)), " ".join(gaps) or None)
