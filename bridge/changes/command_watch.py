"""Journaling what shell commands and unknown tools change, and getting it into open buffers."""

import asyncio
import contextlib
import itertools
import time
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.changes.review import Review
from bridge.changes.seen import SeenFiles
from bridge.workspace import uris
from bridge.workspace.files import Files
from bridge.workspace.git import work_tree
from bridge.workspace.journal import Step
from bridge.workspace.snapshots import Difference, Snapshot

_MOST_FILES = 2000
_UNFINISHED = "A command was still running when the server ended, so its changes are not covered."


class _Window(NamedTuple):
    """From the first of some overlapping commands to the end of the last."""

    step: Step
    opened: float
    snapshot: Snapshot | None


class CommandWatch:
    def __init__(self, files: Files, cwd: Path, review: Review, seen: SeenFiles) -> None:
        self._files = files
        self._cwd = cwd
        self._review = review
        self._seen = seen
        self._running: set[str] = set()
        self._window: _Window | None = None
        self._root: Path | None = None
        self._latest: Snapshot | None = None
        self._lock = asyncio.Lock()

    async def before(self, call_id: str, step: Step) -> None:
        """Take a snapshot, unless another command that is still running has taken one."""
        async with self._lock:
            self._running.add(call_id)
            if self._window is None:
                self._window = _Window(step, time.monotonic(), None)
                self._window = self._window._replace(snapshot=await asyncio.to_thread(self._take, step))

    def has(self, call_id: str) -> bool:
        return call_id in self._running

    async def after(self, call_id: str | None) -> None:
        """Record the changes once the last overlapping call has ended. None stands for all calls: the run is over."""
        async with self._lock:
            self._running -= {call_id} if call_id else self._running
            if call_id is None:
                self._latest = None
            if self._running or not (window := self._window):
                return
            self._window = None
            files = self._files
            written = [path for path, when in files.documents.written_at.items() if when >= window.opened]
            saved = {path: await files.last_saved(path) for path in written if files.documents.at(path)}
            changed = await asyncio.to_thread(self._record, window, window.snapshot, saved) if window.snapshot else []
            await self._files.merge_disk_changes()
            for path, before, after, *_ in changed:
                await self._seen.apply_change(path, before, after)
                self._review.note_change(path)

    def _take(self, step: Step) -> Snapshot | None:
        try:
            self._root = self._root or work_tree(self._cwd)
            self._latest = Snapshot(self._root, self._latest)
        except Refusal as error:
            self._latest = None
            self._note_uncovered(step, f"What shell commands changed is not covered: {str(error).partition(' (')[0]}.")
        else:
            self._note_uncovered(step, _UNFINISHED)
        return self._latest

    def _record(self, window: _Window, snapshot: Snapshot, saved: dict[Path, bytes | None]) -> list[Difference]:
        journal, documents = self._files.journal, self._files.documents
        found = list(itertools.islice(snapshot.differences(), _MOST_FILES + 1))
        if len(found) > _MOST_FILES:
            self._note_uncovered(window.step, f"A command changed more than {_MOST_FILES} files, which is not covered.")
            found = []
        sources = {difference.before for difference in found}
        differences = []
        for difference in found:
            name = uris.display(difference.path, self._cwd)
            if documents.written_at.get(difference.path, 0) >= window.opened:
                self._note_uncovered(
                    window.step, f"{name} was saved while a command ran, and is covered only from then on."
                )
                difference = difference._replace(before=saved.get(difference.path, difference.after))
            elif difference.is_moved and difference.after not in sources:
                snapshot.uncovered.append(name)  # Undo would delete the only copy.
                continue
            if difference.before != difference.after:
                differences.append(difference)
        for path, before, after, mode, _ in differences:
            journal.record(window.step, path, before, after, before, mode)
        if snapshot.uncovered:
            kinds = "links, very large files, and files moved in from where git does not look"
            self._note_uncovered(window.step, f"Not covered are {kinds}: {', '.join(snapshot.uncovered[:5])}.")
        if (snapshot.root / ".gitmodules").exists():
            self._note_uncovered(window.step, "What shell commands changed in submodules is not covered.")
        journal.remove_uncovered(window.step, _UNFINISHED)
        return differences

    def _note_uncovered(self, step: Step, reason: str) -> None:
        # On a full disk, a command may be just what is needed.
        with contextlib.suppress(Refusal):
            self._files.journal.add_uncovered(step, reason.encode(errors="replace").decode())
