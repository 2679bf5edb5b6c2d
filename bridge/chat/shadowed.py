"""Commands of pi's extensions and templates whose names are ours too.

Ours keep the name, because buttons and plugins send it. The other goes by `/pi:name`.
"""

import contextlib

from bridge.base.errors import Refusal
from bridge.conversation.agent import Agent
from bridge.panel.panel import Panel

PREFIX = "pi:"


class Shadowed:
    def __init__(self, agent: Agent, panel: Panel) -> None:
        self._agent = agent
        self._panel = panel
        self._mentioned: set[str] = set()

    async def mention(self, name: str) -> None:
        """The user has used our command. If pi has one of that name too, say so, once. No pi is started for this."""
        if name in self._mentioned or not self._agent.process:
            return
        with contextlib.suppress(Refusal):
            theirs = next((command for command in await self._agent.slash_commands() if command.name == name), None)
            if theirs and name not in self._mentioned:
                self._mentioned.add(name)
                owner = "An extension" if theirs.is_extension else "A prompt template"
                body = f"/{name} is pi-bridge's own. Type /{PREFIX}{name} for the other."
                self._panel.notice(f"{owner} has a /{name} too", body)
