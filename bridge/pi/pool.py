"""Where chats get a pi: the spare one if it is still good, or else a new one."""

import asyncio
import contextlib
from pathlib import Path
from typing import NamedTuple

from bridge.base.deadlines import DEFAULT_DEADLINES, Deadlines
from bridge.base.errors import Refusal
from bridge.base.tasks import Tasks
from bridge.pi.config import fingerprint
from bridge.pi.launch import Launched, Launcher, Options
from bridge.pi.process import PiProcess

SPARE_SECONDS = 300.0


class _Spare(NamedTuple):
    process: PiProcess
    fingerprint: int | None
    expiry: asyncio.TimerHandle


class Pool:
    def __init__(
        self, launcher: Launcher, prestarted: Launched | None = None, deadlines: Deadlines = DEFAULT_DEADLINES
    ) -> None:
        self.deadlines = deadlines
        self.launcher = launcher
        self._spare: _Spare | None = None
        self._preparing: asyncio.Task[None] | None = None
        self._closed = False
        self._tasks = Tasks()
        if prestarted:
            self._keep(prestarted, fingerprint(prestarted.cwd, launcher.arguments))

    async def take_spare(self, cwd: Path) -> PiProcess | None:
        """The spare process, unless it started with other settings, logins or trust than a new one would have."""
        if self._preparing and not self._preparing.done():  # It is further on than a new one would be.
            await asyncio.wait([self._preparing])
        spare = self._spare
        if not spare or spare.process.cwd != cwd:
            return None
        current = await asyncio.to_thread(fingerprint, cwd, self.launcher.arguments)
        if self._spare is not spare:
            return None
        if not spare.process.is_alive or current is None or current != spare.fingerprint:
            self.drop_spare()
            return None
        spare.expiry.cancel()
        self._spare = None
        return spare.process

    def launch(self, cwd: Path, options: Options) -> PiProcess:
        return PiProcess(self.launcher.launch(cwd, options), self.deadlines)

    def prepare_spare(self, cwd: Path) -> None:
        if (not self._spare or self._spare.process.cwd != cwd) and (not self._preparing or self._preparing.done()):
            self._preparing = self._tasks.spawn(self._prepare(cwd))

    def drop_spare(self) -> None:
        if self._spare:
            self._spare.expiry.cancel()
            self.retire(self._spare.process)
            self._spare = None

    def retire(self, process: PiProcess) -> None:
        """Stop a process without making anyone wait, except `close`."""
        process.abandon()
        self._tasks.spawn(process.stop())

    async def close(self) -> None:
        self._closed = True
        self.drop_spare()
        await self._tasks.wait()

    async def _prepare(self, cwd: Path) -> None:
        # Taken before pi reads anything, so that a change in between makes the spare stale.
        current = await asyncio.to_thread(fingerprint, cwd, self.launcher.arguments)
        with contextlib.suppress(Refusal):
            if current is not None and not self._closed:
                launched = await asyncio.to_thread(self.launcher.launch, cwd)
                self.drop_spare()
                self._keep(launched, current)
            if self._closed:
                self.drop_spare()

    def _keep(self, launched: Launched, current: int | None) -> None:
        expiry = asyncio.get_running_loop().call_later(SPARE_SECONDS, self.drop_spare)
        self._spare = _Spare(PiProcess(launched, self.deadlines), current, expiry)
