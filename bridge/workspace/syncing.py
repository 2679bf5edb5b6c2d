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
from bridge.workspace.text import (
    as_saved,
    differs,
    is_binary,
    is_utf8,
    merge_edits,
    splice,
    to_bytes,
    undecodable_lines,
)

_ATTEMPTS = 20
_RELOAD_SECONDS = 2.0


class Syncing:
    def __init__(self, documents: Documents, host: BufferHost, warn: Callable[[str], None]) -> None:
        self._documents = documents
        self._host = host
        self._warn = warn

    async def save(self, document: Document, path: Path, *, is_reversal: bool) -> bool:
        """After an edit. False if the buffer was closed at this very moment, saved or not."""
        await self._follow_file(document, path)  # The editor may have taken long over the edit.
        if not self._host.can_save:
            # Left to the user for as long as possible: some editors refuse to save over a newer file.
            can_wait = document.saved.stamp and not (document.is_overtaken or document.is_behind)
            if can_wait and (document.needs_flush or not is_reversal):
                document.needs_flush = True
            else:
                await self.write(document, path)
            return True
        if document.is_overtaken:
            require_not_behind(document)  # An editor's own check can miss a change that keeps the file's size.
            with contextlib.suppress(Refusal):  # Some editors save over a newer file only if it has their text already.
                await self.write(document, path)
        try:
            await self._host.save(document.uri, overwrite=not (document.is_behind or document.file_has_moved_on))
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

        require_not_behind(document)
        try:
            document.saved = await asyncio.to_thread(replace, document.data, document.saved)
        except disk.ChangedMeanwhile:
            raise Refusal(f"{path} changed on disk while it was being saved. Try again.") from None
        document.needs_flush, document.is_overtaken = False, True
        self._documents.note_written(path)

    async def catch_up(self, path: Path) -> None:
        """Without this, saving a buffer would wipe out what another program has written to its file."""
        if not (document := self._documents.at(path)):
            return
        version = document.version
        await self._check_opening(document, path)
        await self._follow_file(document, path)
        was_merged = document.is_overtaken and document.version != version and not document.is_behind
        if was_merged and self._host.can_save:  # Or the user's next save would meet a conflict that is none.
            with contextlib.suppress(Refusal):
                await self.save(document, path, is_reversal=False)

    async def _check_opening(self, document: Document, path: Path) -> None:
        """The file may have changed before we knew of the buffer. Only the editor can tell from what."""
        opened_with, saved = document.opened_with, document.saved
        if opened_with is None or saved.data is None:
            document.opened_with = None
            return
        now = document.data
        is_same = await asyncio.to_thread(lambda: any(_matches(text, saved) for text in (to_bytes(opened_with), now)))
        document.opened_with = None  # Only now, in case the wait is cancelled.
        if is_same or document.saved is not saved:
            return
        document.set_behind(True)
        base = await self._host.reload(document.uri) if self._host.can_save else None
        # In any other encoding, the editor's text cannot be compared with the file's.
        if base is not None and is_utf8(saved.data) and document.saved is saved:
            is_same = await asyncio.to_thread(_matches, base.encode(), saved)
            if is_same or await self._take_in(document, path, base.encode(), saved.data):
                document.set_behind(False)

    async def _follow_file(self, document: Document, path: Path) -> None:
        if not document.file_has_moved_on:
            return
        saved = document.saved
        stored = await asyncio.to_thread(disk.read_stable, path)
        if document.saved is not saved or not document.is_open:
            return  # It was the editor itself that wrote.
        is_whole = True
        if stored.data is not None and stored.data != saved.data:
            is_whole = await self._take_in(document, path, saved.data, stored.data)
        if document.saved is saved:
            document.saved = disk.Stored(saved.data) if stored.data is None else stored
            document.set_behind(document.is_behind or not is_whole)

    async def _take_in(self, document: Document, path: Path, base: bytes | None, changed: bytes) -> bool:
        """Make in the buffer the file's change. False if the buffer lacks a part of it afterwards."""
        saved, version = document.saved, document.version
        if is_binary(changed):  # Or UTF-16, which only the editor can read.
            if self._host.can_save:
                await self._host.reload(document.uri)
            return False
        is_same = not await asyncio.to_thread(differs, document.data, changed)
        # Also if it looks the same: line endings or bytes that we cannot decode may have changed.
        if self._host.can_save and not await asyncio.to_thread(differs, document.data, base):
            await self._host.reload(document.uri)
            await document.wait_until(lambda: is_same or document.version != version, _RELOAD_SECONDS)
        if is_same or document.saved is not saved or not document.is_open:
            return True
        if not self._host.can_edit:
            raise Refusal(f"{path} changed on disk. Ask the user to reload it in the editor.")
        is_whole = await self._merge(document, base, changed)
        if not is_whole and document.is_open:
            # Only the name: a message that wraps makes some editors wait for a key.
            self._warn(f"{path.name} changed on disk where you have typed. Save or reload it.")
        return is_whole and set(undecodable_lines(changed)) <= set(undecodable_lines(base))

    async def _merge(self, document: Document, base: bytes | None, changed: bytes) -> bool:
        clashed = False

        def plan(now: bytes) -> bytes:
            nonlocal clashed
            edits = merge_edits(base, changed, now)
            clashed = any(edit.is_conflict for edit in edits)
            return splice(now, [edit for edit in edits if not edit.is_conflict])

        for _ in range(_ATTEMPTS):
            with contextlib.suppress(disk.ChangedMeanwhile):
                await edit_buffer(document, self._host, plan)
                document.is_overtaken = True
                return not clashed
        return False


def require_not_behind(document: Document) -> None:
    if document.is_behind and document.saved.stamp:
        cause = f"{document.path} may have changes on disk that its buffer lacks, so it was left as it is"
        raise Refusal(f"{cause}. Ask the user to save or reload it in the editor.")


def _matches(text: bytes, saved: disk.Stored) -> bool:
    """Editors add a final line break to what they show, or to what they write."""
    return not all(differs(form, saved.data) for form in (text, text + b"\n", text.removesuffix(b"\n")))
