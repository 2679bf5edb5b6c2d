"""Taking snapshots of a workspace, and using them."""

import contextlib
import os
import shutil
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import filelock

from bridge.base.errors import Refusal
from bridge.workspace.entries import Difference
from bridge.workspace.snapshots import cleaning
from bridge.workspace.snapshots.coverage import Coverage, Limits, Omission
from bridge.workspace.snapshots.differences import Differences
from bridge.workspace.snapshots.listing import SECOND, folders_above
from bridge.workspace.snapshots.location import store_folder
from bridge.workspace.snapshots.records import (
    Record,
    add_saved,
    lock_of,
    read_records,
    read_saved,
    remove_record,
    try_lock,
    write_record,
)
from bridge.workspace.snapshots.report import Report
from bridge.workspace.snapshots.scan import Scan
from bridge.workspace.snapshots.store import FILE_NAME, Damaged, Store, open_store
from bridge.workspace.snapshots.writes import Write

# For how long after the last `Snapshot.renew` a command whose server has died may still be writing.
_LAST_WRITE_SECONDS = 30
_FRESH_SECONDS = 60


class Snapshot:
    """The workspace as it was at one moment. It is kept until `discard`, even if the server dies."""

    def __init__(
        self, coverage: Coverage, file: Path, record: Record, lock: filelock.BaseFileLock, until: int | None = None
    ) -> None:
        self.label = record.label
        self.began = record.began
        self._coverage, self._file, self._record, self._lock = coverage, file, record, lock
        # If its server has ended: later changes cannot be the command's.
        self._until = until

    def omissions(self) -> list[Omission]:
        """Exactly what it does not cover of what the workspace held."""
        with self._store() as store:
            return [Omission(self._coverage.root / name, reason) for name, reason in store.omissions()]

    def covers(self, path: Path) -> bool:
        """Whether a change to this file would be found and kept. It need not exist."""
        if not path.is_relative_to(self._coverage.root):
            return False
        name = path.relative_to(self._coverage.root).as_posix()
        with self._store() as store:
            folders, above = store.folders(), folders_above(name)
            if entry := store.entry(name):
                return not entry.omitted
        return not any(
            folders[folder].omitted if folder in folders else self._coverage.folder_omission(folder) for folder in above
        )

    def differences(
        self, report: Report, written: Mapping[Path, Iterable[Write]] | None = None
    ) -> Iterator[Difference]:
        """What has changed since. Iterate in one thread; `report` is complete at the end. Raises Refusal.

        `written` has the files that someone else is known to have written meanwhile.
        """
        # Of the saves that an earlier server saw, only the paths are known.
        written = {**(written or {}), **dict.fromkeys(read_saved(self._file) if self._until else [], ())}
        with self._store() as store:
            yield from Differences(store, self._coverage, self._record, report, written, self._until)

    def note_saved(self, path: Path) -> None:
        """Make sure that a file which the editor has saved stays the user's, should the server die."""
        add_saved(self._file, path)

    def renew(self) -> None:
        """Note that the command is still running. Call it every few seconds."""
        with contextlib.suppress(OSError):
            os.utime(self._file)

    def release(self) -> None:
        """Leave it for `Snapshots.interrupted` to find."""
        self._lock.release()

    def discard(self) -> None:
        remove_record(self._file, self._lock)

    @contextlib.contextmanager
    def _store(self) -> Iterator[Store]:
        with open_store(self._file.parent) as store:
            if store.identity != self._record.store:
                raise Damaged("the snapshot has been deleted")
            store.generation = self._record.generation
            yield store


class Snapshots:
    """One workspace's snapshots. Any number of these, in any number of servers, use the same store."""

    def __init__(self, root: Path, state: Path, private: Iterable[Path] = (), limits: Limits | None = None) -> None:
        self._coverage = Coverage(root, [state, *private], limits)
        self._folder = store_folder(state, root)
        self._stop = threading.Event()

    def prepare(self) -> None:
        """Copy the workspace now, so that `take` will have little to do. Raises Refusal."""
        with self._locked():
            self._scan()

    def is_fresh(self) -> bool:
        """Whether some chat has begun a scan a moment ago, so that preparing would only repeat it."""
        try:
            return time.time() - self._folder.stat().st_mtime < _FRESH_SECONDS
        except OSError:
            return False

    def take(self, label: dict[str, str]) -> Snapshot:
        """Raises Refusal, with the cause as a phrase."""
        with self._locked():
            record = self._scan()
            file = self._folder / f"{time.time_ns()}-{os.urandom(4).hex()}.json"
            lock = lock_of(file)
            lock.acquire()
            try:
                taken = os.stat(lock.lock_file).st_mtime_ns
                record = record._replace(taken=taken, label=label)
                write_record(file, record)
            except OSError:
                remove_record(file, lock)
                raise
            return Snapshot(self._coverage, file, record, lock)

    def interrupted(self, **label: str) -> Iterator[Snapshot]:
        """The snapshots with such a label that no live server holds. Each is the caller's from then on."""
        for file, record in read_records(self._folder):
            if label.items() <= record.label.items() and try_lock(lock := lock_of(file)):
                try:
                    until = file.stat().st_mtime_ns + _LAST_WRITE_SECONDS * SECOND
                except OSError:  # Its holder has just finished with it.
                    remove_record(file, lock)
                else:
                    yield Snapshot(self._coverage, file, record, lock, until)

    def stop(self) -> None:
        """Make a scan that is running in another thread end soon, and refuse further ones."""
        self._stop.set()

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            for folder in (self._folder.parent.parent, self._folder.parent):
                folder.mkdir(mode=0o700, exist_ok=True)
            lock = lock_of(self._folder)
            while not self._stop.is_set():
                with contextlib.suppress(filelock.Timeout):
                    lock.acquire(timeout=0.1, poll_interval=0.01)
                    break
            else:
                raise Refusal("the server is exiting")
            try:
                self._folder.mkdir(mode=0o700, exist_ok=True)
                os.utime(self._folder)
                yield
            finally:
                lock.release()
        except OSError as error:
            raise Refusal(error.strerror or str(error)) from error

    def _scan(self) -> Record:
        try:
            return self._update_store()
        except Damaged:
            for file in self._folder.glob(f"{FILE_NAME}*"):
                file.unlink()
            return self._update_store()

    def _update_store(self) -> Record:
        limits, began = self._coverage.limits, time.time_ns() // 10**6
        cleaning.drop_old_records(self._folder)
        # A copy must not be what fills the disk.
        most_growth = min(
            limits.store_bytes - cleaning.size_of(self._folder), shutil.disk_usage(self._folder).free // 2
        )
        with open_store(self._folder) as store:
            scan = Scan(store, self._coverage, most_growth, self._stop)
            scan.run()
            in_use = {record.generation for _, record in read_records(self._folder) if record.store == store.identity}
            store.drop_unused(in_use)
        cleaning.drop_other_stores(self._folder, limits.all_stores_bytes)
        states = {name: state for name in scan.repositories if (state := self._coverage.repositories.state(name))}
        return Record(store.identity, store.generation, 0, began, states, {})
