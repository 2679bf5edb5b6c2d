"""One chat's changes to files: the parts of this layer put together, and the order between them.

Recording a command's changes, loading a session, rejecting and undoing all go on in the background or across several
awaits. Whoever depends on them, such as the next tool call or the next prompt, waits here until they are done.
"""

import asyncio
import contextlib
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.tasks import Tasks
from bridge.changes.command_watch import CommandWatch
from bridge.changes.decisions import Decisions, RejectResult
from bridge.changes.notes import Notes
from bridge.changes.review import Review, ReviewListener
from bridge.changes.seen import SeenFiles
from bridge.changes.undo import Undo, UndoResult
from bridge.panel.panel import Panel
from bridge.workspace.files import Applied, Files, Plan
from bridge.workspace.frozen import FrozenDocuments
from bridge.workspace.journal import Step
from bridge.workspace.text import is_binary


class Changes:
    def __init__(self, files: Files, cwd: Path, panel: Panel, on_review_change: ReviewListener) -> None:
        self.review = Review(files, cwd, panel, on_review_change)
        self.seen = SeenFiles()
        self._files = files
        self._panel = panel
        self._notes = Notes(files.journal)
        self._commands = CommandWatch(files, cwd, self.review, self.seen)
        self._decisions = Decisions(files, cwd, self.review, self._notes, self.seen, panel.notify)
        self._undo = Undo(files, cwd, self.review, self._notes, self.seen, panel)
        # Set during a run.
        self._run_step: Step | None = None
        # Recording what commands changed.
        self._recording = Tasks(panel.report)
        # Whatever changes the notes: loading a session, a reject, an undo, and removing those that were sent.
        self._noting = Tasks(panel.report)

    def open_session(self, session: str, *, is_stored: bool) -> None:
        """Go to a session, and show its review. One that pi has not stored yet has nothing in the journal."""
        self.seen.forget_all()
        if session == self.review.session:  # At another point of it.
            return
        self.review.session, self._notes.unsent = session, {}
        if is_stored:
            self._noting.spawn(self._load())
        else:
            self.review.recheck()

    def open_fork(self, session: str, *, original_is_in_use: bool) -> None:
        """Take the review, the undo and the notes along to a fork or a copy of the present session."""
        self.seen.forget_all()
        original, self.review.session = self.review.session, session
        self._noting.spawn(self._take_along(original, session, original_is_in_use))

    def run_started(self) -> None:
        self._run_step = Step.new(self.review.session)

    def run_ended(self) -> None:
        self._run_step = None
        self._recording.spawn(self._commands.after(None))

    def current_step(self) -> Step:
        """The step that a tool's change belongs to. Outside a run, as in an extension's command, it has its own."""
        return self._run_step or Step.new(self.review.session)

    async def apply(self, path: Path, plan: Plan, step: Step) -> Applied:
        """Make a change of pi's, and put it up for review."""
        applied = await self._files.change(path, plan, step)
        self.review.note_change(path)
        return applied

    async def note_attached(self, paths: list[Path], documents: FrozenDocuments) -> None:
        """The model is sent these files with a prompt, which counts as having read them."""
        for path in paths:
            if self.seen.get(path) is not None:
                continue
            with contextlib.suppress(Refusal):
                document = documents.at(path)  # It was sent without what has been typed since.
                data = document.buffer.text.encode() if document else await self._files.peek(path)
                if data and not is_binary(data):
                    self.seen.remember(path, data)

    async def before_command(self, call_id: str, step: Step) -> None:
        """Start watching for what a command, or a tool that we know nothing of, changes."""
        await self._commands.before(call_id, step)

    def call_ended(self, call_id: str) -> None:
        if self._commands.has(call_id):
            self._recording.spawn(self._commands.after(call_id))

    async def wait_until_recorded(self) -> None:
        """Wait until what the commands so far have changed is in the journal and in the open buffers."""
        await self._recording.wait()

    async def wait_until_listed(self) -> None:
        """Wait until the review shows every change so far."""
        await self._recording.wait()
        await self.review.refresh()

    async def wait_until_taken_back(self) -> None:
        """Wait for the end of any reject or undo that is under way, so that the files are as the user wants them."""
        await self._recording.wait()
        await self._noting.wait()

    async def keep(self, path: Path | None = None, hunk: str | None = None) -> None:
        await self._decisions.keep(path, hunk)

    async def reject(self, path: Path | None = None, hunk: str | None = None) -> RejectResult:
        return await self._noting.complete(self._decisions.reject(path, hunk))

    async def undo_last_step(self) -> UndoResult:
        await self._recording.wait()
        return await self._noting.complete(self._undo.last_step())

    async def undo_runs_since(self, time: int, *, tell_pi: bool) -> UndoResult:
        await self._recording.wait()
        return await self._noting.complete(self._undo.runs_since(time, tell_pi=tell_pi))

    async def unsent_notes(self) -> dict[int, str]:
        """What pi has yet to be told, by number, once any reject or undo that is under way has added its own."""
        await self._noting.wait()
        return dict(self._notes.unsent)

    def mark_notes_sent(self, upto: int) -> None:
        self._noting.spawn(self._notes.remove(self.review.session, upto))

    async def _load(self) -> None:
        async with self.review.lock:
            await self._notes.load(self.review.session)
            if self._notes.unsent:  # The stored transcript shows those changes as made.
                first_lines = "\n".join(note.partition("\n")[0] for note in self._notes.unsent.values())
                self._panel.notice("pi will be told this with your next prompt", first_lines)
            await self.review.load()

    async def _take_along(self, original: str, fork: str, original_is_in_use: bool) -> None:
        # Whoever else works in the original may need its undo, so then it keeps it.
        hand_over = self._files.journal.copy if original_is_in_use else self._files.journal.move
        await self._recording.wait()
        async with self.review.lock:
            await asyncio.to_thread(hand_over, original, fork)
        await self._load()
