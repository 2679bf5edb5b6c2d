"""Journaling what shell commands and unknown tools change, and getting it into open buffers."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from bridge.base.errors import Refusal
from bridge.base.state_dir import state_dir
from bridge.base.tasks import Tasks
from bridge.changes.other_writes import Saves, with_journaled
from bridge.changes.review import Review
from bridge.changes.seen import SeenFiles
from bridge.pi.config import agent_dir
from bridge.workspace.entries import Difference, Entry
from bridge.workspace.files import Files
from bridge.workspace.journal import Step
from bridge.workspace.snapshots.location import has_snapshots_in_use
from bridge.workspace.snapshots.report import Reason, Report
from bridge.workspace.snapshots.writes import Write

if TYPE_CHECKING:
    from bridge.workspace.snapshots.workspace import Snapshot, Snapshots

T = TypeVar("T")

# Loading the code for snapshots holds the interpreter for a moment, and the answer's first words go out before that.
_PREPARE_AFTER_SECONDS = 0.25
_RENEW_SECONDS = 5


class BackgroundJobs(Protocol):
    """What commands have left running. For as long as there is any, the watch goes on between commands."""

    def watched(self) -> list[str]:
        """Their commands."""

    def paused(self) -> contextlib.AbstractContextManager[None]: ...

    def kill_watched(self) -> None: ...

    def has_agents(self) -> bool:
        """Whether there are sub-agents. One inside pi cannot be paused."""


class _Window(NamedTuple):
    """From the first of some overlapping commands to the end of the last, or a time in which only jobs run."""

    step: Step
    commands: list[str]
    snapshot: "Snapshot"
    saves: Saves
    renewing: asyncio.Task[None]


class CommandWatch:
    def __init__(self, files: Files, cwd: Path, review: Review, seen: SeenFiles, jobs: BackgroundJobs) -> None:
        # pi appends to it while a command runs, and can be set to keep it in the workspace.
        self.session_file: Path | None = None
        self._files = files
        self._cwd = cwd
        self._review = review
        self._seen = seen
        self._jobs = jobs
        self._running: set[str] = set()
        # While this is not 0, the jobs are paused, and so need no watch.
        self._job_pauses = 0
        self._window: _Window | None = None
        self._lock = asyncio.Lock()
        self._tasks = Tasks()
        # A first snapshot can take long, and must not keep one of the threads that everything else waits for.
        self._thread = ThreadPoolExecutor(1)
        self._snapshots: Snapshots | None = None
        self._is_prepared = self._is_closed = False

    def prepare(self) -> None:
        """Make the workspace's first snapshot in the background, so that the first command need not wait for it."""
        if not self._is_prepared:
            self._is_prepared = True
            self._tasks.spawn(self._prepare())

    async def before(self, call_id: str, step: Step, command: str | None) -> None:
        """Take a snapshot, unless another command that is still running has taken one."""
        commands = [command] if command else []
        async with self._lock:
            overlaps = bool(self._running)
            self._running.add(call_id)
            if self._window and overlaps:
                self._window.commands.extend(commands)
                return
            with self._jobs.paused():
                await self._next_window(step, commands + self._jobs.watched())

    async def not_covered(self) -> list[Path]:
        """What the running commands could change for good, other than caches. Raises Refusal if that is everything."""
        if not self._window:
            raise Refusal("No snapshot of the workspace could be taken, so it could not be undone.")
        omissions = await self._in_thread(self._window.snapshot.omissions)
        return [omission.path for omission in omissions if omission.reason != Reason.CACHE]

    def has(self, call_id: str) -> bool:
        return call_id in self._running

    @property
    def has_jobs(self) -> bool:
        """Whether there are any, or what some have changed has yet to be recorded."""
        return bool(self._jobs.watched()) or (self._window is not None and not self._running)

    async def after(self, call_id: str | None) -> None:
        """Record the changes once the last overlapping call has ended. None stands for all calls: the run is over."""
        async with self._lock:
            ended = self._running & {call_id} if call_id else set(self._running)
            self._running -= ended
            if ended and not self._running:
                if not self._window:
                    await self._files.merge_disk_changes()
                await self._start_over(None)

    async def record_jobs(self, step: Step | None) -> None:
        """Record what the jobs have changed so far. What they change next belongs to `step`, or else to the same."""
        async with self._lock:
            if not self._running:
                await self._start_over(step)

    @contextlib.asynccontextmanager
    async def jobs_paused(self, next_step: Callable[[], Step], *, ends_writers: bool) -> AsyncIterator[bool]:
        """For work that changes files itself. Says whether the jobs were ended, as they had written since last time."""
        with self._jobs.paused():
            self._job_pauses += 1
            try:
                async with self._lock:
                    has_changed = not self._running and await self._close_window()
                if must_end := has_changed and ends_writers and bool(self._jobs.watched()):
                    self._jobs.kill_watched()
                yield must_end
            finally:
                self._job_pauses -= 1
                await self.record_jobs(next_step())

    async def record_interrupted(self, session: str) -> None:
        """Record the changes of commands that were still running when an earlier server on this session ended."""

        def find() -> "list[Snapshot]":
            with contextlib.suppress(OSError):
                if has_snapshots_in_use(state_dir(), self._cwd):
                    return list(self._open().interrupted(session=session))
            return []

        async with self._lock:
            for snapshot in await asyncio.to_thread(find):
                label = snapshot.label
                await self._record(Step(session, label["step"], title=label["title"]), label["command"], snapshot, {})

    def close(self) -> None:
        """End a scan that is under way. What it has copied is kept for the next."""
        self._is_closed = True
        self._tasks.cancel()
        if self._snapshots:
            self._snapshots.stop()

    async def _start_over(self, step: Step | None) -> None:
        """The jobs wait meanwhile, or what they wrote between the two windows would be in neither."""
        step = step or (self._window.step if self._window else Step.new(self._review.session))
        with self._jobs.paused():
            if not self._jobs.has_agents() or self._job_pauses:
                await self._close_window()
            if (commands := self._jobs.watched()) and not self._job_pauses:
                await self._next_window(step._replace(title=step.title or commands[0]), commands)

    async def _next_window(self, step: Step, commands: list[str]) -> None:
        """A sub-agent may write meanwhile, so for it the two windows overlap."""
        if not self._jobs.has_agents():
            await self._close_window()
        last, self._window = self._window, None
        try:
            await self._open_window(step, commands)
        finally:
            await self._close(last)

    async def _open_window(self, step: Step, commands: list[str]) -> None:
        self._is_prepared = True
        saves = Saves(self._files)
        try:
            if snapshot := await self._take(step, "; ".join(commands)):
                saves.command_starts(snapshot.note_saved)
                renewing = self._tasks.spawn(_keep_renewing(snapshot))
                self._window = _Window(step, commands, snapshot, saves, renewing)
        finally:
            if not self._window:
                saves.stop()

    async def _close_window(self) -> bool:
        """Returns whether anything has changed in it."""
        window, self._window = self._window, None
        return await self._close(window)

    async def _close(self, window: _Window | None) -> bool:
        if not window:
            return False
        window.renewing.cancel()
        window.saves.stop()
        saves = await window.saves.collected()
        return await self._record(window.step, "; ".join(window.commands) or "a command", window.snapshot, saves)

    async def _prepare(self) -> None:
        def prepare() -> None:
            if not (snapshots := self._open()).is_fresh():
                snapshots.prepare()

        await asyncio.sleep(_PREPARE_AFTER_SECONDS)
        await self._in_thread(prepare)  # A refusal comes up again with the first command.

    async def _take(self, step: Step, command: str) -> "Snapshot | None":
        label = {"session": step.session, "step": step.id, "title": step.title, "command": command}
        taking = self._in_thread(lambda: self._open().take(label))
        try:
            return await asyncio.shield(taking)
        except asyncio.CancelledError:
            taking.add_done_callback(_discard)  # The command will not run.
            raise
        except Refusal as error:
            await asyncio.to_thread(self._note_failure, step, error)
            return None

    def _open(self) -> "Snapshots":
        from bridge.workspace.snapshots.workspace import Snapshots  # Start-up does not pay for it.

        try:
            self._snapshots = self._snapshots or Snapshots(self._cwd, state_dir(), [agent_dir() / "sessions"])
        except OSError as error:
            raise Refusal(error.strerror) from error
        if self._is_closed:
            self._snapshots.stop()
        return self._snapshots

    def _in_thread(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, work)

    async def _record(self, step: Step, command: str, snapshot: "Snapshot", saves: dict[Path, list[Write]]) -> bool:
        changed: dict[Path, Difference | None] = {}
        try:
            await self._in_thread(functools.partial(self._journal, step, command, snapshot, saves, changed))
        finally:
            await self._files.merge_disk_changes()
            for path, difference in changed.items():
                if difference:
                    await self._seen.apply_change(path, _file_bytes(difference.before), _file_bytes(difference.after))
                self._review.note_change(path)
        return bool(changed)

    def _journal(
        self,
        step: Step,
        command: str,
        snapshot: "Snapshot",
        saves: dict[Path, list[Write]],
        changed: dict[Path, Difference | None],
    ) -> None:
        """Fills in `changed`, with the contents of only those files that the model has seen."""
        journal, report = self._files.journal, Report()

        def differences() -> Generator[Difference, None, None]:
            written = with_journaled(saves, journal, step, snapshot.began)
            try:
                for difference in snapshot.differences(report, written):
                    if not self._is_session(difference.path):
                        changed[difference.path] = None if self._seen.get(difference.path) is None else difference
                        yield difference
            except Refusal as error:
                self._note_failure(step, error)

        try:
            with contextlib.closing(differences()) as found:
                journal.record_differences(step, found, command)
            for reason in report.uncovered:
                journal.add_uncovered(step, reason)
            for remark in report.remarks:
                journal.add_remark(step, remark)
        except Refusal as error:
            snapshot.release()
            raise Refusal(f"What a command changed will be recorded when this chat is reopened. {error}") from error
        snapshot.discard()

    def _is_session(self, path: Path) -> bool:
        return path.suffix == ".jsonl" and self.session_file is not None and path.parent == self.session_file.parent

    def _note_failure(self, step: Step, error: Refusal) -> None:
        # On a full disk, a command may be just what is needed.
        with contextlib.suppress(Refusal):
            self._files.journal.add_uncovered(step, f"Undo does not cover what a command changed: {error}.")


async def _keep_renewing(snapshot: "Snapshot") -> None:
    while True:
        await asyncio.sleep(_RENEW_SECONDS)
        await asyncio.to_thread(snapshot.renew)


def _discard(taking: "asyncio.Future[Snapshot]") -> None:
    if not taking.cancelled() and not taking.exception():
        taking.result().discard()


def _file_bytes(entry: Entry | None) -> bytes | None:
    return entry.data if entry and entry.kind == "file" else None
