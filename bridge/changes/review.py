"""The list of what pi changed in a session and the user has not yet kept or rejected.

It is derived from the journal and the files' present text. A file is marked stale when either changes, and stale files
are worked out again in the background.
"""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.spelling import has_other_spellings
from bridge.changes import replay
from bridge.changes.changed_files import ChangedFile, FileDiff, Place, ReviewTotals, describe
from bridge.changes.following import Following, new_spellings
from bridge.changes.replay import FileReview
from bridge.panel.panel import Panel
from bridge.workspace import disk, restoring, uris
from bridge.workspace.diff import Edit, apply
from bridge.workspace.files import Files
from bridge.workspace.text import readable, to_lines

_TYPING_PAUSE_SECONDS = 0.05
_POLL_SECONDS = 2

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
        self._unused_numbers = itertools.count()
        self._stale: set[Path] = set()
        # The files whose review the journal has lost, of which the user has been told.
        self._damaged: set[Path] = set()
        # The old path of each listed file that a command moved. It is not listed itself.
        self._sources: dict[Path, Path] = {}
        # The files of which a hunk has gone in the editor, since `taken_back_in_editor` was last called.
        self._taken_back: set[Path] = set()
        self._following = Following(files.journal, self.session, cwd)
        # While pi's commands run, a file that goes missing or a commit is no doing of the user's.
        self._is_command_running = self._has_command_ended = False
        self._unfollowed: set[Path] = set()
        self._last_update = 0.0
        self._refreshing: asyncio.Task[None] | None = None
        self._polling: asyncio.Task[None] | None = None

    @property
    def listed(self) -> list[ChangedFile]:
        return sorted(self.changed_files.values(), key=lambda file: file.path)

    def touched(self) -> list[Path]:
        """Every file that pi has changed in this session, the latest first."""
        return list(reversed(self._numbers))

    def may_list(self, path: Path) -> bool:
        """Whether a file is listed, or has a change that the list does not show yet."""
        return path in self.changed_files or path in self._stale

    def switch_to(self, session: str) -> None:
        self.session, self._following = session, Following(self._files.journal, session, self._cwd)

    async def load(self) -> None:
        """Read the session's changes from the journal. The caller holds the lock."""
        for change in await asyncio.to_thread(self._files.journal.changes, self.session):
            self._number(change.path)
        self.recheck()

    def note_change(self, path: Path) -> None:
        """The journal has something new for this file."""
        self._number(path)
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

    async def notice_other_programs(self) -> None:
        """Like `refresh`, after looking for files that were changed, renamed or committed without a word to us."""
        if self._numbers and not self._is_command_running:
            following, paths = self._following, list(self._numbers)
            self._stale |= await asyncio.to_thread(following.changed_on_disk, paths)
            if await asyncio.to_thread(following.may_have_committed):
                self._stale.add(paths[0])  # Any update looks at HEAD.
        await self.refresh()

    def command_started(self) -> None:
        self._is_command_running = True

    def commands_ended(self) -> None:
        """All that the commands changed is in the journal."""
        if self._is_command_running:
            self._is_command_running, self._has_command_ended = False, True
            self._stale |= self._unfollowed or set(list(self._numbers)[:1])
            self._schedule(0)

    @contextlib.asynccontextmanager
    async def taken_back_in_editor(self) -> AsyncIterator[dict[Path, FileReview]]:
        """Give the files in which the user may have taken hunks back, and hold the lock meanwhile."""
        async with self.lock:
            paths, self._taken_back = list(self._taken_back), set()
            yield await self._reviews(paths) if paths else {}

    async def base_text(self, number: int) -> str:
        """The present text of a file without its unreviewed changes, for a diff view."""
        path = next((path for path, known in self._numbers.items() if known == number), None)
        if path is None:
            raise Refusal("pi has not changed that file in this chat.")
        text, hunks = await self._text_and_hunks(path)
        return await asyncio.to_thread(lambda: readable("".join(apply(to_lines(text), list(hunks.values())))))

    async def diff_of(self, file: ChangedFile) -> FileDiff:
        path = uris.to_path(file.uri)
        if not path or not file.hunks:
            return FileDiff(file, [])
        text, hunks = await self._text_and_hunks(path)
        return await asyncio.to_thread(lambda: FileDiff.of(file, to_lines(text), hunks))

    async def _text_and_hunks(self, path: Path) -> tuple[bytes | None, dict[str, Edit]]:
        async with self.lock:
            pending = (await self._reviews([path]))[path].pending
        now, text = await self._files.peek(path), await self._files.peek_text(path)
        return text, await asyncio.to_thread(pending.hunks, now, self._files.codec(path))

    @contextlib.asynccontextmanager
    async def deciding(self, path: Path | None, hunk: str | None) -> AsyncIterator[dict[Path, FileReview]]:
        """Give the files that a keep or a reject is about, and update the list when it has been carried out."""
        async with self.lock:
            self._stale |= {path} if path in self._numbers and path else self._numbers.keys()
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

    def _number(self, path: Path) -> None:
        if path not in self._numbers:
            self._numbers[path] = next(self._unused_numbers)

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

    async def _poll(self) -> None:
        while self.changed_files:
            await asyncio.sleep(_POLL_SECONDS)
            await self.notice_other_programs()

    async def _update_stale(self) -> None:
        if not self._stale:
            return
        previous_update, self._last_update = self._last_update, time.monotonic()
        stale, self._stale = self._stale, set()
        changed, gone = [], []
        stale |= await self._follow(stale)
        respelled = await self._respell(stale)
        reviews = await self._with_moves((stale - respelled.keys()) | set(respelled.values()))
        for path, review in (dict.fromkeys(respelled) | reviews).items():
            known = self.changed_files.get(path)
            file = await self._describe(path, review) if review else None
            if known and review and await self._is_taken_back(path, known, file, review, previous_update):
                self._taken_back.add(path)
            if known and (not file or file.uri != known.uri):
                gone.append(self.changed_files.pop(path).uri)
            if file and file != known:
                self.changed_files[path] = file
                changed.append(file)
        self.totals = ReviewTotals.of(self.changed_files.values())
        self._panel.changed()
        if changed or gone:
            still_listed = {file.uri for file in changed}  # A buffer keeps its URI when its file is respelled.
            self._listener(changed, [uri for uri in gone if uri not in still_listed])
        if self.changed_files and (not self._polling or self._polling.done()):
            self._polling = self._panel.tasks.spawn(self._poll())

    async def _follow(self, stale: set[Path]) -> set[Path]:
        """The further files that renames and commits have made stale."""
        self._unfollowed |= stale
        if self._is_command_running:
            return set()
        paths, self._unfollowed = self._unfollowed, set()
        after_command, self._has_command_ended = self._has_command_ended, False
        unsaved = {one.path for one in self._files.documents if one.path and self._files.has_unsaved_edits(one.path)}
        changed = await asyncio.to_thread(self._following.follow, paths, unsaved, after_command=after_command)
        for path in changed:
            self._number(path)
        return changed

    async def _respell(self, stale: set[Path]) -> dict[Path, Path]:
        """List a file under one spelling of its path, the present one. Returns that for each of the others."""
        if not any(map(has_other_spellings, stale)):
            return {}
        respelled = await asyncio.to_thread(new_spellings, stale, list(self._numbers))
        for old, new in respelled.items():
            self._number(old)
            self._numbers.setdefault(new, self._numbers.pop(old))
        return respelled

    async def _with_moves(self, stale: set[Path]) -> dict[Path, FileReview | None]:
        """The reviews of these files and of the other ends of their moves. A move's old path has None."""
        stale |= {end for ends in self._sources.items() if stale.intersection(ends) for end in ends}
        reviews = await self._reviews(list(stale))
        self._sources = {target: source for target, source in self._sources.items() if target not in stale}
        self._sources |= {path: review.move.source for path, review in reviews.items() if review.move}
        return {**reviews, **dict.fromkeys(self._sources.values())}

    async def _is_taken_back(
        self, path: Path, known: ChangedFile, file: ChangedFile | None, review: FileReview, since: float
    ) -> bool:
        """Whether a hunk has gone from a buffer by the user's hand, and not because its file changed on disk."""
        left = len(file.hunks) if file else 0
        if known.version is None or left >= len(known.hunks) or review.pending.base == review.pending.last:
            return False
        if uris.is_untitled(path) or self._files.documents.written_at.get(path, 0) > since:
            return True
        with contextlib.suppress(Refusal):
            on_disk = await asyncio.to_thread(lambda: review.pending.hunks(disk.read(path).data))
            return len(on_disk) > left or self._files.has_unsaved_edits(path)
        return False

    async def _describe(self, path: Path, review: FileReview) -> ChangedFile | None:
        if review.pending.base == review.pending.last and not review.move:
            return None
        document = self._files.documents.at(path)
        version = document.version if document else None
        now = None
        # A link in the place of its folder makes a deleted file seem to be there.
        if review.pending.last is not None or not await asyncio.to_thread(restoring.is_behind_link, path):
            with contextlib.suppress(Refusal):
                now = await self._files.peek(path)
        base_uri = self._panel.links.base_uri(self._numbers[path], path)
        place = Place(self._files.documents.uri_of(path), uris.display(path, self._cwd), base_uri, version)
        return await asyncio.to_thread(describe, place, review, now, self._cwd, self._files.codec(path))
