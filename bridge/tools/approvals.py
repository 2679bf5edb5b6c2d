"""Asking the user before a tool runs or a file is written, unless the level or a remembered approval allows it."""

import asyncio
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from bridge.base.errors import BadInput, Refusal
from bridge.panel.panel import Panel
from bridge.panel.questions import Question
from bridge.pi.channel import BeforeTool
from bridge.tools import grants
from bridge.tools.grants import Grant
from bridge.tools.policy import ApprovalLevel, write_risk
from bridge.workspace import uris

ALLOW, IN_CHAT, ALWAYS, DENY = "Allow", "Allow in this chat", "Always allow in this workspace", "Deny"
_EDITS = "Edit files in the workspace"
# Characters that could hide a part of a command from the eye.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069]")


class Approvals:
    """The default level and the workspace's folders are functions, because the user can change both at any time."""

    def __init__(
        self, cwd: Path, panel: Panel, default_level: Callable[[], ApprovalLevel], roots: Callable[[], Sequence[Path]]
    ) -> None:
        self._cwd = cwd
        self._panel = panel
        self._default_level = default_level
        self._roots = roots
        # Set once the user has switched the level of this chat.
        self._own_level: ApprovalLevel | None = None
        # The labels of what was allowed for this chat.
        self._allowed_in_chat: list[str] = []

    @property
    def level(self) -> ApprovalLevel:
        return self._own_level or self._default_level()

    def set_level(self, level: ApprovalLevel) -> None:
        self._own_level = level
        self._panel.changed()

    async def list_grants(self) -> list[Grant]:
        remembered = await asyncio.to_thread(grants.remembered, self._cwd)
        in_chat = [Grant.of(label, "chat") for label in self._allowed_in_chat]
        return in_chat + [Grant.of(label, "workspace") for label in remembered]

    async def revoke(self, grant_id: str) -> Grant:
        grant = next((grant for grant in await self.list_grants() if grant.id == grant_id), None)
        if grant is None:
            raise BadInput(f"There is no remembered approval {grant_id}.")
        if grant.scope == "chat":
            self._allowed_in_chat = [label for label in self._allowed_in_chat if label != grant.label]
        else:
            await asyncio.to_thread(grants.remember, self._cwd, grant.label, allowed=False)
        return grant

    async def approve_tool(self, request: BeforeTool) -> None:
        """Return once the call may run. Raises Refusal, with words for the model, if the user does not allow it."""
        if self.level == "none" or request.is_read_only:
            return
        call = request.call
        if call.command is not None:
            label, title, body = f"Run: {call.command}", "Run this command?", call.command
        else:
            label, title = f"Use the tool {call.name}", f"Use the tool {call.name}?"
            body = json.dumps(call.arguments, indent=2, ensure_ascii=False)
        if not await self._is_granted(label):
            await self._ask(request.call_id, label, title, body)

    async def approve_write(self, call_id: str, path: Path, make_diff: Callable[[], str]) -> None:
        """Like `approve_tool`, for a write. `make_diff` runs off the event loop, and only if the user is asked."""
        if self.level == "none":
            return
        risk = write_risk(path, [self._cwd, *self._roots()])
        if not risk and self.level == "commands":
            return
        name = uris.display(path, self._cwd)
        label, title = (f"Write: {path}", f"Write to {name}, {risk}?") if risk else (_EDITS, f"Edit {name}?")
        if not await self._is_granted(label):
            await self._ask(call_id, label, title, await asyncio.to_thread(make_diff), is_diff=True)

    async def _is_granted(self, label: str) -> bool:
        try:
            return label in self._allowed_in_chat or label in await asyncio.to_thread(grants.remembered, self._cwd)
        except Refusal:
            return False

    async def _ask(self, call_id: str, label: str, title: str, body: str, *, is_diff: bool = False) -> None:
        title, options = _visible(title).replace("\n", "\\n"), [ALLOW, IN_CHAT, ALWAYS, DENY]
        question = Question(title, _visible(body), options, is_diff=is_diff, reason_for=DENY)
        self._panel.fold.set_call_status(call_id, "waiting")
        answer = await self._panel.questions.ask(question)
        self._panel.fold.set_call_status(call_id, "running")
        if answer.value is None:
            raise Refusal("The user did not approve this.")
        if answer.value == DENY:
            raise Refusal(f"The user denied this: {answer.reason}" if answer.reason else "The user denied this.")
        if answer.value == IN_CHAT:
            self._allowed_in_chat.append(label)
        elif answer.value == ALWAYS:
            try:
                await asyncio.to_thread(grants.remember, self._cwd, label, allowed=True)
            except Refusal as error:  # This one call is allowed all the same.
                self._panel.report(error)


def _visible(text: str) -> str:
    return _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
