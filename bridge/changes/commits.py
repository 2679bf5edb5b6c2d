"""Noticing commits and branch switches, and which hunks they take out of the review. All of this blocks."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.changes.pending import Pending
from bridge.workspace import disk
from bridge.workspace.diff import diff
from bridge.workspace.git import git
from bridge.workspace.journal import Journal
from bridge.workspace.text import exact_lines, is_binary


class Committed(NamedTuple):
    """A file as HEAD has it, after HEAD has moved to a commit in which it is different."""

    repository: Path
    # All zeros if that commit has no such file.
    blob: str

    def content(self, likely: bytes | None) -> bytes | None:
        """git is asked only if `likely` is not that blob, which after most commits it is."""
        if not self.blob.strip("0"):
            return None
        if likely is not None:
            import hashlib  # It loads OpenSSL, which a chat that changes no file need not pay for.

            identified = b"blob %d\0%b" % (len(likely), likely)
            if hashlib.sha1(identified, usedforsecurity=False).hexdigest() == self.blob:
                return likely
        return git(self.repository, "cat-file", "blob", self.blob)


class Commits:
    def __init__(self, journal: Journal, session: str) -> None:
        self._journal = journal
        self._session = session
        self._repositories: dict[Path, Path | None] = {}
        # Each repository's git folder. Any commit or checkout renames a file in it, which changes its stamp.
        self._git_folders: dict[Path, Path] = {}
        self._stamps: dict[Path, disk.Stamp | None] = {}

    def repository_of(self, path: Path) -> Path | None:
        """The top of the work tree that a file is in. It is watched from then on."""
        if path.is_absolute() and path.parent not in self._repositories:
            found = next((folder for folder in path.parents if os.path.lexists(folder / ".git")), None)
            self._repositories[path.parent] = found
            if found and found not in self._git_folders:
                with contextlib.suppress(Refusal):
                    output = git(found, "rev-parse", "--absolute-git-dir")
                    self._git_folders[found] = Path(os.fsdecode(output.removesuffix(b"\n")))
        return self._repositories.get(path.parent)

    def may_have_moved(self) -> bool:
        return any(disk.stamp(folder) != self._stamps.get(top) for top, folder in list(self._git_folders.items()))

    def last_head(self, repository: Path) -> str | None:
        return self._journal.head(self._session, repository)

    def since_last_look(self) -> dict[Path, Committed]:
        """The files that differ between each HEAD and where it was when this was last called, by any server."""
        files: dict[Path, Committed] = {}
        for repository, folder in self._git_folders.items():
            stamp = disk.stamp(folder)
            if stamp != self._stamps.get(repository):
                self._stamps[repository] = stamp
                with contextlib.suppress(Refusal):  # There is no commit yet, or the last one is gone.
                    last, head = self.last_head(repository), git(repository, "rev-parse", "HEAD").decode().strip()
                    if head != last:
                        self._journal.save_head(self._session, repository, head)
                        files |= _differing(repository, last, head) if last else {}
        return files


def in_head(pending: Pending, now: bytes | None, head: bytes | None, *, only_foreign: bool) -> set[str]:
    """The hunks at which the file is as HEAD has it: they are committed, or another branch has its own lines there.

    With `only_foreign`, only the second kind. A binary file, which has no hunks, goes by the id "whole".
    """
    if pending.is_whole:
        is_clean = now == head or (
            None not in (now, head) and not is_binary(now) and exact_lines(now) == exact_lines(head)
        )
        return {"whole"} if is_clean and not (only_foreign and now == pending.last) else set()
    uncommitted = diff(exact_lines(now), exact_lines(head))
    return {
        hunk_id
        for hunk_id, hunk in pending.hunks(now).items()
        if (hunk.is_conflict or not only_foreign) and not _touches(hunk.start, hunk.end, uncommitted)
    }


def _touches(start: int, end: int, edits: Iterable[tuple[int, int, object, object]]) -> bool:
    """An edit that only adjoins the lines counts if either of the two is empty."""
    return any(
        (first <= end and start <= last) if first == last or start == end else (first < end and start < last)
        for first, last, _, _ in edits
    )


def _differing(repository: Path, old: str, new: str) -> dict[Path, Committed]:
    # Each record is ":mode mode blob blob status", and then the path.
    fields = git(repository, "diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", old, new).split(b"\0")
    return {
        repository / os.fsdecode(name): Committed(repository, record.split()[3].decode())
        for record, name in zip(fields[::2], fields[1::2], strict=False)
    }
