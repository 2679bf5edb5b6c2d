"""Which git branch a folder was on at a time, as its reflog tells. It blocks."""

import bisect
import contextlib
import os
import re
from pathlib import Path

_CHECKOUT = re.compile(rb"(?m) (\d+) [+-]\d{4}\tcheckout: moving from (\S+) to (\S+)$")
_COMMIT = re.compile(r"(?:ref: refs/heads/)?(?:([0-9a-f]{7})[0-9a-f]{33,}|(.*))")


class Branches:
    def __init__(self, folder: Path) -> None:
        # When each checkout was, and the branch before the first and after each.
        self._times: list[int] = []
        self._names: list[bytes] = []
        entry = next((one / ".git" for one in (folder, *folder.parents) if os.path.exists(one / ".git")), None)
        with contextlib.suppress(OSError, ValueError):
            if entry and entry.is_file():  # A linked work tree.
                entry = entry.parent / entry.read_text().removeprefix("gitdir:").strip()
            if entry:
                self._names = [(entry / "HEAD").read_bytes().strip()]
                checkouts = _CHECKOUT.findall((entry / "logs" / "HEAD").read_bytes())
                self._times = [int(time) for time, _, _ in checkouts]
                self._names = [left for _, left, _ in checkouts] + self._names

    def at(self, time: float) -> str | None:
        if not self._names:
            return None
        found = _COMMIT.match(self._names[bisect.bisect(self._times, time - 1)].decode(errors="replace"))
        return (found[1] or found[2]) if found else None
