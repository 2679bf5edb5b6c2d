"""What the server has from `initialize` on. Every handler is given it."""

from functools import partial

from bridge.base.state_dir import state_dir
from bridge.chat.chats import Chats
from bridge.lsp.capabilities import Abilities
from bridge.lsp.client import Client
from bridge.lsp.connection import Connection
from bridge.lsp.editor import LspEditor
from bridge.pi.config import find_session
from bridge.pi.pool import Pool
from bridge.workspace.documents import Documents
from bridge.workspace.files import Files
from bridge.workspace.journal import Journal


class ServerState:
    def __init__(self, connection: Connection, abilities: Abilities, pool: Pool) -> None:
        self.client = Client(connection, abilities)
        self.documents = Documents(abilities.encoding, lf_only=abilities.lf_only, deadlines=pool.deadlines)
        journal = Journal(state_dir, find_file=partial(find_session, pool.launcher.arguments))
        files = Files(self.documents, self.client, journal, partial(self.client.notify, "warning"))
        self.editor = LspEditor(self.client, self.documents, lambda chat_id: self.chats.get(chat_id))
        self.chats: Chats = Chats(self.editor, files, pool)
