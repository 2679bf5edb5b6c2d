"""Where the paths that are new after a command came from. Undo deletes new files, and must not delete an only copy."""

import os

from bridge.base.system import birth_time
from bridge.workspace.snapshots.comparison import Candidate
from bridge.workspace.snapshots.coverage import Coverage
from bridge.workspace.snapshots.listing import SECOND, Status, content_hash, parent_of, read_content
from bridge.workspace.snapshots.store import Store


class Arrivals:
    """A file that is older than the snapshot was not made by the command. Its inode or content says if it is ours."""

    def __init__(self, candidates: list[Candidate], store: Store, coverage: Coverage, taken: int) -> None:
        self._store = store
        self._coverage = coverage
        self._taken = taken
        # For each new name, the old one.
        self.renamed: dict[str, str] = {}
        # What came from a place that the snapshot does not cover.
        self.moved_in: set[str] = set()
        departed = {
            old.status.inode: candidate
            for candidate in candidates
            if (old := candidate.before) and not (candidate.after and candidate.after.inode == old.status.inode)
        }
        copies = []
        for name, before, after in candidates:
            if not after or (before and before.status.inode == after.inode):
                continue
            birth = birth_time(coverage.path(name))
            was_born_before = birth is not None and self._is_earlier(birth)
            is_old = was_born_before or self._is_earlier(self._modified(name, after))
            # A new file often gets the inode of one that was just deleted, so the inode alone proves nothing.
            source = departed.get(after.inode) if is_old and after.inode else None
            if source and source.before and _is_same_file(source.before.status, after, was_born_before):
                if source.before.omitted:
                    self.moved_in.add(name)
                elif not source.after:
                    self.renamed[name] = source.name
            elif parent_of(name) in self.moved_in:
                self.moved_in.add(name)
            elif is_old and self._is_copy(name, after, was_born_before):
                copies.append(name)
            elif is_old:
                self.moved_in.add(name)
        if self.moved_in:
            # What is moved from another disk looks copied, and some files of a folder may well equal some of ours.
            self.moved_in.update(copies)

    def _modified(self, name: str, status: Status) -> int:
        try:
            return os.lstat(self._coverage.path(name)).st_mtime_ns if status.is_folder else status.modified
        except OSError:
            return self._taken

    def _is_earlier(self, time: int) -> bool:
        """Some file systems round times down, to one second or two."""
        return time < self._taken - (0 if time % SECOND else 2 * SECOND)

    def _is_copy(self, name: str, status: Status, was_born_before: bool) -> bool:
        """Whether it is a hard link to a covered file, or a copy of one that has kept its time, as by `cp -a`."""
        if status.is_folder:
            return not was_born_before
        try:
            key = content_hash(read_content(self._coverage.path(name), status.mode)) if status.has_content else b""
        except OSError:
            return False
        return any(inode == status.inode or not was_born_before for inode in self._store.inodes_holding(key))


def _is_same_file(old: Status, new: Status, was_born_before: bool) -> bool:
    return was_born_before or (old.is_folder, old.size, old.modified) == (new.is_folder, new.size, new.modified)
