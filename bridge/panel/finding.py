"""Finding a text in a whole transcript."""

from attrs import frozen

from bridge.transcript.blocks import Block


@frozen
class Found:
    blocks: list[str]
    """The ids of those that have the text, oldest first. Some may be on pages that the client has yet to ask for."""


def find(blocks: list[Block], text: str) -> Found:
    """Whatever its case, in all that is shown of a block when it is open."""
    wanted = text.lower()

    def has_it(block: Block) -> bool:
        labels = (attachment.label for attachment in block.attachments)
        shown = (block.body, block.title, block.folder, block.command, block.detail, *labels)
        return any(wanted in one.lower() for one in shown if one)

    return Found([block.id for block in blocks if wanted and has_it(block)])
