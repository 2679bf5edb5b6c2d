"""The one write path: every change to a user's file, by pi, by review or by undo, is made here.

`contents.py` explains the difference between a file's content and its text.
"""

import asyncio
import contextlib
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from bridge.base.errors import Refusal
from bridge.base.spelling import folded
from bridge.base.tasks import Tasks
from bridge.workspace import disk, notebooks
from bridge.workspace.charsets import decoded
from bridge.workspace.contents import Applied, FilePlan, OpenFile, Plan, with_change
from bridge.workspace.documents import Document, Documents
from bridge.workspace.editing import BufferHost
from bridge.workspace.journal import Journal, Step
from bridge.workspace.left_behind import LeftBehind, LeftUnsaved
from bridge.workspace.saving import Saving
from bridge.workspace.syncing import Syncing
from bridge.workspace.text import to_bytes
from bridge.workspace.tracking import Tracker
from bridge.workspace.writing import Request, Writing, merge_into_file

__all__ = ["Applied", "FilePlan", "Files", "Plan"]

T = TypeVar("T")
_ATTEMPTS = 20


class Files:
    """The user's files as the user sees them: through its buffer if a file is open, else on disk."""

    def __init__(self, documents: Documents, host: BufferHost, journal: Journal, warn: Callable[[str], None]) -> None:
        self.documents = documents
        self.journal = journal
        self._host = host
        self._tracker = Tracker(documents, host)
        self._syncing = Syncing(self._tracker, host, warn)
        self._saving = Saving(documents, host, self._tracker, self._syncing)
        self._writing = Writing(documents, host, journal, self._tracker, self._syncing, self._saving, warn)
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._tasks = Tasks()
        self.left_behind = LeftBehind(documents, lambda one, path: self._look_at(one, path, OpenFile.is_modified), warn)

    def editor_left(self) -> None:
        """From now on all files are closed ones. The edits that only a buffer has go to the disk."""

        async def write(document: Document, path: Path) -> None:
            async with self._lock(path):
                await self._tracker.wait_for_reports(document)
                if (sync := document.sync).has_unwritten_edits:
                    await asyncio.to_thread(merge_into_file, path, Applied(sync.saved.data, sync.edited))

        for document in self.documents:
            if document.path:
                self._tasks.spawn(write(document, document.path))
        self.left_behind.editor_left()

    async def read(self, path: Path) -> bytes | None:
        """A file's content, or None. An open buffer is first given what other programs wrote to its file."""
        async with self._lock(path):
            await self._merge_file(path)
        return await self.peek(path)

    async def read_text(self, path: Path) -> bytes | None:
        """Like `read`, for the text. That is not valid UTF-8 if nobody names the file's encoding."""
        async with self._lock(path):
            await self._merge_file(path)
        text = await self.peek_text(path)
        if text and path.suffix == notebooks.SUFFIX and not self.documents.at(path):
            return await self._with_unsaved_cells(path) or text
        return text

    async def unsaved_notebooks(self) -> dict[Path, bytes]:
        """The open notebooks that have unsaved changes, each with the text that its file would have."""
        found = {}
        for path in {document.notebook for document in self.documents.all() if document.notebook}:
            with contextlib.suppress(Refusal):
                if text := await self._with_unsaved_cells(path):
                    found[path] = text
        return found

    async def _with_unsaved_cells(self, path: Path) -> bytes | None:
        notebook = await self._host.notebook(path)
        if not notebook or not notebook.is_modified:
            return None
        return await asyncio.to_thread(notebooks.with_cells, await self.peek_text(path) or b"", notebook.cells)

    async def peek(self, path: Path) -> bytes | None:
        """Like `read`, but it never changes a buffer nor waits for a write."""
        if document := self.documents.at(path):
            with contextlib.suppress(Refusal):
                return await self._look_at(document, path, OpenFile.content)
            return await self.peek_text(path)  # It has typing that its encoding cannot hold, and cannot be saved.
        return (await asyncio.to_thread(disk.read, path)).data

    async def peek_text(self, path: Path) -> bytes | None:
        """Like `peek`, for the text."""
        if document := self.documents.at(path):
            return await self._look_at(document, path, OpenFile.text)
        data = await self.peek(path)
        return data and await asyncio.to_thread(decoded, data)

    def codec(self, path: Path) -> str | None:
        """The encoding that the editor has named for a file that it has open, unless that is UTF-8."""
        document = self.documents.at(path)
        return document.codec if document else None

    async def last_saved(self, path: Path) -> bytes | None:
        """What an open file held when it last agreed with its buffer. None if it is not open, or had no file."""
        if not (document := self.documents.at(path)):
            return None
        await self._tracker.wait_for_reports(document)
        return document.sync.saved.data

    async def is_modified(self, path: Path) -> bool:
        """Whether a file is open, and has unsaved changes."""
        document = self.documents.at(path)
        return document is not None and await self._look_at(document, path, OpenFile.is_modified)

    def has_unsaved_edits(self, path: Path) -> bool:
        """Whether a change that was made here is only in the buffer, because the editor cannot be asked to save."""
        document = self.documents.at(path)
        return document is not None and document.sync.has_unwritten_edits

    async def change(
        self, path: Path, plan: Plan, step: Step, mode: int | None = None, file_plan: FilePlan | None = None
    ) -> Applied:
        """Journal a reject's or an undo's change to a file's content, then make it. On Refusal, the file is as it was.

        On return the disk has the change, unless `has_unsaved_edits`. Typing stays unsaved: the file beneath a modified
        buffer gets `file_plan`, or else `plan` too. `mode` is for a file that does not exist.
        """
        request = Request(path, plan, step, mode, file_plan or (lambda _, content: plan(content)))
        return await self._tasks.complete(self._change(request))

    async def change_text(
        self, path: Path, plan: Plan, step: Step, on_applied: Callable[[], None] = lambda: None
    ) -> Applied:
        """Like `change`, for pi's edit of the text. It saves the buffer, in the file's encoding and line endings.

        `on_applied` is called even if the caller was cancelled while the editor took its time.
        """

        async def change() -> Applied:
            applied = await self._change(Request(path, plan, step, None, None))
            on_applied()
            return applied

        while True:
            await self.left_behind.wait_for(path)
            with contextlib.suppress(LeftUnsaved):
                return await self._tasks.complete(change())

    async def write_unsaved_edits(self) -> None:
        """Put on disk the edits that only a buffer has, for a program that is about to read them."""
        await self._tasks.wait()
        for document in self.documents:
            if document.sync.has_unwritten_edits and document.path:
                async with self._lock(document.path):
                    await self._tracker.wait_for_reports(document)
                    if document.sync.has_unwritten_edits:
                        await self._saving.write(document, document.path)

    async def save_only(self, path: Path, change: Applied) -> None:
        """Put on disk one change that the user has made in a buffer, and none of their other typing."""
        async with self._lock(path):
            await self._merge_file(path)
            document = self.documents.at(path)
            if not document or not document.sync.saved.stamp:
                return
            saved, edited = document.sync.saved.data, document.sync.edited
            if edited is not None:
                left, on_disk = [await asyncio.to_thread(with_change, change, one) for one in (edited, saved)]
                if left != on_disk:  # Other edits of pi's are still to be saved, and this change goes with them.
                    return
            await self._saving.save_only(document, path, change)

    async def merge_disk_changes(self) -> None:
        """Bring what other programs wrote to open files into their buffers. It saves no typing."""
        for document in self.documents:
            await self._tracker.wait_for_reports(document)
            if document.path and document.has_file_changed:
                async with self._lock(document.path):
                    with contextlib.suppress(Refusal):  # It comes up again if pi uses that file.
                        await self._merge_file(document.path)

    def _lock(self, path: Path) -> asyncio.Lock:
        return self._locks.setdefault(folded(str(path)), asyncio.Lock())

    async def _look_at(self, document: Document, path: Path, look: Callable[[OpenFile], T]) -> T:
        lines = list(document.buffer.lines)
        await self._tracker.wait_for_reports(document)
        sync, codec = document.sync, document.codec
        return await asyncio.to_thread(lambda: look(OpenFile(path, to_bytes(lines), sync, codec)))

    async def _merge_file(self, path: Path) -> None:
        if document := self.documents.at(path):
            version = document.version
            await self._syncing.merge_file(document, path)
            if document.version != version:
                await self._saving.save_if_unmodified(document, path)

    async def _change(self, request: Request) -> Applied:
        async with self._lock(request.path):
            for _ in range(_ATTEMPTS):
                if request.file_plan is None and await self.left_behind.has_unsaved_changes(request.path):
                    raise LeftUnsaved
                await self._merge_file(request.path)
                with contextlib.suppress(disk.ChangedMeanwhile):
                    applied = await self._writing.attempt(request)
                    self.documents.note_written(request.path)
                    return applied
        raise Refusal(f"{request.path} kept changing while it was being edited. Try again.")
