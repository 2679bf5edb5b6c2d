"""What a shell command changed in a git work tree. All of this blocks: call it off the event loop.

A snapshot holds only the files that differ from HEAD; git can give back the others. So it costs one
`git status`, and writes nothing.
"""

import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.base.limits import FILE_BYTES, MIB
from bridge.workspace import disk
from bridge.workspace.git import git

_HELD_BYTES = 128 * MIB
_FIELDS_BEFORE_PATH = {b"1": 8, b"u": 10, b"?": 1, b"!": 1}


class Difference(NamedTuple):
    path: Path
    before: bytes | None
    after: bytes | None
    mode: int | None
    # It is new here, but older than the command, which has moved it from somewhere.
    is_moved: bool = False


class _Status(NamedTuple):
    head: str | None
    dirty: list[str]
    ignored: set[str]


class _Committed(NamedTuple):
    mode: int
    blob: str
    size: int


class Snapshot:
    def __init__(self, root: Path, earlier: "Snapshot | None" = None) -> None:
        """`earlier` spares reading again the files that are as they were."""
        self.root = root
        # Names that changed and cannot be restored: links, nested repositories, very large files.
        self.uncovered: list[str] = []
        self._taken = time.time_ns()
        self._status = _status(root)
        self._dirty: dict[str, disk.Stored] = {}
        room = _HELD_BYTES
        for name in self._status.dirty:
            stamp = disk.stamp(os.path.join(root, name))
            stored = earlier.held(name) if earlier else None
            if not stored or stored.stamp != stamp:
                stored = self._read(name, stamp, room)
            self._dirty[name] = stored
            room -= len(stored.data or b"")

    def held(self, name: str) -> disk.Stored | None:
        return self._dirty.get(name)

    def differences(self) -> Iterator[Difference]:
        """Between then and now."""
        now = _status(self.root)
        names = {*now.dirty, *self._dirty, *self._changed_by_commits(now.head)}
        clean = {name for name in names - self._dirty.keys() if not self._was_ignored(name)}
        committed = self._committed(clean) if clean else {}
        room = _HELD_BYTES
        for name in sorted(clean | self._dirty.keys()):
            stamp = disk.stamp(os.path.join(self.root, name))
            if name in self._dirty and stamp == self._dirty[name].stamp:
                continue
            after = self._read(name, stamp, room)
            try:
                before, mode = self._before(name, committed.get(name), room)
            except Refusal:
                self.uncovered.append(name)
                continue
            if after.stamp and after.data is None:
                self.uncovered.append(name)
            elif before != after.data:
                room -= len(before or b"") + len(after.data or b"")
                is_moved = before is None and stamp is not None and stamp.modified < self._taken
                yield Difference(self.root / name, before, after.data, mode, is_moved)

    def _before(self, name: str, committed: _Committed | None, room: int) -> tuple[bytes | None, int | None]:
        if stored := self._dirty.get(name):
            if stored.stamp and stored.data is None:
                raise Refusal(name)
            return stored.data, stored.stamp.mode if stored.stamp else None
        if not committed:
            return None, None
        if not stat.S_ISREG(committed.mode) or committed.size > min(room, FILE_BYTES):
            raise Refusal(name)
        # With filters, the bytes are those of a checkout: CRLF where git converts it.
        return git(self.root, "cat-file", "--filters", f"--path={name}", committed.blob), committed.mode

    def _read(self, name: str, stamp: disk.Stamp | None, room: int) -> disk.Stored:
        try:
            return disk.read(self.root / name) if stamp and stamp.size <= room else disk.Stored(None, stamp)
        except Refusal:
            return disk.Stored(None, stamp)

    def _was_ignored(self, name: str) -> bool:
        """Such a file shows up if the command edits .gitignore, and must not pass for a new one."""
        parts = name.split("/")
        above = ["/".join(parts[:depth]) for depth in range(1, len(parts) + 1)]
        return any(path in self._status.ignored for path in above) or any(map(self._was_folder, above[:-1]))

    def _was_folder(self, name: str) -> bool:
        """git lists a folder only if it is a repository of its own."""
        stamp = self._dirty[name].stamp if name in self._dirty else None
        return stamp is not None and stat.S_ISDIR(stamp.mode)

    def _changed_by_commits(self, head: str | None) -> list[str]:
        heads = [commit for commit in (self._status.head, head) if commit]
        if head == self._status.head:
            return []
        listing = "diff-tree" if len(heads) == 2 else "ls-tree"
        return _names(git(self.root, listing, "-r", "-z", "--name-only", *heads))

    def _committed(self, names: set[str]) -> dict[str, _Committed]:
        if not self._status.head:
            return {}
        only = sorted(names) if len(names) <= 100 else []
        found = {}
        for row in _names(git(self.root, "ls-tree", "-r", "-l", "-z", self._status.head, "--", *only)):
            facts, _, name = row.partition("\t")
            mode, _, blob, size = facts.split()
            found[name] = _Committed(int(mode, 8), blob, int(size) if size.isdigit() else 0)
        return found


def _status(root: Path) -> _Status:
    options = ["--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all", "--ignored=matching"]
    output = git(root, "status", "--porcelain=v2", "-z", "--ignore-submodules=all", *options)
    head, dirty, ignored = None, [], set()
    for row in output.split(b"\0"):
        if row.startswith(b"# branch.oid ") and b"(" not in row:
            head = row.split()[-1].decode()
        elif fields := _FIELDS_BEFORE_PATH.get(row[:1]):
            name = os.fsdecode(row.split(b" ", fields)[-1]).removesuffix("/")
            if row.startswith(b"!"):
                ignored.add(name)
            else:
                dirty.append(name)
    return _Status(head, dirty, ignored)


def _names(output: bytes) -> list[str]:
    return [name for name in os.fsdecode(output).split("\0") if name]
