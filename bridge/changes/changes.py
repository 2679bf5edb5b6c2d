"""One chat's changes to files: the parts of this layer put together, and the order between them.

Recording a command's changes, loading a session, rejecting and undoing all go on in the background or across several
awaits. Whoever depends on them, such as the next tool call or the next prompt, waits here until they are done.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Hashable
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

from bridge.base.errors import Refusal
from bridge.base.tasks import Tasks
from bridge.changes.branch_notes import notes_for_branch
from bridge.changes.command_watch import BackgroundJobs, CommandWatch
from bridge.changes.confirmations import Confirmations
from bridge.changes.decisions import Decisions, RejectResult
from bridge.changes.notes import Notes
from bridge.changes.restorer import Restorer
from bridge.changes.review import Review, ReviewListener
from bridge.changes.seen import SeenFiles
from bridge.changes.steps import NextStep
from bridge.changes.taken_back import record_taken_back
from bridge.changes.undo import Undo, UndoResult
from bridge.changes.whole import WholeSteps
from bridge.panel.panel import Panel
from bridge.workspace.files import Applied, Files, Plan
from bridge.workspace.frozen import FrozenDocuments
from bridge.workspace.journal import Step
from bridge.workspace.text import is_binary

T = TypeVar("T")
_TITLE_LENGTH = 200


class Changes:
    def __init__(
        self, files: Files, cwd: Path, panel: Panel, jobs: BackgroundJobs, on_review_change: ReviewListener
    ) -> None:
        self.review = Review(files, cwd, panel, on_review_change)
        self.seen = SeenFiles()
        self._files = files
        self._cwd = cwd
        self._panel = panel
        self._notes = Notes(files.journal)
        self._commands = CommandWatch(files, cwd, self.review, self.seen, jobs)
        # Set during a run.
        self._run_step: Step | None = None
        self._running_commands: set[str] = set()
        # A tool may have added to the journal since the next undo was last worked out.
        self._has_new_steps = False
        # Recording what commands changed.
        self._recording = Tasks(panel.report)
        # Reading a stored session's review, which whatever lists it or decides on it waits for.
        self._loading = Tasks(panel.report)
        # Whatever changes the notes: loading a session, a reject, an undo, and removing those that were sent.
        self._noting = Tasks(panel.report)
        self._confirmations = confirmations = Confirmations(panel.questions, self._noting)
        self._decisions = Decisions(files, cwd, self.review, self._notes, self.seen, confirmations, panel.notify)
        whole = WholeSteps(files.journal, cwd, Restorer(files, self.review, self.seen), confirmations, self.review.lock)
        self._undo = Undo(files, cwd, whole, self._notes, panel)

    @property
    def next_undo(self) -> NextStep | None:
        return self._undo.next_undo

    @property
    def next_redo(self) -> NextStep | None:
        return self._undo.next_redo

    def open_session(self, session: str, file: Path | None, *, is_stored: bool) -> None:
        """Go to a session, and show its review. One that pi has not stored yet has nothing in the journal."""
        self.seen.forget_all()
        if session == self.review.session:  # At another point of it.
            return
        self.seen.start_session(file if is_stored else None)
        self._switch_to(session, file)
        self._notes.unsent, self._undo.next_undo, self._undo.next_redo = [], None, None
        if is_stored:
            self._recording.spawn(self._commands.record_interrupted(session))
            self._start_loading(self._load())
        else:
            self.review.recheck()

    def open_fork(self, session: str, file: Path | None, *, original_is_in_use: bool) -> None:
        """Take the review, the undo and the notes along to a fork or a copy of the present session."""
        self.seen.forget_all()
        original = self.review.session
        self._switch_to(session, file)
        self._start_loading(self._take_along(original, session, original_is_in_use))

    def run_started(self) -> None:
        self._confirmations.withdraw()
        self._run_step = Step.new(self.review.session)
        self.jobs_changed()

    def name_run(self, prompt: str) -> None:
        """Say what the run is about, for the buttons that undo and redo it. Its first prompt counts."""
        if self._run_step and not self._run_step.title:
            self._run_step = self._run_step._replace(title=prompt[:_TITLE_LENGTH])

    def run_ended(self) -> None:
        self._run_step = None
        self._recording.spawn(self._record_commands(None))
        self.jobs_changed()

    def jobs_changed(self) -> None:
        """Record what the background jobs have changed so far, and watch those that there are now."""

        async def record() -> None:
            await self._commands.record_jobs(self._run_step)
            self._has_new_steps = True
            await self._list_new_steps()

        if self._commands.has_jobs:
            self._recording.spawn(record())

    def is_under_review(self, path: Path) -> bool:
        return self.review.may_list(path)

    def current_step(self) -> Step:
        """The step that a tool's change belongs to. Outside a run, as in an extension's command, it has its own."""
        return self._run_step or Step.new(self.review.session)

    async def apply(self, path: Path, plan: Plan, step: Step) -> Applied:
        """Make a change of pi's to a file's text, and put it up for review."""
        is_abandoned = False

        def on_applied() -> None:
            self.review.note_change(path)
            self._has_new_steps = True
            if is_abandoned:
                # pi was told that its call was aborted. This makes the next prompt say that the file has changed.
                if self.seen.get(path) is None:
                    self.seen.remember(path, b"")
                self._recording.spawn(self._list_new_steps())

        try:
            applied = await self._files.change_text(path, plan, step, on_applied)
        except asyncio.CancelledError:  # As by a stop. An edit that the editor has been sent goes on.
            is_abandoned = True
            raise
        await self._list_new_steps()
        return applied

    async def note_attached(self, paths: list[Path], documents: FrozenDocuments) -> None:
        """The model is sent these files with a prompt, which counts as having read them."""
        for path in paths:
            if self.seen.get(path) is not None:
                continue
            with contextlib.suppress(Refusal):
                document = documents.at(path)  # It was sent without what has been typed since.
                data = document.buffer.text.encode() if document else await self._files.peek_text(path)
                if data and not is_binary(data):
                    self.seen.remember(path, data)

    def prepare_for_commands(self) -> None:
        """The model has begun to use tools, so a command may follow."""
        self._commands.prepare()

    async def before_command(self, call_id: str, step: Step, command: str | None) -> None:
        """Start watching for what a command, or a tool that we know nothing of, changes."""
        self._running_commands.add(call_id)
        self.review.command_started()
        await self._commands.before(call_id, self._run_step or step, command)

    async def not_covered(self) -> list[Path]:
        """See `CommandWatch.not_covered`."""
        return await self._commands.not_covered()

    def call_ended(self, call_id: str) -> None:
        if self._commands.has(call_id):
            self._recording.spawn(self._record_commands(call_id))

    async def wait_until_recorded(self) -> None:
        """Wait until what the commands so far have changed is in the journal and in the open buffers."""
        await self._recording.wait()

    async def wait_until_listed(self) -> None:
        """Wait until the review shows every change so far."""
        await self._loading.wait()
        await self._recording.wait()
        await self.review.refresh()

    async def wait_until_taken_back(self) -> None:
        """Wait for the end of any reject or undo that is under way, so that the files are as the user wants them.

        If it is asking a question, that is dismissed: the user has moved on.
        """
        await self._recording.wait()
        with self.declining_questions():
            await self._noting.wait()

    def declining_questions(self) -> contextlib.AbstractContextManager[None]:
        """Meanwhile, a reject, an undo or a rewind that has a question does nothing."""
        return self._confirmations.declining()

    async def keep(self, path: Path | None = None, hunk: str | None = None) -> None:
        await self._loading.wait()
        await self._decisions.keep(path, hunk)

    async def reject(self, path: Path | None = None, hunk: str | None = None) -> RejectResult:
        try:
            return await self._once(("reject", path, hunk), partial(self._decisions.reject, path, hunk))
        finally:
            self._split_run()

    async def undo(self, kind: Literal["undo", "redo"], expected: str | None = None) -> UndoResult:
        """Undo or redo the next step. With `expected`, only if that is the one."""
        await self._recording.wait()
        # A reject that was recorded only now would be the newest step, and undoing it would make pi's change again.
        return await self._once(
            kind, partial(self._undo.take_next, kind, expected), records_rejects=False, is_undo=True
        )

    async def undo_since(self, time: int) -> UndoResult | None:
        """Put the files back to how they were at a time. None if the user, when asked, chose not to."""
        await self._recording.wait()
        return await self._once(("rewind", time), partial(self._rewind, time), is_undo=True)

    async def follow_branch(self, prompts: dict[int, bool]) -> None:
        """The conversation has moved in the session's tree, so pi knows other things. See `notes_for_branch`."""

        async def replace_notes() -> None:
            journal, session = self._files.journal, self.review.session
            texts = await asyncio.to_thread(notes_for_branch, journal, session, self._cwd, prompts)
            await self._notes.replace(session, texts)

        await self.wait_until_taken_back()
        await self._once(("branch", *prompts.items()), replace_notes)

    async def unsent_notes(self) -> dict[int, str]:
        """What pi has yet to be told, by number, once any reject or undo that is under way has added its own."""
        await self.wait_until_taken_back()
        await self.notice_user_changes()
        return self._notes.texts()

    def mark_notes_sent(self, upto: int) -> None:
        self._noting.spawn(self._notes.remove_sent(self.review.session, upto))

    def close(self) -> None:
        self._commands.close()

    def _switch_to(self, session: str, file: Path | None) -> None:
        self._confirmations.withdraw()
        self._commands.session_file = file
        self.review.switch_to(session)
        self._undo.session = session
        self._files.journal.locate(session, self._cwd, file)

    async def _once(
        self, key: Hashable, work: Callable[[], Awaitable[T]], *, records_rejects: bool = True, is_undo: bool = False
    ) -> T:
        """Do work that adds steps, and then bring the review and the buttons up to date."""

        async def work_and_refresh() -> T:
            await self._loading.wait()
            try:
                async with self._jobs_paused(is_undo):
                    await self.notice_user_changes(records_rejects=records_rejects)
                    return await work()
            finally:
                await self.review.refresh()
                await self._undo.refresh()

        return await self._confirmations.once(key, work_and_refresh)

    @contextlib.asynccontextmanager
    async def _jobs_paused(self, is_undo: bool) -> AsyncIterator[None]:
        """A job that keeps writing would add a step before each undo, and no undo would get past those."""
        if not self._commands.has_jobs:
            yield
            return
        async with self._commands.jobs_paused(self.current_step, ends_writers=is_undo) as were_ended:
            if were_ended:
                self._panel.notice("The background jobs were stopped, because files changed while they ran")
            yield

    async def notice_user_changes(self, *, records_rejects: bool = True) -> None:
        """Take in renames, commits and hunks that were taken back in the editor, before something depends on them."""
        with contextlib.suppress(Refusal):  # With a full disk, a prompt or a command may be just what is needed.
            await self.review.notice_other_programs()
            if records_rejects and await record_taken_back(
                self._files, self._cwd, self.review, self._notes, self.seen, self._panel.report
            ):
                self._split_run()
                await self._undo.refresh()

    def _split_run(self) -> None:
        """Steps are undone in order, so what a run does after a reject is another step."""
        if self._run_step:
            self._run_step = Step.new(self.review.session, title=self._run_step.title)

    async def _rewind(self, time: int) -> UndoResult | None:
        if not (undone := await self._undo.since(time)):
            return None
        result, rejects = undone
        for reject in rejects:
            await self._decisions.reject_again(reject, time)
        return result

    async def _record_commands(self, call_id: str | None) -> None:
        self._has_new_steps |= call_id is not None
        try:
            await self._commands.after(call_id)
        finally:
            self._running_commands -= {call_id} if call_id else self._running_commands
            if not self._running_commands:
                self.review.commands_ended()
        await self._list_new_steps()

    async def _list_new_steps(self) -> None:
        """During a run this can wait, since nothing can be undone until it ends."""
        if self._has_new_steps and not self._run_step:
            self._has_new_steps = False
            await self._undo.refresh()
            self._panel.tasks.spawn(asyncio.to_thread(self._files.journal.delete_expired))

    def _start_loading(self, load: Coroutine[Any, Any, None]) -> None:
        self._noting.spawn(self._finish_interrupted(self._loading.spawn(load)))

    async def _load(self) -> None:
        await self._recording.wait()
        async with self.review.lock:
            await asyncio.to_thread(self._files.journal.note_opened, self.review.session)
            await self._notes.load(self.review.session)
            if self._notes.unsent:  # The stored transcript shows those changes as made.
                first_lines = "\n".join(note.partition("\n")[0] for note in self._notes.texts().values())
                self._panel.notice("pi will be told this with your next prompt", first_lines)
            await self.review.load()

    async def _finish_interrupted(self, loading: asyncio.Task[None]) -> None:
        """This may ask a question, so the review does not wait for it."""
        await loading
        if (await self._undo.refresh()).unfinished:
            await self._once("undo", self._undo.finish_interrupted)

    async def _take_along(self, original: str, fork: str, original_is_in_use: bool) -> None:
        # Whoever else works in the original may need its undo, so then it keeps it.
        hand_over = self._files.journal.copy if original_is_in_use else self._files.journal.move
        await self._recording.wait()
        async with self.review.lock:
            await asyncio.to_thread(hand_over, original, fork)
        await self._load()
