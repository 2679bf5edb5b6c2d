"""Keeping the journal's account true when the user renames a file, commits, or switches branches.

Editors tell of few of these, so it goes by what is on disk. All of this blocks: call it off the event loop.
"""

import contextlib
import os
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.spelling import as_stored, folded, one_path_each
from bridge.changes import replay
from bridge.changes.commits import Commits, in_head
from bridge.workspace import disk
from bridge.workspace.file_index import file_names
from bridge.workspace.git import git
from bridge.workspace.journal import Journal
from bridge.workspace.text import to_lines

# Some editors save a file by renaming it to a backup, and then writing it anew.
_SAVE_SECONDS = 0.2


def new_spellings(paths: Collection[Path], known: Collection[Path]) -> dict[Path, Path]:
    """For these paths and their other spellings among the `known`: the one path of their file, if that is another."""
    wanted = {folded(str(path)) for path in paths}
    spellings = {*paths, *(path for path in known if folded(str(path)) in wanted)}
    return {path: chosen for path, chosen in one_path_each(sorted(spellings)).items() if path != chosen}


class Following:
    def __init__(self, journal: Journal, session: str, cwd: Path) -> None:
        self._journal = journal
        self._session = session
        self._cwd = cwd
        self._commits = Commits(journal, session)
        # Each file as it was last seen. None if it was missing.
        self._stamps: dict[Path, disk.Stamp | None] = {}

    def changed_on_disk(self, paths: Iterable[Path]) -> set[Path]:
        return {path for path in paths if disk.stamp(path) != self._stamps.get(path) or as_stored(path) != path}

    def may_have_committed(self) -> bool:
        return self._commits.may_have_moved()

    def follow(self, paths: Collection[Path], unsaved: Collection[Path], *, after_command: bool) -> set[Path]:
        """Look for what became of these files, and of HEAD. `unsaved` have changes of pi's that are not on disk.

        Returns the files whose review this may have changed. What pi's own command has committed stays up for review.
        """
        renamed = self._find_renamed(self._newly_missing(paths))
        for old, new in renamed.items():
            self._journal.rename(self._session, old, new)
        for path in [*paths, *renamed.values()]:
            self._stamps[path] = disk.stamp(path) if path.is_absolute() else None
            self._commits.repository_of(path)
        changed = {*renamed, *renamed.values()}
        for path, committed in self._commits.since_last_look().items():
            if path in self._stamps and path not in unsaved:
                changed.add(path)
                with contextlib.suppress(Refusal):
                    pending, upto, *_ = replay.review(self._journal, self._session, path)
                    if pending.base == pending.last:
                        continue
                    now = disk.read(path).data
                    if gone := in_head(pending, now, committed.content(now), only_foreign=after_command):
                        left = pending.without(gone, now)
                        self._journal.save_checkpoint(self._session, path, *left, upto, is_kept=True)
        return changed

    def _newly_missing(self, paths: Iterable[Path]) -> list[Path]:
        """Those that no step has removed. Each is searched for only once."""
        missing = [
            path for path in paths if path.is_absolute() and self._stamps.get(path, True) and not disk.stamp(path)
        ]
        histories = {path: self._journal.history(self._session, path) for path in missing}
        return [path for path, history in histories.items() if history and history[-1].file_after]

    def _find_renamed(self, missing: list[Path]) -> dict[Path, Path]:
        if not missing:
            return {}
        renamed = self._renamed_in_git(missing) | self._same_inodes(missing)
        if renamed:
            time.sleep(_SAVE_SECONDS)
        return {
            old: new
            for old, new in renamed.items()
            if not disk.stamp(old) and disk.stamp(new) and not self._journal.history(self._session, new)
        }

    def _renamed_in_git(self, missing: list[Path]) -> dict[Path, Path]:
        """This also finds a rename that was made while no server ran."""
        renamed: dict[Path, Path] = {}
        for repository in filter(None, set(map(self._commits.repository_of, missing))):
            options = ["--cached", "-z", "-M", "--name-status", "--diff-filter=R"]
            with contextlib.suppress(Refusal):
                output = git(repository, "diff-index", *options, self._commits.last_head(repository) or "HEAD")
                paths = [repository / os.fsdecode(field) for field in output.split(b"\0")]
                renamed |= dict(zip(paths[1::3], paths[2::3], strict=True))
        return {old: renamed[old] for old in missing if old in renamed}

    def _same_inodes(self, missing: list[Path]) -> dict[Path, Path]:
        wanted = {stamp.inode: (path, stamp) for path in missing if (stamp := self._stamps.get(path))}
        renamed = {}
        for name in file_names(self._cwd) if wanted else []:
            new = self._cwd / name
            if (stamp := disk.stamp(new)) and stamp.inode in wanted:
                old, earlier = wanted[stamp.inode]
                # A new file can get the inode of a deleted one.
                if (stamp.modified, stamp.size) == (earlier.modified, earlier.size) or self._resembles(old, new):
                    renamed[old] = new
        return renamed

    def _resembles(self, old: Path, new: Path) -> bool:
        """Whether the new file has most of the lines that the old one had."""
        with contextlib.suppress(Refusal):
            lines = set(to_lines(self._journal.blob(self._journal.history(self._session, old)[-1].after)))
            return len(lines & set(to_lines(disk.read(new).data))) > len(lines) / 2
        return False
