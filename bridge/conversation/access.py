"""From a ticket to a pi that may be sent to: the waits and checks that every sender goes through."""

from bridge.conversation.agent import Agent
from bridge.conversation.other_writers import OtherWriters
from bridge.conversation.outbox import Outbox, Ticket
from bridge.conversation.session import Session
from bridge.conversation.status import StatusMachine
from bridge.pi.process import PiProcess


class ProcessAccess:
    def __init__(
        self, status: StatusMachine, outbox: Outbox, agent: Agent, session: Session, other_writers: OtherWriters
    ) -> None:
        self._status = status
        self._outbox = outbox
        self._agent = agent
        self._session = session
        self._other_writers = other_writers

    async def process_for(self, ticket: Ticket, *, needs_model: bool = False, writes_session: bool = True) -> PiProcess:
        """Wait in line, and then for a pi that is ready. Raises Refusal if the user stops the chat meanwhile.

        `writes_session` means that pi will add to the session's file, so no other pi may be using that.
        """
        await self._outbox.wait(ticket)
        process = await (self._agent.ready_with_model() if needs_model else self._agent.ready())
        ticket.require_not_stopped()
        if writes_session:
            if self._status.now.phase == "idle":
                await self._other_writers.check(process)
            self._session.has_our_entries = True
            ticket.require_not_stopped()
        return process
