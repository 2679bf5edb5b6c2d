"""Whether pi may load a project's own extensions and settings. In RPC mode it cannot ask that itself."""

from pathlib import Path

from bridge.panel.panel import Panel
from bridge.panel.questions import Question
from bridge.pi.channel import SaveTrust
from bridge.pi.process import PiGone, PiProcess

TRUST, TRUST_ONCE, DISTRUST = "Trust", "Trust until the editor closes", "Do not trust"


class Trust:
    """The answers that this server has been given. Those that are for good go to pi's own trust store."""

    def __init__(self) -> None:
        self._answers: dict[Path, str | None] = {}

    def was_asked(self, cwd: Path) -> bool:
        return cwd in self._answers

    def is_trusted_once(self, cwd: Path) -> bool:
        return self._answers.get(cwd) == TRUST_ONCE

    async def ask(self, cwd: Path, panel: Panel, process: PiProcess) -> bool:
        """Ask the user, and say whether they trust the project. If so, pi has to start again to load it."""
        body = f"{cwd} has pi settings, skills or extensions of its own. Extensions run with your permissions."
        answer = (await panel.questions.ask(Question("Trust this project?", body, [TRUST, TRUST_ONCE, DISTRUST]))).value
        if not process.is_alive:
            raise PiGone("pi exited while it was waiting for your answer.")
        if answer in (TRUST, DISTRUST):
            await process.command_companion(SaveTrust(answer == TRUST))
        self._answers[cwd] = answer
        if answer in (TRUST, TRUST_ONCE):
            return True
        panel.notice("The project's own pi resources are not loaded. /trust asks again.")
        return False
