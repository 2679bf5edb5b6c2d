"""Bringing the store up to date with the disk."""

import heapq
import stat
import threading
import time

from bridge.base.errors import Refusal
from bridge.workspace.snapshots.coverage import Coverage, file_omission, size_class
from bridge.workspace.snapshots.listing import Crowded, Listing, Status, folder_digest, join, read_content
from bridge.workspace.snapshots.report import Reason
from bridge.workspace.snapshots.store import Store, StoredEntry, StoredFolder


class Scan:
    """One pass over the workspace. If it is interrupted, the next one goes on from what this one has committed."""

    def __init__(self, store: Store, coverage: Coverage, most_growth: int, stop: threading.Event) -> None:
        self._store = store
        self._coverage = coverage
        self._stop = stop
        self._growth_left = most_growth
        self._entries_left = coverage.limits.entries
        self._room = list(coverage.limits.room)
        self._unvisited = store.folders()
        # The folders that are, or lie in, the top of a repository.
        self.repositories = [""]

    def run(self) -> None:
        # Each folder divides its share among its subfolders, and the largest share goes first. So if the limits are
        # reached, what is left out is the tree with a thousand branches, and not the source code next to it.
        queue = [(1, "")]
        while queue:
            self._require_not_stopped()
            divisor, name = heapq.heappop(queue)
            subfolders = self._visit(name)
            for subfolder in subfolders:
                heapq.heappush(queue, (divisor * max(len(subfolders), 2), join(name, subfolder)))
        for name in self._unvisited:
            self._store.set_folder(name, None)
        self._store.commit()

    def _visit(self, name: str) -> list[str]:
        """Returns its subfolders."""
        stored = self._unvisited.pop(name, None)
        listing = self._coverage.folder_omission(name) or self._list(name)
        if isinstance(listing, Reason):
            is_watched = listing not in (Reason.HISTORY, Reason.PRIVATE)
            omitted = StoredFolder(folder_digest(self._coverage.path(name)) if is_watched else None, listing)
            if omitted != stored:
                self._store.set_folder(name, omitted)
            return []
        self._entries_left -= len(listing)
        if name and ".git" in listing:
            self.repositories.append(name)
        if not (stored and stored.sizes and stored.digest == listing.digest() and self._take_room(stored.sizes)):
            self._update(name, listing, stored)
        return listing.folders

    def _list(self, name: str) -> Listing | Reason:
        try:
            return Listing(self._coverage.path(name), min(self._entries_left, self._coverage.limits.entries_in_folder))
        except Crowded:
            return Reason.NO_ROOM
        except OSError:
            return Reason.UNREADABLE

    def _take_room(self, sizes: tuple[int, ...]) -> bool:
        left = [room - size for room, size in zip(self._room, sizes, strict=True)]
        if min(left) < 0:
            return False
        self._room = left
        return True

    def _update(self, folder: str, listing: Listing, stored: StoredFolder | None) -> None:
        digest: bytes | None = listing.digest()
        if not stored or stored.digest != digest or stored.sizes:
            # Until its entries are all written, the folder's row must not vouch for them.
            self._store.set_folder(folder, stored := StoredFolder())
        earlier, room_before, is_complete = self._store.entries(folder), list(self._room), True
        for name, status in listing.statuses().items():
            self._require_not_stopped()
            old = earlier.pop(name, None)
            new = self._entry(join(folder, name), status, old)
            if new != old:
                if old:
                    self._store.remove_entry(folder, name)
                self._store.add_entry(folder, name, new)
            if new.is_racy:
                digest = None
            if new.omitted in (Reason.NO_ROOM, Reason.UNREADABLE):
                is_complete = False
        for name in earlier:
            self._store.remove_entry(folder, name)
        sizes = tuple(before - after for before, after in zip(room_before, self._room, strict=True))
        if (updated := StoredFolder(digest, None, sizes if is_complete else None)) != stored:
            self._store.set_folder(folder, updated)

    def _entry(self, name: str, status: Status, old: StoredEntry | None) -> StoredEntry:
        if stat.S_ISDIR(status.mode):
            return StoredEntry(status)
        if reason := file_omission(status):
            return StoredEntry(status, omitted=reason)
        if status.size > self._room[size_class(status.size)]:
            return StoredEntry(status, omitted=Reason.NO_ROOM)
        is_known = old and old.hash and old.status == status and not old.is_racy
        entry = old if old and is_known else self._copy(name, status)
        if entry.hash:
            self._room[size_class(status.size)] -= status.size
        return entry

    def _copy(self, name: str, status: Status) -> StoredEntry:
        """A write since the listing makes the status out of date, so that the file is read again the next time."""
        if status.size > self._growth_left:
            return StoredEntry(status, omitted=Reason.NO_ROOM)
        is_racy = status.is_racy(time.time_ns())
        try:
            data = read_content(self._coverage.path(name), status.mode)
        except OSError:
            return StoredEntry(status, omitted=Reason.UNREADABLE)
        key, growth = self._store.add_content(data)
        self._growth_left -= growth
        return StoredEntry(status, key, None, is_racy)

    def _require_not_stopped(self) -> None:
        if self._stop.is_set():
            self._store.commit()
            raise Refusal("the server is exiting")
