"""Whether pi may load a project's own extensions and settings. In RPC mode it cannot ask that itself."""

import asyncio
from collections import defaultdict
from pathlib import Path

from bridge.panel.panel import Panel
from bridge.panel.questions import Question
from bridge.pi.channel import Hello, SaveTrust
from bridge.pi.process import PiGone, PiProcess

TRUST, TRUST_ONCE, DISTRUST = "Trust", "Trust until the editor closes", "Do not trust"
_NOT_LOADED = "The project's own pi resources are not loaded. /trust asks again."


class Trust:
    """The answers that this server has been given. Those that are for good go to pi's own trust store."""

    def __init__(self) -> None:
        self._answers: dict[Path, str | None] = {}
        # Chats that start together in one folder ask one after the other, and so only the first does.
        self._asking: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    def is_trusted_once(self, cwd: Path) -> bool:
        return self._answers.get(cwd) == TRUST_ONCE

    async def must_restart(self, cwd: Path, panel: Panel, process: PiProcess, hello: Hello) -> bool:
        """Whether pi has left out the resources of a project that the user trusts. They are asked once at most."""
        if hello.trust_undecided:
            async with self._asking[cwd]:
                if cwd not in self._answers and not await self.ask(cwd, panel, process):
                    self._answers[cwd] = None
                    panel.notice(_NOT_LOADED)
        return not hello.is_trusted and self._answers.get(cwd) in (TRUST, TRUST_ONCE)

    async def ask(self, cwd: Path, panel: Panel, process: PiProcess) -> bool:
        """Ask the user, and say whether they have answered. An answer holds for a pi that starts after it."""
        body = f"{cwd} has pi settings, skills or extensions of its own. Extensions run with your permissions."
        answer = (await panel.questions.ask(Question("Trust this project?", body, [TRUST, TRUST_ONCE, DISTRUST]))).value
        if not process.is_alive:
            raise PiGone("pi exited while it was waiting for your answer.")
        if answer is None:
            return False
        await process.command_companion(SaveTrust(None if answer == TRUST_ONCE else answer == TRUST))
        self._answers[cwd] = answer
        if answer == DISTRUST:
            panel.notice(_NOT_LOADED)
        return True
