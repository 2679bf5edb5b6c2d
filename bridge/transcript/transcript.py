"""The blocks of one chat, and the patches that nobody has been sent yet."""

import itertools
from collections.abc import Callable

from attrs import Factory, define

from bridge.transcript import display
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
    """Blocks in order. Their display fields are updated as they leave for an editor, never for appended text."""

    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        self.blocks: dict[str, Block] = {}
        self._unsent: dict[str, _Unsent] = {}
        self._on_change = on_change

    def put(self, block: Block) -> Block:
        """Add a block, or announce that its fields were changed."""
        self.blocks[block.id] = block
        self._note_change(block).whole = True
        return block

    def append(self, block: Block, text: str) -> None:
        block.body += text
        self._note_change(block).text.append(text)

    def set_status(self, block: Block, status: Status) -> None:
        block.status = status
        self._note_change(block).status = True

    def remove(self, block: Block) -> None:
        self._note_change(block)
        self.blocks.pop(block.id, None)

    def prepend(self, older: list[Block]) -> None:
        """Add stored blocks at the start. It makes no patch, because editors ask for history a page at a time."""
        for block in older:
            display.update(block)
        self.blocks = {block.id: block for block in older} | self.blocks

    def clear(self) -> None:
        self.blocks, self._unsent = {}, {}

    def take_patches(self) -> list[Patch]:
        """The fewest patches that bring an editor up to date with all changes since the last call."""
        patches = []
        for block_id, unsent in self._unsent.items():
            block = self.blocks.get(block_id)
            if block is None:
                patches.append(Patch("remove", block_id))
                continue
            has_new_display = (unsent.whole or unsent.status) and display.update(block)
            if unsent.whole or has_new_display:
                patches.append(Patch("put", block_id, block=block))
            else:
                if unsent.text:
                    patches.append(Patch("append", block_id, text="".join(unsent.text)))
                if unsent.status:
                    patches.append(Patch("status", block_id, status=block.status))
        self._unsent = {}
        return patches

    def _note_change(self, block: Block) -> _Unsent:
        self._on_change()
        if block.id not in self._unsent:
            self._unsent[block.id] = _Unsent()
        return self._unsent[block.id]
