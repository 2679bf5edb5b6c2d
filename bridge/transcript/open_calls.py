"""The tool calls of a transcript that have no result yet."""

from collections.abc import Iterator
from typing import NamedTuple

from bridge.pi.tools import ToolCall
from bridge.transcript.blocks import Block


class OpenCall(NamedTuple):
    block: Block
    call: ToolCall


class OpenCalls:
    """Calls by their id.

    In a session from pi's terminal, several calls of one message can have the same id. Their results are stored in the
    order of the calls, so an id always means the oldest call that has it.
    """

    def __init__(self) -> None:
        self._by_id: dict[str, list[OpenCall]] = {}

    def __contains__(self, call_id: str) -> bool:
        return call_id in self._by_id

    def blocks(self) -> Iterator[Block]:
        return (one.block for calls in self._by_id.values() for one in calls)

    def by_id(self) -> dict[str, ToolCall]:
        return {call_id: calls[0].call for call_id, calls in self._by_id.items()}

    def block_of(self, call_id: str | None) -> Block | None:
        return self._by_id[call_id][0].block if call_id in self._by_id else None

    def add(self, call_id: str, block: Block, call: ToolCall) -> None:
        self._by_id.setdefault(call_id, []).append(OpenCall(block, call))

    def take(self, call_id: str) -> OpenCall:
        oldest = self._by_id[call_id].pop(0)
        if not self._by_id[call_id]:
            del self._by_id[call_id]
        return oldest
