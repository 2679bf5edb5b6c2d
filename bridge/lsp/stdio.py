"""LSP's framing on stdin and stdout, with a size limit, and with no write that blocks the event loop."""

import asyncio
import functools
import os
import re
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from typing import BinaryIO, NamedTuple

from bridge.base.limits import EDITOR_MESSAGE_BYTES, KIB, MIB
from bridge.base.pipes import call_in_loop, start_thread

_EDGE_BYTES = 2 * KIB


class Oversized(NamedTuple):
    """The two ends of a message past the limit, which is where its id is."""

    head: bytes
    tail: bytes


def claim_stdout() -> BinaryIO:
    """From here on, a stray print goes to stderr and cannot corrupt the protocol."""
    private = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return private


def frame(body: bytes) -> bytes:
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


async def incoming() -> AsyncIterator[bytes | Oversized]:
    """Ends with stdin. Only a few messages are read ahead of the one being handled."""
    loop = asyncio.get_running_loop()
    queue: asyncio.Queue[bytes | Oversized | None] = asyncio.Queue()
    room = threading.Semaphore(4)

    def read() -> None:
        try:
            # Not sys.stdin, whose lock a daemon thread must not hold when the interpreter ends.
            for message in read_messages(open(sys.stdin.fileno(), "rb", closefd=False)):  # noqa: SIM115
                room.acquire()
                call_in_loop(loop, functools.partial(queue.put_nowait, message))
        finally:
            call_in_loop(loop, lambda: queue.put_nowait(None))

    start_thread(read)
    while (message := await queue.get()) is not None:
        room.release()
        yield message


def read_messages(stream: BinaryIO) -> Iterator[bytes | Oversized]:
    length = None
    while line := stream.readline(_EDGE_BYTES):
        if header := re.search(rb"(?i)content-length: *(\d{1,15})\s*$", line):
            length = int(header[1])
        elif not line.strip() and length is not None:
            yield stream.read(length) if length <= EDITOR_MESSAGE_BYTES else _skip(stream, length)
            length = None


def _skip(stream: BinaryIO, length: int) -> Oversized:
    head = stream.read(_EDGE_BYTES)
    left = length - 2 * _EDGE_BYTES
    while left > 0 and (skipped := len(stream.read(min(left, MIB)))):
        left -= skipped
    return Oversized(head, stream.read(_EDGE_BYTES))
