"""How a tool call looks: one line that says what it does, and a body of bounded size."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from bridge.base.limits import KIB
from bridge.pi.messages import plain
from bridge.pi.tools import ToolCall
from bridge.workspace import uris

_TITLE_CHARACTERS = 160


class Bound(NamedTuple):
    lines: int
    characters: int

    def head(self, text: str) -> str:
        return "\n".join(text[: self.characters].split("\n", self.lines)[: self.lines])

    def tail(self, text: str) -> str:
        return "\n".join(text[-self.characters :].rsplit("\n", self.lines)[-self.lines :])


OUTPUT = Bound(40, 8 * KIB)
DIFF = Bound(400, 32 * KIB)


def one_line(text: str) -> str:
    line = " ".join(plain(text[: 4 * _TITLE_CHARACTERS]).split())
    return line if len(line) <= _TITLE_CHARACTERS else line[: _TITLE_CHARACTERS - 1] + "…"


def summary(call: ToolCall, cwd: Path) -> str:
    name = uris.display(uris.resolve(call.path, cwd), cwd) if call.path else ""
    if call.command is not None:
        return one_line(f"$ {call.command}")
    if call.symbol is not None:
        return one_line(f"{call.symbol} in {name}" if name else call.symbol)
    if call.pattern is not None:
        return one_line(f"{call.name} {call.pattern}" + (f" in {name}" if name else ""))
    if call.line is not None:
        return one_line(f"{call.name} {name}:{call.line + 1}")
    if name or not call.arguments:
        return one_line(f"{call.name} {name}")
    return one_line(f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}")


def diff_of(call: ToolCall, patch: str | None) -> str | None:
    """What a successful edit or write did, as the hunks of a unified diff."""
    if patch:
        return re.sub(r"\A(?:(?:---|\+\+\+|===|Index:).*\n)+", "", patch)
    return None if call.written is None else "+" + call.written.removesuffix("\n").replace("\n", "\n+")
