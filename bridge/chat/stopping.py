"""Stopping whatever a chat is doing, with no queued message lost or left to run."""

import asyncio
from typing import TYPE_CHECKING

from bridge.base.errors import Refusal
from bridge.panel.drafts import Draft, joined
from bridge.pi import commands
from bridge.pi.process import PiProcess

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

STOP_SECONDS = 5.0


class Stopping:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        # How often the user has asked to stop.
        self.count = 0
        self._task: asyncio.Task[list[Draft]] | None = None

    async def stop(self, *, into_composer: bool = True) -> list[Draft]:
        """The queued messages go to the composer, or else to the first of several callers."""
        self.count += 1
        if self._task:
            await self.ended()
            return []
        self._task = asyncio.create_task(self._stop(into_composer))
        return await asyncio.shield(self._task)

    async def ended(self) -> None:
        if self._task:
            await asyncio.wait([self._task])

    def require_none_since(self, count: int) -> None:
        if count != self.count:
            raise Refusal("Stopped before pi accepted it. Nothing was sent.")

    async def _stop(self, into_composer: bool) -> list[Draft]:
        chat, runs = self._chat, self._chat.runs
        process, drafts = chat.agent.process, runs.queue.take_held()
        try:
            if chat.agent.is_starting:
                chat.agent.release()
            elif process:
                async with asyncio.timeout(STOP_SECONDS):
                    await self._abort(process, drafts)
        except TimeoutError:
            drafts[:0] = runs.queue.take_all()
            if process and process is chat.agent.process:
                process.kill()
                chat.agent.release()
                chat.fold.notice("pi did not stop, and was ended", "The next prompt starts it again.", "failed")
        except Refusal:
            pass  # pi exited meanwhile, which has stopped everything.
        finally:
            self._task = None
            chat.questions.withdraw_all()
            chat.move("stopped")
            if runs.current:  # An extension started one straight away.
                chat.move("run")
        if into_composer:
            chat.panel.composer.add(joined(drafts))
        return [] if into_composer else drafts

    async def _abort(self, process: PiProcess, drafts: list[Draft]) -> None:
        chat, runs = self._chat, self._chat.runs
        was_compacting = chat.phase == "compacting"
        chat.move("stop")
        if runs.current:
            runs.current.was_stopped = True
        drafts[:0] = await runs.take_queue(process)  # `abort` alone would let them run.
        # Sent before the questions go, or the model would hear of a denial and carry on. It is answered after
        # them, since an open dialog can block it. A compaction may be what the turn is waiting for.
        aborting = process.send(commands.Abort())[1] if runs.current or was_compacting else None
        with chat.questions.withdrawing():
            if aborting:
                await aborting
            async with runs.lock:  # An `abort` sent before a prompt's response is lost.
                drafts += await runs.take_queue(process)
                if runs.current:
                    runs.current.was_stopped = True
                if runs.shells:
                    await process.request(commands.AbortBash())
                await process.request(commands.Abort())
