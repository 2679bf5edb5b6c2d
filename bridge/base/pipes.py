"""Pipes served by threads, which work alike on every system and never block the event loop."""

import asyncio
import contextlib
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import BinaryIO, TypeVar

from bridge.base.limits import KIB

T = TypeVar("T")

CONGESTED_BYTES = 256 * KIB


def start_thread(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def call_in_loop(loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> None:
    with contextlib.suppress(RuntimeError):  # The loop has closed: the server is on its way out.
        loop.call_soon_threadsafe(callback)


class Handoff:
    """Passes items from a reading thread to the loop, and makes the thread wait when it is ahead."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._turn = threading.Lock()

    def deliver(self, receive: Callable[[T], object], item: T) -> None:
        def run() -> None:
            try:
                receive(item)
            finally:
                self._turn.release()

        self._turn.acquire()
        call_in_loop(self._loop, run)


class PipeWriter:
    """Queues bytes for a pipe and owns it. Once the other end has gone, what is written is dropped."""

    def __init__(self, pipe: BinaryIO, on_drained: Callable[[], object] = lambda: None) -> None:
        self._pipe = pipe
        self._on_drained = on_drained
        self._queue: SimpleQueue[bytes | None] = SimpleQueue()
        self._queued = self._written = 0
        self._awaited = False
        self._thread = start_thread(self._pump)

    def write(self, data: bytes) -> None:
        self._queued += len(data)
        self._queue.put(data)

    def is_congested(self) -> bool:
        """Whether the reader is far behind. If so, the thread calls `on_drained` when it has caught up."""
        awaited, self._awaited = self._awaited, True  # Set first, or the thread could finish in between.
        if self._queued - self._written > CONGESTED_BYTES:
            return True
        self._awaited = awaited
        return False

    def close(self) -> None:
        self._queue.put(None)

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def _pump(self) -> None:
        while (data := self._queue.get()) is not None:
            with contextlib.suppress(OSError):
                rest = memoryview(data)
                while rest:
                    rest = rest[os.write(self._pipe.fileno(), rest) :]
            self._written += len(data)
            if self._awaited and self._queue.empty():
                self._awaited = False
                self._on_drained()
        with contextlib.suppress(OSError):
            self._pipe.close()


class Outlet:
    """A PipeWriter for the event loop, which can wait for a slow reader."""

    def __init__(self, pipe: BinaryIO) -> None:
        loop = asyncio.get_running_loop()
        self._drained = asyncio.Event()
        self.writer = PipeWriter(pipe, lambda: call_in_loop(loop, self._drained.set))

    async def drain(self) -> None:
        while self.writer.is_congested():
            self._drained.clear()
            await self._drained.wait()
