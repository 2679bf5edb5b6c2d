"""Strict JSONL framing: bytes in, records out. The caller owns the I/O."""

from typing import NamedTuple

from bridge.base.limits import PI_RECORD_BYTES


class Oversized(NamedTuple):
    """Stands for a record past the limit. It comes as soon as that is certain."""

    head: bytes


class Framer:
    """Splits on LF alone, drops a CR before it, and never scans a byte twice."""

    def __init__(self, limit: int = PI_RECORD_BYTES) -> None:
        self._limit = limit
        self._pieces: list[bytes] = []
        self._size = 0
        self._skipping = False

    def feed(self, data: bytes) -> list[bytes | Oversized]:
        records: list[bytes | Oversized] = []
        *ended, unended = data.split(b"\n")
        for line in ended:
            if self._pieces or self._skipping or len(line) > self._limit:
                self._hold(line, records)
                line = b"".join(self._pieces)
                self._pieces, self._size, self._skipping = [], 0, False
            if line := line.removesuffix(b"\r"):
                records.append(line)
        if unended:
            self._hold(unended, records)
        return records

    def _hold(self, piece: bytes, records: list[bytes | Oversized]) -> None:
        if self._skipping:
            return
        self._pieces.append(piece)
        self._size += len(piece)
        if self._size > self._limit:
            records.append(Oversized(b"".join(held[:200] for held in self._pieces[:200])[:200]))
            self._pieces, self._skipping = [], True
