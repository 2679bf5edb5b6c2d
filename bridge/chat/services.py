"""What all chats of one server have in common."""

from pathlib import Path

from attrs import Factory, define

from bridge.base.system import CAN_OUTLIVE_EDITOR
from bridge.chat.context.active import ActivePlace
from bridge.chat.editor import Editor
from bridge.chat.settings import Settings
from bridge.conversation.trust import Trust
from bridge.pi.pool import Pool
from bridge.tools.policy import Policy
from bridge.workspace.files import Files


@define
class Services:
    editor: Editor
    files: Files
    pool: Pool
    settings: Settings = Factory(Settings)
    # The editor's workspace folders.
    roots: list[Path] = Factory(list)
    active_place: ActivePlace | None = None
    trust: Trust = Factory(Trust)
    # The file tools whose replacement by an extension the user has been told of.
    mentioned_tools: set[str] = Factory(set)

    @property
    def keeps_running(self) -> bool:
        return self.settings.keep_running and CAN_OUTLIVE_EDITOR

    def policy(self) -> Policy:
        return Policy(self.settings.approval, self.settings.allow, self.settings.deny, self.roots)
