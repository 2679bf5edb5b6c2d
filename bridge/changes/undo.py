"""Taking back what runs did to files, and keeping what the user did since."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from attrs import frozen

from bridge.base.errors import Refusal
from bridge.base.naming import counted
from bridge.changes import replay
from bridge.changes.notes import Notes
from bridge.changes.review import Review
from bridge.changes.seen import SeenFiles
from bridge.panel.panel import Panel
from bridge.workspace import uris
from bridge.workspace.files import Files
from bridge.workspace.journal import Change, Kind, Step
from bridge.workspace.text import MergeConflict

_NO_CHANGES = "No run of this session has changed a file. To undo an earlier session's, resume it first."


@frozen
class UndoResult:
    restored: list[str]
    """URIs."""
    conflicts: list[str]
    """URIs of the files that were left alone, above all where later edits overlap pi's."""
    note: str | None = None
    """What the undo could not cover."""


class Undo:
    def __init__(self, files: Files, cwd: Path, review: Review, notes: Notes, seen: SeenFiles, panel: Panel) -> None:
        self._files = files
        self._cwd = cwd
        self._review = review
        self._notes = notes
        self._seen = seen
        self._panel = panel

    async def last_step(self) -> UndoResult:
        """Undo the last step that changed files. If that was an undo, this is a redo."""
        async with self._session_changes() as changes:
            last = await asyncio.to_thread(self._files.journal.last_undoable, self._review.session)
            chosen = [change for change in changes if last and change.run == last.run]
            kind: Kind = "redo" if last and last.kind == "undo" else "undo"
            return await self._revert(chosen, kind, chosen[0].time if chosen else 0, tell_pi=True)

    async def runs_since(self, time: int, *, tell_pi: bool) -> UndoResult:
        """Undo every run since a time. Rejects and undos are left out: reversing one would bring a change back."""
        async with self._session_changes() as changes:
            chosen = [change for change in changes if change.time >= time and change.kind == "run"]
            return await self._revert(chosen, "undo", time, tell_pi=tell_pi)

    @contextlib.asynccontextmanager
    async def _session_changes(self) -> AsyncIterator[list[Change]]:
        async with self._review.lock:
            yield await asyncio.to_thread(self._files.journal.changes, self._review.session)
        await self._review.refresh()

    async def _revert(self, changes: list[Change], kind: Kind, since: int, *, tell_pi: bool) -> UndoResult:
        step = Step.new(self._review.session, kind)
        restored, conflicts = await self._restore(changes, step)
        undone_step = changes[0].run if changes else ""
        uncovered = await asyncio.to_thread(self._files.journal.uncovered, step.session, since, undone_step)
        if restored and tell_pi:
            names = ", ".join(uris.display(path, self._cwd) for path in restored)
            verb = "restored" if kind == "redo" else "undid"
            await self._notes.add(step.session, f"The user {verb} your changes to: {names}.")
        why_not = "The files are as they were before." if changes else _NO_CHANGES
        self._show_result(kind, restored, conflicts, uncovered if restored or conflicts else [why_not, *uncovered])
        uri_of = self._files.documents.uri_of
        return UndoResult(list(map(uri_of, restored)), list(map(uri_of, conflicts)), " ".join(uncovered) or None)

    async def _restore(self, changes: list[Change], step: Step) -> tuple[list[Path], dict[Path, str]]:
        """Reverse the changes file by file. Returns the files that went back, and why each other one did not."""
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
                plan = partial(replay.undone, self._files.journal, history)
                applied = await self._files.change(path, plan, step, history[0].mode)
            except Refusal as error:
                conflicts[path] = f"later edits overlap {error}" if isinstance(error, MergeConflict) else str(error)
                continue
            if applied.before != applied.after:
                restored.append(path)
            await self._seen.apply_change(path, *applied)
            self._review.note_change(path)
        return restored, conflicts

    def _show_result(self, kind: Kind, restored: list[Path], conflicts: dict[Path, str], remarks: list[str]) -> None:
        rows = []
        for path in restored:
            name = uris.display(path, self._cwd)
            rows.append(f"{name} (in its buffer: save it)" if self._files.has_unsaved_edits(path) else name)
        rows += [f"Left alone: {uris.display(path, self._cwd)} ({cause})" for path, cause in conflicts.items()]
        verb = "Redid" if kind == "redo" else "Undid"
        title = f"{verb} the changes to {counted(len(restored), 'file')}" if restored else "Nothing was undone"
        self._panel.notice(title, "\n".join([*rows, *remarks]), "failed" if conflicts else "done")
