"""What the server has for one editor, from `initialize` on. Every handler is given it."""

from bridge.chat.chats import Chats
from bridge.lsp.capabilities import Abilities
from bridge.lsp.client import Client
from bridge.lsp.connection import Connection
from bridge.lsp.editor import LspEditor
from bridge.workspace.documents import Documents


class ServerState:
    def __init__(self, connection: Connection, abilities: Abilities, documents: Documents, chats: Chats) -> None:
        self.client = Client(connection, abilities)
        self.documents = documents
        self.chats = chats
        self.editor = LspEditor(self.client, documents, chats)
