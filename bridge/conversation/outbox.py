"""The one line in which everything waits that changes what pi is doing. First in, first out.

pi loses a prompt that overlaps a change of session, and an abort that overlaps a prompt. And users expect `/model x`
to apply to the prompt that they sent after it.

How it works

A sender takes a `Ticket` the moment that its request arrives, before it prepares anything, so the time that an
attachment takes to read has no effect on the order. It then calls `wait`, which returns when all earlier tickets have
left. From then on it is the only one that sends, until it leaves. A ticket can leave from anywhere in the line, as when
its draft is refused, and that lets nobody past the tickets before it.

A message that pi cannot take yet, during a compaction say, is `held`. It keeps its place, but lets others pass for as
long as the reason lasts.

A stop marks every ticket as stopped. Those that wait are refused. A sender that is busy with pi finishes or gives up,
and the stop's own ticket is next, so whatever arrives during the stop comes after it. A sender that is
`busy_elsewhere`, as with a slow editor, is not waited for: it will find that it was stopped before it sends anything.
"""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

from attrs import define

from bridge.base.errors import Refusal
from bridge.base.tasks import Tasks
from bridge.conversation.queue import QueuedDraft
from bridge.panel.drafts import Draft

T = TypeVar("T")


class Stopped(Refusal):
    """Something failed because the user stopped the chat."""


@define(eq=False)
class Ticket:
    """A place in the line."""

    is_for_a_stop: bool = False
    was_stopped: bool = False
    is_busy_elsewhere: bool = False
    # Set for a message that has left the composer, and is kept only here.
    held: QueuedDraft | None = None
    # While this gives true, others may pass.
    must_wait: Callable[[], bool] = lambda: False

    @contextlib.contextmanager
    def busy_elsewhere(self) -> Iterator[None]:
        """Mark a wait for something other than pi. Raises Stopped if the user stops the chat meanwhile."""
        self.is_busy_elsewhere = True
        try:
            yield
        finally:
            self.is_busy_elsewhere = False
        self.require_not_stopped()

    def require_not_stopped(self) -> None:
        if self.was_stopped:
            raise Stopped("Stopped before pi accepted it. Nothing was sent.")


class Outbox:
    def __init__(self) -> None:
        self._line: list[Ticket] = []
        # The ticket whose `wait` has returned.
        self._sender: Ticket | None = None
        # Those that have left, but whose work goes on: a stop is news to them too.
        self._at_work: set[Ticket] = set()
        self._moved = asyncio.Event()
        self._tasks = Tasks()

    @property
    def held(self) -> list[QueuedDraft]:
        return [ticket.held for ticket in self._line if ticket.held and ticket is not self._sender]

    def join(self, *, is_for_a_stop: bool = False) -> Ticket:
        """Take the last place in the line. The caller has to `leave`, whatever happens."""
        self._line.append(Ticket(is_for_a_stop))
        return self._line[-1]

    async def run(self, work: Callable[[Ticket], Coroutine[Any, Any, T]]) -> T:
        """Join the line, do the work with that ticket, and leave. The work goes on if the caller is cancelled."""
        ticket = self.join()
        self._at_work.add(ticket)

        async def work_and_leave() -> T:
            try:
                return await work(ticket)
            except Refusal as error:
                if ticket.was_stopped:  # Whatever pi made of it.
                    raise Stopped(str(error)) from error
                raise
            finally:
                self._at_work.remove(ticket)
                self.leave(ticket)

        return await self._tasks.complete(work_and_leave())

    async def wait(self, ticket: Ticket) -> None:
        """Return when this ticket may send, at once if it already may. Raises Refusal if it was stopped."""
        while not ticket.was_stopped and self._next() is not ticket:
            assert ticket in self._line, "A ticket that has left cannot send."
            await self._moved.wait()
        ticket.require_not_stopped()
        self._sender = ticket

    def leave(self, ticket: Ticket) -> None:
        """Let the next one send. Leaving twice does no harm."""
        if ticket in self._line:
            self._line.remove(ticket)
        if self._sender is ticket:
            self._sender = None
        self.recheck()

    def hold(self, ticket: Ticket, message: QueuedDraft, must_wait: Callable[[Ticket], bool]) -> Ticket:
        """Give the place of a ticket to a held message, which gets a ticket of its own."""
        holder = Ticket(held=message)
        holder.must_wait = lambda: must_wait(holder)
        self._line[self._line.index(ticket)] = holder
        self.leave(ticket)
        return holder

    def has_held_before(self, ticket: Ticket) -> bool:
        return any(earlier.held for earlier in self._line[: self._line.index(ticket)])

    def take_held(self) -> list[Draft]:
        """Take the held messages out of the line, for the caller to give back to the user."""
        drafts = []
        for ticket in list(self._line):
            if ticket.held and ticket is not self._sender:
                drafts.append(ticket.held.draft)
                ticket.held, ticket.was_stopped = None, True
                self.leave(ticket)
        return drafts

    def stop_all(self) -> None:
        """Mark every ticket as stopped, and empty the line but for a sender that is busy with pi."""
        self.stop_those_that_left()
        for ticket in list(self._line):
            if not ticket.is_for_a_stop:
                ticket.was_stopped = True
                if ticket is not self._sender or ticket.is_busy_elsewhere:
                    self.leave(ticket)

    def stop_those_that_left(self) -> None:
        """Mark as stopped the work that pi has been sent already, such as a compaction."""
        for ticket in self._at_work.difference(self._line):
            ticket.was_stopped = True

    def recheck(self) -> None:
        """Have all who wait look again. Call this when the reason for holding a message may have passed."""
        self._moved.set()
        self._moved.clear()

    def _next(self) -> Ticket | None:
        return self._sender or next((ticket for ticket in self._line if not ticket.must_wait()), None)
