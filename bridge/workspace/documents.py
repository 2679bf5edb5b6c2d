"""The documents that are open in the editor, kept up to date from its notifications."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from bridge.base.deadlines import Deadlines
from bridge.base.spelling import as_stored, has_other_spellings, is_same_path
from bridge.workspace import disk, uris
from bridge.workspace.buffer import Buffer
from bridge.workspace.charsets import codec_named
from bridge.workspace.diff import Edit, common_ends
from bridge.workspace.positions import Encoding, Range, TextEdit
from bridge.workspace.reports import History, Report, ReportKind, take_report
from bridge.workspace.sync_state import SyncState

# How many changes an editor may make between writing a file and saying so.
_CHANGES_DURING_A_SAVE = 32


class Document:
    """One open buffer. `path` is None if it is no file, like a chat's composer."""

    def __init__(self, uri: str, version: int, buffer: Buffer, deadlines: Deadlines) -> None:
        self.uri = uri
        self.path = uris.to_path(uri)
        # The notebook's file, if this is one of its cells.
        self.notebook = uris.notebook_of(uri)
        self.version = version
        self.buffer = buffer
        # How often the text has changed. Unlike the editor's version, this counts assumed edits too.
        self.change_count = 0
        # Called after `assume`.
        self.on_assumed: Callable[[], None] = lambda: None
        # While `buffer` has assumed edits: the text that the editor last reported, to which its next changes refer.
        self._reported: Buffer | None = None
        self.deadlines = deadlines
        self.is_open = True
        # The encoding that the editor has named for the file, unless that is UTF-8.
        self.codec: str | None = None
        self.sync = SyncState()
        # What the editor has said and `sync` does not reflect yet, oldest first.
        self.reports: deque[Report] = deque()
        # How often the editor has saved. Work that began before a save may rest on an outdated base.
        self.save_count = 0
        # For each of the latest changes, newest first, the edits that take it back.
        self._history: deque[list[Edit]] = deque(maxlen=_CHANGES_DURING_A_SAVE)
        # How many changes the buffer has had since the saved bytes in `sync` last changed.
        self.changes_since_base = 0
        self._activity = asyncio.Event()

    @property
    def data(self) -> bytes:
        """The buffer's text as UTF-8."""
        return self.buffer.text.encode()

    @property
    def has_file_changed(self) -> bool:
        """Whether the file was written, created or deleted since `sync` last saw it."""
        return self.path is not None and disk.stamp(self.path) != self.sync.saved.stamp

    @property
    def has_assumed_edits(self) -> bool:
        return self._reported is not None

    def change(self, version: int, changes: Iterable[tuple[Range | None, str]]) -> None:
        """Make the changes that the editor has reported. The text that they give replaces any that was assumed."""
        if reported := self._reported:
            self._reported = None
            for where, text in changes:
                reported.change(where, text)
            changes = [(None, reported.text)]
        self._change_all(changes)
        self.version = version

    def assume(self, edits: list[TextEdit]) -> None:
        """Make edits that the editor has accepted and not reported yet. They are in the order of the text."""
        self._reported = self._reported or self.buffer.fork()
        self._change_all((edit.range, edit.new_text) for edit in reversed(edits))
        self.on_assumed()

    def history_since_base(self) -> History:
        """The part of the history that is unsaved. The last change is left out, as undoing it gives the base."""
        return list(self._history)[: max(self.changes_since_base - 1, 0)]

    def report(self, kind: ReportKind) -> None:
        """Record buffer and file as they are at this notification, to be compared off the event loop."""
        if self.path:
            self.reports.append(take_report(kind, self.path, self.buffer.lines, list(self._history), self.codec))

    def wake_waiters(self) -> None:
        self._activity.set()
        self._activity.clear()

    async def wait_until(self, condition: Callable[[], bool], seconds: float | None) -> bool:
        """Wait for a notification that makes the condition true. False if time ran out or the buffer was closed."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.is_open and not condition():
                    await self._activity.wait()
        return condition()

    def _change_all(self, changes: Iterable[tuple[Range | None, str]]) -> None:
        self._history.appendleft([self._change(where, text) for where, text in changes][::-1])
        self.change_count += 1
        self.changes_since_base += 1

    def _change(self, where: Range | None, text: str) -> Edit:
        """Make one change, and return the edit that takes it back."""
        lines, count = self.buffer.lines, len(self.buffer.lines)
        first, last = sorted((where.start.line, where.end.line)) if where else (0, count)
        start = max(min(first, count - 1) - 1, 0)  # An LF may join the CR that ends the line before.
        old = lines[start : max(last, 0) + 1]
        self.buffer.change(where, text)
        end = start + len(old) + len(self.buffer.lines) - count
        head, tail = common_ends(old, self.buffer.lines[start:end])
        return Edit(start + head, end - tail, old[head : len(old) - tail])


class Documents:
    """All open documents, by URI and by path. Nothing here waits, or reads a large file."""

    def __init__(
        self, encoding: Encoding = Encoding.UTF16, *, lf_only: bool = False, deadlines: Deadlines | None = None
    ) -> None:
        self.encoding = encoding
        # Called with the path whenever a file's buffer opens, changes or closes, or the file is saved.
        self.listeners: list[Callable[[Path], None]] = []
        # Called whenever a document has a new report.
        self.report_listeners: list[Callable[[Document], None]] = []
        # When the editor or the bridge last wrote each file: that change is no shell command's.
        self.written_at: dict[Path, float] = {}
        self._lf_only = lf_only
        self._deadlines = deadlines or Deadlines()
        # By URI. An editor may name an encoding before it opens the document.
        self._codecs: dict[str, str] = {}
        self._by_uri: dict[str, Document] = {}
        self._by_path: dict[Path, Document] = {}

    def __iter__(self) -> Iterator[Document]:
        return iter(list(self._by_path.values()))

    def count_as(self, encoding: Encoding, *, lf_only: bool) -> None:
        """Count columns and lines as a new editor does, which has no document open yet."""
        self.encoding, self._lf_only, self._codecs = encoding, lf_only, {}

    def all(self) -> list[Document]:
        """Every open document. Iterating gives only one for each file, and none that is no file."""
        return list(self._by_uri.values())

    def get(self, uri: str) -> Document | None:
        return self._by_uri.get(uri)

    def at(self, path: Path) -> Document | None:
        """A file's document, even if the file has another spelling since it was opened, or has yet to be saved."""
        if (document := self._by_path.get(path)) or not has_other_spellings(path):
            return document
        return next((one for known, one in list(self._by_path.items()) if is_same_path(known, path)), None)

    def uri_of(self, path: Path) -> str:
        """A file's URI, in the editor's own spelling if it has the file open, perhaps through a symlink."""
        document = self.at(path)
        return document.uri if document else uris.to_uri(path)

    def buffer_of(self, text: str) -> Buffer:
        """A buffer that counts lines and columns as the editor does."""
        return Buffer(text, self.encoding, lf_only=self._lf_only)

    def opened(self, uri: str, version: int, text: str) -> None:
        self.closed(uri)
        document = self._by_uri[uri] = Document(uri, version, self.buffer_of(text), self._deadlines)
        document.codec = self._codecs.get(uri)
        document.on_assumed = lambda: self._announce(self._by_uri[uri])
        if document.path:
            if earlier := self.at(document.path):
                self._respell(earlier, document.path)
            self._by_path.setdefault(document.path, document)
        self._report(document, ReportKind.OPENED)
        self._announce(document)

    def changed(self, uri: str, version: int, changes: Iterable[tuple[Range | None, str]]) -> None:
        if document := self._by_uri.get(uri):
            document.change(version, changes)
            if document.path:  # Of two names for one file, the one being typed in counts.
                self._respell(document, as_stored(document.path))
                self._by_path[document.path] = document
                # An editor that reloads a file says only that the buffer changed.
                if document.has_file_changed or document.sync.may_lack_changes:
                    self._report(document, ReportKind.CHANGED)
            self._announce(document)

    def saved(self, uri: str) -> None:
        if (document := self._by_uri.get(uri)) and document.path:
            document.save_count += 1
            self._respell(document, as_stored(document.path))
            self._report(document, ReportKind.SAVED)
            document.wake_waiters()
            self.note_written(document.path)

    def encoding_named(self, uri: str, name: str) -> None:
        """The editor says in which encoding it reads and writes a document's file."""
        self._codecs.pop(uri, None)
        if codec := None if name in ("utf8", "utf-8") else codec_named(name):
            self._codecs[uri] = codec
        if (document := self._by_uri.get(uri)) and document.codec != codec:
            document.codec = codec
            self._report(document, ReportKind.CHANGED)
            self._announce(document)

    def closed(self, uri: str) -> None:
        if document := self._by_uri.pop(uri, None):
            document.is_open = False
            if document.path and self._by_path.get(document.path) is document:
                del self._by_path[document.path]
                for other in self._by_uri.values():
                    if other.path == document.path:
                        self._by_path[document.path] = other
            self._announce(document)

    def note_written(self, path: Path) -> None:
        """Record that the editor or the bridge has just written a file."""
        self.written_at[path] = time.monotonic()
        for listener in self.listeners:
            listener(path)

    def _respell(self, document: Document, path: Path) -> None:
        """Give a file's documents another spelling of its path."""
        if (old := document.path) and str(old) != str(path):
            self._by_path[path] = self._by_path.pop(old, document)
            for one in self._by_uri.values():
                if one.path == old:
                    one.path = path

    def _report(self, document: Document, kind: ReportKind) -> None:
        document.report(kind)
        if document.reports:
            for listener in self.report_listeners:
                listener(document)

    def _announce(self, document: Document) -> None:
        document.wake_waiters()
        if path := document.path or document.notebook:
            for listener in self.listeners:
                listener(path)
