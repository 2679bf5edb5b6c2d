"""The list of what pi changed in a session and the user has not yet kept or rejected.

It is derived from the journal and the files' present text. A file is marked stale when either changes, and stale files
are worked out again in the background.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.naming import shortened
from bridge.changes import replay
from bridge.changes.changed_files import ChangedFile, Hunk, ReviewTotals
from bridge.changes.replay import FileReview
from bridge.panel.panel import Panel
from bridge.workspace import uris
from bridge.workspace.diff import apply
from bridge.workspace.files import Files
from bridge.workspace.text import is_binary, to_lines

_TYPING_PAUSE_SECONDS = 0.05
_COMMAND_LENGTH = 40

# Is given the files whose changes are new or have moved, and the URIs of those that have none left.
ReviewListener = Callable[[list[ChangedFile], list[str]], None]


class Review:
    def __init__(self, files: Files, cwd: Path, panel: Panel, listener: ReviewListener) -> None:
        self.session = ""
        self.changed_files: dict[Path, ChangedFile] = {}
        self.totals = ReviewTotals()
        # Held while the list is worked out, and while a decision or an undo changes what it is derived from.
        self.lock = asyncio.Lock()
        self._files = files
        self._cwd = cwd
        self._panel = panel
        self._listener = listener
        # Every file that pi has changed, with its number in the URI of its base.
        self._numbers: dict[Path, int] = {}
        self._stale: set[Path] = set()
        # The files whose review the journal has lost, of which the user has been told.
        self._damaged: set[Path] = set()
        self._refreshing: asyncio.Task[None] | None = None

    @property
    def listed(self) -> list[ChangedFile]:
        return sorted(self.changed_files.values(), key=lambda file: file.path)

    async def load(self) -> None:
        """Read the session's changes from the journal. The caller holds the lock."""
        for change in await asyncio.to_thread(self._files.journal.changes, self.session):
            self._numbers.setdefault(change.path, len(self._numbers))
        self.recheck()

    def note_change(self, path: Path) -> None:
        """The journal has something new for this file."""
        self._numbers.setdefault(path, len(self._numbers))
        self._stale.add(path)
        self._schedule(0)

    def note_typing(self, path: Path) -> None:
        """The file's text has changed, so its hunks may have moved."""
        if path in self._numbers:
            self._stale.add(path)
            self._schedule(_TYPING_PAUSE_SECONDS)

    def recheck(self) -> None:
        """Work out every file again, since other programs may have changed the closed ones."""
        self._stale |= self._numbers.keys()
        self._schedule(0)

    async def refresh(self) -> None:
        """Bring the list up to date now."""
        async with self.lock:
            await self._update_stale()

    async def base_text(self, number: int) -> str:
        """The present text of a file without its unreviewed changes, for a diff view."""
        path = next((path for path, known in self._numbers.items() if known == number), None)
        if path is None:
            raise Refusal("pi has not changed that file in this chat.")
        async with self.lock:
            pending = (await self._reviews([path]))[path].pending
        now = await self._files.peek(path)
        return await asyncio.to_thread(lambda: "".join(apply(to_lines(now), list(pending.hunks(now).values()))))

    @contextlib.asynccontextmanager
    async def deciding(self, path: Path | None, hunk: str | None) -> AsyncIterator[dict[Path, FileReview]]:
        """Give the files that a keep or a reject is about, and update the list when it has been carried out."""
        async with self.lock:
            self._stale |= {path} & self._numbers.keys() if path else self._numbers.keys()
            await self._update_stale()
            if path and path not in self.changed_files:
                raise Refusal(f"{uris.display(path, self._cwd)} has no changes to review.")
            if hunk and not (path and any(known.id == hunk for known in self.changed_files[path].hunks)):
                raise Refusal("That change is no longer there.")
            reviews = await self._reviews([path] if path else list(self.changed_files))
            try:
                yield reviews
            finally:
                self._stale |= reviews.keys()
                await self._update_stale()

    def _schedule(self, delay: float) -> None:
        if self._stale and (not self._refreshing or self._refreshing.done()):
            self._refreshing = self._panel.tasks.spawn(self._keep_fresh(delay))

    async def _keep_fresh(self, delay: float) -> None:
        while self._stale:
            await asyncio.sleep(delay)
            await self.refresh()
            delay = _TYPING_PAUSE_SECONDS

    async def _reviews(self, paths: list[Path]) -> dict[Path, FileReview]:
        reviews, errors = await asyncio.to_thread(replay.reviews, self._files.journal, self.session, paths)
        for path in errors.keys() - self._damaged:
            self._damaged.add(path)
            self._panel.report(errors[path], f"The changes to {uris.display(path, self._cwd)} cannot be reviewed")
        return reviews

    async def _update_stale(self) -> None:
        if not self._stale:
            return
        stale, self._stale = self._stale, set()
        changed, gone = [], []
        for path, review in (await self._reviews(list(stale))).items():
            file, known = await self._describe(path, review), self.changed_files.get(path)
            if known and (not file or file.uri != known.uri):
                gone.append(self.changed_files.pop(path).uri)
            if file and file != known:
                self.changed_files[path] = file
                changed.append(file)
        self.totals = ReviewTotals.of(self.changed_files.values())
        self._panel.changed()
        if changed or gone:
            self._listener(changed, gone)

    async def _describe(self, path: Path, review: FileReview) -> ChangedFile | None:
        pending = review.pending
        if pending.base == pending.last:
            return None
        document = self._files.documents.at(path)
        version = document.version if document else None
        now = None
        with contextlib.suppress(Refusal):
            now = await self._files.peek(path)
        reversals = await asyncio.to_thread(pending.hunks, now)
        if not reversals and not (any(map(is_binary, pending)) and now == pending.last):
            return None
        return ChangedFile(
            self._files.documents.uri_of(path),
            uris.display(path, self._cwd),
            self._panel.links.document_uri("base", self._numbers[path], path.name),
            "created" if pending.base is None else "deleted" if pending.last is None and not now else "modified",
            sum(edit.end - edit.start for edit in reversals.values()),
            sum(len(edit.lines) for edit in reversals.values()),
            [Hunk.of(hunk_id, edit) for hunk_id, edit in reversals.items()],
            version,
            _cause(review.command),
        )


def _cause(command: str | None) -> str | None:
    """Nothing tells who wrote a file during a command, so it is not put down to pi."""
    return f"changed while `{shortened(command, _COMMAND_LENGTH)}` ran" if command else None
