"""Sending a chat's changes to the editor: at once after a pause, together in a flood, and later if the editor lags."""

import asyncio
import time
from collections.abc import Callable

from bridge.chat.editor import Editor
from bridge.chat.state import ChatState
from bridge.panel.panel import Panel

# A leaky bucket: 125 messages a second pass untouched, and so does a short burst.
_COST_SECONDS, _BURST_SECONDS, _FLOOD_DELAY_SECONDS = 0.008, 0.08, 0.025


class Publisher:
    def __init__(self, editor: Editor, panel: Panel, get_state: Callable[[], ChatState]) -> None:
        self.transcript_version = 0
        self._state_version = 0
        self._editor = editor
        self._panel = panel
        self._get_state = get_state
        # Nothing is sent before the editor's first snapshot, nor after the chat has closed.
        self._editor_knows_chat = False
        self._sent_state: ChatState | None = None
        self._sent_restarts = 0
        self._scheduled: asyncio.Handle | asyncio.Task[None] | None = None
        self._bucket_empty_at = 0.0

    def schedule(self) -> None:
        """Send soon whatever has changed."""
        if self._scheduled is None and self._editor_knows_chat:
            loop = asyncio.get_running_loop()
            if self._bucket_empty_at > time.monotonic():
                self._scheduled = loop.call_later(_FLOOD_DELAY_SECONDS, self.send_now)
            else:
                self._scheduled = loop.call_soon(self.send_now)

    def send_now(self) -> None:
        """Send what has changed, ahead of the next message. Only an editor that is not reading has to wait for it."""
        if not self._editor_knows_chat:
            return
        if self._editor.is_congested():
            self._unschedule()
            self._scheduled = self._panel.tasks.spawn(self._schedule_when_drained())
        else:
            self._send()

    def prepare_snapshot(self) -> None:
        """Leave nothing unsent, so that a snapshot taken now is exactly `transcript_version`."""
        if self._editor_knows_chat:
            self._send()
        else:  # The snapshot will hold all there is so far.
            self._editor_knows_chat, self._sent_restarts = True, self._panel.history.restarts
            self._panel.transcript.take_patches()
            self.schedule()

    def editor_left(self) -> None:
        """The next one begins with a snapshot."""
        self._unschedule()
        self._editor_knows_chat, self._sent_state = False, None

    def close(self) -> None:
        if self._editor_knows_chat:
            self._send()
        self._editor_knows_chat = False

    async def _schedule_when_drained(self) -> None:
        await self._editor.drain()
        self._scheduled = None
        self.schedule()

    def _unschedule(self) -> None:
        if self._scheduled:
            self._scheduled.cancel()
            self._scheduled = None

    def _send(self) -> None:
        self._unschedule()
        panel, chat_id = self._panel, self._panel.links.chat_id
        patches, state = panel.transcript.take_patches(), self._get_state()
        reset, is_new_state = panel.history.restarts != self._sent_restarts, state != self._sent_state
        self._sent_restarts, self._sent_state = panel.history.restarts, state
        panel.composer.mark_sent()
        if patches or reset or is_new_state:
            self._bucket_empty_at = max(self._bucket_empty_at, time.monotonic() - _BURST_SECONDS) + _COST_SECONDS
        if patches or reset:
            self.transcript_version += 1
            self._editor.transcript_changed(chat_id, self.transcript_version, [] if reset else patches, reset=reset)
        if is_new_state:
            self._state_version += 1
            self._editor.state_changed(chat_id, self._state_version, state)
