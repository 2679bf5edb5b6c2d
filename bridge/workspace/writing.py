"""Making one change: planning it, journaling it, and putting it in the buffer or on disk."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.base.limits import FILE_BYTES
from bridge.workspace import disk, notebooks, uris
from bridge.workspace.contents import Applied, FilePlan, OpenFile, Plan, Planned, on_text
from bridge.workspace.documents import Document, Documents
from bridge.workspace.editing import BufferEdit, BufferHost, edit_buffer, read_buffer
from bridge.workspace.journal import Journal, Step
from bridge.workspace.saving import Saving, require_all_changes
from bridge.workspace.sync_state import State
from bridge.workspace.syncing import Syncing
from bridge.workspace.text import in_form_of, merge, require_one_encoding
from bridge.workspace.tracking import Tracker

_ATTEMPTS = 20


class Request(NamedTuple):
    """The arguments of `Files.change`."""

    path: Path
    plan: Plan
    step: Step
    mode: int | None
    # None for a change of pi's, whose plan is for the text.
    file_plan: FilePlan | None


class Writing:
    def __init__(
        self,
        documents: Documents,
        host: BufferHost,
        journal: Journal,
        tracker: Tracker,
        syncing: Syncing,
        saving: Saving,
        warn: Callable[[str], None],
    ) -> None:
        self._documents = documents
        self._host = host
        self._journal = journal
        self._tracker = tracker
        self._syncing = syncing
        self._saving = saving
        self._warn = warn

    async def attempt(self, request: Request) -> Applied:
        """Raises ChangedMeanwhile, with nothing changed, if someone else was first. The caller holds the lock."""
        path, document = request.path, self._documents.at(request.path)
        if document and self._host.can_edit:
            return await self._change_buffer(document, request)
        if uris.is_untitled(path):
            raise Refusal(f"{path} is no longer open.")
        notebook = await self._host.notebook(path) if path.suffix == notebooks.SUFFIX else None
        if notebook and notebook.is_modified:
            await self._host.edit_notebook(path, [])
        stored = await asyncio.to_thread(disk.read, path)
        if document:
            await self._tracker.wait_for_reports(document)
            file = OpenFile(path, await read_buffer(document), document.sync, document.codec)
            if await asyncio.to_thread(file.is_modified):
                raise Refusal(f"{path} has unsaved changes, and this editor takes no edits. Ask the user to save it.")
        plan = request.plan if request.file_plan else on_text(request.plan)
        applied = Applied(stored.data, await asyncio.to_thread(plan, stored.data))
        if notebook and request.file_plan is None and applied.before and applied.after:
            after = await asyncio.to_thread(notebooks.as_the_editor_saves, applied.before, applied.after)
            applied = Applied(applied.before, after)
        if not (notebook and await self._change_notebook(request, applied, stored)):
            await self._change_file(document, request, applied, stored)
        return applied

    async def _change_notebook(self, request: Request, applied: Applied, stored: disk.Stored) -> bool:
        """False if the change is not one to cells. It then goes to the file, which the editor reads again."""
        path, (before, after) = request.path, applied
        if (
            not before
            or after is None
            or not (edits := await asyncio.to_thread(notebooks.cell_edits, path, before, after))
        ):
            return False
        async with self._forgotten_on_failure(await asyncio.to_thread(self._record, request, applied, stored)):
            if not await self._host.edit_notebook(path, edits):
                raise disk.ChangedMeanwhile
        # The editor lays the JSON out in its own way, and an undo is to give back the very bytes.
        saved = await asyncio.to_thread(disk.read, path)
        if saved.data != after and await asyncio.to_thread(notebooks.is_same, saved.data or b"", after):
            with contextlib.suppress(disk.ChangedMeanwhile):
                await asyncio.to_thread(disk.replace, path, after, saved.stamp)
        return True

    async def _change_file(
        self, document: Document | None, request: Request, applied: Applied, stored: disk.Stored
    ) -> None:
        if applied.after != applied.before:
            async with self._forgotten_on_failure(await asyncio.to_thread(self._record, request, applied, stored)):
                if self._documents.at(request.path) is not document:
                    raise disk.ChangedMeanwhile
                await asyncio.to_thread(disk.replace, request.path, applied.after, stored.stamp, request.mode)

    async def _change_buffer(self, document: Document, request: Request) -> Applied:
        path = request.path
        await self._tracker.wait_for_reports(document)
        sync, codec = document.sync, document.codec
        stored = sync.saved if sync.saved.stamp else disk.Stored()
        if document.has_file_changed:
            raise disk.ChangedMeanwhile
        late = f"pi waits for the editor to confirm an edit to {path.name}. If it stays so, type in that buffer."
        with BufferEdit(document, self._host, lambda: self._warn(late)) as edit:
            file = await asyncio.to_thread(lambda: OpenFile(path, edit.data, sync, codec))
            planned = await asyncio.to_thread(self._plan, file, request, document.changes_since_base > 0)
            applied = planned.applied
            if applied.after is None and applied.before is None:
                return applied
            if planned.text is None:
                await self._change_file_under_buffer(document, file, request, applied, stored)
                return applied
            on_disk = planned.on_disk
            if applied.after == applied.before and planned.text == file.buffer:
                if uris.is_untitled(path) or (stored.data == (on_disk or applied).after and not sync.edited):
                    return applied
                # The buffer has the text already, and only the file changes.
                applied = Applied(None, applied.after) if stored.stamp is None else on_disk or applied
            if not on_disk and (sync.state is not State.UNCERTAIN or not self._host.can_save):
                require_all_changes(document)
            change = await asyncio.to_thread(self._record, request, applied, stored, on_disk)
            async with self._forgotten_on_failure(change):
                await asyncio.to_thread(edit.prepare, planned.text)
                await edit.apply()
        try:
            await self._save(document, file, planned)
        except Refusal:
            # If it cannot be taken back either, the journal keeps the change, for review and undo.
            with contextlib.suppress(Refusal, disk.ChangedMeanwhile):
                await edit_buffer(document, self._host, lambda now: merge(planned.text, file.buffer, now))
                await self._forget(change)
            raise
        if stored.stamp is None and request.mode:
            disk.set_mode(path, request.mode)
        return applied

    def _plan(self, file: OpenFile, request: Request, has_changed: bool) -> Planned:
        if request.file_plan:
            return file.without_typing(file.plan_content(request.plan), request.file_plan, has_changed=has_changed)
        return file.plan_text(request.plan, editor_saves=self._host.can_save)

    async def _change_file_under_buffer(
        self, document: Document, file: OpenFile, request: Request, applied: Applied, stored: disk.Stored
    ) -> None:
        """Delete an open file, or give it a content that only the editor can turn into text."""
        path = request.path
        if applied.after == applied.before:
            return
        if applied.after is None and file.sync.state is not State.OPAQUE:
            async with self._forgotten_on_failure(await asyncio.to_thread(self._record, request, applied, stored)):
                await self._saving.delete(document, path, disk.Stored(applied.before, stored.stamp))
            return
        if await asyncio.to_thread(file.is_modified):
            raise Refusal(f"{path} has unsaved changes that this cannot be merged with. Save or reload it first.")
        await self._change_file(document, request, applied, stored)
        with contextlib.suppress(Refusal):  # The change is made. The cause comes up again if pi uses the file.
            await self._syncing.merge_file(document, path)

    async def _save(self, document: Document, file: OpenFile, planned: Planned) -> None:
        """Get a buffer's edit into its file. If the buffer closes first, saved or not, that is done without it."""
        if uris.is_untitled(file.path):
            return
        if planned.on_disk:
            is_saved = await self._saving.save_only(document, file.path, planned.on_disk)
        else:
            may_wait = not self._host.can_save and await asyncio.to_thread(_may_stay_in_buffer, file, planned)
            is_saved = await self._saving.save(document, file.path, planned.form, planned.waiting if may_wait else None)
        if not is_saved:
            await asyncio.to_thread(
                merge_into_file, file.path, planned.on_disk or planned.applied, planned.form is None
            )

    def _record(
        self, request: Request, applied: Applied, stored: disk.Stored, on_disk: Applied | None = None
    ) -> int | None:
        """Journal a change that is about to be made, and give its id. There is none if the content stays."""
        if max(len(applied.before or b""), len(applied.after or b"")) > FILE_BYTES:
            raise disk.TooLarge(request.path)
        disk.require_writable(request.path)
        if applied.after == applied.before:
            return None
        mode = stored.stamp.mode if stored.stamp else None
        disk_after = on_disk.after if on_disk and on_disk != applied and on_disk.after != on_disk.before else None
        return self._journal.record(request.step, request.path, *applied, stored.data, mode, disk_after)

    async def _forget(self, change: int | None) -> None:
        if change is not None:
            await asyncio.to_thread(self._journal.discard, change)

    @contextlib.asynccontextmanager
    async def _forgotten_on_failure(self, change: int | None) -> AsyncIterator[None]:
        try:
            yield
        except (Refusal, disk.ChangedMeanwhile):
            await self._forget(change)
            raise


def _may_stay_in_buffer(file: OpenFile, planned: Planned) -> bool:
    """Not if the change is to line endings or the like, which the buffer would not remember."""
    saved = file.sync.saved.data
    return planned.text is not None and in_form_of(planned.text, saved, file.codec) == planned.applied.after


def merge_into_file(path: Path, change: Applied, has_unnamed_encoding: bool = False) -> None:
    """Make in a file the change that its buffer had when it closed. It blocks."""
    before, after = change
    for _ in range(_ATTEMPTS):
        stored = disk.read(path)
        merged = after if stored.data in (None, before, after) else merge(before, after, stored.data or b"")
        if has_unnamed_encoding:
            require_one_encoding(stored.data or b"", merged or b"")
        with contextlib.suppress(disk.ChangedMeanwhile):
            disk.replace(path, merged, stored.stamp)
            return
    raise Refusal(f"{path} kept changing while it was being edited. Try again.")
