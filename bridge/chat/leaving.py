"""Leaving a chat's session for another, and asking first if that would end a run."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from bridge.base.spelling import real_path
from bridge.chat.services import Services
from bridge.chat.session_files import bring_draft, copy_to, require_no_run_elsewhere
from bridge.conversation.conversation import Conversation
from bridge.conversation.outbox import Ticket
from bridge.panel.panel import Panel
from bridge.panel.questions import Question
from bridge.pi import commands, sessions

_CANCEL = "Cancel"


class Leaving:
    def __init__(
        self,
        cwd: Path,
        conversation: Conversation,
        services: Services,
        panel: Panel,
        chat_on: Callable[[Path], str | None],
        store: Callable[[], Awaitable[None]],
    ) -> None:
        self._store = store
        self._cwd = cwd
        self._conversation = conversation
        self._services = services
        self._panel = panel
        self._chat_on = chat_on

    @property
    def would_end_run(self) -> bool:
        return self._conversation.status.run is not None and self._services.settings.keep_running

    async def may_end_run(self, command: str) -> bool:
        return await self.confirm(
            "Stop the run?", f"/{command} leaves this session, in which pi is still working.", "Stop it"
        )

    async def confirm(self, title: str, loss: str | None, yes: str) -> bool:
        """True at once if there is no `loss` to tell of."""
        return not loss or (await self._panel.questions.ask(Question(title, loss, [yes, _CANCEL]))).value == yes

    def show_chat_on(self, file: Path) -> bool:
        """Bring into view the other chat that has a session open, and say whether there is one."""
        chat_id = self._chat_on(real_path(file))
        if not chat_id or chat_id == self._panel.links.chat_id:
            return False
        self._services.editor.bring_into_view(chat_id)
        return True

    async def resume(self, file: Path, ticket: Ticket | None = None) -> None:
        """One of another folder is continued here in a copy, if the user says so."""
        header = await asyncio.to_thread(sessions.read_header, file)
        await require_no_run_elsewhere(file, {self._panel.links.chat_id})
        if header.cwd and real_path(header.cwd) != self._cwd:
            where = f"That session belongs to {header.cwd}{'' if Path(header.cwd).is_dir() else ', which is gone'}."
            if not await self.confirm("Continue here, in a copy?", where, "Continue here"):
                return
            await bring_draft(file, self._panel.composer.add, self._store)
            file = await copy_to(self._cwd, file, self._services.pool, self._services.files.journal)
        if ticket:
            await self._conversation.commands.switch_session(commands.SwitchSession(str(file)), ticket)
        else:
            await self._conversation.commands.send(commands.SwitchSession(str(file)))
