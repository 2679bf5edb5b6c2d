"""What a transcript shows although pi's session does not hold it, in the form in which it is stored."""

from typing import Literal

import msgspec

from bridge.transcript.blocks import Block, Status
from bridge.transcript.transcript import new_id


class Notice(msgspec.Struct, tag="notice", omit_defaults=True):
    """A notice of the bridge's, or a question with its answer. It has no buttons, as those were for its own time."""

    kind: Literal["notice", "question", "summary"]
    status: Status
    title: str
    body: str = ""
    answer: str | None = None

    @classmethod
    def of(cls, block: Block) -> "Notice":
        kind = block.kind if block.kind in ("question", "summary") else "notice"
        return cls(kind, block.status, block.title, block.body, block.answer)

    def block(self) -> Block:
        return Block(new_id(), self.kind, self.status, self.title, self.body, answer=self.answer)


class LateRow(msgspec.Struct, tag="row", omit_defaults=True):
    """A call's row as it became after its result was stored."""

    call_id: str
    marks: list[str] = []
    detail: str | None = None


Aside = Notice | LateRow
