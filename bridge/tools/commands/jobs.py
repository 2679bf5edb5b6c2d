"""Jobs: what goes on after the tool call that started it has returned. Each has a row in the chat, and ends with it."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from bridge.base.deadlines import Deadlines
from bridge.base.naming import counted
from bridge.panel.panel import Panel
from bridge.transcript.blocks import Block
from bridge.transcript.tools import one_line
from bridge.transcript.transcript import new_id


class Work(Protocol):
    """Something that runs, such as the processes of a command."""

    def alive(self) -> object:
        """True, or not empty, while it runs."""

    def terminate(self) -> None: ...

    def kill(self) -> None: ...

    def pause(self) -> None: ...

    def resume(self) -> None: ...


@dataclass
class Job:
    title: str
    work: Work
    is_sandboxed: bool = False
    # It is an extension's, such as a sub-agent, and is part of the run: Stop ends it too.
    is_agent: bool = False
    # What it changes is pi's, and can be undone. That is not so for a command of the user's own.
    is_watched: bool = True
    was_stopped: bool = False
    is_killed: bool = False
    pauses: int = 0


async def stop(work: Work, deadlines: Deadlines) -> None:
    """Ask it to end, and kill it if it does not."""
    work.terminate()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(deadlines.exit):
            while work.alive():
                await asyncio.sleep(0.02)
    work.kill()


class Jobs:
    def __init__(self, panel: Panel, deadlines: Deadlines) -> None:
        self._panel = panel
        self._deadlines = deadlines
        # By the id of the call that started each.
        self._running: dict[str, tuple[Job, Block]] = {}

    def __iter__(self) -> Iterator[Job]:
        return iter([job for job, _ in self._running.values()])

    def get(self, call_id: str) -> Job | None:
        return self._running[call_id][0] if call_id in self._running else None

    def titles(self) -> dict[str, str]:
        return {call_id: job.title for call_id, (job, _) in self._running.items()}

    def rows(self) -> list[Block]:
        return [block for _, block in self._running.values()]

    def status(self) -> list[str]:
        """For the chat's status line, as their rows scroll away."""
        return [f"{counted(len(self._running), 'job')} in the background (/jobs)"] if self._running else []

    def has_sandboxed(self) -> bool:
        return any(job.is_sandboxed for job in self)

    def has_agents(self) -> bool:
        return any(job.is_agent and not job.is_killed for job in self)

    def watched(self) -> list[str]:
        """The titles of those whose changes have to be recorded."""
        return [job.title for job in self if job.is_watched and not job.is_killed]

    def add(self, call_id: str, job: Job, on_poll: Callable[[], None], on_end: Callable[[], None]) -> None:
        block = Block(new_id(), "tool", "running", one_line(f"In the background: {job.title}"), tool="job")
        block.marks = ["sandbox"] if job.is_sandboxed else []
        block.actions = [self._panel.links.button("Stop", f"/jobs {call_id}")]
        self._running[call_id] = job, self._panel.transcript.put(block)
        self._panel.changed()
        self._panel.tasks.spawn(self._follow(call_id, on_poll, on_end))

    def show_output(self, call_id: str, text: str) -> None:
        if call_id in self._running:
            self._panel.fold.show_output(self._running[call_id][1], text)

    def show_again(self) -> None:
        """The transcript has been replaced."""
        for _, block in self._running.values():
            self._panel.transcript.put(block)

    async def stop(self, is_meant: Callable[[str, Job], bool]) -> None:
        chosen = [job for call_id, (job, _) in self._running.items() if is_meant(call_id, job)]
        for job in chosen:
            job.was_stopped = True
        await asyncio.gather(*(stop(job.work, self._deadlines) for job in chosen))

    def kill(self, is_meant: Callable[[Job], bool]) -> None:
        for job in filter(is_meant, self):
            job.was_stopped = job.is_killed = True
            job.work.kill()

    def kill_watched(self) -> None:
        self.kill(lambda job: job.is_watched)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Meanwhile the watched jobs do not run."""
        jobs = [job for job in self if job.is_watched]
        for job in jobs:
            job.pauses += 1
            job.work.pause()
        try:
            yield
        finally:
            for job in jobs:
                job.pauses -= 1
                if not job.pauses:
                    job.work.resume()

    async def _follow(self, call_id: str, on_poll: Callable[[], None], on_end: Callable[[], None]) -> None:
        job, block = self._running[call_id]
        is_alive = True
        try:
            while is_alive:
                await asyncio.sleep(self._deadlines.job_poll)
                is_alive = bool(job.work.alive())
                on_poll()
        finally:
            del self._running[call_id]
            block.status, block.actions = "cancelled" if job.was_stopped else "done", []
            if block.id in self._panel.transcript.blocks:
                self._panel.transcript.put(block)
            self._panel.changed()
        on_end()
