"""Working out what an undo or a redo does to each path. It reads the journal, so call it off the event loop.

Both are the same operation. Of a run or a reject and all its undos and redos, take the one that changed a path last,
and carry the reverse of that change over to what the path holds now. So a redo brings back exactly what the undo took
away, and a path that an undo left alone is left alone by its redo.
"""

import stat
from pathlib import Path
from typing import NamedTuple

from bridge.base.spelling import is_same_path, one_path_each
from bridge.changes.pending import reverted, reverted_anyway
from bridge.workspace.contents import Applied, drops_typing
from bridge.workspace.entries import Entry
from bridge.workspace.journal import TYPE_BITS, Change, Journal, Step, content_hash
from bridge.workspace.text import MergeConflict

# What a path holds, whatever its permissions: the type bits of its mode, and its content's hash.
_Version = tuple[int, bytes] | None


class Reversal(NamedTuple):
    path: Path
    # What one step did to the path, oldest first.
    changes: list[Change]
    # An undo or a redo that was interrupted has put the content back already.
    is_written: bool = False

    @property
    def is_removal(self) -> bool:
        return self.changes[0].before is None

    @property
    def is_plain_file(self) -> bool:
        """Whether the path was never a link or a folder."""
        return all((one.before, one.after) == (one.file_before, one.file_after) for one in self.changes)

    @property
    def mode_before(self) -> int | None:
        return self.changes[0].before_mode

    @property
    def mode_after(self) -> int | None:
        return self.changes[-1].after_mode

    @property
    def name_before(self) -> str | None:
        """How the file's name was spelled, if the step gave it another spelling or removed it."""
        first, last = self.changes[0], self.changes[-1]
        was_respelled = first.renamed_from and is_same_path(first.renamed_from, first.path)
        name = (first.renamed_from if first.renamed_from and was_respelled else first.path).name
        return name if not self.is_removal and (name != last.path.name or last.after is None) else None

    @property
    def on_disk(self) -> "Reversal":
        """For the file beneath a buffer that has unsaved typing."""
        return self._replace(changes=[change.on_disk for change in self.changes])

    def result(self, journal: Journal, now: Entry | None, *, overwrite: bool) -> Entry | None:
        """What the path is to hold, with 0 for a mode. A later edit raises MergeConflict, or with `overwrite` goes."""
        if self.is_written:
            return now
        now = now._replace(mode=0) if now else None
        version = _version_of(now)
        level = self.on_disk if self._has_lost_its_typing(journal, version) else self
        for before, after in reversed(_spans(level.changes, version)):
            now = _reversed(_entry(journal, before), _entry(journal, after), now, overwrite)
        return now

    def _has_lost_its_typing(self, journal: Journal, now: _Version) -> bool:
        """Whether the typing that the step left unsaved was discarded, and the step took none that has to return."""
        last = self.changes[-1]
        if not last.disk_after or now == _versions(last)[1] or now != _versions(last.on_disk)[1]:
            return False
        return not drops_typing(*(Applied(journal.blob(c.before), journal.blob(c.after)) for c in (last, last.on_disk)))


def _spans(changes: list[Change], now: _Version) -> list[tuple[_Version, _Version]]:
    """Unbroken runs of changes are reversed as one, which also works once a part of them has been rejected."""
    pairs = [pair for pair in map(_versions, changes) if pair[0] != pair[1]]
    if not pairs or pairs[0][0] == now != pairs[-1][1]:
        return []
    # What came after the present text has been taken back already.
    last = max((index for index, (_, after) in enumerate(pairs) if after == now), default=len(pairs))
    spans: list[tuple[_Version, _Version]] = []
    for before, after in pairs[: last + 1]:
        start = spans.pop()[0] if spans and spans[-1][1] == before else before
        spans.append((start, after))
    return [span for span in spans if span[0] != span[1]]


def reversals(changes: list[Change], steps: list[Step]) -> dict[Step, list[Reversal]]:
    """What undos or redos have to reverse, given all the session's changes. In all of them, a file has one path."""
    origins = {step.origin for step in steps}
    changes = [change for change in changes if change.origin in origins]
    paths = one_path_each(dict.fromkeys(change.path for change in changes))
    return {step: _reversals_of(changes, step, paths) for step in steps}


def _reversals_of(changes: list[Change], step: Step, paths: dict[Path, Path]) -> list[Reversal]:
    latest: dict[Path, list[Change]] = {}
    written = set()
    for change in changes:
        path = paths[change.path]
        if change.step == step.id:
            if len(set(_versions(change))) > 1:
                written.add(path)
        elif change.origin == step.origin:
            earlier = latest.get(path)
            if earlier and earlier[0].step == change.step:
                earlier.append(change)
            else:
                latest[path] = [change]
    is_redo = step.kind == "redo"
    return [
        Reversal(path, made, path in written) for path, made in latest.items() if (made[0].kind == "undo") == is_redo
    ]


def moved_with(paths: set[Path], planned: list[Reversal]) -> set[Path]:
    """The other ends of moves to or from these paths. Taking back half a move could delete a file's only copy."""
    ends = [one for one in planned if one.path in paths]
    lost = {change.file_before for one in ends for change in one.changes} - {None, content_hash(b"")}
    sources = {change.renamed_from for one in ends for change in one.changes}
    return {
        one.path
        for one in planned
        if one.path in sources
        or any(change.renamed_from in paths for change in one.changes)
        or (one.is_removal and any(change.after in lost for change in one.changes))
    } - paths


def has_landed(change: Change, now: Entry | None) -> bool:
    """A change is journaled before it is made, so the last one before a crash may never have been."""
    before, after = _versions(change)
    return before == after or _version_of(now) not in (before, _versions(change.on_disk)[0])


def _version_of(entry: Entry | None) -> _Version:
    return (TYPE_BITS[entry.kind], content_hash(entry.data) or b"") if entry else None


def _versions(change: Change) -> tuple[_Version, _Version]:
    def version(key: bytes | None, mode: int | None) -> _Version:
        return None if key is None else (stat.S_IFMT(mode or stat.S_IFREG), key)

    return version(change.before, change.before_mode), version(change.after, change.after_mode)


def _entry(journal: Journal, version: _Version) -> Entry | None:
    if version is None:
        return None
    type_bits, key = version
    if type_bits == stat.S_IFDIR:
        return Entry("folder", 0)
    return Entry("link" if type_bits == stat.S_IFLNK else "file", 0, journal.blob(key) or b"")


def _reversed(before: Entry | None, after: Entry | None, now: Entry | None, overwrite: bool) -> Entry | None:
    entries = (before, after, now)
    if all(entry is None or entry.kind == "file" for entry in entries):
        data = (reverted_anyway if overwrite else reverted)(*(entry.data if entry else None for entry in entries))
        return None if data is None else Entry("file", 0, data)
    # A folder holds nothing of its own that could be lost.
    if overwrite or now in (before, after) or all(entry is None or entry.kind == "folder" for entry in (after, now)):
        return before
    raise MergeConflict("the whole file")
