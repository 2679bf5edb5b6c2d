"""Between a chat's parts and its record: making the record, and bringing the chat back from one."""

import time
from pathlib import Path

from bridge.changes.changes import Changes
from bridge.chat.attention import Attention
from bridge.chat.context.active import ChatsActivePlace
from bridge.chat.stored.record import ChatRecord
from bridge.conversation.conversation import Conversation
from bridge.panel.drafts import Draft, joined
from bridge.panel.panel import Panel
from bridge.tools.permissions import Permissions

_CUT_OFF = "The run was cut off, because pi-bridge ended."


class Lasting:
    def __init__(
        self,
        cwd: Path,
        conversation: Conversation,
        changes: Changes,
        permissions: Permissions,
        active: ChatsActivePlace,
        attention: Attention,
        panel: Panel,
    ) -> None:
        self.opened_at = self.used_at = time.time()
        # As in the record.
        self.left_to: str | None = None
        self.stop_reason: str | None = None
        self._cwd = cwd
        self._conversation = conversation
        self._changes = changes
        self._permissions = permissions
        self._active = active
        self._attention = attention
        self._panel = panel

    def record(self) -> ChatRecord:
        conversation, composer, facts = self._conversation, self._panel.composer, self._conversation.facts
        answers = [Draft(block.typed) for block in self._panel.questions.open if block.typed]
        file = conversation.session.stored_file
        return ChatRecord(
            cwd=str(self._cwd),
            session_file=str(file) if file else None,
            permissions=self._permissions.own,
            floor=self._permissions.settings if conversation.status.is_working else self._permissions.floor,
            tells_active_place=self._active.is_on,
            draft=composer.saved.draft,
            serial=composer.serial,
            returned=[*composer.unsaved, *composer.on_their_way, *conversation.undelivered, *answers],
            name=facts.session_name,
            model=facts.model,
            thinking_level=facts.thinking_level,
            is_chosen=facts.is_chosen,
            usage=facts.usage,
            is_working=conversation.status.is_working,
            has_failed=self._attention.has_failed,
            is_unread=self._attention.is_unread,
            has_changes=self._changes.review.totals.files > 0,
            stop_reason=self.stop_reason,
            opened_at=self.opened_at,
            used_at=self.used_at,
            left_to=self.left_to,
        )

    def restore(self, record: ChatRecord) -> None:
        """Call this once the session is open."""
        facts, panel = self._conversation.facts, self._panel
        self.opened_at, self.used_at = record.opened_at or self.opened_at, record.used_at
        self._permissions.restore(record.permissions)
        self._permissions.floor = record.floor
        if record.session_file and not self._conversation.session.file:
            self._permissions.forget_chat_grants()
        self._active.is_on = record.tells_active_place
        facts.model, facts.thinking_level, facts.usage = record.model, record.thinking_level, record.usage
        if not self._conversation.session.file:
            facts.session_name, facts.is_chosen = record.name, record.is_chosen
        panel.composer.restore(record.draft, record.serial)
        panel.composer.add(joined(record.returned))
        self._attention.has_failed = record.has_failed or record.is_working
        self._attention.is_unread = record.is_unread or record.is_working or bool(record.stop_reason)
        if record.is_working or record.stop_reason:
            buttons = [panel.links.retry_button] if record.session_file else []
            panel.notice(record.stop_reason or _CUT_OFF, "", "failed" if record.is_working else "done", buttons)
