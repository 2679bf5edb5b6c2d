"""Merging into an open buffer what other programs write to its file. The caller holds the file's lock."""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.workspace import disk
from bridge.workspace.charsets import decoded, encoded
from bridge.workspace.documents import Document
from bridge.workspace.editing import BufferHost, edit_buffer, read_buffer
from bridge.workspace.reports import had_text, matches
from bridge.workspace.sync_state import Event, State
from bridge.workspace.text import differs, is_binary, is_utf8, merge_edits, splice, to_lines, undecodable_lines
from bridge.workspace.tracking import Tracker

_ATTEMPTS = 20


class Syncing:
    def __init__(self, tracker: Tracker, host: BufferHost, warn: Callable[[str], None]) -> None:
        self._tracker = tracker
        self._host = host
        self._warn = warn

    async def merge_file(self, document: Document, path: Path) -> None:
        """Bring into the buffer what another program has written to the file, which a save would wipe out."""
        await self._tracker.wait_for_reports(document)
        for _ in range(_ATTEMPTS):
            with contextlib.suppress(disk.ChangedMeanwhile):
                if document.is_open and document.sync.state is State.UNCERTAIN:
                    await self._ask_for_base(document)
                if document.is_open and document.has_file_changed:
                    await self._follow_change(document, path)
                return
        raise Refusal(f"{path} kept changing on disk and in the editor. Try again.")

    async def _ask_for_base(self, document: Document) -> None:
        """Have the editor reload the buffer, or else say which text its unsaved changes started from."""
        save_count, file = document.save_count, document.sync.saved
        if file.data is None:
            return
        base = await self._host.reload(document.uri) if self._host.can_save else None
        finding = await asyncio.to_thread(_judge_base, base, await read_buffer(document), file, document.codec)
        await self._tracker.require_no_save(document, save_count)
        if finding and document.sync.state is State.UNCERTAIN:
            self._tracker.note(document, *finding)

    async def _follow_change(self, document: Document, path: Path) -> None:
        """Deal with one change to the file. Raises ChangedMeanwhile if that has to start again."""
        tracker, save_count, codec = self._tracker, document.save_count, document.codec
        file = await asyncio.to_thread(disk.read_stable, path, document.deadlines.quiet)
        changed = await asyncio.to_thread(decoded, file.data or b"", codec)
        await tracker.require_no_save(document, save_count)
        saved = document.sync.saved
        if not document.is_open or not document.has_file_changed:
            return
        if file.stamp != disk.stamp(path):
            raise disk.ChangedMeanwhile
        if file.data is None or file.data == saved.data:
            tracker.note(document, Event.TOUCHED, disk.Stored(saved.data, file.stamp))
            return
        has_no_base = document.sync.state is State.OPAQUE or (saved.data is None and document.sync.may_lack_changes)
        if has_no_base or is_binary(changed):
            tracker.note(document, Event.BASE_UNKNOWN, file)
            if document.sync.state is State.OPAQUE and self._host.can_save:
                await self._host.reload(document.uri)
            raise disk.ChangedMeanwhile
        base = await asyncio.to_thread(decoded, saved.data or b"", codec)
        if await self._reload(document, base, changed):
            await tracker.conclude(document, save_count, Event.RELOADED, file)
            return
        lines, history = list(document.buffer.lines), document.history_since_base()
        was_saved = await asyncio.to_thread(had_text, lines, history, changed)
        await tracker.require_no_save(document, save_count)
        if document.sync.saved is not saved or document.codec != codec:
            raise disk.ChangedMeanwhile
        # In the first case, the editor has yet to say so.
        event = Event.SAVED_EARLIER_TEXT if was_saved else await self._merge(document, path, base, changed)
        await tracker.conclude(document, save_count, event, file)
        if event is Event.CLASHED and document.is_open:
            # Only the name: a message that wraps makes some editors wait for a key.
            self._warn(f"{path.name} changed on disk where you have typed. Save or reload it.")

    async def _reload(self, document: Document, base: bytes, changed: bytes) -> bool:
        """Have the editor reload a buffer with no unsaved changes. True if the buffer had the new text already."""
        version, text = document.version, await read_buffer(document)
        is_same, is_unmodified = await asyncio.to_thread(lambda: (not differs(text, changed), not differs(text, base)))
        # Also if it looks the same: line endings or bytes that we cannot decode may have changed.
        if self._host.can_save and is_unmodified:
            await self._host.reload(document.uri)
            await document.wait_until(lambda: is_same or document.version != version, document.deadlines.reload)
        return is_same

    async def _merge(self, document: Document, path: Path, base: bytes, changed: bytes) -> Event:
        """Make in the buffer the change from `base` to `changed`, wherever the user has not typed."""
        if not self._host.can_edit:
            raise Refusal(f"{path} changed on disk. Ask the user to reload it in the editor.")
        is_whole = False

        def plan(now: bytes) -> bytes:
            nonlocal is_whole
            edits = merge_edits(base, changed, now)
            is_readable = set(undecodable_lines(changed)) <= set(undecodable_lines(base))
            is_whole = is_readable and not any(edit.is_conflict for edit in edits)
            return splice(now, [edit for edit in edits if not edit.is_conflict])

        await edit_buffer(document, self._host, plan)
        return Event.MERGED if is_whole else Event.CLASHED


def _judge_base(base: str | None, now: bytes, file: disk.Stored, codec: str | None) -> tuple[Event, disk.Stored] | None:
    """What follows from the text that the editor last read or wrote, if it gave one, for a buffer that holds `now`."""
    data = file.data or b""
    on_disk = decoded(data, codec)
    if is_binary(on_disk):
        return Event.FORM_UNKNOWN, file
    if base is None or not is_utf8(on_disk):
        return None
    text = base.encode()
    if matches(text, on_disk):
        return Event.BASE_FOUND, file
    if text == now:  # The editor takes this text for the file's, even after being asked to reload.
        return Event.FORM_UNKNOWN, file
    if not (set(to_lines(text)) & set(to_lines(on_disk))) - {"\n"}:  # Nothing shows that they are of one kind.
        return Event.CLASHED, file
    with contextlib.suppress(Refusal):
        return Event.BASE_FOUND, disk.Stored(encoded(text, data, codec), disk.OUTDATED)
    return None
