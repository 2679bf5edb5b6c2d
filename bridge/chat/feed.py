"""When the editor hears of changes: at once after a pause, together in a flood, later if it lags."""

import asyncio
import time
from typing import TYPE_CHECKING

from bridge.chat.state import ChatState

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

# A leaky bucket: 125 messages a second pass untouched, and so does a short burst.
_COST_SECONDS, _BURST_SECONDS, _FLOOD_DELAY_SECONDS = 0.008, 0.08, 0.025


class Feed:
    def __init__(self, chat: "Chat") -> None:
        self.version = self.state_version = 0
        self._chat = chat
        self._sent_state: ChatState | None = None
        self._restarts = 0
        self._scheduled: asyncio.Handle | asyncio.Task[None] | None = None
        self._paid_until = 0.0
        self._is_live = False

    def touch(self) -> None:
        """Something may have changed."""
        if self._scheduled is None and self._is_live:
            delay = _FLOOD_DELAY_SECONDS if self._paid_until > time.monotonic() else 0
            loop = asyncio.get_running_loop()
            self._scheduled = loop.call_later(delay, self.flush) if delay else loop.call_soon(self.flush)

    def catch_up(self) -> ChatState:
        """Send all that is pending, so that a snapshot taken now is exactly `version`."""
        if not self._is_live:  # The editor does not know of the chat before its first snapshot.
            self._is_live, self._restarts = True, self._chat.history.restarts
            self._chat.transcript.take_patches()
            self.touch()
        else:
            self._send()
        return self._chat.state()

    def flush(self) -> None:
        if not self._is_live:
            return
        if self._chat.editor.is_congested():
            self._unschedule()
            self._scheduled = self._chat.tasks.spawn(self._resume())
        else:
            self._send()

    def close(self) -> None:
        if self._is_live:
            self._send()
        self._is_live = False

    async def _resume(self) -> None:
        await self._chat.editor.drain()
        self._scheduled = None
        self.touch()

    def _unschedule(self) -> None:
        if self._scheduled:
            self._scheduled.cancel()
            self._scheduled = None

    def _send(self) -> None:
        self._unschedule()
        chat = self._chat
        patches, state = chat.transcript.take_patches(), chat.state()
        reset, self._restarts = self._restarts != chat.history.restarts, chat.history.restarts
        chat.panel.composer.mark_sent()
        if patches or reset or state != self._sent_state:
            self._paid_until = max(self._paid_until, time.monotonic() - _BURST_SECONDS) + _COST_SECONDS
        if patches or reset:
            self.version += 1
            chat.editor.transcript_changed(chat, self.version, [] if reset else patches, reset=reset)
        if state != self._sent_state:
            self._sent_state = state
            self.state_version += 1
            chat.editor.state_changed(chat, self.state_version, state)
