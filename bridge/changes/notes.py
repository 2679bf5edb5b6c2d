"""Notes that tell pi, with the next prompt, what the user has rejected or undone.

They are kept in the journal until they are sent, so that pi hears of them after a restart too.
"""

import asyncio

from bridge.workspace.journal import Journal


class Notes:
    def __init__(self, journal: Journal) -> None:
        # By their number in the journal, oldest first.
        self.unsent: dict[int, str] = {}
        self._journal = journal

    async def load(self, session: str) -> None:
        self.unsent = await asyncio.to_thread(self._journal.notes, session)

    async def add(self, session: str, text: str) -> None:
        self.unsent[await asyncio.to_thread(self._journal.add_note, session, text)] = text

    async def remove(self, session: str, upto: int) -> None:
        """Forget the notes up to that number, which pi has been sent."""
        self.unsent = {number: text for number, text in self.unsent.items() if number > upto}
        await asyncio.to_thread(self._journal.remove_notes, session, upto)
