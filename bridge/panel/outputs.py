"""Tool outputs too long for the transcript. They wait on disk, and go with the chat."""

import asyncio
import os
import tempfile
import threading
from typing import IO

from bridge.base.errors import BadInput, Refusal
from bridge.base.limits import FILE_BYTES, MIB
from bridge.pi.messages import plain


class Outputs:
    def __init__(self) -> None:
        self._spool: IO[bytes] | None = None
        self._kept: list[tuple[int, int, str | None]] = []
        self._lock = threading.Lock()

    def keep(self, text: str, file: str | None) -> int | None:
        """Store an output and return its number, or None if the disk is full.

        `file` is where pi put the whole of a longer output. It is read in place of `text` for as long as it exists.
        """
        with self._lock:
            try:
                self._spool = self._spool or tempfile.TemporaryFile()  # noqa: SIM115
                start = self._spool.seek(0, os.SEEK_END)
                self._kept.append((start, self._spool.write(text.encode()), file))
            except OSError:
                return None
            return len(self._kept) - 1

    async def read(self, number: int) -> str:
        """The text of a stored output, without terminal codes."""
        return await asyncio.to_thread(lambda: plain(self._read(number)))

    def _read(self, number: int) -> str:
        if not self._spool or number >= len(self._kept):
            raise BadInput(f"This chat has no output {number}.")
        start, size, file = self._kept[number]
        try:
            if file and os.path.isfile(file):
                with open(file, "rb") as opened:
                    return _tail(opened, 0, os.path.getsize(file), f" The whole is in {file}.")
            with self._lock:
                return _tail(self._spool, start, size, "")
        except (OSError, ValueError) as error:
            raise Refusal(f"Cannot read the output: {error}.") from error

    def close(self) -> None:
        if self._spool:
            self._spool.close()


def _tail(file: IO[bytes], start: int, size: int, hint: str) -> str:
    skipped = max(size - FILE_BYTES, 0)
    file.seek(start + skipped)
    warning = f"[Only the last {FILE_BYTES // MIB} MiB are shown.{hint}]\n" if skipped else ""
    return warning + file.read(size - skipped).decode(errors="replace")
