"""Asking the editor's language servers, about open and closed files alike."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol

from attrs import Factory, frozen

from bridge.base.errors import Refusal
from bridge.base.limits import MIB
from bridge.changes.credentials import with_credentials
from bridge.panel.drafts import Diagnostic
from bridge.workspace import disk, uris
from bridge.workspace.documents import Documents
from bridge.workspace.positions import Encoding
from bridge.workspace.text import is_binary

_LARGEST_FILE = 2 * MIB
_MOST_LOADED = 40
# For the editor's reply to arrive, after the time that it was given.
_GRACE_SECONDS = 0.25


@frozen
class FileProblems:
    uri: str
    status: Literal["checked", "pending", "unserved"]
    """`pending` if a server has yet to report on the present text, and `unserved` if there is none for the file."""
    diagnostics: list[Diagnostic] = Factory(list)


@frozen
class LanguageAnswer:
    """What one language server has answered."""

    result: Any = None
    """As in LSP."""
    encoding: str = "utf-16"
    """Of the positions in it."""
    error: str | None = None


@frozen
class Columns:
    """One place in a line, in each position encoding. A server gets the one that it uses."""

    line: int
    utf8: int
    utf16: int
    utf32: int

    @classmethod
    def after(cls, line: int, text: str) -> "Columns":
        return cls(line, *(encoding.width(text) for encoding in (Encoding.UTF8, Encoding.UTF16, Encoding.UTF32)))


class LanguageHost(Protocol):
    """The editor. `written` are the closed files that have changed on disk since it was last told."""

    async def check_files(self, files: list[str], written: list[str], seconds: float) -> list[FileProblems]: ...

    async def ask_language_servers(
        self, method: str, uri: str | None, at: Columns | None, params: dict[str, Any], written: list[str]
    ) -> list[LanguageAnswer]: ...

    def release_files(self, files: list[str]) -> None: ...


class LanguageServers:
    def __init__(
        self, host: LanguageHost, documents: Documents, cwd: Path, changed: Callable[[], Iterable[Path]]
    ) -> None:
        """`changed` gives the files that pi has changed."""
        self._host = host
        self._documents = documents
        self._cwd = cwd
        self._changed = changed
        # The closed files that the editor was asked about, and so has loaded. The oldest comes first.
        self.loaded: dict[Path, None] = {}
        self._told: dict[Path, disk.Stamp | None] = {}

    async def check(self, paths: Sequence[Path], seconds: float) -> dict[Path, FileProblems]:
        """Each file's problems, as soon as all are known, or as far as they are after that time."""
        uri_of = {path: self._documents.uri_of(path) for path in await self._load(paths)}
        found = {path: FileProblems("", "pending" if path in uri_of else "unserved") for path in paths}
        if uri_of:
            with contextlib.suppress(Refusal, TimeoutError):
                async with asyncio.timeout(seconds):
                    given = max(seconds - _GRACE_SECONDS, 0)
                    answers = await self._host.check_files(list(uri_of.values()), await self._written(), given)
                found |= {path: one for one in answers if (path := uris.to_path(one.uri)) and path in found}
        return found

    async def ask(
        self, method: str, path: Path | None, at: Columns | None = None, **params: Any
    ) -> list[LanguageAnswer]:
        """The answers that have something. Raises Refusal, with words for the model, if no server can give one."""
        name = uris.display(path, self._cwd) if path else "this workspace"
        if path and not await self._load([path]):
            raise Refusal(f"{name} is missing, very large, not text, or holds credentials. No language server gets it.")
        uri = self._documents.uri_of(path) if path else None
        answers = await self._host.ask_language_servers(method, uri, at, params, await self._written())
        if not answers:
            raise Refusal(f"The editor has no language server that does this for {name}. Use grep and edit.")
        useful = [answer for answer in answers if answer.result]
        if not useful and (error := next((answer.error for answer in answers if answer.error), None)):
            raise Refusal(f"The language server says: {error[:500]}")
        return useful

    def mention(self, paths: Iterable[Path]) -> None:
        """Have the servers told of these files with the next request, unless they know them as they are."""
        self._told = dict.fromkeys(paths, disk.OUTDATED) | self._told

    async def refresh(self) -> None:
        """After a command, bring what is loaded up to date. The user's own refactorings go by it too."""
        if self.loaded:
            with contextlib.suppress(Refusal):
                await self._host.check_files([], await self._written(), 0)

    def release(self) -> None:
        """Let the editor drop what it has loaded."""
        if self.loaded:
            self._host.release_files(list(map(uris.to_uri, self.loaded)))
            self.loaded = {}

    async def _load(self, paths: Sequence[Path]) -> list[Path]:
        """Those of the files that may be given to a language server."""

        def is_fit(path: Path) -> bool:
            if self._documents.at(path):
                return True
            stamp = disk.stamp(path)
            with contextlib.suppress(Refusal):
                return stamp is not None and stamp.size <= _LARGEST_FILE and not is_binary(disk.read(path).data)
            return False

        def fit() -> list[Path]:
            secret = with_credentials(map(str, paths), self._cwd)
            return [path for path in paths if path not in secret and path.suffix != ".ipynb" and is_fit(path)]

        chosen = await asyncio.to_thread(fit)
        for path in chosen:
            if not self._documents.at(path):
                self.loaded.pop(path, None)
                self.loaded[path] = None
        if oldest := list(self.loaded)[:-_MOST_LOADED]:
            self._host.release_files(list(map(uris.to_uri, oldest)))
            self.loaded = dict.fromkeys(list(self.loaded)[-_MOST_LOADED:])
        return chosen

    async def _written(self) -> list[str]:
        paths = {*self._changed(), *self._told}
        stamps = await asyncio.to_thread(lambda: {path: disk.stamp(path) for path in paths})
        news = [path for path, stamp in stamps.items() if self._told.get(path, disk.OUTDATED) != stamp]
        self._told = stamps
        return [uris.to_uri(path) for path in news if not self._documents.at(path)]
