"""The `symbol` tool."""

import asyncio
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bridge.base.errors import Refusal
from bridge.changes.credentials import with_credentials
from bridge.pi.channel import Symbol
from bridge.tools.languages.places import Texts, locations, occurrences, range_of
from bridge.tools.languages.servers import LanguageAnswer, LanguageServers
from bridge.tools.permissions import Permissions
from bridge.tools.rules import for_path
from bridge.workspace import uris
from bridge.workspace.files import Files

_MOST_ROWS = 100
_MOST_OUTLINED = 300
_LONGEST_ROW = 200
_LONGEST_HOVER = 4000
_METHODS = {
    "definition": "textDocument/definition",
    "references": "textDocument/references",
    "hover": "textDocument/hover",
}
# LSP's kinds of symbol whose parts are worth listing: module, namespace, package, class, enum, interface and struct.
_CONTAINERS = {2, 3, 4, 5, 10, 11, 23}

Place = tuple[Path | str, int]


class SymbolTool:
    def __init__(self, servers: LanguageServers, files: Files, cwd: Path, permissions: Permissions) -> None:
        self._servers = servers
        self._files = files
        self._cwd = cwd
        self._permissions = permissions

    async def answer(self, request: Symbol) -> str:
        path, texts = uris.resolve(request.path, self._cwd) if request.path else None, Texts(self._files)
        if request.action == "search":
            if not request.name:
                raise Refusal("Give the `name` to search for.")
            answers = await self._servers.ask(
                "workspace/symbol", path if path and path.is_file() else None, query=request.name
            )
            return await self._rows(_places(answers), texts, _MOST_ROWS) or f"No symbol matches {request.name}."
        if not path:
            raise Refusal("Give the `path` of a file.")
        if request.action == "outline":
            answers = await self._servers.ask("textDocument/documentSymbol", path)
            lines = sorted({line for answer in answers for line in _outline(answer.result)})
            return await self._rows([(path, line) for line in lines], texts, _MOST_OUTLINED) or "It has no symbols."
        if request.action not in _METHODS:
            raise Refusal(f"`action` is one of: {', '.join(_METHODS)}, outline, search.")
        if await texts.data(path) is None:
            raise Refusal(f"There is no file {request.path}.")
        params = {"context": {"includeDeclaration": True}} if request.action == "references" else {}
        found: list[LanguageAnswer] = []
        # A name can stand for several things on one line, or first be in a string.
        for one in occurrences(await texts.buffer(path), request.line, request.name, request.path)[:5]:
            found += await self._servers.ask(_METHODS[request.action], path, one.columns, **params)
        if request.action == "hover":
            text = "\n\n".join(dict.fromkeys(_hover_text(answer.result) for answer in found))[:_LONGEST_HOVER].strip()
        else:
            text = await self._rows(
                sorted(_places(found), key=lambda place: (str(place[0]), place[1])), texts, _MOST_ROWS
            )
        return text or f"The language server knows nothing of {request.name} there."

    async def _rows(self, places: list[Place], texts: Texts, most: int) -> str:
        places = list(dict.fromkeys(places))
        paths = list(dict.fromkeys(path for path, _ in places[:most] if isinstance(path, Path)))
        secret, denied = (
            await asyncio.to_thread(with_credentials, map(str, paths), self._cwd),
            self._permissions.denied(),
        )
        lines: dict[Path | str, list[str]] = {}
        for path in paths:
            if path not in secret and not for_path(denied, "read", path):
                with contextlib.suppress(Refusal):
                    lines[path] = (await texts.buffer(path)).lines
        rows = []
        for file, line in places[:most]:
            text = "".join(lines.get(file, [])[line : line + 1]).rstrip()[:_LONGEST_ROW]
            rows.append(f"{uris.display(file, self._cwd) if isinstance(file, Path) else file}:{line + 1}: {text}")
        return "\n".join(rows + ([f"... and {len(places) - most} more"] if len(places) > most else []))


def _places(answers: list[LanguageAnswer]) -> list[Place]:
    return [place for answer in answers for place in locations(answer.result)]


def _outline(symbols: Any) -> Iterator[int]:
    """The lines of a file's symbols, without those that are local to a function."""
    for symbol in symbols if isinstance(symbols, list) else []:
        if isinstance(symbol, dict):
            yield range_of(symbol.get("selectionRange") or symbol.get("location", {}).get("range")).start.line
            if symbol.get("kind") in _CONTAINERS:
                yield from _outline(symbol.get("children"))


def _hover_text(part: Any) -> str:
    if isinstance(part, list):
        return "\n".join(map(_hover_text, part))
    return _hover_text(part.get("contents") or part.get("value") or "") if isinstance(part, dict) else str(part).strip()
