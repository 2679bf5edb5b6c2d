"""Between the model's way to name a place, which is a name on a line, and a language server's, which is a column."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bridge.base.errors import Refusal
from bridge.tools.languages.servers import Columns
from bridge.workspace import uris
from bridge.workspace.buffer import Buffer
from bridge.workspace.files import Files
from bridge.workspace.positions import Encoding, Position, Range
from bridge.workspace.text import to_text

_LAST_NAME = re.compile(r"[\w$]+(?=\W*$)")
_MOST_SUGGESTED = 5


class Occurrence(NamedTuple):
    """A name in a line. Of `order.total`, it is `total`."""

    name: str
    columns: Columns


class Texts:
    """Files as the language servers see them, each read once."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._read: dict[Path, bytes | None] = {}

    async def data(self, path: Path) -> bytes | None:
        if path not in self._read:
            self._read[path] = await self._files.read_text(path)
        return self._read[path]

    async def buffer(self, path: Path, encoding: str = Encoding.UTF16) -> Buffer:
        """No editor counts a BOM as a part of the first line."""
        buffer = self._files.documents.buffer_of(to_text(await self.data(path) or b"").removeprefix("\ufeff"))
        buffer.encoding = Encoding(encoding) if encoding in list(Encoding) else Encoding.UTF16
        return buffer


def occurrences(buffer: Buffer, line: object, name: str, shown: str) -> list[Occurrence]:
    """Where a name stands on a line, counted from 1. If it does not, raises Refusal with the lines that have it."""
    if not isinstance(line, int) or not (last := _LAST_NAME.search(name)):
        raise Refusal("Give `line`, counted from 1, and the `name` that stands on that line.")
    pattern = re.compile(rf"(?<![\w$]){re.escape(name[: last.end()])}(?![\w$])")
    text = buffer.lines[line - 1] if 1 <= line <= len(buffer.lines) else ""
    starts = [found.start() + last.start() for found in pattern.finditer(text)]
    if not starts:
        others = [number for number, other in enumerate(buffer.lines, 1) if pattern.search(other)]
        nearest = sorted(sorted(others, key=lambda number: abs(number - line))[:_MOST_SUGGESTED])
        where = f" It is on line {', '.join(map(str, nearest))}." if nearest else ""
        raise Refusal(f"{name} is not on line {line} of {shown}.{where}")
    return [Occurrence(last[0], Columns.after(line - 1, text[:start])) for start in starts]


def range_of(raw: Any) -> Range:
    try:
        start, end = (Position(int(raw[side]["line"]), int(raw[side]["character"])) for side in ("start", "end"))
    except (LookupError, TypeError, ValueError):
        raise Refusal("The language server's answer has a range that cannot be read.") from None
    return Range(start, end)


def locations(result: Any) -> Iterator[tuple[Path | str, int]]:
    """The file and the line of each of LSP's locations, links or symbols. What is no file has its URI."""
    for one in result if isinstance(result, list) else [result]:
        if isinstance(one, dict):
            place = one.get("location") or one
            uri, where = (
                str(place.get("targetUri") or place.get("uri")),
                place.get("targetSelectionRange") or place.get("range"),
            )
            yield uris.to_path(uri) or uri, range_of(where).start.line if where else 0
