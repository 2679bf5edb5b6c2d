"""What pi has to ask for, and asking it."""

import asyncio
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.base.errors import BadInput, Refusal
from bridge.base.state_dir import state_dir
from bridge.chat import grants
from bridge.chat.grants import Grant
from bridge.chat.settings import ApprovalLevel
from bridge.panel.questions import Question
from bridge.pi.channel import BeforeTool
from bridge.pi.config import agent_dir
from bridge.workspace import uris

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

ALLOW, IN_CHAT, ALWAYS, DENY = "Allow", "Allow in this chat", "Always allow in this workspace", "Deny"
_EDITS = "Edit files in the workspace"
# Characters that could hide a part of a command from the eye.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069]")


class Approvals:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self._level: ApprovalLevel | None = None
        self._in_chat: list[str] = []

    @property
    def level(self) -> ApprovalLevel:
        return self._level or self._chat.shared.settings.approval

    def switch(self, level: ApprovalLevel) -> None:
        self._level = level
        self._chat.feed.touch()

    async def granted(self) -> list[Grant]:
        remembered = await asyncio.to_thread(grants.remembered, self._chat.cwd)
        return [Grant.of(label, "chat") for label in self._in_chat] + [
            Grant.of(label, "workspace") for label in remembered
        ]

    async def revoke(self, grant_id: str) -> Grant:
        grant = next((grant for grant in await self.granted() if grant.id == grant_id), None)
        if grant is None:
            raise BadInput(f"There is no remembered approval {grant_id}.")
        if grant.scope == "chat":
            self._in_chat = [label for label in self._in_chat if label != grant.label]
        else:
            await asyncio.to_thread(grants.remember, self._chat.cwd, grant.label, allowed=False)
        return grant

    async def approve_tool(self, request: BeforeTool) -> None:
        """Raises Refusal, with words for the model, if the user does not allow it."""
        if self.level == "none" or request.is_read_only:
            return
        call = request.call
        if call.command is not None:
            label, title, body = f"Run: {call.command}", "Run this command?", call.command
        else:
            label, title = f"Use the tool {call.name}", f"Use the tool {call.name}?"
            body = json.dumps(call.arguments, indent=2, ensure_ascii=False)
        if not await self._is_granted(label):
            await self._ask(request.call_id, label, Question(title, body))

    async def approve_write(self, call_id: str, path: Path, preview: Callable[[], str]) -> None:
        """`preview` makes the diff, off the event loop."""
        if self.level == "none" or (not (concern := self._concern(path)) and self.level == "commands"):
            return
        name = uris.display(path, self._chat.cwd)
        label = f"Write: {path}" if concern else _EDITS
        if not await self._is_granted(label):
            title = f"Write to {name}, {concern}?" if concern else f"Edit {name}?"
            await self._ask(call_id, label, Question(title, await asyncio.to_thread(preview), is_diff=True))

    def _concern(self, path: Path) -> str | None:
        if uris.is_untitled(path):
            return None
        roots = [self._chat.cwd, *self._chat.shared.roots]
        inside = [path.relative_to(root) for root in roots if path.is_relative_to(root)]
        if not inside:
            return "outside the workspace"
        # Lower case, and no trailing dots: on macOS and Windows such names are the same folder.
        folders = {part.lower().rstrip(". ") for part in inside[0].parts}
        special = [root / name for root in roots for name in (".git", ".pi")]
        patterns = ("hooks", "hooks/*", "config", "extensions", "extensions/*", "*.json")
        linked = [one.resolve() for top in special for one in (top, *(m for p in patterns for m in top.glob(p)))]
        protected = [*linked, agent_dir().resolve(), state_dir().resolve()]
        if folders & {".git", ".pi"} or any(map(path.is_relative_to, protected)):
            return "where it can make programs run"
        return None

    async def _is_granted(self, label: str) -> bool:
        try:
            return label in self._in_chat or label in await asyncio.to_thread(grants.remembered, self._chat.cwd)
        except (Refusal, OSError):
            return False

    async def _ask(self, call_id: str, label: str, question: Question) -> None:
        chat = self._chat
        title, body = (_INVISIBLE.sub(lambda c: f"\\u{ord(c[0]):04x}", text) for text in question[:2])
        options = [ALLOW, IN_CHAT, ALWAYS, DENY]
        chat.fold.set_call_status(call_id, "waiting")
        answer = await chat.questions.ask(
            Question(title.replace("\n", "\\n"), body, options, None, question.is_diff, DENY)
        )
        chat.fold.set_call_status(call_id, "running")
        if answer.value is None:
            raise Refusal("The user did not approve this.")
        if answer.value == DENY:
            raise Refusal("The user denied this" + (f": {answer.reason}" if answer.reason else "."))
        if answer.value == IN_CHAT:
            self._in_chat.append(label)
        elif answer.value == ALWAYS:
            try:
                await asyncio.to_thread(grants.remember, chat.cwd, label, allowed=True)
            except Refusal as error:
                chat.panel.report(error)
