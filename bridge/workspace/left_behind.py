"""The buffers that an editor had when it left in the middle of a run.

It may bring their unsaved changes back, from its backups or swap files. An edit to the file would then be in conflict
with them, so it waits until an editor has opened the file again. Neovim, for one, recovers a file only as it is opened.
"""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from bridge.workspace import disk, uris
from bridge.workspace.charsets import decoded
from bridge.workspace.documents import Document, Documents
from bridge.workspace.text import differs


class LeftUnsaved(Exception):
    """The editor has left in the middle of an edit, which has changed nothing and has to wait."""


class LeftBehind:
    def __init__(
        self,
        documents: Documents,
        is_modified: Callable[[Document, Path], Awaitable[bool]],
        warn: Callable[[str], None],
    ) -> None:
        self._warn = warn
        # An editor is there, and has had the time to open what it brings back by itself.
        self._can_warn = False
        # The files for which an edit is waiting.
        self.awaited: list[Path] = []
        self._documents = documents
        self._is_modified = is_modified
        # None for a notebook, of which only the cells were known.
        self._left: dict[Path, Document | None] = {}
        self._changed = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        documents.listeners.append(self._on_document)

    def editor_left(self) -> None:
        """Close all documents."""
        if self._timer:
            self._timer.cancel()
        self._can_warn = False
        with_files = {document.path: document for document in self._documents if document.path}
        for document in self._documents.all():
            self._documents.closed(document.uri)
            if document.changes_since_base and document.notebook:
                self._left[document.notebook] = None
        self._left |= {path: document for path, document in with_files.items() if not uris.is_untitled(path)}

    def editor_came(self, seconds: float) -> None:
        """After that time, the user is told of an edit that still waits."""

        def begin_to_warn() -> None:
            self._can_warn = True
            self._forget([])

        self._timer = asyncio.get_running_loop().call_later(seconds, begin_to_warn)

    def runs_ended(self) -> None:
        """What the user starts from here on, they start with an editor."""
        self._forget(list(self._left))

    async def has_unsaved_changes(self, path: Path) -> bool:
        document = self._left.get(path)
        if document and not (await self._is_modified(document, path) and await _differs_from_file(document, path)):
            self._forget([path])
        return path in self._left

    async def wait_for(self, path: Path) -> None:
        self.awaited.append(path)
        try:
            while await self.has_unsaved_changes(path):
                if self._can_warn:
                    self._warn(f"pi waits until you open {path.name}, which had unsaved changes when the editor left.")
                await self._changed.wait()
        finally:
            self.awaited.remove(path)

    def _on_document(self, path: Path) -> None:
        if path in self._left and self._documents.at(path):
            self._forget([path])

    def _forget(self, paths: list[Path]) -> None:
        for path in paths:
            self._left.pop(path, None)
        self._changed.set()
        self._changed.clear()


async def _differs_from_file(document: Document, path: Path) -> bool:
    """An edit of pi's that was on its way when the editor left is in the file by now."""
    return await asyncio.to_thread(lambda: differs(document.data, decoded(disk.read(path).data or b"", document.codec)))
