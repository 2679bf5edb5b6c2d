"""Notes that tell pi, with the next prompt, what the user has rejected or undone.

They are kept in the journal until they are sent, so that pi hears of them after a restart too. There is one for each
step, so that taking a step back can withdraw its note.
"""

import asyncio
from collections.abc import Collection

from bridge.base.naming import listed
from bridge.changes.steps import Stacks
from bridge.workspace.journal import Journal, Note

_MOST_NAMES = 20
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

    async def withdraw_since(self, session: str, time: int) -> None:
        """Forget the notes of the steps since a time, unless one is a reject that still takes back older changes."""
        if self.unsent:
            await self.withdraw(session, await asyncio.to_thread(self._origins_since, session, time))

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

    def _origins_since(self, session: str, time: int) -> set[str]:
        stacks, changes = Stacks(self._journal.steps(session)), self._journal.changes(session)
        older = {change.path for change in changes if change.kind == "run" and change.time < time}
        rejects = {change.step for change in changes if change.kind == "reject" and change.path in older}
        later = {origin for origin, stored in (stacks.done | stacks.undone).items() if stored.time >= time}
        return later - (rejects & stacks.done.keys())

    async def _remove(self, session: str, ids: set[int]) -> bool:
        if ids:
            self.unsent = [note for note in self.unsent if note.id not in ids]
            await asyncio.to_thread(self._journal.remove_notes, session, ids)
        return bool(ids)


def names_for_pi(names: list[str]) -> str:
    return listed(names, _MOST_NAMES, ", ")


def with_details(headline: str, details: list[str]) -> str:
    """The details are left out if they would not fit."""
    text = "\n".join([headline, *details])
    return text if len(text) <= _MOST_CHARACTERS else headline
