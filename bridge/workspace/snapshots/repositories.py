"""The state of the git repositories in and around a workspace. A snapshot works without it, but knows less."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from bridge.base.errors import Refusal
from bridge.workspace.git import git
from bridge.workspace.snapshots.listing import content_hash, folders_above

T = TypeVar("T")

# Files whose bytes in the work tree cannot be worked out from their blob.
_FILTERED = ":(exclude,attr:!filter !ident !working-tree-encoding)"
_INDEX_ENTRY = re.compile(rb"\d+ (\w+) \d\t([^\0]+)\0.*\n +mtime: (\d+):(\d+)\n.*\n.*\n +size: (\d+).*\n")
_FOLDER_OF_ENTRY = re.compile(rb"\t([^\0]*)/[^\0/]*\0")
# So many of the reflog's newest lines tell its end from an earlier place.
MARKER_LINES = 3


class Indexed(NamedTuple):
    """git's record that a file with this size and time holds this blob."""

    blob: str
    seconds: int
    nanoseconds: int
    size: int


class RepositoryState(NamedTuple):
    # The commit, or "" before the first.
    head: str
    reflog_end: list[str]
    # A digest of what is staged.
    staged: str
    # By their path in the repository: the files that pass through a filter.
    filtered: dict[str, Indexed]


class _Index(NamedTuple):
    staged: str
    filtered: dict[str, Indexed]
    # The folders that directly hold tracked files, each between a NUL and a slash.
    folders: bytes


class _Cached(Generic[T]):
    """An answer from git, which holds until one of some files changes. git replaces them, or appends to them."""

    def __init__(self, files: list[Path], ask: Callable[[], T]) -> None:
        self._files, self._ask = files, ask
        self._known: tuple[object, T] | None = None

    def get(self) -> T:
        stamps = list(map(_stamp, self._files))
        if not self._known or self._known[0] != stamps:
            self._known = stamps, self._ask()
        return self._known[1]


class Repository:
    def __init__(self, top: Path) -> None:
        """Raises Refusal, as do the methods, if git cannot read it."""
        self.top = top
        own = Path(os.fsdecode(git(top, "rev-parse", "--absolute-git-dir").removesuffix(b"\n")))
        self._index = _Cached([own / "index"], self._read_index)
        self._head = _Cached([own, own / "HEAD", own / "logs/HEAD", own / "reftable/tables.list"], self._read_head)

    def state(self) -> RepositoryState:
        index = self._index.get()
        return RepositoryState(*self._head.get(), index.staged, index.filtered)

    def tracks_files_in(self, folder: Path) -> bool:
        return b"\0%s/" % os.fsencode(folder.relative_to(self.top).as_posix()) in self._index.get().folders

    def reflog(self, most: int) -> list[str]:
        """HEAD's moves, the newest first. Each is the commit, the time and the description, with tabs between."""
        options = ["--walk-reflogs", "--date=unix", "--format=%H%x09%gd%x09%gs", "-z", f"--max-count={most}"]
        return git(self.top, "log", *options, "HEAD", "--").decode(errors="replace").split("\0")[:-1]

    def _read_head(self) -> tuple[str, list[str]]:
        head = git(self.top, "rev-parse", "--revs-only", "HEAD").decode().strip()
        return head, self.reflog(MARKER_LINES) if head else []

    def _read_index(self) -> _Index:
        staged = git(self.top, "ls-files", "-z", "--stage")
        folders = {match[1] for match in _FOLDER_OF_ENTRY.finditer(staged)}
        details = git(self.top, "ls-files", "-z", "--stage", "--debug", "--", _FILTERED)
        filtered = {
            os.fsdecode(name): Indexed(blob.decode(), *map(int, numbers))
            for blob, name, *numbers in _INDEX_ENTRY.findall(details)
        }
        return _Index(content_hash(staged).hex(), filtered, b"".join(b"\0%s/" % folder for folder in folders))


class Repositories:
    """A repository goes by the name of its top folder. The one that the workspace itself is in goes by ""."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._known: dict[Path, tuple[object, Repository]] = {}

    def at(self, name: str) -> Repository | None:
        tops = [self._root / name] if name else [self._root, *self._root.parents]
        for top in tops:
            if stamp := _stamp(top / ".git"):
                if top not in self._known or self._known[top][0] != stamp[0]:
                    try:
                        self._known[top] = stamp[0], Repository(top)
                    except Refusal:
                        return None
                return self._known[top][1]
        return None

    def state(self, name: str) -> RepositoryState | None:
        try:
            repository = self.at(name)
            return repository.state() if repository else None
        except Refusal:
            return None

    def tracks_files_in(self, name: str) -> bool:
        repository = next(filter(None, map(self.at, folders_above(name))), None)
        try:
            return repository is not None and repository.tracks_files_in(self._root / name)
        except Refusal:
            return False


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
