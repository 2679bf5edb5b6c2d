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
from bridge.workspace.editing import BufferEdit, BufferHost, edit_buffer
from bridge.workspace.journal import Journal, Step
from bridge.workspace.syncing import Syncing, require_not_behind
from bridge.workspace.text import differs, merge

# From a file's content to what it should be; None is no file. It may run more than once, off the event loop.
Plan = Callable[[bytes | None], bytes | None]

_ATTEMPTS = 20


class Applied(NamedTuple):
    before: bytes | None
    after: bytes | None


class Files:
    def __init__(self, documents: Documents, host: BufferHost, journal: Journal, warn: Callable[[str], None]) -> None:
        self.documents = documents
        self.journal = journal
        self._host = host
        self._syncing = Syncing(documents, host, warn)
        self._locks: weakref.WeakValueDictionary[Path, asyncio.Lock] = weakref.WeakValueDictionary()
        self._tasks = Tasks()

    async def read(self, path: Path) -> bytes | None:
        """What the user sees: the buffer if the file is open, else the disk."""
        async with self._lock(path):
            await self._syncing.catch_up(path)
        return await self.peek(path)

    async def peek(self, path: Path) -> bytes | None:
        """Like `read`, but it never changes a buffer nor waits for a write."""
        if document := self.documents.at(path):
            return _visible(document, document.data)
        return (await asyncio.to_thread(disk.read, path)).data

    async def last_saved(self, path: Path) -> bytes | None:
        """What an open file held when it last agreed with its buffer. None if it is not open, or had no file."""
        document = self.documents.at(path)
        return document.saved.data if document else None

    def has_unsaved_edits(self, path: Path) -> bool:
        """Whether a change that was made here is only in the buffer, because the editor cannot be asked to save."""
        document = self.documents.at(path)
        return document is not None and document.needs_flush

    async def change(self, path: Path, plan: Plan, step: Step, mode: int | None = None) -> Applied:
        """Journal a change, then make it. On Refusal, the file is as it was."""
        return await self._tasks.complete(self._change(path, plan, step, mode))

    async def write_unsaved_edits(self) -> None:
        """Put on disk the edits that only a buffer has, for a program that is about to read them."""
        await self._tasks.wait()
        for document in self.documents:
            if document.needs_flush and document.path:
                async with self._lock(document.path):
                    await self._syncing.catch_up(document.path)
                    await self._syncing.write(document, document.path)

    async def merge_disk_changes(self) -> None:
        """Bring what other programs wrote to open files into their buffers."""
        for document in self.documents:
            if document.path and document.file_has_moved_on:
                async with self._lock(document.path):
                    with contextlib.suppress(Refusal):  # It comes up again if pi uses that file.
                        await self._syncing.catch_up(document.path)

    def _lock(self, path: Path) -> asyncio.Lock:
        return self._locks.setdefault(path, asyncio.Lock())

    async def _change(self, path: Path, plan: Plan, step: Step, mode: int | None) -> Applied:
        async with self._lock(path):
            for _ in range(_ATTEMPTS):
                await self._syncing.catch_up(path)
                document = self.documents.at(path)
                with contextlib.suppress(disk.ChangedMeanwhile):
                    if document and self._host.can_edit:
                        landed = await self._change_buffer(document, path, plan, step)
                        if landed.before is None and mode:
                            disk.set_mode(path, mode)
                    else:
                        landed = await self._change_file(document, path, plan, step, mode)
                    self.documents.note_written(path)
                    return landed
        raise Refusal(f"{path} kept changing while it was being edited. Try again.")

    def _prepare(
        self, path: Path, before: bytes | None, plan: Plan, step: Step, stored: disk.Stored
    ) -> tuple[Applied, int | None]:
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
        if document is not None and await asyncio.to_thread(differs, document.data, document.saved.data):
            raise Refusal(f"{path} has unsaved changes, and this editor takes no edits. Ask the user to save it.")
        landed, change = await asyncio.to_thread(self._prepare, path, stored.data, plan, step, stored)
        if change is not None:
            async with self._forgotten_on_failure(change):
                if self.documents.at(path) is not document:
                    raise disk.ChangedMeanwhile
                await asyncio.to_thread(disk.replace, path, landed.after, stored.stamp, mode)
        return landed

    async def _change_buffer(self, document: Document, path: Path, plan: Plan, step: Step) -> Applied:
        stored = await asyncio.to_thread(disk.read, path)
        with BufferEdit(document, self._host) as edit:
            before = _visible(document, edit.data)
            landed, change = await asyncio.to_thread(self._prepare, path, before, plan, step, stored)
            if change is None:
                return landed
            async with self._forgotten_on_failure(change):
                if landed.after is None:
                    require_not_behind(document)
                    await asyncio.to_thread(disk.replace, path, None, stored.stamp)
                    document.saved, document.needs_flush = disk.Stored(before), False
                    if self._host.can_save:
                        await self._host.reload(document.uri)
                    return landed
                await asyncio.to_thread(edit.prepare, landed.after)
                await edit.land()
        try:
            await self._save(document, path, landed, is_reversal=step.kind != "run")
        except Refusal:
            # If it cannot be taken back either, the journal keeps the change, for review and undo.
            with contextlib.suppress(Refusal, disk.ChangedMeanwhile):
                await edit_buffer(document, self._host, lambda now: merge(landed.after, landed.before, now))
                await asyncio.to_thread(self.journal.discard, change)
            raise
        return landed

    async def _save(self, document: Document, path: Path, landed: Applied, *, is_reversal: bool) -> None:
        if uris.is_untitled(path):
            return
        stayed_open = await self._syncing.save(document, path, is_reversal=is_reversal)
        if not stayed_open:
            stored = await asyncio.to_thread(disk.read, path)
            merged = await asyncio.to_thread(merge, landed.before, landed.after, stored.data or b"")
            await asyncio.to_thread(disk.replace, path, merged, stored.stamp)

    @contextlib.asynccontextmanager
    async def _forgotten_on_failure(self, change: int) -> AsyncIterator[None]:
        try:
            yield
        except (Refusal, disk.ChangedMeanwhile):
            await asyncio.to_thread(self.journal.discard, change)
            raise


def _visible(document: Document, text: bytes) -> bytes | None:
    """A buffer with nothing unsaved does not keep a deleted file alive."""
    deleted = document.saved.stamp is None and document.saved.data is not None
    return None if deleted and not differs(text, document.saved.data) else text
