"""The steps between holding a ticket and sending to pi, which every sender goes through."""

from bridge.conversation.agent import Agent
from bridge.conversation.other_writers import OtherWriters
from bridge.conversation.outbox import Outbox, Ticket
from bridge.conversation.session import Session
from bridge.conversation.status import StatusMachine
from bridge.pi.process import PiProcess


class Sending:
    def __init__(
        self, status: StatusMachine, outbox: Outbox, agent: Agent, session: Session, other_writers: OtherWriters
    ) -> None:
        self._status = status
        self._outbox = outbox
        self._agent = agent
        self._session = session
        self._other_writers = other_writers

    async def process_for(self, ticket: Ticket, *, needs_model: bool = False) -> PiProcess:
        """Wait in line, and then for a pi that is ready. Raises Refusal if the user stops the chat meanwhile."""
        await self._outbox.wait(ticket)
        process = await (self._agent.ready_with_model() if needs_model else self._agent.ready())
        ticket.require_not_stopped()
        return process

    async def process_to_add_to_session(self, ticket: Ticket, *, needs_model: bool = False) -> PiProcess:
        """Like `process_for`, for something that pi will write to the session's file."""
        process = await self.process_for(ticket, needs_model=needs_model)
        if self._status.now.phase == "idle":
            await self._other_writers.check(process)
        self._session.was_added_to = True
        ticket.require_not_stopped()
        return process
