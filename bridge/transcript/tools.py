"""How a tool call looks: one line that says what it does, and a body of bounded size."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bridge.base.limits import KIB
from bridge.pi.messages import plain
from bridge.pi.tools import ToolCall
from bridge.workspace import uris

_TITLE_CHARACTERS = 160
_MOST_VALUES = 40
# Only to a folder that is spelled out, with nothing for the shell to expand.
_LEADING_CD = re.compile(r"""\s*cd +(?:'([^'\0]+)'|"([^"$`\\\0]+)"|([\w./][\w./@+-]*)) *&&\s*(?=\S)""")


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


class Heading(NamedTuple):
    """As in a block."""

    title: str
    folder: str | None = None
    command: str | None = None


def heading(call: ToolCall, cwd: Path) -> Heading:
    """What tells a call from its neighbours comes first: a file's name, and a command without its `cd`."""
    path = uris.display(uris.resolve(call.path, cwd), cwd) if call.path else ""
    if call.command is not None:
        return command_heading("$", call.command, cwd)
    if call.pattern is not None:
        return Heading(one_line(f"{call.name} {call.pattern}"), one_line(path) or None)
    parent, name = os.path.split(path)
    folder, name = one_line(parent) or None if name else None, name or path
    if call.symbol is not None:
        return Heading(one_line(f"{call.symbol} in {name}" if name else call.symbol), folder)
    if call.line is not None:
        return Heading(one_line(f"{call.name} {name}:{call.line + 1}"), folder)
    if name or not call.arguments:
        return Heading(one_line(f"{call.name} {name}"), folder)
    return Heading(one_line(f"{call.name} {' · '.join(islice(_values(call.arguments), _MOST_VALUES))}"))


def _values(arguments: object, name: str = "") -> Iterator[str]:
    """The arguments of an extension's tool, in order. Only a number or a switch is given with its name."""
    if isinstance(arguments, dict):
        for key, value in arguments.items():
            yield from _values(value, key)
    elif isinstance(arguments, list):
        for value in arguments:
            yield from _values(value, name)
    elif isinstance(arguments, str):
        yield from filter(None, [one_line(arguments)])
    elif arguments is not None:
        yield f"{name} {str(arguments).lower()}"


def command_heading(sign: str, command: str, cwd: Path) -> Heading:
    rest, folder = command, "."
    if found := _LEADING_CD.match(command):
        target = Path(os.path.normpath(cwd / (found[1] or found[2] or found[3])))
        if target.is_relative_to(cwd):  # That it leaves the workspace is the first thing to know.
            rest, folder = command[found.end() :], uris.display(target, cwd)
    title = one_line(f"{sign} {rest}")
    is_whole = title == f"{sign} {rest.strip()}"
    return Heading(title, None if folder == "." else one_line(folder), None if is_whole else DIFF.head(plain(command)))


def line_counts(diff: str) -> tuple[int, int]:
    """How many lines a diff adds, and how many it removes."""
    return f"\n{diff}".count("\n+"), f"\n{diff}".count("\n-")


def diff_of(call: ToolCall, patch: str | None) -> str | None:
    """What a successful edit or write did, as the hunks of a unified diff."""
    if patch:
        return re.sub(r"\A(?:(?:---|\+\+\+|===|Index:).*\n)+", "", patch)
    return None if call.written is None else "+" + call.written.removesuffix("\n").replace("\n", "\n+")
