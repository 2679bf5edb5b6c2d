"""The stored part of a transcript, folded a page at a time as the user goes back."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple

from bridge.base.errors import BadInput
from bridge.base.tasks import Tasks
from bridge.panel.asides import Asides, Placed
from bridge.pi.messages import Entry, Role
from bridge.transcript.blocks import Block
from bridge.transcript.fold import Fold, Surroundings
from bridge.transcript.transcript import Transcript

_PAGE_BLOCKS = 60
_PAGE_CHARACTERS = 200_000
_CHARACTERS_PER_BLOCK = 2000
# In entries. A longer one is shown as several.
_LONGEST_STRETCH = 1000
# How much of a page a block takes that is folded away.
_SHARE_OF_FOLDED = 0.125

# Gives a session's entries, newest first.
Source = Callable[[], Awaitable[Iterator[Entry]]]


class Page(NamedTuple):
    blocks: list[Block]
    has_older: bool


class History:
    def __init__(self, transcript: Transcript, surroundings: Surroundings, asides: Asides) -> None:
        # How often the transcript was replaced. Patches for one do not apply to the next.
        self.restarts = 0
        self._transcript = transcript
        self._surroundings = surroundings
        self._asides = asides
        self._restarted_at = 0
        self._tasks = Tasks()
        # Set while there are older entries that have not been folded.
        self._source: Source | None = None
        self._entries: tuple[Iterator[Entry], Placed] | None = None
        self._lock = asyncio.Lock()

    def restart(self, source: Source | None) -> None:
        """Empty the transcript. `source` gives what comes before whatever is streamed from now on."""
        self._source, self._entries = source, None
        self._transcript.clear()
        self.restarts += 1
        self._restarted_at = time.time_ns()

    async def page(self, before: str | None = None, size: int | None = None) -> Page:
        """The newest blocks, or those before a block: `size` of them, or fewer if they are long.

        Nothing is awaited once they are chosen, so they are still the newest when this returns.
        """
        size = size or _PAGE_BLOCKS
        characters = max(_PAGE_CHARACTERS, size * _CHARACTERS_PER_BLOCK)
        while True:
            blocks, end = list(self._transcript.blocks.values()), self._index(before)
            start = _start_of_page(blocks, end, size, characters)
            if start is not None or not self._source:
                break
            await self._tasks.complete(self._load(size))
        start = start or 0
        # A block that can still change has to be in the snapshot, or its next patch would add it at the end.
        start = next((index for index in range(start) if before is None and blocks[index].is_unfinished), start)
        return Page(blocks[start:end], start > 0 or self._source is not None)

    async def everything(self) -> list[Block]:
        while self._source:
            await self._tasks.complete(self._load(5000))
        return list(self._transcript.blocks.values())

    def _index(self, block_id: str | None) -> int:
        blocks = self._transcript.blocks
        if block_id is not None and block_id not in blocks:
            raise BadInput(f"This chat has no block {block_id}. Ask for a new snapshot.")
        return len(blocks) if block_id is None else list(blocks).index(block_id)

    async def _load(self, count: int) -> None:
        async with self._lock:
            if not (source := self._source):
                return
            entries = self._entries or (await source(), await self._asides.before(self._restarted_at))
            blocks, exhausted = await asyncio.to_thread(self._fold, *entries, count)
            if self._source is source:
                if self._entries or any(block.kind == "user" for block in self._transcript.blocks.values()):
                    for block in blocks:  # Only the latest run can be retried.
                        block.actions = [one for one in block.actions if one != self._surroundings.retry_button]
                self._transcript.prepend(blocks)
                self._source, self._entries = (None, None) if exhausted else (source, entries)

    def _fold(self, entries: Iterator[Entry], asides: Placed, count: int) -> tuple[list[Block], bool]:
        taken = []
        exhausted = True
        for entry in entries:
            taken.append((entry, asides.after(entry)))
            # Only a cut before a prompt leaves a stretch whole. One before an answer at least keeps calls and results.
            is_long = len(taken) >= count + _LONGEST_STRETCH and entry.role == Role.ASSISTANT
            if ((len(taken) >= count and entry.role == Role.USER) or is_long) and entry.parent_id:
                exhausted = False
                break
        transcript = Transcript()
        fold = Fold(transcript, self._surroundings)
        for entry, after in reversed(taken):
            fold.entry(entry, after)
        fold.end_unfinished_blocks("cancelled")
        return list(transcript.blocks.values()), exhausted


def _start_of_page(blocks: list[Block], end: int, size: float, characters: int) -> int | None:
    """None if there are too few blocks to fill it."""
    folded: set[str] = set()
    for start in reversed(range(end)):
        if stretch := blocks[start].stretch:
            folded.update(stretch.folded)
        size -= _SHARE_OF_FOLDED if blocks[start].id in folded else 1
        characters -= len(blocks[start].body)
        if size <= 0 or characters <= 0:
            return start
    return None
