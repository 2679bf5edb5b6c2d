"""Notes that tell pi, with the next prompt, what the user has rejected or undone.

They are kept in the journal until they are sent, so that pi hears of them after a restart too. There is one for each
step, so that taking a step back can withdraw its note.
"""

import asyncio
from collections.abc import Collection
from pathlib import Path

from bridge.base.naming import listed
from bridge.changes.credentials import with_credentials
from bridge.transcript.tools import DIFF
from bridge.workspace import uris
from bridge.workspace.diff import diff, unified
from bridge.workspace.files import Applied
from bridge.workspace.journal import Journal, Note
from bridge.workspace.text import is_binary, to_lines

_MOST_NAMES, _MOST_DIFFS = 20, 10
_MOST_CHARACTERS = 8000


class Notes:
    def __init__(self, journal: Journal) -> None:
        # Oldest first.
        self.unsent: list[Note] = []
        self._journal = journal

    async def load(self, session: str) -> None:
        self.unsent = await asyncio.to_thread(self._journal.notes, session)

    async def add(self, session: str, origin: str, text: str) -> None:
        note_id = await asyncio.to_thread(self._journal.add_note, session, text, origin)
        self.unsent.append(Note(note_id, origin, text))

    async def withdraw(self, session: str, origins: Collection[str]) -> bool:
        """Forget what pi was yet to be told of these runs and rejects. False if there was nothing."""
        return await self._remove(session, {note.id for note in self.unsent if note.origin in origins})

    async def replace(self, session: str, texts: dict[str, str]) -> None:
        """Have just these notes unsent, by origin. One that is unsent already stays as it is, with its details."""
        outdated = [note for note in self.unsent if note.text.partition("\n")[0] != texts.get(note.origin or "")]
        await self._remove(session, {note.id for note in outdated})
        known = {note.origin for note in self.unsent}
        for origin, text in texts.items():
            if origin not in known:
                await self.add(session, origin, text)

    async def remove_sent(self, session: str, upto: int) -> None:
        await self._remove(session, {note.id for note in self.unsent if note.id <= upto})

    def texts(self) -> dict[int, str]:
        """The unsent notes by number, short however many there are: first their details go, then the oldest."""
        texts = {note.id: note.text for note in self.unsent}
        if sum(map(len, texts.values())) <= _MOST_CHARACTERS:
            return texts
        newest: dict[int, str] = {}
        room = _MOST_CHARACTERS
        for number, text in reversed(texts.items()):
            headline = text.partition("\n")[0][:_MOST_CHARACTERS]
            if headline in newest.values():
                continue
            if (room := room - len(headline)) < 0:
                newest[number] = "The user took back more of your changes. Read a file again before you rely on it."
                break
            newest[number] = headline
        return dict(reversed(newest.items()))

    async def _remove(self, session: str, ids: set[int]) -> bool:
        if ids:
            self.unsent = [note for note in self.unsent if note.id not in ids]
            await asyncio.to_thread(self._journal.remove_notes, session, ids)
        return bool(ids)


def names_for_pi(names: list[str]) -> str:
    return listed(names, _MOST_NAMES, ", ")


def reject_headline(names: list[str]) -> str:
    return f"The user rejected your change to {names_for_pi(names)}."


class RejectNote:
    """Gathers the files that one reject changes. If they are few, pi is shown how, but never in credentials."""

    def __init__(self, cwd: Path) -> None:
        self._cwd = cwd
        self._names: list[str] = []
        self._diffs: list[str] = []
        self._unsaved: list[str] = []

    async def add(self, path: Path, applied: Applied) -> None:
        if applied.before == applied.after:
            return
        self._names.append(name := uris.display(path, self._cwd))
        is_text = all(data is not None and not is_binary(data) for data in applied)
        is_shown = is_text and len(self._names) <= _MOST_DIFFS
        if is_shown and not await asyncio.to_thread(with_credentials, [str(path)], self._cwd):
            self._diffs.append(f"This reversed it in {name}:\n{DIFF.head(await asyncio.to_thread(_unified, *applied))}")

    def add_unsaved(self, path: Path) -> None:
        self._unsaved.append(uris.display(path, self._cwd))

    @property
    def text(self) -> str | None:
        if not self._names:
            return None
        headline = reject_headline(self._names)
        if self._unsaved:
            headline += f" Until they save, commands still see it in {names_for_pi(self._unsaved)}."
        whole = "\n".join([headline, *self._diffs])
        return whole if len(self._names) <= _MOST_DIFFS and len(whole) <= _MOST_CHARACTERS else headline


def _unified(before: bytes | None, after: bytes | None) -> str:
    lines = to_lines(before)
    return unified(lines, diff(lines, to_lines(after)), context=1)
