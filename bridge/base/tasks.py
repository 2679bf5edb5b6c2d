"""Background tasks that have an owner, and whose failures are reported in one place."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from bridge.base.errors import Refusal

T = TypeVar("T")
log = logging.getLogger(__name__)


class Tasks:
    def __init__(self, on_refusal: Callable[[Refusal], object] | None = None) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._completing: set[asyncio.Task[Any]] = set()
        self._on_refusal = on_refusal

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    async def complete(self, work: Coroutine[Any, Any, T]) -> T:
        """Await work that must not be left half done, even when the caller or the owner is cancelled."""
        task = asyncio.create_task(work)
        self._completing.add(task)
        task.add_done_callback(self._completing.discard)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            task.add_done_callback(self._finished)
            raise

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()

    async def wait(self) -> None:
        while tasks := self._running | self._completing:
            await asyncio.wait(tasks)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, Refusal):
            if self._on_refusal:
                self._on_refusal(error)
        elif error:
            log.error("A background task failed", exc_info=error)
