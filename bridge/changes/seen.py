"""Each file as the model last saw it.

When the model writes a whole file, this is the base of the three-way merge that keeps what the user has changed since.
After a restart or a move in the session's tree the model still has its memory of a file, and this has no base for it.
"""

import asyncio
import contextlib
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.limits import MIB
from bridge.pi import sessions
from bridge.workspace import disk
from bridge.workspace.text import merge

_MOST_BYTES = 64 * MIB


class SeenFiles:
    def __init__(self) -> None:
        # The one that was seen longest ago comes first, and is the first to be forgotten.
        self._contents: dict[Path, bytes] = {}
        self._forgotten: set[Path] = set()
        # The file of a stored session, and how long it was when it was opened.
        self._stored: tuple[Path, int] | None = None

    def get(self, path: Path) -> bytes | None:
        return self._contents.get(path)

    def paths(self) -> list[Path]:
        return list(self._contents)

    def remember(self, path: Path, data: bytes) -> None:
        self._contents.pop(path, None)
        self._contents[path] = data
        while sum(map(len, self._contents.values())) > _MOST_BYTES:
            self._forgotten.add(oldest := next(iter(self._contents)))
            del self._contents[oldest]

    def forget_all(self) -> None:
        """The model's context is another part of the same conversation."""
        self._forgotten |= self._contents.keys()
        self._contents.clear()

    def start_session(self, stored_file: Path | None) -> None:
        self._contents, self._forgotten = {}, set()
        stamp = stored_file and disk.stamp(stored_file)
        self._stored = (stored_file, stamp.size) if stored_file and stamp else None

    async def is_forgotten(self, path: Path) -> bool:
        """Whether the model may remember a text of this file that is not kept here."""
        if path in self._contents:
            return False
        if path in self._forgotten:
            return True
        return self._stored is not None and await asyncio.to_thread(sessions.mentions, *self._stored, path.name)

    async def apply_change(self, path: Path, before: bytes | None, after: bytes | None) -> None:
        """Take in a change that the model made, or is told of.

        Only the change is taken in, because `after` may also hold typing of the user's that the model never saw.
        """
        seen = self._contents.get(path)
        if after is None:
            self._contents.pop(path, None)
        elif seen is not None:
            with contextlib.suppress(Refusal):
                self.remember(path, after if seen == before else await asyncio.to_thread(merge, before, after, seen))
