"""The blocks of one chat, and the patches that nobody has been sent yet."""

import itertools
from collections.abc import Callable

from attrs import Factory, define

from bridge.transcript.blocks import Block, Patch, Status

_ids = itertools.count(1)


def new_id() -> str:
    return f"b{next(_ids)}"


@define
class _Unsent:
    """All that happened to one block since the last patches, however long ago that was."""

    whole: bool = False
    status: bool = False
    text: list[str] = Factory(list)


class Transcript:
    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        self.blocks: dict[str, Block] = {}
        self._unsent: dict[str, _Unsent] = {}
        self._on_change = on_change

    def put(self, block: Block) -> Block:
        """Add a block, or announce that its fields were changed."""
        self.blocks[block.id] = block
        self._touch(block).whole = True
        return block

    def append(self, block: Block, text: str) -> None:
        block.body += text
        self._touch(block).text.append(text)

    def set_status(self, block: Block, status: Status) -> None:
        block.status = status
        self._touch(block).status = True

    def remove(self, block: Block) -> None:
        self._touch(block)
        self.blocks.pop(block.id, None)

    def prepend(self, older: list[Block]) -> None:
        """History is paged in on request, so this makes no patch."""
        self.blocks = {block.id: block for block in older} | self.blocks

    def clear(self) -> None:
        self.blocks, self._unsent = {}, {}

    def take_patches(self) -> list[Patch]:
        patches = []
        for block_id, unsent in self._unsent.items():
            block = self.blocks.get(block_id)
            if block is None:
                patches.append(Patch("remove", block_id))
            elif unsent.whole:
                patches.append(Patch("put", block_id, block=block))
            else:
                if unsent.text:
                    patches.append(Patch("append", block_id, text="".join(unsent.text)))
                if unsent.status:
                    patches.append(Patch("status", block_id, status=block.status))
        self._unsent = {}
        return patches

    def _touch(self, block: Block) -> _Unsent:
        self._on_change()
        if block.id not in self._unsent:
            self._unsent[block.id] = _Unsent()
        return self._unsent[block.id]
