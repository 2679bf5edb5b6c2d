"""All that a chat asks of the editor."""

from typing import TYPE_CHECKING, Protocol

from bridge.chat.state import ChatState
from bridge.panel.drafts import ContextItem
from bridge.panel.extension_ui import Level
from bridge.transcript.blocks import Block, Patch

if TYPE_CHECKING:
    from bridge.changes.changed_files import ChangedFile
    from bridge.chat.chat import Chat
    from bridge.chat.choices import Topic


class Editor(Protocol):
    @property
    def has_diagnostics(self) -> bool: ...

    def is_congested(self) -> bool:
        """Whether the editor has fallen behind in reading."""

    async def drain(self) -> None: ...

    def transcript_changed(self, chat: "Chat", version: int, patches: list[Patch], *, reset: bool) -> None: ...

    def state_changed(self, chat: "Chat", version: int, state: ChatState) -> None: ...

    def review_changed(self, chat: "Chat", changed: list["ChangedFile"], settled: list[str]) -> None: ...

    async def ask(self, chat: "Chat", question: Block) -> str | None:
        """The answer, or None if it was dismissed. Cancelling withdraws the dialog. Raises NoDialog."""

    def chat_closed(self, chat: "Chat") -> None: ...

    def pick(self, chat: "Chat", topic: "Topic") -> bool:
        """Open the editor's own picker, if it has one."""

    def notify(self, level: Level, message: str) -> None: ...

    async def diagnostics(self) -> list[ContextItem]: ...
