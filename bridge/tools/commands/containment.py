"""What has to be done while commands and jobs come and go, for the sandbox to keep its promise."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bridge.base.naming import listed
from bridge.panel.panel import Panel
from bridge.tools.commands import notes
from bridge.tools.commands.jobs import Jobs
from bridge.tools.commands.secrets import seems_to_hold_secret
from bridge.tools.commands.taking_back import TakingBack
from bridge.tools.sandbox.mounts import GuardedFiles
from bridge.tools.sandbox.sandbox import Entrance, Needs, Sandbox
from bridge.tools.sandbox.survey import Findings
from bridge.workspace import disk, uris


@dataclass
class _Inside:
    """A command in the sandbox, or the job that it has left."""

    named: list[str]
    may_write: bool
    is_job: bool = False
    found: Findings = field(default_factory=Findings)
    guarded: GuardedFiles = field(default_factory=lambda: GuardedFiles([]))


class _Outside(NamedTuple):
    named: list[str]
    # The names in the temp folder that were free. What a command of pi's makes under them is pi's.
    free: list[str]


class Containment:
    def __init__(self, cwd: Path, sandbox: Sandbox, taking_back: TakingBack, jobs: Jobs, panel: Panel) -> None:
        self._cwd = cwd
        self._sandbox = sandbox
        self._taking_back = taking_back
        self._jobs = jobs
        self._panel = panel
        # By the id of the call.
        self._inside: dict[str, _Inside] = {}
        self._outside: dict[str, _Outside] = {}
        self._is_looking = False

    async def starts_outside(self, call_id: str, command: str, named: Sequence[str], *, is_pis: bool) -> None:
        names, temp = await self._with_temp_files(command, named), self._sandbox.temp
        self._outside[call_id] = _Outside(names, [name for name in names if is_pis and temp and temp.is_own(name)])

    async def prepare(self, call_id: str, command: str, named: Sequence[str], *, may_write: bool) -> list[str]:
        """Call this before the snapshot for a command in the sandbox. Returns all the paths that it names."""
        is_first = not any(one.may_write for one in self._inside.values())
        inside = self._inside[call_id] = _Inside([], may_write)
        inside.named = await self._with_temp_files(command, named)
        inside.found = await asyncio.to_thread(self._sandbox.prepare, is_first=is_first, may_write=may_write)
        return inside.named

    async def entrance(self, call_id: str, needs: Needs, roots: Sequence[Path]) -> Entrance:
        """Raises Refusal."""
        inside = self._inside[call_id]
        entrance = await asyncio.to_thread(self._sandbox.entrance, needs, inside.found, roots)
        inside.guarded = entrance.guarded
        return entrance

    async def finish(self, call_id: str, *, has_job: bool) -> list[str | None]:
        """The shell has exited. Returns notes for the model."""
        inside, outside, made = self._inside.get(call_id), self._outside.get(call_id), {}
        if outside and self._inside:
            await asyncio.to_thread(self._sandbox.accept, map(Path, outside.named))
        if inside and inside.may_write:
            now = (await asyncio.to_thread(self._sandbox.survey)).credentials
            made = {path: disk.stamp(path) for path in now if path not in inside.found.credentials}
            for one in self._inside.values():
                one.guarded.made |= made
        if inside and has_job:
            inside.is_job = True
        else:
            self._forget(call_id)
        await self._share(inside.named if inside else outside.free if outside else [], are_pis=inside is None)
        if not inside or not inside.may_write:
            return []
        copies = self._names(await asyncio.to_thread(self._sandbox.placeholders, made)) if made else ""
        return [notes.on_placeholders(copies) if copies else None, await self._taking_back.check(call_id)]

    def call_ended(self, call_id: str) -> None:
        """`finish` has not come before if the command was refused, or pi was lost."""
        inside = self._inside.get(call_id)
        if not inside or not inside.is_job:
            self.job_ended(call_id)

    def job_ended(self, call_id: str) -> None:
        if inside := self._forget(call_id):
            self._panel.tasks.spawn(self._share(inside.named))
            if inside.may_write:
                self._panel.tasks.spawn(self._taking_back.check(""))

    def _forget(self, call_id: str) -> _Inside | None:
        inside = self._inside.pop(call_id, None)
        self._outside.pop(call_id, None)
        if self._sandbox.temp and not self._inside:
            self._sandbox.temp.clear_mount_points()
        return inside

    def look_at_jobs(self) -> None:
        """While a command runs outside, what appears may be its doing, so the look comes when it has ended."""
        if self._inside and not self._outside and not self._is_looking:
            self._is_looking = True
            self._panel.tasks.spawn(self._look_at_jobs())

    async def _look_at_jobs(self) -> None:
        try:
            # A new file with credentials that comes during a command of pi's is that command's.
            with_new = all(one.is_job or not one.may_write for one in self._inside.values())
            for call_id, inside in list(self._inside.items()):
                if inside.is_job and (paths := await asyncio.to_thread(self._unguarded, inside.guarded, with_new)):
                    self._stop_job(call_id, paths)
            await self._share([])
            held = await self._taking_back.take()
        finally:
            self._is_looking = False
        if held:
            await self._taking_back.ask("", held)

    def _unguarded(self, guarded: GuardedFiles, with_new: bool) -> list[Path]:
        new = self._sandbox.within_reach(guarded) if with_new else []
        return guarded.replaced() + list(filter(seems_to_hold_secret, new))

    def _stop_job(self, call_id: str, paths: list[Path]) -> None:
        if (job := self._jobs.get(call_id)) and not job.is_killed:
            self._jobs.kill(lambda other: other is job)
            why = f"The sandbox cannot keep a running job from a file that is new or replaced: {self._names(paths)}."
            self._panel.lasting_notice(f"Stopped the job {job.title}", f"{why} It can be started again.")

    async def _with_temp_files(self, command: str, named: Sequence[str]) -> list[str]:
        temp = self._sandbox.temp
        names = list(dict.fromkeys([*(temp.named_in(command) if temp else []), *named]))
        await self._share(names)
        return names

    async def _share(self, names: list[str], *, are_pis: bool = False) -> None:
        if temp := self._sandbox.temp:
            await asyncio.to_thread(temp.share, names, are_pis=are_pis)

    def _names(self, paths: list[Path]) -> str:
        return listed([uris.display(path, self._cwd) for path in paths], 5, ", ")
