"""pi's read, edit and write, on what the user sees."""

import asyncio
import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.base.errors import Refusal
from bridge.base.limits import FILE_BYTES
from bridge.pi import channel
from bridge.workspace import disk, uris
from bridge.workspace.diff import diff, unified
from bridge.workspace.journal import Step
from bridge.workspace.text import MergeConflict, is_binary, merge, to_lines, to_text

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

_MERGED = "The file had changed since you read it. Your change was merged with the user's."


class FileTools:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self._seen = chat.changes.seen
        self._edit_bases: dict[str, bytes] = {}

    async def note_attached(self, paths: list[Path]) -> None:
        for path in paths:
            with contextlib.suppress(Refusal):
                if self._seen.get(path) is None and (data := await self._chat.files.peek(path)) and not is_binary(data):
                    self._seen.remember(path, data)

    def call_ended(self, call_id: str) -> None:
        self._edit_bases.pop(call_id, None)

    def is_open(self, request: channel.IsOpen) -> bool:
        return self._chat.files.documents.at(uris.resolve(request.path, self._chat.cwd)) is not None

    async def read(self, request: channel.Read) -> str | None:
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
        self._seen.remember(path, data)
        return to_text(data) if files.documents.at(path) else None

    async def write(self, request: channel.Write, step: Step) -> str | None:
        chat, path = self._chat, uris.resolve(request.path, self._chat.cwd)
        wanted = request.text.encode()
        if len(wanted) > FILE_BYTES:
            raise disk.TooLarge(path)
        edit_base = self._edit_bases.pop(request.call_id, None)
        name, now = uris.display(path, chat.cwd), await chat.files.read(path)
        known = await self._known(path, now)
        base = known if edit_base is None else edit_base

        def plan(current: bytes | None) -> bytes:
            if current is None:
                if edit_base is not None:
                    raise Refusal(f"{name} was deleted since you read it.")
                return wanted
            try:
                merged = merge(base, wanted, current)
                if merged == current and to_lines(current) != to_lines(wanted) == to_lines(base):
                    raise MergeConflict("lines that you left as they were")
            except MergeConflict as clash:
                cause = f"{name} has changes that you have not read, at {clash}. Nothing was written"
                raise Refusal(f"{cause}. Read the file again, and keep those changes.") from None
            return merged

        await chat.approvals.approve_write(request.call_id, path, lambda: _preview(now, plan(now)))
        landed = await chat.changes.apply(path, plan, step)
        self._seen.remember(path, wanted if edit_base is None else known or b"")
        if edit_base is not None:
            await self._seen.apply_change(path, edit_base, wanted)
        if landed.before == base or await asyncio.to_thread(lambda: to_lines(landed.after) == to_lines(wanted)):
            return None
        return _MERGED

    async def _known(self, path: Path, now: bytes | None) -> bytes | None:
        """For a file that the model never read, the saved text: what is unsaved is the user's."""
        if now is None or not now.strip():
            return now
        if (seen := self._seen.get(path)) is not None:
            return seen
        return await self._chat.files.last_saved(path) if self._chat.files.documents.at(path) else now


def _preview(before: bytes | None, after: bytes) -> str:
    lines = to_lines(before)
    return unified(lines, diff(lines, to_lines(after)))
