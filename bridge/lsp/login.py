"""What a login asks of the client: a masked prompt, and the browser."""

import contextlib
from typing import NamedTuple

from lsprotocol import types

from bridge.lsp import messages
from bridge.lsp.client import Client
from bridge.lsp.connection import ClientError


class ClientLogin(NamedTuple):
    client: Client

    @property
    def can_mask(self) -> bool:
        return self.client.abilities.secrets

    async def ask_secret(self, title: str, address: str) -> bool:
        return await self.client.call(messages.AskSecretParams(title, address), None) is True

    async def open_in_browser(self, url: str) -> None:
        """The login shows the address too, so it does not matter if the client cannot."""
        if self.client.abilities.show_document:
            with contextlib.suppress(ClientError):
                await self.client.connection.call(types.WINDOW_SHOW_DOCUMENT, {"uri": url, "external": True}, 60)
