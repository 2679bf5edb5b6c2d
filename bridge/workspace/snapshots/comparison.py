"""Finding the paths where the disk may differ from a snapshot, by their status alone."""

import os
from typing import NamedTuple

from bridge.base.spelling import folded
from bridge.workspace.snapshots.coverage import Coverage
from bridge.workspace.snapshots.listing import Crowded, Listing, Status, folder_digest, join
from bridge.workspace.snapshots.report import Reason
from bridge.workspace.snapshots.store import Store, StoredEntry


class Candidate(NamedTuple):
    name: str
    before: StoredEntry | None
    after: Status | None


class Comparison:
    """It goes by the names that folders list, so a change of case alone is seen everywhere.

    Where the old name still leads to the file, that is one candidate. Otherwise one has gone and another has come.
    """

    def __init__(self, store: Store, coverage: Coverage) -> None:
        self._store = store
        self._coverage = coverage
        self._folders = store.folders()
        self._new_entries_left = coverage.limits.entries
        # A folder comes before what is in it.
        self.candidates: list[Candidate] = []
        # Folders in which something has changed that is not covered.
        self.lost: dict[str, Reason] = {}
        # The same, for what nobody expects to get back: caches, and a new repository's own data.
        self.left: dict[str, Reason] = {}
        # Folders of which it is not known whether anything in them has changed.
        self.unwatched: list[str] = []
        self.omitted = {name for name, stored in self._folders.items() if stored.omitted}
        # For each path that is spelled otherwise than in the snapshot, its name there.
        self.respelled: dict[str, str] = {}
        pending = [("", True, True)]
        while pending:
            pending += self._visit(*pending.pop())

    def _visit(self, name: str, existed: bool, exists: bool) -> list[tuple[str, bool, bool]]:
        """Compare one folder. Returns the same arguments for each of its subfolders, old and new."""
        old_name = self.respelled.get(name, name)
        stored = self._folders.get(old_name) if existed else None
        if stored and stored.omitted:
            self.omitted.add(name)
            self._check_omitted(name, stored.omitted, stored.digest, exists)
            return []
        if not existed and (reason := self._coverage.folder_omission(name)):
            self.left[name] = reason
            return []
        try:
            listing = self._list(name, existed) if exists else None
        except OSError as error:
            self.lost[name] = Reason.NO_ROOM if isinstance(error, Crowded) else Reason.UNREADABLE
            return []
        if stored and listing is not None and old_name == name and stored.digest == listing.digest():
            return [(join(name, subfolder), True, True) for subfolder in listing.folders]
        before = self._store.entries(old_name) if existed else {}
        after = listing.statuses() if listing else {}
        old_spellings = self._old_spellings(name, before.keys() - after.keys(), after.keys() - before.keys())
        before |= {child: before.pop(spelling) for child, spelling in old_spellings.items()}
        subfolders = []
        for child in sorted(before.keys() | after.keys()):
            old, new = before.get(child), after.get(child)
            if old and (old_name != name or child in old_spellings):
                self.respelled[join(name, child)] = join(old_name, old_spellings.get(child, child))
            if not old or old.is_racy or old.status != new or child in old_spellings:
                self.candidates.append(Candidate(join(name, child), old, new))
            was_folder, is_folder = bool(old and old.status.is_folder), bool(new and new.is_folder)
            if was_folder or is_folder:
                subfolders.append((join(name, child), was_folder, is_folder))
        return subfolders

    def _old_spellings(self, folder: str, gone: set[str], come: set[str]) -> dict[str, str]:
        """For each name that has come to a folder, the one that has gone and that means the same file."""
        if not gone or not come:
            return {}
        by_folded = {folded(name): name for name in gone}
        return {
            name: old
            for name in come
            if (old := by_folded.pop(folded(name), None)) and os.path.lexists(self._coverage.path(join(folder, old)))
        }

    def _list(self, name: str, existed: bool) -> Listing | None:
        most = self._coverage.limits.entries if existed else self._new_entries_left
        try:
            listing = Listing(self._coverage.path(name), most)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not existed:
            self._new_entries_left -= len(listing)
        return listing

    def _check_omitted(self, name: str, reason: Reason, digest: bytes | None, exists: bool) -> None:
        if not exists:
            self.lost[name] = reason
        elif digest and digest != folder_digest(self._coverage.path(name)):
            (self.left if reason is Reason.CACHE else self.lost)[name] = reason
        elif reason is Reason.NO_ROOM:
            self.unwatched.append(name)
