"""What the editor and the file tools write while a command runs. Undoing the command leaves that in place."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.tasks import Tasks
from bridge.workspace import disk
from bridge.workspace.files import Files
from bridge.workspace.journal import Change, Journal, Step
from bridge.workspace.snapshots.writes import Write


class Saves:
    """Collects the saves of open files, from now until `stop`."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._on_first_save: Callable[[Path], None] | None = None
        self._written_at = dict(files.documents.written_at)
        self._writes: dict[Path, list[Write]] = {}
        self._tasks, self._in_order = Tasks(), asyncio.Lock()
        files.documents.listeners.append(self._on_activity)

    def command_starts(self, on_first_save: Callable[[Path], None]) -> None:
        """The saves so far were made while the snapshot was taken, and hold nothing of the command's."""
        self._on_first_save = on_first_save
        for path, writes in self._writes.items():
            writes[:] = [last._replace(base=None) for last in writes[-1:]]
            on_first_save(path)

    def stop(self) -> None:
        self._files.documents.listeners.remove(self._on_activity)

    async def collected(self) -> dict[Path, list[Write]]:
        await self._tasks.wait()
        return self._writes

    def _on_activity(self, path: Path) -> None:
        documents = self._files.documents
        if documents.written_at.get(path) == self._written_at.get(path):
            return
        self._written_at[path] = documents.written_at[path]
        document = documents.at(path)
        if document or path in self._writes:
            # The document does not reflect this save yet, so it still has what the save replaced.
            self._tasks.spawn(self._add(path, document.sync.saved.data if document else None))

    async def _add(self, path: Path, base: bytes | None) -> None:
        async with self._in_order:
            if path not in self._writes:
                self._writes[path] = []
                if self._on_first_save:
                    self._on_first_save(path)
            writes = self._writes[path]
            with contextlib.suppress(Refusal):
                if (result := await self._files.last_saved(path)) is None:
                    result = (await asyncio.to_thread(disk.read, path)).data
                # With autosave there are many, and each goes on from the one before.
                if writes and writes[-1].result == base:
                    base = writes.pop().base
                writes.append(Write(base, result))


def with_journaled(
    saves: dict[Path, list[Write]], journal: Journal, step: Step, since: int
) -> dict[Path, Iterable[Write]]:
    """The saves, and what the chats of any server have written since a time. Blocks.

    That includes what is already recorded of this very command, by a server that was killed before it had finished.
    """
    journaled: dict[Path, list[Change]] = {}
    for change in journal.changes_since(since):
        if change.command is None or change.step == step.id:
            journaled.setdefault(change.path, []).append(change)
    written: dict[Path, Iterable[Write]] = {path: _writes(journal, changes) for path, changes in journaled.items()}
    for path, writes in saves.items():
        # An edit of an open file is both journaled and saved, and the last save has the very bytes.
        written[path] = [last._replace(base=None) for last in writes[-1:]] if path in journaled else writes
    return written


def _writes(journal: Journal, changes: list[Change]) -> Iterator[Write]:
    """A generator, so that only one file's contents are loaded at a time."""
    if all((change.before, change.after) == (change.file_before, change.file_after) for change in changes):
        for change in changes:
            yield Write(journal.blob(change.before), journal.blob(change.after), is_on_disk=False)
