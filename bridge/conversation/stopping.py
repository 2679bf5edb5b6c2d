"""Stopping whatever a conversation is doing, with no queued message lost or left to run."""

import asyncio
from collections.abc import Callable

from bridge.base.errors import Refusal
from bridge.conversation.agent import Agent
from bridge.conversation.outbox import Outbox, Ticket
from bridge.conversation.queue import PiQueue
from bridge.conversation.status import StatusMachine, Trigger
from bridge.panel.drafts import Draft, joined
from bridge.panel.panel import Panel
from bridge.pi import commands
from bridge.pi.process import PiProcess


class Stopping:
    def __init__(
        self,
        status: StatusMachine,
        outbox: Outbox,
        queue: PiQueue,
        agent: Agent,
        panel: Panel,
        seconds: float,
        on_stop: Callable[[], None],
    ) -> None:
        self._status = status
        self._outbox = outbox
        self._queue = queue
        self._agent = agent
        self._panel = panel
        self._seconds = seconds
        self._on_stop = on_stop
        self._latest: asyncio.Task[list[Draft]] | None = None

    async def stop(self) -> None:
        """Stop, and put the queued messages back in the composer."""
        self._panel.composer.add(joined(await self.stop_and_take_queue()))

    async def stop_and_take_queue(self) -> list[Draft]:
        """Stop, and return the queued messages. Of several callers, the first gets them."""
        self._on_stop()
        held = self._outbox.take_held()
        self._outbox.stop_all()
        if self._status.now.phase == "starting":
            self._agent.release()
        if self._status.now.phase == "stopping":
            await self.wait()
        elif process := self._agent.process:
            return await self._begin(process, held, self._outbox.join(is_for_a_stop=True))
        else:  # The bridge has questions of its own, which need no pi.
            self._panel.questions.withdraw_all()
        return held

    async def stop_before_sending(self, process: PiProcess) -> None:
        """Stop for one who is first in the outbox and needs pi idle. Those who wait behind keep their places."""
        self._outbox.stop_those_that_left()
        self._panel.composer.add(joined(await self._begin(process, self._outbox.take_held(), None)))

    async def wait(self) -> None:
        """Wait for the end of a stop that is under way."""
        if self._latest:
            await asyncio.wait([self._latest])

    async def _begin(self, process: PiProcess, held: list[Draft], ticket: Ticket | None) -> list[Draft]:
        was_compacting = self._status.now.phase == "compacting"
        self._status.fire(Trigger.STOP_STARTED)
        self._mark_run()
        task = self._latest = asyncio.create_task(self._stop_or_kill(process, held, ticket, was_compacting))
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:  # The stop goes on, and nobody is left to take the drafts.
            task.add_done_callback(lambda _: self._panel.composer.add(joined(task.result())))
            raise

    async def _stop_or_kill(
        self, process: PiProcess, drafts: list[Draft], ticket: Ticket | None, was_compacting: bool
    ) -> list[Draft]:
        try:
            async with asyncio.timeout(self._seconds):
                await self._abort(process, drafts, ticket, was_compacting)
        except (TimeoutError, Refusal):
            if process is self._agent.process and process.is_alive:  # Otherwise its exit has stopped everything.
                drafts[:0] = self._queue.take_lost()
                process.kill()
                self._agent.release()
                self._panel.lasting_notice(
                    "pi did not stop, and was ended", "The next prompt starts it again.", "failed"
                )
        finally:
            if self._status.now.phase == "stopping":
                self._status.fire(Trigger.STOP_ENDED)
            if ticket:
                self._outbox.leave(ticket)
        return drafts

    async def _abort(
        self, process: PiProcess, drafts: list[Draft], ticket: Ticket | None, was_compacting: bool
    ) -> None:
        """Abort at once, and again when the sender before us is done. What was queued is added to `drafts`."""
        drafts[:0] = await self._take_queue(process)  # `abort` alone would let them run.
        # It is sent before the questions go, or the model would hear of a denial and carry on. It is answered after
        # them, since an open dialog can block it.
        aborting = process.send(commands.Abort()).reply if self._status.now.run or was_compacting else None
        with self._panel.questions.withdrawing():
            if aborting:
                await aborting
            if ticket:  # An `abort` that pi gets before it has answered a prompt does not stop that prompt.
                await self._outbox.wait(ticket)
            drafts += await self._take_queue(process)
            self._mark_run()
            if self._status.now.shells:
                await process.request(commands.AbortBash())
            await process.request(commands.Abort())

    async def _take_queue(self, process: PiProcess) -> list[Draft]:
        taken = await self._queue.take_from_pi(process)
        self._panel.changed()
        return [queued.draft for queued in taken]

    def _mark_run(self) -> None:
        if run := self._status.now.run:
            run.was_stopped = True
