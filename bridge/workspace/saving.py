"""Getting an open buffer's text into its file, through the editor or without it. The caller holds the file's lock.

A `form` is the bytes that a change is meant to give. The buffer is saved in their encoding, BOM and line endings,
which the buffer's text does not show. With no form, the file keeps its own.
"""

import asyncio
import contextlib
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.workspace import disk
from bridge.workspace.charsets import decoded
from bridge.workspace.contents import Applied, with_change
from bridge.workspace.documents import Document, Documents
from bridge.workspace.editing import BufferHost, read_buffer
from bridge.workspace.reports import matches
from bridge.workspace.sync_state import Event, State
from bridge.workspace.syncing import Syncing
from bridge.workspace.text import as_saved, differs, is_utf8
from bridge.workspace.tracking import Tracker

_ATTEMPTS = 20


class Saving:
    def __init__(self, documents: Documents, host: BufferHost, tracker: Tracker, syncing: Syncing) -> None:
        self._documents = documents
        self._host = host
        self._tracker = tracker
        self._syncing = syncing

    async def save(self, document: Document, path: Path, form: bytes | None, waiting: bytes | None = None) -> bool:
        """Save a buffer after an edit. False if it closed first.

        Given the content that is `waiting`, an editor that cannot be asked to save keeps it in its buffer for now.
        """
        for _ in range(_ATTEMPTS):
            form = await self._merge_file(document, path, form)  # The editor may have taken long over the edit.
            sync = document.sync
            if not document.is_open:
                return False
            if self._host.can_save:
                with contextlib.suppress(disk.ChangedMeanwhile):
                    return await self._save_in_editor(document, path, form)
            elif waiting is not None and sync.state is State.CURRENT and sync.saved.stamp:
                self._tracker.note(document, Event.EDITED, sync.saved, waiting)
                return True
            else:
                return await self.write(document, path, form)
        raise _kept_changing(path)

    async def save_only(self, document: Document, path: Path, change: Applied) -> bool:
        """Make in the file one change that its buffer has, and leave the rest unsaved. False if it closed first."""
        for _ in range(_ATTEMPTS):
            await self._merge_file(document, path, None)
            if not document.is_open:
                return False
            sync, save_count, codec = document.sync, document.save_count, document.codec
            wanted = await asyncio.to_thread(with_change, change, sync.saved.data if sync.saved.stamp else None)
            if (
                wanted == sync.saved.data
                and sync.saved.stamp
                and sync.state is State.CURRENT
                and not self._host.can_save
            ):
                self._tracker.note(document, Event.TAKEN_BACK, document.sync.saved)
                return True
            is_all = await asyncio.to_thread(_surely_holds, wanted, await read_buffer(document), codec)
            if is_all and not sync.may_lack_changes:
                return await self.save(document, path, wanted)
            # A buffer that may lack something of the file's still may, and the editor is left to warn of that.
            event = Event.BASE_UNKNOWN if sync.may_lack_changes and not is_all else Event.WRITTEN
            with contextlib.suppress(disk.ChangedMeanwhile):
                await self._replace(document, path, wanted, sync.saved, save_count, event)
                await self.save_if_unmodified(document, path)
                return True
        raise _kept_changing(path)

    async def save_if_unmodified(self, document: Document, path: Path) -> None:
        """Save a buffer that a merge has left just like its file, so that the editor does not show it as modified."""
        if self._host.can_save and document.sync.state is State.OVERTAKEN:
            text, saved, codec = await read_buffer(document), document.sync.saved.data, document.codec
            if saved is not None and await asyncio.to_thread(_surely_holds, saved, text, codec):
                with contextlib.suppress(Refusal):
                    await self.save(document, path, saved)

    async def write(self, document: Document, path: Path, form: bytes | None = None) -> bool:
        """Put the buffer's text on disk, without the editor. False if the buffer closed before that."""
        for _ in range(_ATTEMPTS):
            form = await self._merge_file(document, path, form)
            if not document.is_open:
                return False
            require_all_changes(document)
            saved, save_count = document.sync.saved, document.save_count
            like = saved.data if form is None else form
            data = await asyncio.to_thread(as_saved, await read_buffer(document), like, document.codec)
            with contextlib.suppress(disk.ChangedMeanwhile):
                await self._replace(document, path, data, saved, save_count)
                return True
        raise _kept_changing(path)

    async def delete(self, document: Document, path: Path, expected: disk.Stored) -> None:
        """Delete an open file. `expected` is its content and stamp, as the journal has them."""
        await self._tracker.wait_for_reports(document)
        require_all_changes(document)
        save_count = document.save_count
        await asyncio.to_thread(disk.replace, path, None, expected.stamp)
        with contextlib.suppress(disk.ChangedMeanwhile):
            await self._tracker.require_no_save(document, save_count)
            event = Event.TOUCHED if document.sync.may_lack_changes else Event.DELETED
            self._tracker.note(document, event, disk.Stored(expected.data))
        if self._host.can_save:
            await self._host.reload(document.uri)

    async def _merge_file(self, document: Document, path: Path, form: bytes | None) -> bytes | None:
        """Take in another program's write, and give the form to go on with: none, as that write has set its own."""
        await self._tracker.wait_for_reports(document)
        saved = document.sync.saved.data
        await self._syncing.merge_file(document, path)
        return form if document.sync.saved.data == saved else None

    async def _save_in_editor(self, document: Document, path: Path, form: bytes | None) -> bool:
        """Raises ChangedMeanwhile if another program wrote to the file before the editor got to it."""
        if document.sync.state is not State.UNCERTAIN:
            require_all_changes(document)  # An editor's own check can miss a change that keeps the file's size.
        # Some editors save over a newer file only if it has their text already, and none saves an unmodified buffer.
        if document.sync.state is State.OVERTAKEN or document.sync.saved.stamp is None:
            with contextlib.suppress(Refusal):
                if await self.write(document, path, form) and not document.is_open:
                    return True
        if not document.is_open:  # Its URI may by now be that of a new buffer, which lacks the edit.
            return False
        sync, save_count = document.sync, document.save_count
        if sync.state is not State.UNCERTAIN:
            require_all_changes(document)
        if document.has_file_changed:
            raise disk.ChangedMeanwhile
        stamp = None if sync.may_lack_changes else sync.saved.stamp
        try:
            await self._host.save(document.uri, overwrite=sync.state is State.OVERTAKEN, stamp=stamp)
        except Refusal:
            if document.is_open and document.has_file_changed:
                raise disk.ChangedMeanwhile from None
            return await self.write(document, path, form)
        if not document.is_open:
            return False
        if document.save_count == save_count:
            self._documents.saved(document.uri)
        if form is not None:
            with contextlib.suppress(disk.ChangedMeanwhile):  # Whoever wrote since has the last word.
                await self._restore_form(document, path, form)
        return True

    async def _restore_form(self, document: Document, path: Path, form: bytes) -> None:
        """Put right what an editor changes as it saves, such as mixed line endings, and have it read that."""
        await self._tracker.wait_for_reports(document)
        saved, save_count, codec = document.sync.saved, document.save_count, document.codec
        if saved.data is None or saved.data == form or document.sync.may_lack_changes or document.has_file_changed:
            return
        data = await asyncio.to_thread(_in_form, saved.data, form, codec)
        if data != saved.data:
            await self._replace(document, path, data, saved, save_count)
            await self._host.reload(document.uri)

    async def _replace(
        self,
        document: Document,
        path: Path,
        data: bytes,
        saved: disk.Stored,
        save_count: int,
        event: Event = Event.WRITTEN,
    ) -> None:
        def replace() -> disk.Stored:
            disk.require_writable(path)
            if data == saved.data and saved.stamp and saved.stamp == disk.stamp(path):
                return saved
            return disk.Stored(data, disk.replace(path, data, saved.stamp))

        written = await asyncio.to_thread(replace)
        self._documents.note_written(path)
        await self._tracker.conclude(document, save_count, event, written)


def require_all_changes(document: Document) -> None:
    """Refuse to overwrite a file that may hold something that its buffer lacks."""
    if document.sync.may_lack_changes and document.sync.saved.stamp:
        raise lacks_changes(document)


def lacks_changes(document: Document) -> Refusal:
    cause = f"{document.path} may have changes on disk that its buffer lacks, so it was left as it is"
    return Refusal(f"{cause}. Ask the user to save or reload it in the editor.")


def _surely_holds(data: bytes, text: bytes, codec: str | None) -> bool:
    """Whether a file has all of a buffer's text. In an encoding that has no name, that cannot be told."""
    readable = decoded(data, codec)
    return is_utf8(readable) and not differs(text, readable)


def _in_form(data: bytes, form: bytes, codec: str | None) -> bytes:
    """What the editor wrote, which may hold later typing too, in the form that was meant."""
    text = decoded(data, codec)
    if not is_utf8(text):  # The editor saves in an encoding that it has not named.
        return data
    return form if matches(decoded(form, codec), text) else as_saved(text, form, codec)


def _kept_changing(path: Path) -> Refusal:
    return Refusal(f"{path} kept changing on disk while it was being saved. Try again.")
