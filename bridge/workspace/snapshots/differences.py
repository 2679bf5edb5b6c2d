"""What a command changed: the differences between a snapshot and the disk, less what others did meanwhile."""

import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.spelling import as_stored
from bridge.base.system import lstat
from bridge.workspace.entries import Difference, Entry
from bridge.workspace.snapshots.arrivals import Arrivals
from bridge.workspace.snapshots.checkouts import Checkouts
from bridge.workspace.snapshots.comparison import Candidate, Comparison
from bridge.workspace.snapshots.coverage import Coverage, file_omission
from bridge.workspace.snapshots.listing import content_hash, folders_above, read_content, read_entry, to_entry
from bridge.workspace.snapshots.records import Record
from bridge.workspace.snapshots.report import Reason, Report, some_of
from bridge.workspace.snapshots.store import Store, StoredEntry
from bridge.workspace.snapshots.writes import Write, without_command


class Differences:
    """Iterate once. The contents of only one path are in memory at a time.

    First comes what is gone, from the inside out, and then the rest, from the outside in. So they can be applied in
    this order and taken back in the reverse.
    """

    def __init__(
        self,
        store: Store,
        coverage: Coverage,
        record: Record,
        report: Report,
        written: Mapping[Path, Iterable[Write]],
        until: int | None,
    ) -> None:
        self._store, self._coverage, self._report, self._until = store, coverage, report, until
        root = coverage.root
        self._written = {
            path.relative_to(root).as_posix(): writes
            for path, writes in zip(map(as_stored, written), written.values(), strict=True)
            if path.is_relative_to(root)
        }
        self._new_entries_left, self._new_bytes_left = coverage.limits.new_entries, coverage.limits.new_bytes
        comparison = Comparison(store, coverage)
        self._respelled = comparison.respelled
        self._candidates = [found for found in comparison.candidates if found.name not in self._written]
        self._arrivals = Arrivals(self._candidates, store, coverage, record.taken)
        self._checkouts = {name: self._read_checkouts(name, record) for name in record.repositories}
        self._unlisted = comparison.lost.keys() | comparison.left.keys()
        self._omitted = comparison.omitted | self._unlisted
        for name, reason in comparison.lost.items():
            report.add_lost(name, reason)
        report.add_unwatched(comparison.unwatched)
        if left := [name for name, reason in comparison.left.items() if reason is not Reason.PRIVATE]:
            report.remarks.append(f"Undo leaves caches, build output and repositories as they are: {some_of(left)}.")

    def __iter__(self) -> Iterator[Difference]:
        staying = self._staying()
        if replaced := list(self._arrivals.moved_in - staying):
            self._report.remarks.append(f"What was moved onto {some_of(replaced)} from elsewhere is kept for redo.")
        gone = [candidate for candidate in reversed(self._candidates) if not candidate.after]
        for candidate in (*gone, *(candidate for candidate in self._candidates if candidate.after)):
            if candidate.name not in staying and (difference := self._command_part(candidate)):
                yield difference
        for name, writes in self._written.items():
            if difference := self._beside_writes(name, writes):
                yield difference

    def _staying(self) -> set[str]:
        """The names that undo must leave alone, and the new folders that it therefore cannot remove."""
        staying = set()
        for candidate in self._candidates:
            if reason := self._omission(candidate):
                self._report.add_lost(candidate.name, reason)
                staying.add(candidate.name)
        held = {folder for name in (*staying, *self._unlisted, *self._written) for folder in folders_above(name)}
        for name, before, after in self._candidates:
            # A folder that is not covered is neither removed, nor brought back empty.
            if (not before and name in held) or (name in self._unlisted and not (before and after)):
                staying.add(name)
        return staying

    def _omission(self, candidate: Candidate) -> Reason | None:
        name, before, after = candidate
        if before and before.omitted:
            return before.omitted
        if after and self._until is not None and self._last_change(candidate) > self._until:
            return Reason.LATER
        if before or not after:
            return None
        if not after.is_folder and (reason := file_omission(after)):
            return reason
        if name in self._arrivals.moved_in:
            return Reason.MOVED_IN
        if name not in self._arrivals.renamed:
            if not self._new_entries_left or after.size > self._new_bytes_left:
                return Reason.NO_ROOM
            self._new_entries_left -= 1
            self._new_bytes_left -= after.size
        return None

    def _last_change(self, candidate: Candidate) -> int:
        try:
            status = lstat(self._coverage.path(candidate.name))
        except OSError:
            return 0
        return max(status.st_ctime_ns, status.st_mtime_ns)

    def _command_part(self, candidate: Candidate) -> Difference | None:
        name, before, after = candidate
        difference = self._read(candidate)
        if not difference:
            return None
        repository = next((folder for folder in folders_above(name) if folder in self._checkouts), "")
        if checkouts := self._checkouts.get(repository):
            old_path = self._coverage.root / self._respelled.get(name, name)
            return checkouts.command_part(difference, old_path, before.status if before else None, after)
        return difference

    def _read(self, candidate: Candidate) -> Difference | None:
        """None if the path holds what it held, or if what it held is not known."""
        name, before, _ = candidate
        after = self._read_after(candidate)
        if not before:
            earlier = None
        elif after and before.hash == content_hash(after.data):
            earlier = to_entry(before.status.mode, after.data)
        elif not (earlier := self._read_before(name, before)):
            return None
        root = self._coverage.root
        if respelled_from := self._respelled_from(name):
            return Difference(root / name, earlier, after, respelled_from)
        source = self._arrivals.renamed.get(name)
        return Difference(root / name, earlier, after, root / source if source else None) if earlier != after else None

    def _respelled_from(self, name: str) -> Path | None:
        """The path as it was, if the last part of it has a new spelling."""
        old = self._respelled.get(name, name)
        return self._coverage.root / old if old.rpartition("/")[2] != name.rpartition("/")[2] else None

    def _read_before(self, name: str, stored: StoredEntry) -> Entry | None:
        data = self._store.content(stored.hash) if stored.hash else b""
        if data is None:
            self._report.add_lost(name, Reason.DAMAGED)
            return None
        return to_entry(stored.status.mode, data)

    def _read_after(self, candidate: Candidate) -> Entry | None:
        """What cannot be kept counts as nothing, so that at least the file that it has replaced is kept."""
        name, before, status = candidate
        if not status or status.is_folder:
            return to_entry(status.mode, b"") if status else None
        if not (reason := file_omission(status)):
            try:
                return to_entry(status.mode, read_content(self._coverage.path(name), status.mode))
            except FileNotFoundError:
                return None
            except OSError:
                reason = Reason.UNREADABLE
        only_mode_differs = before and before.status._replace(mode=status.mode, changed=status.changed) == status
        if before and only_mode_differs and (earlier := self._read_before(name, before)):
            return earlier._replace(mode=stat.S_IMODE(status.mode))
        self._report.add_lost(name, reason)
        return None

    def _beside_writes(self, name: str, writes: Iterable[Write]) -> Difference | None:
        """The command's part in a file that someone else has written too."""
        stored = self._store.entry(self._respelled.get(name, name))
        if (stored and not stored.hash) or not self._omitted.isdisjoint(folders_above(name)):
            return None
        try:
            now = read_entry(self._coverage.path(name))
        except OSError:
            return None
        start = self._read_before(name, stored) if stored else None
        if (stored and not start) or (start and start.kind != "file"):
            return None
        data, is_complete, is_certain = without_command(
            start.data if start else None, writes, now.data if now else None
        )
        if not is_certain:
            self._report.remarks.append(f"{some_of([name])} was saved while a command ran, and stays as it was saved.")
        if not is_complete:
            self._report.add_lost(name, Reason.OVERWRITTEN)
        respelled_from = self._respelled_from(name)
        if data == (now.data if now else None) and not respelled_from:
            return None
        like = start or (now if now and now.kind == "file" else Entry("file", 0o644))
        before = None if data is None else like._replace(data=data)
        return Difference(self._coverage.root / name, before, now, respelled_from)

    def _read_checkouts(self, name: str, record: Record) -> Checkouts | None:
        """Also says what the command did to the repository itself."""
        repositories, before = self._coverage.repositories, record.repositories[name]
        if not (repository := repositories.at(name)) or not (after := repositories.state(name)):
            return None
        where = f" in {some_of([name])}" if name else ""
        if after.head != before.head:
            move = f"from {before.head[:7] or 'no commit'} to {after.head[:7] or 'no commit'}"
            self._report.remarks.append(f"HEAD moved {move}{where}. Undo changes files, and no commit or branch.")
        elif after.staged != before.staged:
            self._report.remarks.append(f"What is staged changed{where}. Undo leaves git's index as it is.")
        if after.reflog_end == before.reflog_end:
            return None
        try:
            return Checkouts(repository, before, after)
        except Refusal:
            return None
