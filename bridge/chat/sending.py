"""One draft on its way to pi. Drafts go in the order they were sent, however long each takes to prepare."""

import asyncio
from collections.abc import Callable

from bridge.chat.stopping import Stopping
from bridge.panel.drafts import Draft
from bridge.pi.commands import Delivery


class Sending:
    def __init__(
        self,
        stopping: Stopping,
        draft: Draft,
        delivery: Delivery,
        on_accepted: Callable[[], None],
        ahead: asyncio.Event | None,
    ) -> None:
        self.draft = draft
        self.delivery: Delivery = delivery
        self.was_accepted = False
        # Set when the next draft may go.
        self.gone = asyncio.Event()
        self._stopping = stopping
        self._stops = stopping.count
        self._on_accepted = on_accepted
        self._ahead = ahead

    @property
    def was_stopped(self) -> bool:
        return self._stops != self._stopping.count

    def require_not_stopped(self) -> None:
        self._stopping.require_none_since(self._stops)

    async def wait_in_line(self) -> None:
        if self._ahead:
            await self._ahead.wait()
        self.require_not_stopped()

    def accept(self) -> None:
        if not self.was_accepted:
            self.was_accepted = True
            self._on_accepted()

    def hand_over(self) -> None:
        self.accept()
        self.gone.set()
