"""Keeping each document's `SyncState` up to date. Only this module changes one."""

import asyncio
import weakref

from bridge.base.tasks import Tasks
from bridge.workspace import disk
from bridge.workspace.documents import Document, Documents
from bridge.workspace.editing import BufferHost
from bridge.workspace.reports import Comparer
from bridge.workspace.sync_state import Event, State


class Tracker:
    """Works through the editor's reports in the background, and takes the events of the bridge's own work."""

    def __init__(self, documents: Documents, host: BufferHost) -> None:
        self._host = host
        self._tasks = Tasks()
        self._comparers: weakref.WeakKeyDictionary[Document, Comparer] = weakref.WeakKeyDictionary()
        self._comparing: dict[Document, asyncio.Task[None]] = {}
        documents.report_listeners.append(self._start_comparing)

    async def wait_for_reports(self, document: Document) -> None:
        """Wait until the document's state reflects all that the editor has said."""
        while document.reports:
            self._start_comparing(document)
            await asyncio.shield(self._comparing[document])

    async def require_no_save(self, document: Document, save_count: int) -> None:
        """Raise ChangedMeanwhile if the editor has saved since it had that count, which outdates work begun then."""
        await self.wait_for_reports(document)
        if document.save_count != save_count:
            raise disk.ChangedMeanwhile

    async def conclude(self, document: Document, save_count: int, event: Event, saved: disk.Stored) -> None:
        """Note how some work ended, unless a save has outdated it. See `require_no_save`."""
        await self.require_no_save(document, save_count)
        self.note(document, event, saved)

    def note(self, document: Document, event: Event, saved: disk.Stored, edited: bytes | None = None) -> None:
        """Move to the state that follows an event. No report may be waiting that came before it."""
        before, document.sync = document.sync, document.sync.after(event, saved, edited)
        if saved.data != before.saved.data and before.state is not State.OPENED:
            document.changes_since_base = 0
        if document.sync.state is State.OVERTAKEN and saved.stamp and document.is_open and self._host.can_save:
            self._host.accept_file(document.uri, saved.stamp)

    def _start_comparing(self, document: Document) -> None:
        if document not in self._comparing:
            self._comparing[document] = self._tasks.spawn(self._compare_reports(document))

    async def _compare_reports(self, document: Document) -> None:
        comparer = self._comparers.setdefault(document, Comparer(document.buffer.split))
        try:
            while document.reports:
                try:
                    if finding := await asyncio.to_thread(comparer.compare, document.reports[0], document.sync):
                        self.note(document, *finding)
                finally:
                    document.reports.popleft()
        finally:
            del self._comparing[document]
