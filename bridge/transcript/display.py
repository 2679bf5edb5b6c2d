"""The fields of a block that follow from its others. They are worked out here so that all editors show the same."""

from bridge.transcript.blocks import Block

# One small change with its context. A longer diff would push the answer off the screen.
_MOST_LINES_OF_OPEN_DIFF = 13


def update(block: Block) -> bool:
    """Set a block's display fields, and return whether any of them changed."""
    needs_answer = block.kind == "question" and block.status == "waiting"
    fields = (_starts_open(block), needs_answer, duration_text(block.duration_ms))
    before = (block.starts_open, block.needs_answer, block.duration_text)
    block.starts_open, block.needs_answer, block.duration_text = fields
    return fields != before


def duration_text(milliseconds: int | None) -> str | None:
    if milliseconds is None:
        return None
    return f"{milliseconds} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"


def _starts_open(block: Block) -> bool:
    """Whether the body is worth its room: it is addressed to the user, or is live, an error or a small change."""
    match block.kind:
        case "thinking" | "summary":
            return False
        case "question":
            return block.status == "waiting"
        case "tool" if block.detail:
            return True
        case "tool" if block.format == "diff":
            return block.more is None and block.body.count("\n") < _MOST_LINES_OF_OPEN_DIFF
        case "tool":
            return block.status in ("running", "failed")
        case _:
            return True
