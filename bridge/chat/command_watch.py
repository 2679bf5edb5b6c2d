"""Journaling what shell commands and unknown tools change, and getting it into open buffers."""

import asyncio
import contextlib
import itertools
import time
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bridge.base.errors import Refusal
from bridge.workspace import uris
from bridge.workspace.git import work_tree
from bridge.workspace.journal import Author
from bridge.workspace.snapshots import Difference, Snapshot

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

_MOST_FILES = 2000
_UNFINISHED = "A command was still running when the server ended, so its changes are not covered."


class _Window(NamedTuple):
    """From the first of some overlapping commands to the end of the last."""

    author: Author
    opened: float
    snapshot: Snapshot | None


class CommandWatch:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self._running: set[str] = set()
        self._window: _Window | None = None
        self._root: Path | None = None
        self._latest: Snapshot | None = None
        self._lock = asyncio.Lock()

    async def before(self, call_id: str, author: Author) -> None:
        async with self._lock:
            self._running.add(call_id)
            if self._window is None:
                self._window = _Window(author, time.monotonic(), None)
                self._window = self._window._replace(snapshot=await asyncio.to_thread(self._take, author))

    def has(self, call_id: str) -> bool:
        return call_id in self._running

    async def after(self, call_id: str | None) -> None:
        """None stands for all calls: the run is over."""
        async with self._lock:
            self._running -= {call_id} if call_id else self._running
            if call_id is None:
                self._latest = None
            if self._running or not (window := self._window):
                return
            self._window = None
            changed = await asyncio.to_thread(self._record, window, window.snapshot) if window.snapshot else []
            await self._chat.files.catch_up()
            for path, before, after, *_ in changed:
                await self._chat.tools.files.note_known_change(path, before, after)
                self._chat.review.note_change(path)

    def _take(self, author: Author) -> Snapshot | None:
        try:
            self._root = self._root or work_tree(self._chat.cwd)
            self._latest = Snapshot(self._root, self._latest)
        except Refusal as error:
            self._latest = None
            self._gap(author, f"What shell commands changed is not covered: {str(error).partition(' (')[0]}.")
        else:
            self._gap(author, _UNFINISHED)
        return self._latest

    def _record(self, window: _Window, snapshot: Snapshot) -> list[Difference]:
        journal, documents = self._chat.files.journal, self._chat.files.documents
        found = list(itertools.islice(snapshot.differences(), _MOST_FILES + 1))
        if len(found) > _MOST_FILES:
            self._gap(window.author, f"A command changed more than {_MOST_FILES} files, which is not covered.")
            found = []
        sources = {difference.before for difference in found}
        differences = []
        for difference in found:
            name = uris.display(difference.path, self._chat.cwd)
            if documents.written_at.get(difference.path, 0) >= window.opened:
                self._gap(window.author, f"{name} was saved while a command ran, and is covered only from then on.")
                document = documents.at(difference.path)
                difference = difference._replace(before=document.saved.data if document else difference.after)
            elif difference.is_moved and difference.after not in sources:
                snapshot.uncovered.append(name)  # Undo would delete the only copy.
                continue
            if difference.before != difference.after:
                differences.append(difference)
        for path, before, after, mode, _ in differences:
            journal.record(window.author, path, before, after, before, mode)
        if snapshot.uncovered:
            kinds = "links, very large files, and files moved in from where git does not look"
            self._gap(window.author, f"Not covered are {kinds}: {', '.join(snapshot.uncovered[:5])}.")
        if (snapshot.root / ".gitmodules").exists():
            self._gap(window.author, "What shell commands changed in submodules is not covered.")
        journal.remove_gap(window.author, _UNFINISHED)
        return differences

    def _gap(self, author: Author, reason: str) -> None:
        # On a full disk, a command may be just what is needed.
        with contextlib.suppress(Refusal):
            self._chat.files.journal.add_gap(author, reason.encode(errors="replace").decode())
