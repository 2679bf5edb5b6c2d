"""The one write path: every change to a user's file, by pi, by review or by undo, is made here."""

import asyncio
import contextlib
import weakref
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.base.limits import FILE_BYTES
from bridge.base.tasks import Tasks
from bridge.workspace import disk, uris
from bridge.workspace.documents import Document, Documents
from bridge.workspace.editing import BufferEdit, BufferHost, edit_buffer, read_buffer
from bridge.workspace.journal import Journal, Step
from bridge.workspace.syncing import Syncing
from bridge.workspace.text import differs, merge, to_bytes

# From a file's content to what it should be; None is no file. It may run more than once, off the event loop.
Plan = Callable[[bytes | None], bytes | None]

_ATTEMPTS = 20


class Applied(NamedTuple):
    """A file's content on both sides of a change. None is no file."""

    before: bytes | None
    after: bytes | None


class Files:
    """The user's files as the user sees them: through its buffer if a file is open, else on disk."""

    def __init__(self, documents: Documents, host: BufferHost, journal: Journal, warn: Callable[[str], None]) -> None:
        self.documents = documents
        self.journal = journal
        self._host = host
        self._syncing = Syncing(documents, host, warn)
        self._locks: weakref.WeakValueDictionary[Path, asyncio.Lock] = weakref.WeakValueDictionary()
        self._tasks = Tasks()

    async def read(self, path: Path) -> bytes | None:
        """A file's content, or None. An open buffer is first given what other programs wrote to its file."""
        async with self._lock(path):
            await self._merge_file(path)
        return await self.peek(path)

    async def peek(self, path: Path) -> bytes | None:
        """Like `read`, but it never changes a buffer nor waits for a write."""
        if document := self.documents.at(path):
            lines = list(document.buffer.lines)
            await self._syncing.wait_for_reports(document)
            saved = document.sync.saved
            return await asyncio.to_thread(lambda: _visible(to_bytes(lines), saved))
        return (await asyncio.to_thread(disk.read, path)).data

    async def last_saved(self, path: Path) -> bytes | None:
        """What an open file held when it last agreed with its buffer. None if it is not open, or had no file."""
        if not (document := self.documents.at(path)):
            return None
        await self._syncing.wait_for_reports(document)
        return document.sync.saved.data

    def has_unsaved_edits(self, path: Path) -> bool:
        """Whether a change that was made here is only in the buffer, because the editor cannot be asked to save."""
        document = self.documents.at(path)
        return document is not None and document.sync.has_unwritten_edits

    async def change(self, path: Path, plan: Plan, step: Step, mode: int | None = None) -> Applied:
        """Journal a change, then make it. On Refusal, the file is as it was."""
        return await self._tasks.complete(self._change(path, plan, step, mode))

    async def write_unsaved_edits(self) -> None:
        """Put on disk the edits that only a buffer has, for a program that is about to read them."""
        await self._tasks.wait()
        for document in self.documents:
            if document.sync.has_unwritten_edits and document.path:
                async with self._lock(document.path):
                    await self._syncing.wait_for_reports(document)
                    if document.sync.has_unwritten_edits:
                        await self._syncing.write(document, document.path)

    async def save_only(self, path: Path, before: bytes | None, after: bytes | None) -> None:
        """Put on disk one change that the user has made in a buffer, and none of their other typing."""
        async with self._lock(path):
            await self._merge_file(path)
            document, stored = self.documents.at(path), await asyncio.to_thread(disk.read, path)
            if document is None or stored.data is None:
                return
            wanted = await asyncio.to_thread(merge, before, after, stored.data)
            if wanted == stored.data:
                return
            if await asyncio.to_thread(differs, await read_buffer(document), wanted):
                with contextlib.suppress(disk.ChangedMeanwhile):
                    await asyncio.to_thread(disk.replace, path, wanted, stored.stamp)
            else:
                await self._syncing.save(document, path, is_reversal=True)
            self.documents.note_written(path)

    async def merge_disk_changes(self) -> None:
        """Bring what other programs wrote to open files into their buffers."""
        for document in self.documents:
            await self._syncing.wait_for_reports(document)
            if document.path and document.has_file_changed:
                async with self._lock(document.path):
                    with contextlib.suppress(Refusal):  # It comes up again if pi uses that file.
                        await self._merge_file(document.path)

    def _lock(self, path: Path) -> asyncio.Lock:
        return self._locks.setdefault(path, asyncio.Lock())

    async def _merge_file(self, path: Path) -> None:
        if document := self.documents.at(path):
            await self._syncing.merge_file_and_save(document, path)

    async def _change(self, path: Path, plan: Plan, step: Step, mode: int | None) -> Applied:
        async with self._lock(path):
            for _ in range(_ATTEMPTS):
                await self._merge_file(path)
                document = self.documents.at(path)
                with contextlib.suppress(disk.ChangedMeanwhile):
                    if document and self._host.can_edit:
                        applied = await self._change_buffer(document, path, plan, step)
                        if applied.before is None and mode:
                            disk.set_mode(path, mode)
                    else:
                        applied = await self._change_file(document, path, plan, step, mode)
                    self.documents.note_written(path)
                    return applied
        raise Refusal(f"{path} kept changing while it was being edited. Try again.")

    def _prepare(
        self, path: Path, before: bytes | None, plan: Plan, step: Step, stored: disk.Stored
    ) -> tuple[Applied, int | None]:
        """Run the plan and journal its result. Gives the journal's id too, unless nothing is to change."""
        after = plan(before)
        if after == before:
            return Applied(before, after), None
        if max(len(before or b""), len(after or b"")) > FILE_BYTES:
            raise disk.TooLarge(path)
        disk.require_writable(path)
        mode = stored.stamp.mode if stored.stamp else None
        return Applied(before, after), self.journal.record(step, path, before, after, stored.data, mode)

    async def _change_file(
        self, document: Document | None, path: Path, plan: Plan, step: Step, mode: int | None
    ) -> Applied:
        if uris.is_untitled(path):
            raise Refusal(f"{path} is no longer open.")
        stored = await asyncio.to_thread(disk.read, path)
        if document is not None and await self._is_modified(document):
            raise Refusal(f"{path} has unsaved changes, and this editor takes no edits. Ask the user to save it.")
        applied, change = await asyncio.to_thread(self._prepare, path, stored.data, plan, step, stored)
        if change is not None:
            async with self._forgotten_on_failure(change):
                if self.documents.at(path) is not document:
                    raise disk.ChangedMeanwhile
                await asyncio.to_thread(disk.replace, path, applied.after, stored.stamp, mode)
        return applied

    async def _is_modified(self, document: Document) -> bool:
        await self._syncing.wait_for_reports(document)
        return await asyncio.to_thread(differs, await read_buffer(document), document.sync.saved.data)

    async def _change_buffer(self, document: Document, path: Path, plan: Plan, step: Step) -> Applied:
        stored = await asyncio.to_thread(disk.read, path)
        await self._syncing.wait_for_reports(document)
        saved = document.sync.saved
        with BufferEdit(document, self._host) as edit:
            before = await asyncio.to_thread(lambda: _visible(edit.data, saved))
            applied, change = await asyncio.to_thread(self._prepare, path, before, plan, step, stored)
            if change is None:
                return applied
            async with self._forgotten_on_failure(change):
                if applied.after is None:
                    if stored.stamp != saved.stamp:
                        raise disk.ChangedMeanwhile
                    await self._syncing.delete(document, path, disk.Stored(before, stored.stamp))
                    return applied
                await asyncio.to_thread(edit.prepare, applied.after)
                await edit.apply()
        try:
            await self._save(document, path, applied, is_reversal=step.kind != "run")
        except Refusal:
            # If it cannot be taken back either, the journal keeps the change, for review and undo.
            with contextlib.suppress(Refusal, disk.ChangedMeanwhile):
                await edit_buffer(document, self._host, lambda now: merge(applied.after, applied.before, now))
                await asyncio.to_thread(self.journal.discard, change)
            raise
        return applied

    async def _save(self, document: Document, path: Path, applied: Applied, *, is_reversal: bool) -> None:
        """Save a buffer after an edit. If it closes first, saved or not, the edit is merged into its file."""
        if not uris.is_untitled(path) and not await self._syncing.save(document, path, is_reversal=is_reversal):
            await asyncio.to_thread(_merge_into_file, path, applied)

    @contextlib.asynccontextmanager
    async def _forgotten_on_failure(self, change: int) -> AsyncIterator[None]:
        try:
            yield
        except (Refusal, disk.ChangedMeanwhile):
            await asyncio.to_thread(self.journal.discard, change)
            raise


def _merge_into_file(path: Path, applied: Applied) -> None:
    for _ in range(_ATTEMPTS):
        stored = disk.read(path)
        with contextlib.suppress(disk.ChangedMeanwhile):
            disk.replace(path, merge(applied.before, applied.after, stored.data or b""), stored.stamp)
            return
    raise Refusal(f"{path} kept changing while it was being edited. Try again.")


def _visible(text: bytes, saved: disk.Stored) -> bytes | None:
    """A buffer's text, or None if its file was deleted: only unsaved changes keep a deleted file alive."""
    is_deleted = saved.stamp is None and saved.data is not None
    return None if is_deleted and not differs(text, saved.data) else text
