"""Each file as the model last saw it.

When the model writes a whole file, this is the base of the three-way merge that keeps what the user has changed since.
"""

import asyncio
import contextlib
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.limits import MIB
from bridge.workspace.text import merge

_MOST_BYTES = 64 * MIB


class SeenFiles:
    def __init__(self) -> None:
        # The one that was seen longest ago comes first, and is the first to be forgotten.
        self._contents: dict[Path, bytes] = {}

    def get(self, path: Path) -> bytes | None:
        return self._contents.get(path)

    def remember(self, path: Path, data: bytes) -> None:
        self._contents.pop(path, None)
        self._contents[path] = data
        while sum(map(len, self._contents.values())) > _MOST_BYTES:
            del self._contents[next(iter(self._contents))]

    def forget_all(self) -> None:
        self._contents.clear()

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
