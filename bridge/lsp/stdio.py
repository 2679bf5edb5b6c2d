"""LSP's framing on the editor's pipes, with a size limit, and with no write that blocks the event loop."""

import asyncio
import contextlib
import functools
import io
import re
import threading
from collections.abc import AsyncIterator, Iterator
from typing import Any, BinaryIO, NamedTuple

from bridge.base.limits import EDITOR_MESSAGE_BYTES, KIB, MIB
from bridge.base.pipes import call_in_loop, start_thread

_EDGE_BYTES = 2 * KIB
_TOO_LARGE = f"The message is larger than pi-bridge's limit of {EDITOR_MESSAGE_BYTES // MIB} MiB."


class Skipped(NamedTuple):
    """A message that was not read, except for its two ends, which is where its id is."""

    ends: bytes
    cause: str


def frame(body: bytes) -> bytes:
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


class _Input(io.RawIOBase):
    """A pipe, of which the start has been read already."""

    def __init__(self, start: bytes, descriptor: int) -> None:
        self._start = io.BytesIO(start)
        self._rest = io.FileIO(descriptor)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        return self._start.readinto(buffer) or self._rest.readinto(buffer)

    def close(self) -> None:
        self._rest.close()


async def incoming(start: bytes, descriptor: int) -> AsyncIterator[bytes | Skipped]:
    """The editor's messages, until its pipe ends. Only a few are read ahead of the one being handled."""
    loop = asyncio.get_running_loop()
    queue: asyncio.Queue[bytes | Skipped | None] = asyncio.Queue()
    room = threading.Semaphore(4)

    def read() -> None:
        try:
            with contextlib.suppress(OSError), io.BufferedReader(_Input(start, descriptor)) as stream:
                for message in read_messages(stream):
                    room.acquire()
                    call_in_loop(loop, functools.partial(queue.put_nowait, message))
        finally:
            call_in_loop(loop, lambda: queue.put_nowait(None))

    start_thread(read)
    while (message := await queue.get()) is not None:
        room.release()
        yield message


def read_messages(stream: BinaryIO) -> Iterator[bytes | Skipped]:
    length = refusal = None
    while line := stream.readline(_EDGE_BYTES):
        if header := re.search(rb"(?i)content-length: *(\d{1,15})\s*$", line):
            length = int(header[1])
        elif re.match(rb'(?i)content-type:.*charset="?+(?!utf-?8\b)', line):
            refusal = "The message's charset is not UTF-8."
        elif not line.strip() and length is not None:
            refusal = _TOO_LARGE if length > EDITOR_MESSAGE_BYTES else refusal
            yield Skipped(_ends(stream, length), refusal) if refusal else stream.read(length)
            length = refusal = None


def _ends(stream: BinaryIO, length: int) -> bytes:
    head = stream.read(min(length, _EDGE_BYTES))
    left = length - len(head)
    while left > _EDGE_BYTES and (skipped := len(stream.read(min(left - _EDGE_BYTES, MIB)))):
        left -= skipped
    return head + stream.read(min(left, _EDGE_BYTES))
