"""Going through the unreviewed hunks of all chats, by path and line."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from attrs import frozen

from bridge.changes.changed_files import ChangedFile, Hunk
from bridge.chat.chat import Chat
from bridge.workspace import uris

Direction = Literal["next", "previous"]


@frozen
class HunkPlace:
    chat: str
    uri: str
    hunk: str
    line: int


class _Listed(NamedTuple):
    chat: Chat
    file: ChangedFile
    hunk: Hunk
    path: Path

    @property
    def place(self) -> HunkPlace:
        return HunkPlace(self.chat.id, self.file.uri, self.hunk.id, self.hunk.start)


async def hunk_at(chats: Iterable[Chat], path: Path, line: int, last_line: int | None) -> HunkPlace | None:
    """Of several, that of the chat which was used last. Lines that were removed at the end belong to `last_line`."""
    here = [one for one in reversed(await _listed(chats, path)) if one.path == path]
    found = [one for one in here if one.hunk.start <= line < max(one.hunk.end, one.hunk.start + 1)]
    found += [one for one in here if line == last_line and one.hunk.start > line]
    return found[0].place if found else None


async def hunk_beside(
    chats: Iterable[Chat], path: Path | None, line: int, direction: Direction, last_line: int | None
) -> HunkPlace | None:
    """It goes round at the ends. A file that was deleted has no place to go to."""
    listed = [one for one in await _listed(chats, path) if one.file.status != "deleted"]
    listed.sort(key=lambda one: (one.path, one.hunk.start), reverse=direction == "previous")

    def is_beyond(one: _Listed) -> bool:
        start = one.hunk.start if last_line is None or one.path != path else min(one.hunk.start, last_line)
        there, here = (one.path, start), (path or one.path, line)
        return there > here if direction == "next" else there < here

    found = next(filter(is_beyond, listed), None) if path else None
    return (found or listed[0]).place if listed else None


async def _listed(chats: Iterable[Chat], present: Path | None) -> list[_Listed]:
    """`present` is the file whose lines have to be up to date."""
    listed = []
    for chat in chats:
        if present:
            await chat.current_changes_in(present)
        for file in chat.changes():
            path = uris.to_path(file.uri)
            listed += [_Listed(chat, file, hunk, path) for hunk in file.hunks if path]
    return listed
