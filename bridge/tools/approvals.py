"""Asking the user before a tool runs or a file is read or written, unless the level or a grant allows it."""

import asyncio
import contextlib
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import BadInput, Refusal
from bridge.changes.credentials import with_credentials
from bridge.panel.panel import Panel
from bridge.panel.questions import Answer, Question
from bridge.pi.channel import BeforeTool, Found
from bridge.tools import grants
from bridge.tools.grants import Grant
from bridge.tools.policy import ApprovalLevel
from bridge.tools.writing_risk import WritingRisk
from bridge.workspace import uris

ALLOW, IN_CHAT, ALWAYS, DENY = "Allow", "Allow in this chat", "Always allow in this workspace", "Deny"
_EDITS = "Edit files in the workspace"
_CANNOT_BE_UNDONE = "What pi reads goes to the model's provider and into the session. That cannot be undone."
# Characters that could hide a part of a command from the eye.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069]")


class _Request(NamedTuple):
    """Something that may need an approval."""

    # What a grant for it says.
    label: str
    title: str
    # A text, or what makes a diff.
    body: str | Callable[[], str]
    # The levels at which it is asked about.
    levels: tuple[ApprovalLevel, ...] = ("commands", "all")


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
        # By the id of its open question.
        self._waiting: dict[str, _Request] = {}
        self._writing_risk = WritingRisk()

    @property
    def level(self) -> ApprovalLevel:
        return self._own_level or self._default_level()

    def set_level(self, level: ApprovalLevel) -> None:
        self._own_level = level
        self._allow_waiting(lambda request: level not in request.levels)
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

    def forget_chat_grants(self) -> None:
        """The chat has gone on to another session, for which nothing was allowed."""
        self._allowed_in_chat = []

    async def approve_tool(self, request: BeforeTool) -> None:
        """Return once the call may run. Raises Refusal, with words for the model, if the user does not allow it."""
        call = request.call
        if request.is_read_only:
            if call.path and not request.is_builtin:  # Of pi's own, the read tool and a search's result come here.
                await self.approve_read(request.call_id, [call.path])
        elif call.command is not None:
            await self._approve(request.call_id, _Request(f"Run: {call.command}", "Run this command?", call.command))
        else:
            label, body = f"Use the tool {call.name}", json.dumps(call.arguments, indent=2, ensure_ascii=False)
            await self._approve(request.call_id, _Request(label, f"{label}?", body))

    async def approve_read(self, call_id: str, names: list[str]) -> None:
        """Like `approve_tool`, for giving the model text of these files."""
        if self.level == "none":
            return
        for path in dict.fromkeys(await asyncio.to_thread(with_credentials, names, self._cwd)):
            title = f"Read {uris.display(path, self._cwd)}, which holds credentials?"
            await self._approve(call_id, _Request(f"Read: {path}", title, _CANNOT_BE_UNDONE))

    async def approve_found(self, request: Found) -> None:
        """Like `approve_read`, for the result of a search."""
        searched = request.path.removeprefix("@")
        searched = str(uris.to_path(searched) or searched)
        if uris.resolve(searched, self._cwd).is_dir():
            await self.approve_read(request.call_id, [f"{searched}/{name}" for name in request.files()])
        elif files := request.files():
            await self.approve_read(request.call_id, [searched, *files])

    async def approve_write(self, call_id: str, name: str, make_diff: Callable[[], str]) -> None:
        """Like `approve_tool`, for a write. `make_diff` runs off the event loop, and only if the user is asked."""
        if self.level == "none":
            return
        path = uris.resolve(name, self._cwd)
        risk = await asyncio.to_thread(self._writing_risk.of, path, [self._cwd, *self._roots()], self._cwd / name)
        shown = uris.display(path, self._cwd)
        if risk:
            await self._approve(call_id, _Request(f"Write: {path}", f"Write to {shown}, {risk}?", make_diff))
        else:
            await self._approve(call_id, _Request(_EDITS, f"Edit {shown}?", make_diff, levels=("all",)))

    async def _approve(self, call_id: str, request: _Request) -> None:
        if await self._is_allowed(request):
            return
        body = request.body if isinstance(request.body, str) else await asyncio.to_thread(request.body)
        title, options = _visible(request.title).replace("\n", "\\n"), [ALLOW, IN_CHAT, ALWAYS, DENY]
        question = Question(title, _visible(body), options, is_diff=callable(request.body), reason_for=DENY)
        self._panel.fold.set_call_status(call_id, "waiting")
        answer = await self._ask_while_needed(question, request)
        self._panel.fold.set_call_status(call_id, "running")
        if answer.value is None:
            raise Refusal("The user did not approve this.")
        if answer.value == DENY:
            raise Refusal(f"The user denied this: {answer.reason}" if answer.reason else "The user denied this.")
        if answer.value == IN_CHAT:
            self._allowed_in_chat.append(request.label)
        elif answer.value == ALWAYS:
            try:
                await asyncio.to_thread(grants.remember, self._cwd, request.label, allowed=True)
            except Refusal as error:  # This one call is allowed all the same.
                self._panel.report(error)
        if answer.value != ALLOW:
            self._allow_waiting(lambda other: other.label == request.label)

    async def _is_allowed(self, request: _Request) -> bool:
        with contextlib.suppress(Refusal):
            if self.level not in request.levels or request.label in self._allowed_in_chat:
                return True
            return request.label in await asyncio.to_thread(grants.remembered, self._cwd)
        return False

    async def _ask_while_needed(self, question: Question, request: _Request) -> Answer:
        """Ask, and take it for allowed if another level or another answer comes to allow it."""
        if self.level not in request.levels:
            return Answer(ALLOW)
        with self._panel.questions.asking(question) as (question_id, answer):
            self._waiting[question_id] = request
            try:
                return await answer
            finally:
                del self._waiting[question_id]

    def _allow_waiting(self, is_allowed: Callable[[_Request], bool]) -> None:
        for block in self._panel.questions.open:
            if block.id in self._waiting and is_allowed(self._waiting[block.id]):
                self._panel.questions.answer(block.id, Answer(ALLOW))


def _visible(text: str) -> str:
    return _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
