"""Finding out what a notification from the editor means for a buffer's relation to its file.

"Saved" does not say what was saved. The user may have typed on before the notification was sent, and a formatter may
have rewritten the file before it arrived, or before we read the file. So a notification only takes a `Report`, which
is quick. A `Comparer` later holds that against the file, and believes nothing that the bytes do not bear out.
"""

import codecs
import contextlib
from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.base.limits import KIB
from bridge.workspace import disk
from bridge.workspace.charsets import decoded
from bridge.workspace.diff import Edit, Lines, apply, diff
from bridge.workspace.sync_state import Event, State, SyncState
from bridge.workspace.text import as_saved, differs, is_binary, is_utf8, narrowed, to_bytes, to_lines, to_text

# Reading this much takes about as long as asking for the stamp, and leaves no time for another write to come between.
READ_AT_ONCE_BYTES = 64 * KIB
_CHARACTER_DIFF_LENGTH = 2000

# For each of a buffer's latest changes, newest first, the edits that take it back.
History = list[list[Edit]]
Finding = tuple[Event, disk.Stored]


class ReportKind(Enum):
    OPENED = auto()
    CHANGED = auto()
    SAVED = auto()


class Report(NamedTuple):
    """A buffer and its file at the moment of a notification."""

    kind: ReportKind
    path: Path
    lines: Lines
    history: History
    file: disk.Stored
    """Of a large file, only the stamp."""
    codec: str | None
    """The file's encoding, if the editor has named one."""


def take_report(kind: ReportKind, path: Path, lines: Lines, history: History, codec: str | None) -> Report:
    file = disk.Stored(None, disk.stamp(path))
    if file.stamp and file.stamp.size <= READ_AT_ONCE_BYTES:
        with contextlib.suppress(Refusal):  # The comparison tries again.
            file = disk.read(path)
    return Report(kind, path, list(lines), history, file, codec)


class Comparer:
    """Compares one document's reports with its file, in order. It blocks: call it off the event loop."""

    def __init__(self, split: Callable[[str], Lines]) -> None:
        self._split = split
        # The file as it was at the last change, and each form that a reload would give its lines.
        self._file = disk.Stored()
        self._codec: str | None = None
        self._reloaded: list[Lines] = []

    def compare(self, report: Report, sync: SyncState) -> Finding | None:
        """The event that the report amounts to, if any, and the file as of that event."""
        if report.kind is ReportKind.CHANGED:
            with contextlib.suppress(Refusal):
                return self._find_reload(report, sync)
            return None
        self._file, self._reloaded = disk.Stored(), []
        try:
            file, is_as_reported = _read(report)
        except Refusal:  # Whoever needs the file reads it again, and is told the cause.
            return Event.BASE_UNKNOWN, disk.Stored(None, disk.OUTDATED)
        if report.kind is ReportKind.SAVED:
            return _find_saved_text(report, sync, file, is_as_reported)
        if file.data is None or _holds(decoded(file.data, report.codec), to_bytes(report.lines), is_as_reported):
            return Event.BASE_FOUND, file
        return Event.BASE_UNKNOWN, file

    def _find_reload(self, report: Report, sync: SyncState) -> Finding | None:
        if report.file.stamp == sync.saved.stamp and not sync.may_lack_changes:
            return None
        if (report.file.stamp, report.codec) != (self._file.stamp, self._codec):
            file, is_as_reported = _read(report)
            if file.data is None or not is_as_reported:
                return None
            data = decoded(file.data, report.codec)
            self._file, self._codec, text = file, report.codec, to_text(data)
            self._reloaded = [self._split(text), self._split(text.replace("\r\n", "\n"))]
            if file.stamp != sync.saved.stamp and not differs(to_bytes(report.lines), data):
                return Event.RELOADED, file
        return (Event.RELOADED, self._file) if report.lines in self._reloaded else None


def matches(text: bytes, data: bytes | None) -> bool:
    """Whether a file holds a buffer's text. Editors add a final line break to what they show, or to what they write."""
    return not all(differs(form, data) for form in (text, text + b"\n", text.removesuffix(b"\n")))


def had_text(lines: Lines, history: History, data: bytes) -> bool:
    """Whether the file holds one of the buffer's recent texts."""

    def plain(text: bytes) -> bytes:
        return text.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").removesuffix(b"\n")

    return plain(data) in map(plain, _texts(lines, history))


def _texts(lines: Lines, history: History) -> Iterator[bytes]:
    """A buffer's text, and then its earlier ones, newest first."""
    yield to_bytes(lines)
    for edits in history:
        for edit in edits:
            lines = apply(lines, [edit])
        yield to_bytes(lines)


def _read(report: Report) -> tuple[disk.Stored, bool]:
    """The file, and whether nothing was written to it between the notification and the end of the read."""
    if report.file.data is not None or report.file.stamp is None:
        return report.file, True
    file = disk.read(report.path)
    return file, report.file.stamp == file.stamp == disk.stamp(report.path)


def _holds(data: bytes, text: bytes, is_as_reported: bool) -> bool:
    """Like `matches`, which cannot see a later write that changed only bytes that are not UTF-8."""
    return (is_as_reported or is_utf8(data)) and matches(text, data)


def _find_saved_text(report: Report, sync: SyncState, file: disk.Stored, is_as_reported: bool) -> Finding:
    latest = to_bytes(report.lines)
    if file.data is None:
        return Event.SAVED, disk.Stored(latest)
    data = decoded(file.data, report.codec)
    if _holds(data, latest, is_as_reported):
        return Event.SAVED, file
    if is_as_reported and had_text(report.lines, report.history, data):
        return Event.SAVED_EARLIER_TEXT, file
    # Another program wrote after the editor, unless the editor itself encodes, packs or encrypts what it writes.
    has_matched_before = sync.state not in (State.UNCERTAIN, State.OPAQUE) and sync.saved.data is not None
    if not has_matched_before or is_binary(data) or not is_utf8(data):
        return Event.BASE_UNKNOWN, file
    base = min(_texts(report.lines, report.history), key=lambda text: _distance(text, data))
    may_be_encoded = not all(character.isascii() for character in set(to_text(base)) - set(to_text(data)))
    # Where a later write lacks the latest typing, either that was not saved, or the write took it out.
    if may_be_encoded or (base != latest and not is_as_reported):
        return Event.BASE_UNKNOWN, file
    try:
        saved = disk.Stored(as_saved(base, file.data, report.codec), disk.OUTDATED)
    except Refusal:
        return Event.BASE_UNKNOWN, file
    return (Event.SAVED if base == latest else Event.SAVED_EARLIER_TEXT), saved


def _distance(text: bytes, data: bytes) -> int:
    """How many characters would have to be removed and added to turn one text into the other."""
    old, new = map(to_lines, narrowed(text, data)[1])
    distance = 0
    for hunk in diff(old, new):
        removed, added = "".join(old[hunk.start : hunk.end]), "".join(hunk.lines)
        if len(removed) + len(added) > _CHARACTER_DIFF_LENGTH:
            distance += len(removed) + len(added)
        else:
            distance += sum(edit.end - edit.start + len(edit.lines) for edit in diff(list(removed), list(added)))
    return distance
