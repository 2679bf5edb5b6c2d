"""Keeping an open buffer and its file together: saving the buffer, and merging into it what others write to the file.

Only this module changes a document's `SyncState`. Whoever calls a method that changes buffer or file holds the
file's lock.
"""

import asyncio
import contextlib
import weakref
from collections.abc import Callable
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.tasks import Tasks
from bridge.workspace import disk
from bridge.workspace.documents import Document, Documents
from bridge.workspace.editing import BufferHost, edit_buffer, read_buffer
from bridge.workspace.reports import Comparer, had_text, matches
from bridge.workspace.sync_state import Event, State
from bridge.workspace.text import as_saved, differs, is_binary, is_utf8, merge_edits, splice, undecodable_lines

_ATTEMPTS = 20


class Syncing:
    def __init__(self, documents: Documents, host: BufferHost, warn: Callable[[str], None]) -> None:
        self._documents = documents
        self._host = host
        self._warn = warn
        self._tasks = Tasks()
        self._comparers: weakref.WeakKeyDictionary[Document, Comparer] = weakref.WeakKeyDictionary()
        self._comparing: dict[Document, asyncio.Task[None]] = {}
        documents.report_listeners.append(self._start_comparing)

    async def wait_for_reports(self, document: Document) -> None:
        """Wait until the document's state reflects all that the editor has said."""
        while document.reports:
            self._start_comparing(document)
            await asyncio.shield(self._comparing[document])

    async def merge_file(self, document: Document, path: Path) -> None:
        """Bring into the buffer what another program has written to the file, which a save would wipe out."""
        await self.wait_for_reports(document)
        for _ in range(_ATTEMPTS):
            with contextlib.suppress(disk.ChangedMeanwhile):
                if document.is_open and document.sync.state is State.UNCERTAIN:
                    await self._ask_for_base(document)
                if document.is_open and document.has_file_changed:
                    await self._follow_change(document, path)
                return
        raise Refusal(f"{path} kept changing on disk and in the editor. Try again.")

    async def merge_file_and_save(self, document: Document, path: Path) -> None:
        """Like `merge_file`, and then save, or the user's next save would meet a conflict that is none."""
        version = document.version
        await self.merge_file(document, path)
        if document.sync.state is State.OVERTAKEN and document.version != version and self._host.can_save:
            with contextlib.suppress(Refusal):
                await self.save(document, path, is_reversal=False)

    async def save(self, document: Document, path: Path, *, is_reversal: bool) -> bool:
        """Get an edit that was made to the buffer on its way to the file. False if the buffer closed meanwhile."""
        await self.merge_file(document, path)  # The editor may have taken long over the edit.
        sync = document.sync
        if not document.is_open:
            return False
        if not self._host.can_save:
            if sync.state is State.CURRENT and sync.saved.stamp and (sync.has_unwritten_edits or not is_reversal):
                self._note(document, Event.EDITED, sync.saved)
                return True
            return await self.write(document, path)
        if sync.state is State.CONFLICT:
            _require_all_changes(document)  # An editor's own check can miss a change that keeps the file's size.
        if sync.state is State.OVERTAKEN:
            with contextlib.suppress(Refusal):  # Some editors save over a newer file only if it has their text already.
                if await self.write(document, path) and not document.is_open:
                    return True
        if not document.is_open:  # Its URI may by now be that of a new buffer, which lacks the edit.
            return False
        save_count = document.save_count
        try:
            overwrite = not (document.sync.may_lack_changes or document.has_file_changed)
            await self._host.save(document.uri, overwrite=overwrite)
        except Refusal:
            return await self.write(document, path)
        if document.is_open and document.save_count == save_count:
            self._documents.saved(document.uri)
        return document.is_open

    async def write(self, document: Document, path: Path) -> bool:
        """Put the buffer's text on disk, without the editor. False if the buffer closed before that."""

        def replace(text: bytes, saved: disk.Stored) -> disk.Stored:
            disk.require_writable(path)
            data = as_saved(text, saved.data)
            if data == saved.data and saved.stamp and saved.stamp == disk.stamp(path):
                return saved
            return disk.Stored(data, disk.replace(path, data, saved.stamp))

        for _ in range(_ATTEMPTS):
            await self.merge_file(document, path)
            if not document.is_open:
                return False
            _require_all_changes(document)
            saved, save_count = document.sync.saved, document.save_count
            with contextlib.suppress(disk.ChangedMeanwhile):
                written = await asyncio.to_thread(replace, await read_buffer(document), saved)
                self._documents.note_written(path)
                await self._conclude(document, save_count, Event.WRITTEN, written)
                return True
        raise Refusal(f"{path} kept changing on disk while it was being saved. Try again.")

    async def delete(self, document: Document, path: Path, expected: disk.Stored) -> None:
        """Delete an open file. `expected` is the buffer's text and the file's stamp, as the journal has them."""
        await self.wait_for_reports(document)
        _require_all_changes(document)
        save_count = document.save_count
        await asyncio.to_thread(disk.replace, path, None, expected.stamp)
        with contextlib.suppress(disk.ChangedMeanwhile):
            event = Event.TOUCHED if document.sync.may_lack_changes else Event.DELETED
            await self._conclude(document, save_count, event, disk.Stored(expected.data))
        if self._host.can_save:
            await self._host.reload(document.uri)

    def _note(self, document: Document, event: Event, saved: disk.Stored) -> None:
        if saved.data != document.sync.saved.data and document.sync.state is not State.OPENED:
            document.changes_since_base = 0
        document.sync = document.sync.after(event, saved)

    async def _conclude(self, document: Document, save_count: int, event: Event, saved: disk.Stored) -> None:
        """Note how some work ended. Raises ChangedMeanwhile if a save by the editor has outdated that."""
        await self._require_no_save(document, save_count)
        self._note(document, event, saved)

    async def _require_no_save(self, document: Document, save_count: int) -> None:
        await self.wait_for_reports(document)
        if document.save_count != save_count:
            raise disk.ChangedMeanwhile

    def _start_comparing(self, document: Document) -> None:
        if document not in self._comparing:
            self._comparing[document] = self._tasks.spawn(self._compare_reports(document))

    async def _compare_reports(self, document: Document) -> None:
        comparer = self._comparers.setdefault(document, Comparer(document.buffer.split))
        try:
            while document.reports:
                try:
                    if finding := await asyncio.to_thread(comparer.compare, document.reports[0], document.sync):
                        self._note(document, *finding)
                finally:
                    document.reports.popleft()
        finally:
            del self._comparing[document]

    async def _ask_for_base(self, document: Document) -> None:
        """Have the editor reload the buffer, or else say which text its unsaved changes started from."""
        save_count, file = document.save_count, document.sync.saved
        if not self._host.can_save or file.data is None:
            return
        base = await self._host.reload(document.uri)
        # In any other encoding, the editor's text cannot be compared with the file's.
        if base is not None and await asyncio.to_thread(is_utf8, file.data):
            is_same = await asyncio.to_thread(lambda: matches(base.encode(), file.data))
            await self._require_no_save(document, save_count)
            if document.sync.state is State.UNCERTAIN:
                self._note(document, Event.BASE_FOUND, file if is_same else disk.Stored(base.encode(), disk.OUTDATED))
        await self._require_no_save(document, save_count)

    async def _follow_change(self, document: Document, path: Path) -> None:
        """Deal with one change to the file. Raises ChangedMeanwhile if that has to start again."""
        save_count = document.save_count
        file = await asyncio.to_thread(disk.read_stable, path, document.deadlines.quiet)
        await self._require_no_save(document, save_count)
        base = document.sync.saved
        if not document.is_open or not document.has_file_changed:
            return
        if file.stamp != disk.stamp(path):
            raise disk.ChangedMeanwhile
        if file.data is None or file.data == base.data:
            self._note(document, Event.TOUCHED, disk.Stored(base.data, file.stamp))
        elif is_binary(file.data) or (base.data is None and document.sync.may_lack_changes):
            self._note(document, Event.BASE_UNKNOWN, file)
            raise disk.ChangedMeanwhile
        elif await self._reload(document, base.data, file.data):
            await self._conclude(document, save_count, Event.RELOADED, file)
        else:
            lines, history = list(document.buffer.lines), document.history_since_base()
            was_saved = await asyncio.to_thread(had_text, lines, history, file.data)
            await self._require_no_save(document, save_count)
            if document.sync.saved is not base:
                raise disk.ChangedMeanwhile
            if was_saved:  # The editor has yet to say so.
                self._note(document, Event.SAVED_EARLIER_TEXT, file)
            else:
                await self._merge(document, path, base.data, file)

    async def _reload(self, document: Document, base: bytes | None, changed: bytes) -> bool:
        """Have the editor reload a buffer with no unsaved changes. True if the buffer had the new text already."""
        version, text = document.version, await read_buffer(document)
        is_same, is_unmodified = await asyncio.to_thread(lambda: (not differs(text, changed), not differs(text, base)))
        # Also if it looks the same: line endings or bytes that we cannot decode may have changed.
        if self._host.can_save and is_unmodified:
            await self._host.reload(document.uri)
            await document.wait_until(lambda: is_same or document.version != version, document.deadlines.reload)
        return is_same

    async def _merge(self, document: Document, path: Path, base: bytes | None, file: disk.Stored) -> None:
        """Make in the buffer the change from `base` to the file, wherever the user has not typed."""
        if not self._host.can_edit:
            raise Refusal(f"{path} changed on disk. Ask the user to reload it in the editor.")
        save_count = document.save_count
        has_clashed = has_unreadable_changes = False

        def plan(now: bytes) -> bytes:
            nonlocal has_clashed, has_unreadable_changes
            edits = merge_edits(base, file.data, now)
            has_clashed = any(edit.is_conflict for edit in edits)
            has_unreadable_changes = not set(undecodable_lines(file.data)) <= set(undecodable_lines(base))
            return splice(now, [edit for edit in edits if not edit.is_conflict])

        await edit_buffer(document, self._host, plan)
        event = Event.CLASHED if has_clashed or has_unreadable_changes else Event.MERGED
        await self._conclude(document, save_count, event, file)
        if has_clashed and document.is_open:
            # Only the name: a message that wraps makes some editors wait for a key.
            self._warn(f"{path.name} changed on disk where you have typed. Save or reload it.")


def _require_all_changes(document: Document) -> None:
    """Refuse to overwrite a file that may hold something that its buffer lacks."""
    if document.sync.may_lack_changes and document.sync.saved.stamp:
        cause = f"{document.path} may have changes on disk that its buffer lacks, so it was left as it is"
        raise Refusal(f"{cause}. Ask the user to save or reload it in the editor.")
