"""What pi changed in a chat and the user has not yet kept or rejected, derived from the journal."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from attrs import frozen

from bridge.base.errors import Refusal
from bridge.changes import replay
from bridge.changes.pending import Pending
from bridge.changes.replay import FileReview
from bridge.chat.state import ReviewTotals
from bridge.workspace import uris
from bridge.workspace.diff import Edit, apply
from bridge.workspace.text import is_binary, to_lines

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

_TYPING_PAUSE_SECONDS = 0.05
_SHOWN_REMOVED_LINES = 200


@frozen
class Hunk:
    id: str
    """It stays the same while the user types."""
    start: int
    """pi's lines are those from `start` up to `end`, from zero."""
    end: int
    removed: list[str]
    """The lines that they replaced; at most 200."""
    removed_count: int
    edited: bool
    """The user has typed in it, so it is rejected only on its own."""


@frozen
class ChangedFile:
    uri: str
    path: str
    """For display."""
    base_uri: str
    """The file without the unreviewed changes, for `workspace/textDocumentContent`."""
    status: Literal["modified", "created", "deleted"]
    added: int
    removed: int
    hunks: list[Hunk]
    """Empty for a binary file."""
    version: int | None = None
    """The version of the open document that `hunks` is for."""


class Review:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self._journal = chat.files.journal
        self.files: dict[Path, ChangedFile] = {}
        self.totals = ReviewTotals()
        self.undo: Literal["undo", "redo"] | None = None
        # What pi has yet to be told.
        self.notes: dict[int, str] = {}
        self.lock = asyncio.Lock()
        # Every file that pi has changed, with its number in the URI of its base.
        self._numbers: dict[Path, int] = {}
        self._stale: set[Path] = set()
        self._needs_load = False
        self._refresh: asyncio.Task[None] | None = None

    @property
    def listed(self) -> list[ChangedFile]:
        return sorted(self.files.values(), key=lambda file: file.path)

    def load(self) -> None:
        """The chat is on another session."""
        self._needs_load, self.notes = True, {}
        self._schedule(0)

    async def inherit(self, session: str) -> None:
        async with self.lock:
            await asyncio.to_thread(self._journal.move, session, self._chat.session.id)
        self.load()

    def note_change(self, path: Path) -> None:
        """The journal has something new for this file."""
        self._numbers.setdefault(path, len(self._numbers))
        self._stale.add(path)
        self._schedule(0)

    def note_typing(self, path: Path) -> None:
        if path in self._numbers:
            self._stale.add(path)
            self._schedule(_TYPING_PAUSE_SECONDS)

    def recheck(self) -> None:
        """Other programs may have changed the closed files."""
        self._stale |= self._numbers.keys()
        self._schedule(0)

    async def refreshed(self) -> None:
        async with self.lock:
            await self._recompute()

    async def base_text(self, number: int) -> str:
        path = next((path for path, known in self._numbers.items() if known == number), None)
        if path is None:
            raise Refusal("pi has not changed that file in this chat.")
        async with self.lock:
            pending = (await self._accounts([path]))[path].pending
        now = await self._chat.files.peek(path)
        return await asyncio.to_thread(lambda: "".join(apply(to_lines(now), list(pending.hunks(now).values()))))

    @contextlib.asynccontextmanager
    async def deciding(self, path: Path | None, hunk: str | None) -> AsyncIterator[dict[Path, FileReview]]:
        """The files that a verdict is about. The editor hears of them again when it has been carried out."""
        async with self.lock:
            self._stale |= {path} & self._numbers.keys() if path else self._numbers.keys()
            await self._recompute()
            if path and path not in self.files:
                raise Refusal(f"{uris.display(path, self._chat.cwd)} has no changes to review.")
            if hunk and not (path and any(known.id == hunk for known in self.files[path].hunks)):
                raise Refusal("That change is no longer there.")
            accounts = await self._accounts([path] if path else list(self.files))
            try:
                yield accounts
            finally:
                self._stale |= accounts.keys()
                await self._recompute()

    async def tell_pi(self, text: str) -> None:
        self.notes[await asyncio.to_thread(self._journal.add_note, self._chat.session.id, text)] = text

    def forget_notes(self, upto: int) -> None:
        self.notes = {number: text for number, text in self.notes.items() if number > upto}
        self._chat.tasks.spawn(asyncio.to_thread(self._journal.remove_notes, self._chat.session.id, upto))

    def _schedule(self, delay: float) -> None:
        if not self._refresh or self._refresh.done():
            self._refresh = self._chat.tasks.spawn(self._keep_fresh(delay))

    async def _keep_fresh(self, delay: float) -> None:
        while self._stale or self._needs_load:
            await asyncio.sleep(delay)
            await self.refreshed()
            delay = _TYPING_PAUSE_SECONDS

    async def _accounts(self, paths: list[Path]) -> dict[Path, FileReview]:
        return await asyncio.to_thread(replay.reviews, self._journal, self._chat.session.id, paths)

    async def _recompute(self) -> None:
        chat = self._chat
        if not (self._stale or self._needs_load):
            return
        needs_load, self._needs_load = self._needs_load, False
        stale, self._stale = self._stale, set()
        if needs_load:
            self.notes = await asyncio.to_thread(self._journal.notes, chat.session.id)
            if self.notes:  # The stored transcript shows those changes as made.
                told = "\n".join(note.partition("\n")[0] for note in self.notes.values())
                chat.fold.notice("pi will be told this with your next prompt", told)
            for change in await asyncio.to_thread(self._journal.changes, chat.session.id):
                self._numbers.setdefault(change.path, len(self._numbers))
            stale |= self._numbers.keys()
        last = await asyncio.to_thread(self._journal.last_undoable, chat.session.id)
        self.undo = None if last is None else "redo" if last.kind == "undo" else "undo"
        changed, settled = [], []
        for path, account in (await self._accounts(list(stale)) if stale else {}).items():
            file, known = await self._describe(path, account.pending), self.files.get(path)
            if known and (not file or file.uri != known.uri):
                settled.append(self.files.pop(path).uri)
            if file and file != known:
                self.files[path] = file
                changed.append(file)
        files = self.files.values()
        self.totals = ReviewTotals(len(files), sum(f.added for f in files), sum(f.removed for f in files))
        chat.feed.touch()
        if changed or settled:
            chat.editor.review_changed(chat, changed, settled)

    async def _describe(self, path: Path, pending: Pending) -> ChangedFile | None:
        if pending.base == pending.last:
            return None
        documents = self._chat.files.documents
        document = documents.at(path)
        version = document.version if document else None
        now = None
        with contextlib.suppress(Refusal):
            now = await self._chat.files.peek(path)
        edits = await asyncio.to_thread(pending.hunks, now)
        if not edits and not (any(map(is_binary, pending)) and now == pending.last):
            return None
        return ChangedFile(
            documents.uri_of(path),
            uris.display(path, self._chat.cwd),
            self._chat.panel.links.document_uri("base", self._numbers[path], path.name),
            "created" if pending.base is None else "deleted" if pending.last is None and not now else "modified",
            sum(edit.end - edit.start for edit in edits.values()),
            sum(len(edit.lines) for edit in edits.values()),
            [_hunk(key, edit) for key, edit in edits.items()],
            version,
        )


def _hunk(key: str, edit: Edit) -> Hunk:
    removed = [line.rstrip("\n") for line in edit.lines[:_SHOWN_REMOVED_LINES]]
    return Hunk(key, edit.start, edit.end, removed, len(edit.lines), edit.is_conflict)
