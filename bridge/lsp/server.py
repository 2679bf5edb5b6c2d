"""The server's life. It serves one editor at a time, and with none it lasts only as long as a run does."""

import asyncio
import logging
import os
import signal
import time
from functools import partial

from bridge.base.errors import Refusal
from bridge.base.state_dir import state_dir
from bridge.base.tasks import Tasks
from bridge.chat.chats import Chats
from bridge.lasting import sockets
from bridge.lasting.link import Link, to_nowhere
from bridge.lasting.listener import Listener
from bridge.lsp.present import PresentEditor
from bridge.lsp.visit import Visit
from bridge.pi.config import find_session
from bridge.pi.pool import Pool
from bridge.workspace.documents import Documents
from bridge.workspace.files import Files
from bridge.workspace.journal import Journal

log = logging.getLogger(__name__)

_TIMED_OUT = "The run was stopped, after an hour with no editor."
_STOPPED = "The run was stopped from outside, while there was no editor."


class Server:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._present = PresentEditor()
        self._documents = Documents(deadlines=pool.deadlines)
        journal = Journal(state_dir, find_file=partial(find_session, pool.launcher.arguments))
        files = Files(self._documents, self._present, journal, partial(self._present.notify, "warning"))
        self._chats = Chats(self._present, files, pool)
        self._tasks = Tasks()
        # The visit of the editor that has the chats.
        self._visit: Visit | None = None
        self._closing: asyncio.Task[None] | None = None
        self._must_end = False
        self._exit_code: asyncio.Future[int] = asyncio.get_running_loop().create_future()

    async def serve(self, link: Link) -> int:
        """Serve until there is neither an editor nor a run, or until SIGTERM. Returns the exit code."""
        loop = asyncio.get_running_loop()
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: loop.call_soon_threadsafe(self._end))
        self._tasks.spawn(self._serve_editor(link))
        return await self._exit_code

    def _end(self) -> None:
        self._must_end = True
        if self._visit:
            self._visit.end()

    async def _serve_editor(self, link: Link) -> None:
        link.take_errors()
        visit = self._visit = Visit(link, self._present, self._documents, self._chats, self._on_leaving)
        try:
            await visit.serve()
        finally:
            code = await asyncio.to_thread(visit.close)
            if visit is self._visit:  # The stand-in waits for our exit.
                self._exit_code.set_result(code)
            elif link.lifeline is not None:
                os.close(link.lifeline)

    async def _on_leaving(self, visit: Visit) -> None:
        if visit is not self._visit:
            return
        if self._closing or not (listener := self._listen_if_working()):
            await self._close()
            return
        self._visit = None
        visit.hang_up()
        self._present.leave()
        self._chats.editor_left()
        self._pool.drop_spare()
        to_nowhere(1, 2)  # An editor waits for the end of these pipes too.
        self._tasks.spawn(self._go_on_alone(listener))

    def _listen_if_working(self) -> Listener | None:
        if self._must_end or not self._chats.would_outlive_editor:
            return None
        workspace = self._chats.workspace
        try:
            return Listener(workspace, sockets.key_of(workspace, self._pool.launcher.flags), self._chats.describe_work)
        except Refusal as error:
            log.warning("The runs end with the editor. %s", error)
            return None

    async def _go_on_alone(self, listener: Listener) -> None:
        deadlines, visitor = self._pool.deadlines, None
        give_up_at = time.time() + deadlines.unattended
        try:
            while not visitor and self._chats.is_working and not self._must_end and time.time() < give_up_at:
                visitor = await listener.next_visitor(deadlines.unattended_poll)
        finally:
            listener.close()
            if isinstance(visitor, Link):
                self._tasks.spawn(self._serve_editor(visitor))
            else:
                try:
                    await self._chats.stop_unattended(_TIMED_OUT if time.time() >= give_up_at else _STOPPED)
                    await self._close()
                finally:
                    self._exit_code.set_result(0)

    async def _close(self) -> None:
        async def close() -> None:
            await self._chats.close_all()
            await self._pool.close()

        self._closing = self._closing or asyncio.create_task(close())
        await asyncio.shield(self._closing)
