"""How a tool call looks: one line that says what it does, and a body of bounded size."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from bridge.base.limits import KIB
from bridge.pi.messages import plain
from bridge.workspace import uris

SHELL_TOOLS = ("bash", "powershell")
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


def summary(tool: str, arguments: Any, cwd: Path) -> str:
    values = arguments if isinstance(arguments, dict) else {}
    path = file_of(arguments, cwd)
    name = uris.display(path, cwd) if path else ""
    if tool in SHELL_TOOLS:
        return one_line(f"$ {values.get('command', '')}")
    if tool in ("grep", "find"):
        return one_line(f"{tool} {values.get('pattern', '')}" + (f" in {name}" if name else ""))
    if tool == "read" and (line := line_of(arguments)) is not None:
        return one_line(f"read {name}:{line + 1}")
    if name or not values:
        return one_line(f"{tool} {name}")
    return one_line(f"{tool} {json.dumps(values, ensure_ascii=False)}")


def file_of(arguments: Any, cwd: Path) -> Path | None:
    name = arguments.get("path") if isinstance(arguments, dict) else None
    return uris.resolve(name.removeprefix("@"), cwd) if isinstance(name, str) and name else None


def line_of(arguments: Any) -> int | None:
    offset = arguments.get("offset") if isinstance(arguments, dict) else None
    return offset - 1 if isinstance(offset, int) and offset > 0 else None


def diff_of(tool: str, arguments: Any, patch: str | None) -> str | None:
    """What a successful edit or write did, as the hunks of a unified diff."""
    if patch:
        return re.sub(r"\A(?:(?:---|\+\+\+|===|Index:).*\n)+", "", patch)
    content = arguments.get("content") if tool == "write" and isinstance(arguments, dict) else None
    return "+" + content.removesuffix("\n").replace("\n", "\n+") if isinstance(content, str) else None
