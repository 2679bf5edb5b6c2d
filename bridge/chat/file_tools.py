"""pi's read, edit and write, on what the user sees."""

import asyncio
import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.base.errors import Refusal
from bridge.base.limits import FILE_BYTES, MIB
from bridge.pi import channel
from bridge.workspace import disk, uris
from bridge.workspace.diff import diff, unified
from bridge.workspace.journal import Author
from bridge.workspace.text import Clash, is_binary, merge, to_lines, to_text

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

_SEEN_BYTES = 64 * MIB
_MERGED = "The file had changed since you read it. Your change was merged with the user's."


class FileTools:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        # Each file as the model knows it, which is the base for merging a `write`. Oldest first.
        self._seen: dict[Path, bytes] = {}
        self._edit_bases: dict[str, bytes] = {}

    def forget(self, path: Path) -> None:
        self._seen.pop(path, None)

    def call_ended(self, call_id: str) -> None:
        self._edit_bases.pop(call_id, None)

    def is_open(self, request: channel.Stat) -> bool:
        return self._chat.files.documents.at(uris.resolve(request.path, self._chat.cwd)) is not None

    async def read(self, request: channel.Read) -> str | None:
        """None tells pi to read the disk itself."""
        files, path = self._chat.files, uris.resolve(request.path, self._chat.cwd)
        try:
            data = await files.read(path)
        except Refusal:
            if request.for_edit or files.documents.at(path):
                raise
            return None
        if data is None:
            return None
        if request.for_edit:
            self._edit_bases[request.call_id] = data
            return to_text(data)
        if is_binary(data):
            return None
        self._remember(path, data)
        return to_text(data) if files.documents.at(path) else None

    async def write(self, request: channel.Write, author: Author) -> str | None:
        """A note for the model, if there is one."""
        chat, path = self._chat, uris.resolve(request.path, self._chat.cwd)
        wanted = request.text.encode()
        if len(wanted) > FILE_BYTES:
            raise disk.TooLarge(path)
        edit_base = self._edit_bases.pop(request.call_id, None)
        base = edit_base if edit_base is not None else await self._base_for_write(path)
        name = uris.display(path, chat.cwd)

        def plan(now: bytes | None) -> bytes:
            if now is None and edit_base is not None:
                raise Refusal(f"{name} was deleted since you read it.")
            try:
                return wanted if now is None else merge(base, wanted, now)
            except Clash as clash:
                cause = f"{name} has changes that you have not read, at {clash}, where yours would go"
                raise Refusal(f"{cause}. Nothing was written. Read the file again, and keep those changes.") from None

        now = await chat.files.peek(path)
        await chat.approvals.approve_write(request.call_id, path, lambda: _preview(now, plan(now)))
        landed = await chat.files.change(path, plan, author)
        chat.review.note_change(path)
        known = await asyncio.to_thread(_as_known, self._seen.get(path), edit_base, wanted)
        self._remember(path, known)
        was_merged = landed.before != base and await asyncio.to_thread(
            lambda: to_lines(landed.after) != to_lines(wanted)
        )
        return _MERGED if was_merged else None

    async def _base_for_write(self, path: Path) -> bytes | None:
        """For a file that the model never read, the saved text: what is unsaved is the user's."""
        now = await self._chat.files.read(path)
        if path in self._seen and now is not None:
            return self._seen[path]
        document = self._chat.files.documents.at(path)
        if not document or now is None or not now.strip():
            return now
        return document.saved.data

    def _remember(self, path: Path, data: bytes) -> None:
        self._seen.pop(path, None)
        self._seen[path] = data
        while sum(map(len, self._seen.values())) > _SEEN_BYTES:
            del self._seen[next(iter(self._seen))]


def _as_known(seen: bytes | None, edit_base: bytes | None, wanted: bytes) -> bytes:
    """An edit shows the model nothing of what the user has typed since it last read the file."""
    if seen is not None and edit_base is not None and seen != edit_base:
        with contextlib.suppress(Refusal):
            return merge(edit_base, wanted, seen)
        return seen
    return wanted


def _preview(before: bytes | None, after: bytes) -> str:
    lines = to_lines(before)
    return unified(lines, diff(lines, to_lines(after)))
