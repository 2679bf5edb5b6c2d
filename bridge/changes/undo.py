"""Undo, redo and rewind: which steps they take, and what the user and pi are told of it."""

import asyncio
from pathlib import Path
from typing import Literal

from attrs import frozen

from bridge.changes import undo_texts
from bridge.changes.notes import Notes
from bridge.changes.steps import NextStep, Stacks
from bridge.changes.whole import Done, WholeSteps
from bridge.panel.panel import Panel
from bridge.workspace import uris
from bridge.workspace.files import Files
from bridge.workspace.journal import Kind, Step, StoredStep


@frozen
class UndoResult:
    restored: list[str]
    """URIs."""
    conflicts: list[str]
    """URIs of the files that stood in the way and were left alone, above all where later edits overlap."""
    note: str | None = None
    """What the undo could not cover, and what it leaves as it is, such as commits."""


class Undo:
    def __init__(self, files: Files, cwd: Path, whole: WholeSteps, notes: Notes, panel: Panel) -> None:
        self.session = ""
        self.next_undo: NextStep | None = None
        self.next_redo: NextStep | None = None
        self._files = files
        self._journal = files.journal
        self._cwd = cwd
        self._whole = whole
        self._notes = notes
        self._panel = panel
        # The session of whose dropped steps the chat has told.
        self._told_of_dropped: str | None = None
        self._refreshing = asyncio.Lock()

    async def refresh(self) -> Stacks:
        """Read from the journal what the next undo and the next redo would do."""
        async with self._refreshing:
            session = self.session
            stacks, dropped = await asyncio.to_thread(
                lambda: (Stacks(self._journal.steps(session)), self._journal.dropped_steps(session))
            )
            if session == self.session:
                self.next_undo, self.next_redo = stacks.describe_next("undo"), stacks.describe_next("redo")
                if dropped and self._told_of_dropped != session:
                    self._told_of_dropped = session
                    self._panel.notice("Older steps can no longer be undone", undo_texts.DROPPED)
                self._panel.changed()
            return stacks

    async def take_next(self, kind: Literal["undo", "redo"], expected: str | None) -> UndoResult:
        """Undo or redo one step. With `expected`, only if that is the next one: a button may be out of date."""
        stacks = await self.refresh()
        if stacks.unfinished:
            return await self.finish_interrupted()
        stored = stacks.next(kind)
        if expected and not (stored and stored.step.origin == expected):
            return UndoResult([], [])
        if not stored:
            why = undo_texts.nothing_to(kind, stacks, has_dropped=self._told_of_dropped == self.session)
            self._panel.notice(undo_texts.nothing_was(kind), why)
            return UndoResult([], [])
        steps = [_step_for(kind, stored)]
        return await self._report(await self._whole.take(steps), steps, stacks)

    async def finish_interrupted(self) -> UndoResult:
        """Finish the undo or the redo that a server died in, if there is one."""
        stacks = await self.refresh()
        if not stacks.unfinished:
            return UndoResult([], [])
        return await self._report(await self._whole.resume(stacks.unfinished), stacks.unfinished, stacks)

    async def since(self, time: int) -> tuple[UndoResult, list[Step]] | None:
        """Undo every step since a time, and give the rejects among them. None if the user chose not to."""
        await self.finish_interrupted()
        await asyncio.to_thread(self._split_at, time)
        stacks = await self.refresh()
        chosen = [stored for stored in reversed(stacks.done.values()) if stored.time >= time]
        if not chosen:
            return UndoResult([], []), []
        steps = [_step_for("undo", stored) for stored in chosen]
        done = await self._whole.take(steps)
        result = await self._report(done, steps, stacks)
        return (result, [one.step for one in reversed(chosen) if one.step.kind == "reject"]) if done.restored else None

    def _split_at(self, time: int) -> None:
        """A run goes on through the prompts that were queued during it, so a prompt can be in the middle of a step."""
        earlier = {stored.step.id: stored.step for stored in self._journal.steps(self.session) if stored.time < time}
        for change in self._journal.changes(self.session):
            if change.kind == "run" and change.time >= time and change.step in earlier:
                self._journal.split(earlier.pop(change.step), change)

    async def _report(self, done: Done, steps: list[Step], stacks: Stacks) -> UndoResult:
        origins = {step.origin: stored for step in steps if (stored := stacks.find(step.origin))}
        rejects = {origin for origin, stored in origins.items() if stored.step.kind == "reject"}
        for step in done.restored:
            await self._tell_pi(step, done, of_reject=step.origin in rejects)
        restored = list(dict.fromkeys(path for paths in done.restored.values() for path in paths))
        remarks = list(dict.fromkeys(text for one in origins.values() for text in [*one.uncovered, *one.remarks]))
        is_uncovered = any(stored.uncovered for stored in origins.values())
        body = [
            undo_texts.rows([self._row(path) for path in restored]),
            undo_texts.rows(
                [f"Left alone: {self._name(path)} ({undo_texts.cause(why)})" for path, why in done.left_alone.items()]
            ),
            *remarks,
        ]
        title = undo_texts.title(steps[-1].kind, len(restored), of_reject=rejects == origins.keys())
        status: Literal["failed", "done"] = "failed" if done.left_alone or (is_uncovered and not restored) else "done"
        self._panel.lasting_notice(title, "\n".join(filter(None, body)) or undo_texts.UNCHANGED, status)
        uri_of = self._files.documents.uri_of
        return UndoResult(list(map(uri_of, restored)), list(map(uri_of, done.left_alone)), " ".join(remarks) or None)

    async def _tell_pi(self, step: Step, done: Done, *, of_reject: bool) -> None:
        """If pi has not heard of what this step takes back, it need not hear of either."""
        if not done.left_alone and await self._notes.withdraw(step.session, {step.origin}):
            return
        if names := [self._name(path) for path in done.restored[step]]:
            await self._notes.add(step.session, step.origin, undo_texts.note(step.kind, names, of_reject=of_reject))

    def _name(self, path: Path) -> str:
        return uris.display(path, self._cwd)

    def _row(self, path: Path) -> str:
        return (
            f"{self._name(path)} (in its buffer: save it)" if self._files.has_unsaved_edits(path) else self._name(path)
        )


def _step_for(kind: Kind, stored: StoredStep) -> Step:
    return Step.new(stored.step.session, kind, stored.step.title, stored.step.origin)
