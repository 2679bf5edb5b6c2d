"""One chat as it is stored. docs/safety.md describes the format: a field may be added, and none changed."""

from attrs import Factory, frozen

from bridge.conversation.facts import Model, Usage
from bridge.panel.drafts import Draft
from bridge.tools.permissions import Floor, OwnPermissions

VERSION = 1


@frozen
class ChatRecord:
    cwd: str
    session_file: str | None = None
    permissions: OwnPermissions = Factory(OwnPermissions)
    # Set while it is working, and after a run that was cut off until the next has ended.
    floor: Floor | None = None
    tells_active_place: bool | None = None
    # What the composer held, and the last serial of the drafts that were put into it.
    draft: Draft = Factory(lambda: Draft(""))
    serial: int = 0
    # What goes into the composer besides: the queue, text typed into a question, and drafts that it had not taken in.
    returned: list[Draft] = Factory(list)
    # To show until pi has started. With `is_chosen` and no session file, they are also set in that pi.
    name: str | None = None
    model: Model | None = None
    thinking_level: str = "off"
    is_chosen: bool = False
    usage: Usage = Factory(Usage)
    is_working: bool = False
    has_failed: bool = False
    is_unread: bool = False
    has_changes: bool = False
    # Why its run was stopped while no editor was there.
    stop_reason: str | None = None
    # In seconds since 1970.
    opened_at: float = 0.0
    used_at: float = 0.0
    # The version of its server, from when that has no editor any more.
    left_to: str | None = None

    @property
    def has_text(self) -> bool:
        return not all(draft.is_empty for draft in (self.draft, *self.returned))

    @property
    def is_pending(self) -> bool:
        """Whether it has something that the user has yet to see or to decide."""
        return self.has_text or self.is_working or self.is_unread or self.has_changes

    @property
    def is_worth_keeping(self) -> bool:
        return bool(self.session_file) or self.is_pending or self.is_chosen or self.permissions != OwnPermissions()
