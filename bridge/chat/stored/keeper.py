"""Keeping one chat's record on disk up to date."""

import asyncio
from collections.abc import Callable

from bridge.base.errors import Refusal
from bridge.base.tasks import Tasks
from bridge.chat.stored.folders import ChatFolder
from bridge.chat.stored.record import ChatRecord

# The state may change with every token, and the record seldom does.
_DELAY_SECONDS = 0.1


class Keeper:
    def __init__(self, folder: ChatFolder, record: Callable[[], ChatRecord], report: Callable[[Refusal], None]) -> None:
        self._folder = folder
        self._record = record
        self._report = report
        self._written: ChatRecord | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._lock = asyncio.Lock()
        self._tasks = Tasks()
        self._is_keeping = self._has_reported = False

    def start(self) -> None:
        self._is_keeping = True
        self.schedule()

    def schedule(self) -> None:
        if self._is_keeping and not self._timer:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_DELAY_SECONDS, lambda: self._tasks.spawn(self.store()))

    async def store(self) -> None:
        """Return once the chat as it is now is stored, or that has failed."""
        await self._tasks.complete(self._store())

    async def close(self, *, is_for_good: bool) -> None:
        """Delete the record, or else leave it for the next server."""
        if not is_for_good:
            await self.store()
        self._is_keeping = False
        async with self._lock:
            await asyncio.to_thread(self._folder.delete if is_for_good else self._folder.release)

    async def _store(self) -> None:
        async with self._lock:
            if self._timer:
                self._timer.cancel()
                self._timer = None
            if not self._is_keeping or (record := self._record()) == self._written:
                return
            try:
                if record.is_worth_keeping:
                    await asyncio.to_thread(self._folder.write, record)
                elif not self._written or self._written.is_worth_keeping:
                    self._folder.delete()
            except Refusal as error:
                if not self._has_reported:
                    self._report(error)
                self._has_reported = True
            self._written = record
