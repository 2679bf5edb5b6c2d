"""All that a chat asks of the editor. It names itself by its id."""

from typing import Protocol

from bridge.changes.changed_files import ChangedFile
from bridge.chat.attention import News
from bridge.chat.choices import Topic
from bridge.chat.context.sources import SourceEditor
from bridge.chat.login_card import LoginEditor
from bridge.chat.state import ChatState
from bridge.panel.extension_ui import Level
from bridge.tools.commands.environment import Variables
from bridge.tools.languages.servers import LanguageHost
from bridge.transcript.blocks import Block, Patch


class Editor(SourceEditor, Protocol):
    @property
    def languages(self) -> LanguageHost | None:
        """None if the editor relays nothing to its language servers."""

    @property
    def login(self) -> LoginEditor | None:
        """None if there is no editor."""

    def is_congested(self) -> bool:
        """Whether the editor has fallen behind in reading."""

    async def drain(self) -> None:
        """Wait until it has caught up."""

    def transcript_changed(self, chat_id: str, version: int, patches: list[Patch], *, reset: bool) -> None: ...

    def state_changed(self, chat_id: str, version: int, state: ChatState) -> None: ...

    def review_changed(self, chat_id: str, changed: list[ChangedFile], gone: list[str]) -> None:
        """`gone` has the URIs of the files that have nothing left to review."""

    def chat_closed(self, chat_id: str) -> None: ...

    def chats_changed(self) -> None:
        """A chat has come or gone, and not on the editor's request."""

    def shows(self, chat_id: str) -> bool:
        """Whether the user can see a chat."""

    def bring_into_view(self, chat_id: str) -> None: ...

    def tell(self, news: News) -> None: ...

    async def show_dialog(self, chat_id: str, question: Block) -> str | None:
        """Ask, and return the answer, or None if it was dismissed. Cancelling closes the dialog. Raises NoDialog."""

    def open_picker(self, chat_id: str, topic: Topic) -> bool:
        """Open the editor's own picker, and say whether it has one."""

    def notify(self, level: Level, message: str) -> None: ...

    async def environment(self) -> Variables:
        """How the variables of a terminal in the editor would differ from those that it started the server with."""
