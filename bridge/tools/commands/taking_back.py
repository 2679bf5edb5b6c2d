"""Asking about the files that a command in the sandbox has made, and that would make programs run."""

import asyncio
import os
from functools import partial
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.naming import listed
from bridge.changes.changes import Changes
from bridge.panel.panel import Panel
from bridge.tools.approvals import LATER_IS_FINAL
from bridge.tools.asking import Approval, Asker
from bridge.tools.commands import notes
from bridge.tools.permissions import Permissions
from bridge.tools.rules import Rule, for_path
from bridge.tools.sandbox.held import Held
from bridge.tools.sandbox.sandbox import Sandbox
from bridge.workspace import uris
from bridge.workspace.documents import Documents


class TakingBack:
    def __init__(
        self,
        sandbox: Sandbox,
        permissions: Permissions,
        asker: Asker,
        documents: Documents,
        changes: Changes,
        panel: Panel,
    ) -> None:
        self._sandbox = sandbox
        self._permissions = permissions
        self._asker = asker
        self._documents = documents
        self._changes = changes
        self._panel = panel

    async def check(self, call_id: str) -> str | None:
        """Take such files back, and put them in place again if the user allows it. Otherwise returns a note."""
        held = await self.take()
        return await self.ask(call_id, held) if held else None

    async def take(self) -> Held | None:
        saved = list(self._documents.written_at)

        def take() -> Held | None:
            allowed = self._permissions.rules().allowed
            return self._sandbox.take_back_what_runs(partial(_is_meant, saved, allowed))

        return await self._panel.tasks.complete(asyncio.to_thread(take))

    async def ask(self, call_id: str, held: Held) -> str | None:
        names = listed([uris.display(path, held.workspace) for path in held.paths], 5, ", ")
        origin = "A command has created it" if call_id else "It has appeared while a job of pi's ran, and may be yours"
        why = f"{origin}. It is taken back until you allow it, as another program runs what it says."
        rules = [Rule("write", str(path)) for path in held.paths]
        approval = Approval(
            f"Let {names} be created, which can make programs run?", held.describe, why, LATER_IS_FINAL, rules
        )

        async def decide() -> Approval | None:
            return None if self._permissions.level == "none" else approval

        try:
            await self._asker.approve(call_id, decide)
            await self._put_back(held)
        except Refusal as error:
            self._panel.lasting_notice(f"{names} was taken back", f"It is kept in {held.folder}.")
            return notes.on_taken_back(names, str(error))
        return None

    async def _put_back(self, held: Held) -> None:
        """It is watched as a command is, so that it can be undone also if the real one is long over."""
        call_id = os.urandom(8).hex()
        try:
            await self._changes.before_command(call_id, self._changes.current_step(), None)
            await asyncio.to_thread(self._sandbox.put_back, held)
        finally:
            self._changes.call_ended(call_id)


def _is_meant(saved: list[Path], allowed: list[Rule], path: Path) -> bool:
    """Whether a rule allows it, or all of it is what the editor or an approved file tool has written."""
    files = [one for one in path.rglob("*") if not one.is_dir()] if path.is_dir() and not path.is_symlink() else [path]
    return bool(for_path(allowed, "write", path)) or (bool(files) and all(file in saved for file in files))
