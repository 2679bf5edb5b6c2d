"""The documents that are open in the editor, each with what its file last held."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.workspace import disk, uris
from bridge.workspace.buffer import Buffer
from bridge.workspace.diff import Lines
from bridge.workspace.positions import Encoding, Range
from bridge.workspace.text import differs, to_text


class Document:
    def __init__(self, uri: str, path: Path | None, version: int, buffer: Buffer) -> None:
        self.uri = uri
        self.path = path
        self.version = version
        self.buffer = buffer
        self.is_open = True
        # The file's bytes when buffer and file last agreed. A deletion changes only the stamp.
        self.saved = disk.Stored()
        # pi's edits are in the buffer, and the editor cannot be asked to save them.
        self.needs_flush = False
        # The file is newer than the editor thinks: the bridge or a command has written it.
        self.is_overtaken = False
        # While the file may hold something that the buffer never had: its lines, in each form that a reload can give.
        self._ahead: list[Lines] = []
        self._compared: disk.Stamp | None = None
        self._activity = asyncio.Event()
        self.note_saved()
        # The buffer as it was opened, until it has been compared with the file.
        self.opened_with: Lines | None = list(buffer.lines)

    @property
    def data(self) -> bytes:
        return self.buffer.text.encode()

    @property
    def file_has_moved_on(self) -> bool:
        return self.path is not None and disk.stamp(self.path) != self.saved.stamp

    @property
    def is_behind(self) -> bool:
        """Saving could wipe out a change to the file. That lasts until the user saves or reloads."""
        return bool(self._ahead)

    def set_behind(self, is_behind: bool) -> None:
        text = to_text(self.saved.data or b"") if is_behind else None
        self._ahead = [] if text is None else [self.buffer.split(text), self.buffer.split(text.replace("\r\n", "\n"))]

    def note_saved(self) -> None:
        self.needs_flush = self.is_overtaken = False
        self._ahead, self.opened_with = [], None
        with contextlib.suppress(Refusal):  # The write path reads the file itself, and reports the cause.
            self.saved = disk.read(self.path) if self.path else disk.Stored()

    def note_activity(self) -> None:
        self._activity.set()
        self._activity.clear()

    def notice_reload(self) -> None:
        """An editor that reloads a changed file says only that the buffer changed."""
        if self.buffer.lines in self._ahead:
            self._ahead = []
        if self.path and self.file_has_moved_on and (stamp := disk.stamp(self.path)) != self._compared:
            self._compared = stamp
            with contextlib.suppress(Refusal):
                stored = disk.read(self.path)
                if stored.data is not None and not differs(self.data, stored.data):
                    self.saved, self._ahead, self.opened_with = stored, [], None

    async def wait_until(self, condition: Callable[[], bool], seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.is_open and not condition():
                    await self._activity.wait()
        return condition()


class Documents:
    def __init__(self, encoding: Encoding = Encoding.UTF16, *, lf_only: bool = False) -> None:
        self.encoding = encoding
        self.listeners: list[Callable[[Path], None]] = []
        # When the editor or the bridge last wrote each file: that change is no shell command's.
        self.written_at: dict[Path, float] = {}
        self._lf_only = lf_only
        self._by_uri: dict[str, Document] = {}
        self._by_path: dict[Path, Document] = {}

    def __iter__(self) -> Iterator[Document]:
        return iter(list(self._by_path.values()))

    def get(self, uri: str) -> Document | None:
        return self._by_uri.get(uri)

    def at(self, path: Path) -> Document | None:
        return self._by_path.get(path)

    def uri_of(self, path: Path) -> str:
        """In the editor's own spelling if it has the file open, perhaps through a symlink."""
        document = self.at(path)
        return document.uri if document else uris.to_uri(path)

    def buffer_of(self, text: str) -> Buffer:
        return Buffer(text, self.encoding, lf_only=self._lf_only)

    def opened(self, uri: str, version: int, text: str) -> None:
        self.closed(uri)
        document = self._by_uri[uri] = Document(uri, uris.to_path(uri), version, self.buffer_of(text))
        if document.path:
            self._by_path.setdefault(document.path, document)
        self._announce(document)

    def changed(self, uri: str, version: int, changes: Iterable[tuple[Range | None, str]]) -> None:
        if document := self._by_uri.get(uri):
            for where, text in changes:
                document.buffer.change(where, text)
            document.version = version
            document.notice_reload()
            if document.path:  # Of two names for one file, the one being typed in counts.
                self._by_path[document.path] = document
            self._announce(document)

    def saved(self, uri: str) -> None:
        if (document := self._by_uri.get(uri)) and document.path:
            document.note_saved()
            self.note_written(document.path)

    def closed(self, uri: str) -> None:
        if document := self._by_uri.pop(uri, None):
            document.is_open = False
            if document.path and self._by_path.get(document.path) is document:
                del self._by_path[document.path]
                for twin in self._by_uri.values():
                    if twin.path == document.path:
                        self._by_path[document.path] = twin
            self._announce(document)

    def note_written(self, path: Path) -> None:
        self.written_at[path] = time.monotonic()
        for listener in self.listeners:
            listener(path)

    def _announce(self, document: Document) -> None:
        document.note_activity()
        if document.path:
            for listener in self.listeners:
                listener(document.path)
