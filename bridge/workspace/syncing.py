"""Keeping an open buffer and its file together: saving the one, and taking in what others write to the other.

The caller holds the file's lock.
"""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.workspace import disk
from bridge.workspace.documents import Document, Documents
from bridge.workspace.editing import BufferHost, edit_buffer
from bridge.workspace.text import as_saved, carried_over, differs, is_binary, splice

_ATTEMPTS = 20
_RELOAD_SECONDS = 2.0


class Syncing:
    def __init__(self, documents: Documents, host: BufferHost, warn: Callable[[str], None]) -> None:
        self._documents = documents
        self._host = host
        self._warn = warn

    async def save(self, document: Document, path: Path, *, is_reversal: bool) -> bool:
        """After an edit. False if the buffer was closed at this very moment, saved or not."""
        if not self._host.can_save:
            # Left to the user for as long as possible: some editors refuse to save over a newer file.
            is_on_disk, document.needs_flush = not document.needs_flush, True
            if document.is_overtaken or document.saved.stamp is None or (is_reversal and is_on_disk):
                await self.write(document, path)
            return True
        if document.is_overtaken:  # Some editors save over a newer file only if it has their text already.
            with contextlib.suppress(Refusal):
                await self.write(document, path)
        try:
            await self._host.save(document.uri, overwrite=not await document.may_be_stale())
        except Refusal:
            if document.is_open:
                await self.write(document, path)
                return True
        if document.is_open:
            document.note_saved()
        return document.is_open

    async def write(self, document: Document, path: Path) -> None:
        """Put the buffer's text on disk, without the editor."""

        def replace(text: bytes, saved: disk.Stored) -> disk.Stored:
            disk.require_writable(path)
            data = as_saved(text, saved.data)
            if data != saved.data or saved.stamp is None:
                disk.replace(path, data, saved.stamp)
            return disk.Stored(data, disk.stamp(path))

        if await document.may_be_stale():
            cause = f"{path} may have changes on disk that its buffer lacks, so it was not saved over"
            raise Refusal(f"{cause}. Ask the user to save or reload it in the editor.")
        try:
            document.saved = await asyncio.to_thread(replace, document.data, document.saved)
        except disk.Moved:
            raise Refusal(f"{path} changed on disk while it was being saved. Try again.") from None
        document.needs_flush, document.is_overtaken = False, True
        self._documents.note_written(path)

    async def catch_up(self, path: Path) -> None:
        """Without this, saving a buffer would wipe out what another program has written to its file."""
        if not (document := self._documents.at(path)):
            return
        is_stale = await document.may_be_stale()
        if document.file_has_moved_on:
            await self._follow_file(document, path)
        if self._host.can_save and (is_stale or document.missed_changes):
            await self._follow_editor(document)

    async def _follow_file(self, document: Document, path: Path) -> None:
        saved = document.saved
        stored = await asyncio.to_thread(disk.read_settled, path)
        if document.saved is not saved or not document.is_open:
            return  # It was the editor itself that wrote.
        is_whole = True
        if stored.data is None:
            stored = disk.Stored(saved.data)
        elif stored.data != saved.data:
            is_whole = await self._take_in(document, saved.data, stored.data)
        if document.saved is saved:
            document.saved = stored
            if not is_whole:
                document.note_caught_up(wholly=False)

    async def _follow_editor(self, document: Document) -> None:
        """The file may have changed before we knew of the buffer. Only the editor can tell from what."""
        saved = document.saved
        base = await self._host.reload(document.uri)
        if base is None or saved.data is None or document.saved is not saved or document.missed_changes:
            return
        is_same = not await asyncio.to_thread(differs, base.encode(), saved.data)
        is_whole = is_same or await self._take_in(document, base.encode(), saved.data)
        if document.saved is saved:
            document.note_caught_up(wholly=is_whole)

    async def _take_in(self, document: Document, base: bytes | None, changed: bytes) -> bool:
        """Make in the buffer the file's change. False if a part of it had to be left out."""
        saved = document.saved
        if is_binary(changed):
            return False
        if not await asyncio.to_thread(differs, document.data, changed):
            return True
        if self._host.can_save and not await asyncio.to_thread(differs, document.data, base):
            version = document.version
            await self._host.reload(document.uri)
            await document.wait_until(lambda: document.version != version, _RELOAD_SECONDS)
        if document.saved is not saved or not document.is_open:
            return True
        if not self._host.can_edit:
            raise Refusal(f"{document.path} changed on disk. Ask the user to reload it in the editor.")
        is_whole = await self._merge(document, base, changed)
        if not is_whole:
            self._warn(f"{document.path} changed on disk in lines with unsaved changes. Save or reload it to decide.")
        return is_whole

    async def _merge(self, document: Document, base: bytes | None, changed: bytes) -> bool:
        clashed = False

        def plan(now: bytes) -> bytes:
            nonlocal clashed
            edits = carried_over(base, changed, now)
            clashed = any(edit.clashes for edit in edits)
            return splice(now, [edit for edit in edits if not edit.clashes])

        for _ in range(_ATTEMPTS):
            with contextlib.suppress(disk.Moved):
                await edit_buffer(document, self._host, plan)
                document.is_overtaken = True
                return not clashed
        return not document.is_open
