"""The editor's language servers, as a plugin relays them."""

import contextlib
from collections.abc import Callable
from typing import Any

from bridge.base.errors import Refusal
from bridge.lsp import messages, wire
from bridge.lsp.client import Client
from bridge.tools.languages.servers import Columns, FileProblems, LanguageAnswer

# A server may first have to start, and to read the project.
_ANSWER_SECONDS = 45


class RelayedLanguages:
    def __init__(self, present_client: Callable[[], Client]) -> None:
        """`present_client` raises Refusal if there is none."""
        self._present_client = present_client

    @property
    def _client(self) -> Client:
        client = self._present_client()
        if not client.abilities.languages:
            raise Refusal("The editor that has taken this chat over does not share its language servers.")
        return client

    async def check_files(self, files: list[str], written: list[str], seconds: float) -> list[FileProblems]:
        answer = await self._client.call(messages.CheckFilesParams(files, written, int(seconds * 1000)), None)
        return wire.from_json(answer, messages.Checked).files

    async def ask_language_servers(
        self, method: str, uri: str | None, at: Columns | None, params: dict[str, Any], written: list[str]
    ) -> list[LanguageAnswer]:
        answer = await self._client.call(
            messages.AskLanguageServersParams(method, params, written, uri, at), _ANSWER_SECONDS
        )
        return wire.from_json(answer, messages.LanguageAnswers).answers

    def release_files(self, files: list[str]) -> None:
        with contextlib.suppress(Refusal):
            self._client.send(messages.ReleaseFiles(files))
