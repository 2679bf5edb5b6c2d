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
from bridge.workspace.documents import Document, Documents, differs
from bridge.workspace.editing import BufferEdit, BufferHost
from bridge.workspace.journal import Author, Journal
from bridge.workspace.text import as_saved, carried_over, is_binary, merge, splice

# From a file's content to what it should be; None is no file. It may run more than once, off the event loop.
Plan = Callable[[bytes | None], bytes | None]

_ATTEMPTS = 20
_RELOAD_SECONDS = 2.0


class Landed(NamedTuple):
    before: bytes | None
    after: bytes | None


class Files:
    def __init__(self, documents: Documents, host: BufferHost, journal: Journal, warn: Callable[[str], None]) -> None:
        self.documents = documents
        self.journal = journal
        self._host = host
        self._warn = warn
        self._locks: weakref.WeakValueDictionary[Path, asyncio.Lock] = weakref.WeakValueDictionary()
        self._tasks = Tasks()

    async def read(self, path: Path) -> bytes | None:
        """What the user sees: the buffer if the file is open, else the disk."""
        async with self._lock(path):
            await self._catch_up(path)
        return await self.peek(path)

    async def peek(self, path: Path) -> bytes | None:
        """Like `read`, but it never changes a buffer nor waits for a write."""
        if document := self.documents.at(path):
            return _visible(document, document.data)
        return (await asyncio.to_thread(disk.read, path)).data

    async def change(self, path: Path, plan: Plan, author: Author, mode: int | None = None) -> Landed:
        """Journal a change, then make it. On Refusal, the file is as it was."""
        return await self._tasks.complete(self._change(path, plan, author, mode))

    async def flush(self) -> None:
        """Put on disk the edits that only a buffer has, for a program that is about to read them."""
        await self._tasks.wait()
        for document in self.documents:
            if document.needs_flush and document.path:
                async with self._lock(document.path):
                    await self._catch_up(document.path)
                    await self._write_buffer(document, document.path)

    async def catch_up(self) -> None:
        """Bring what other programs wrote to open files into their buffers."""
        for document in self.documents:
            if document.path and document.file_has_moved_on:
                async with self._lock(document.path):
                    with contextlib.suppress(Refusal):  # It comes up again if pi uses that file.
                        await self._catch_up(document.path)

    def _lock(self, path: Path) -> asyncio.Lock:
        return self._locks.setdefault(path, asyncio.Lock())

    async def _change(self, path: Path, plan: Plan, author: Author, mode: int | None) -> Landed:
        async with self._lock(path):
            for _ in range(_ATTEMPTS):
                await self._catch_up(path)
                document = self.documents.at(path)
                with contextlib.suppress(disk.Moved):
                    if document and self._host.can_edit:
                        landed = await self._change_buffer(document, path, plan, author)
                        if landed.before is None and mode:
                            disk.set_mode(path, mode)
                    else:
                        landed = await self._change_file(document, path, plan, author, mode)
                    self.documents.note_written(path)
                    return landed
        raise Refusal(f"{path} kept changing while it was being edited. Try again.")

    def _prepare(
        self, path: Path, before: bytes | None, plan: Plan, author: Author, stored: disk.Stored
    ) -> tuple[Landed, int | None]:
        after = plan(before)
        if after == before:
            return Landed(before, after), None
        if max(len(before or b""), len(after or b"")) > FILE_BYTES:
            raise disk.TooLarge(path)
        disk.require_writable(path)
        mode = stored.stamp.mode if stored.stamp else None
        return Landed(before, after), self.journal.record(author, path, before, after, stored.data, mode)

    async def _change_file(
        self, document: Document | None, path: Path, plan: Plan, author: Author, mode: int | None
    ) -> Landed:
        if uris.is_untitled(path):
            raise Refusal(f"{path} is no longer open.")
        stored = await asyncio.to_thread(disk.read, path)
        if document is not None and await asyncio.to_thread(differs, document.data, document.saved.data):
            raise Refusal(f"{path} has unsaved changes, and this editor takes no edits. Ask the user to save it.")
        landed, change = await asyncio.to_thread(self._prepare, path, stored.data, plan, author, stored)
        if change is not None:
            async with self._forgotten_on_failure(change):
                if self.documents.at(path) is not document:
                    raise disk.Moved
                await asyncio.to_thread(disk.replace, path, landed.after, stored.stamp, mode)
        return landed

    async def _change_buffer(self, document: Document, path: Path, plan: Plan, author: Author) -> Landed:
        stored = await asyncio.to_thread(disk.read, path)
        with BufferEdit(document, self._host) as edit:
            before = _visible(document, edit.data)
            landed, change = await asyncio.to_thread(self._prepare, path, before, plan, author, stored)
            if change is None:
                return landed
            async with self._forgotten_on_failure(change):
                if landed.after is None:
                    await asyncio.to_thread(disk.replace, path, None, stored.stamp)
                    document.saved, document.needs_flush = disk.Stored(before), False
                    if self._host.can_save:
                        await self._host.reload(document.uri)
                    return landed
                await asyncio.to_thread(edit.prepare, landed.after)
                await edit.land()
        try:
            await self._save(document, path, landed, is_reversal=author.kind != "run")
        except Refusal:
            # If it cannot be taken back either, the journal keeps the change, for review and undo.
            with contextlib.suppress(Refusal, disk.Moved):
                await self._edit_buffer(document, lambda now: merge(landed.after, landed.before, now))
                await asyncio.to_thread(self.journal.discard, change)
            raise
        return landed

    async def _save(self, document: Document, path: Path, landed: Landed, *, is_reversal: bool) -> None:
        if uris.is_untitled(path):
            return
        if not self._host.can_save:
            # Left to the user for as long as possible: some editors refuse to save over a newer file.
            is_on_disk, document.needs_flush = not document.needs_flush, True
            if document.is_overtaken or document.saved.stamp is None or (is_reversal and is_on_disk):
                await self._write_buffer(document, path)
            return
        if document.is_overtaken:  # Some editors save over a newer file only if it has their text already.
            with contextlib.suppress(Refusal):
                await self._write_buffer(document, path)
        try:
            await self._host.save(document.uri)
        except Refusal:
            if document.is_open:
                await self._write_buffer(document, path)
                return
        if document.is_open:
            document.note_saved()
        else:  # Closed at this very moment, saved or not.
            stored = await asyncio.to_thread(disk.read, path)
            merged = await asyncio.to_thread(merge, landed.before, landed.after, stored.data or b"")
            await asyncio.to_thread(disk.replace, path, merged, stored.stamp)

    async def _write_buffer(self, document: Document, path: Path) -> None:
        def write(text: bytes, saved: disk.Stored) -> disk.Stored:
            disk.require_writable(path)
            data = as_saved(text, saved.data)
            if data != saved.data or saved.stamp is None:
                disk.replace(path, data, saved.stamp)
            return disk.Stored(data, disk.stamp(path))

        try:
            document.saved = await asyncio.to_thread(write, document.data, document.saved)
        except disk.Moved:
            raise Refusal(f"{path} changed on disk while it was being saved. Try again.") from None
        document.needs_flush, document.is_overtaken = False, True
        self.documents.note_written(path)

    async def _catch_up(self, path: Path) -> None:
        """Without this, saving a buffer would wipe out what a command has since written to its file."""
        document = self.documents.at(path)
        if document and document.may_be_stale and self._host.can_save:
            document.may_be_stale = False
            if document.saved.stamp is not None and await asyncio.to_thread(
                differs, document.data, document.saved.data
            ):
                await self._host.reload(document.uri)
        if not document or not document.file_has_moved_on:
            return
        saved = document.saved
        stored = await asyncio.to_thread(disk.read_settled, path)
        if document.saved is not saved or not document.is_open:
            return  # It was the editor itself that wrote.
        if stored.data is None:
            stored = disk.Stored(saved.data)
        elif stored.data != saved.data and not is_binary(stored.data):
            await self._take_in(document, saved, stored.data)
        if document.saved is saved:
            document.saved = stored

    async def _take_in(self, document: Document, saved: disk.Stored, changed: bytes) -> None:
        if not await asyncio.to_thread(differs, document.data, changed):
            return
        if self._host.can_save and not await asyncio.to_thread(differs, document.data, saved.data):
            version = document.version
            await self._host.reload(document.uri)
            await document.wait_until(lambda: document.version != version, _RELOAD_SECONDS)
        if document.saved is not saved or not document.is_open:
            return
        if not self._host.can_edit:
            raise Refusal(f"{document.path} changed on disk. Ask the user to reload it in the editor.")
        clashed = False

        def plan(now: bytes) -> bytes:
            nonlocal clashed
            edits = carried_over(saved.data, changed, now)
            clashed = any(edit.clashes for edit in edits)
            return splice(now, [edit for edit in edits if not edit.clashes])

        for _ in range(_ATTEMPTS):
            with contextlib.suppress(disk.Moved):
                await self._edit_buffer(document, plan)
                document.is_overtaken = True
                break
        if clashed:
            self._warn(f"{document.path} changed on disk in lines with unsaved changes. The buffer keeps yours.")

    async def _edit_buffer(self, document: Document, plan: Callable[[bytes], bytes]) -> None:
        with BufferEdit(document, self._host) as edit:
            await asyncio.to_thread(lambda: edit.prepare(plan(edit.data)))
            await edit.land()

    @contextlib.asynccontextmanager
    async def _forgotten_on_failure(self, change: int) -> AsyncIterator[None]:
        try:
            yield
        except (Refusal, disk.Moved):
            await asyncio.to_thread(self.journal.discard, change)
            raise


def _visible(document: Document, text: bytes) -> bytes | None:
    """A buffer with nothing unsaved does not keep a deleted file alive."""
    deleted = document.saved.stamp is None and document.saved.data is not None
    return None if deleted and not differs(text, document.saved.data) else text
