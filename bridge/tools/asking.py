"""Putting one approval to the user, and acting on the answer."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeVar

from bridge.base.errors import Refusal
from bridge.panel.panel import Panel
from bridge.panel.questions import Answer, Question
from bridge.tools.permissions import Permissions
from bridge.tools.rules import Rule

T = TypeVar("T")

ALLOW, IN_CHAT, ALWAYS, DENY = "Allow", "Allow in this chat", "Always allow in this workspace", "Deny"
# Characters that could hide a part of a command from the eye.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069]")


class Approval(NamedTuple):
    """Something that the user has to allow."""

    title: str
    # What would be done: a text, or what makes a diff.
    body: str | Callable[[], str]
    # Sentences on why it is asked, and on whether it can be undone.
    why: str
    undo: str
    # What the two lasting answers would allow from now on.
    rules: Sequence[Rule]
    # A plain "Allow" lasts for the chat too.
    is_asked_once: bool = False
    # Whether the lasting answers are offered.
    can_last: bool = True


class Asker:
    def __init__(self, panel: Panel, permissions: Permissions) -> None:
        self._panel = panel
        self._permissions = permissions

    async def approve(self, call_id: str, decide: Callable[[], Awaitable[Approval | T]]) -> T | None:
        """Return what `decide` does, or if that is an approval, None once the user has given it.

        While the question is open, `decide` is called again whenever the level or the rules change. So another answer
        or another level can end it. Raises Refusal, with words for the model, if it is not allowed.
        """
        change = self._permissions.next_change()
        approval = await decide()
        if not isinstance(approval, Approval):
            return approval
        fold = self._panel.fold
        with self._panel.questions.asking(await _question(approval)) as (_, answer):
            fold.set_call_status(call_id, "waiting")
            try:
                while not answer.done():
                    either: list[asyncio.Future[Answer] | asyncio.Future[None]] = [answer, change]
                    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
                    change = self._permissions.next_change()
                    if not answer.done() and not isinstance(outcome := await decide(), Approval):
                        return outcome
            finally:
                fold.set_call_status(call_id, "running")
        await self._act_on(answer.result(), call_id, approval)
        return None

    async def _act_on(self, answer: Answer, call_id: str, approval: Approval) -> None:
        if answer.value is None:
            self._panel.fold.mark_call(call_id, "not approved")
            raise Refusal("The user did not approve this.")
        if answer.value == DENY:
            self._panel.fold.mark_call(call_id, "denied")
            raise Refusal(f"The user denied this: {answer.reason}" if answer.reason else "The user denied this.")
        self._panel.fold.mark_call(call_id, "allowed")
        if answer.value != ALLOW or approval.is_asked_once:
            try:
                await self._permissions.grant(approval.rules, "workspace" if answer.value == ALWAYS else "chat")
            except Refusal as error:  # This one call is allowed all the same.
                self._panel.report(error)


async def _question(approval: Approval) -> Question:
    body = approval.body if isinstance(approval.body, str) else await asyncio.to_thread(approval.body)
    labels = ["only this exact command" if rule.kind == "exact" else rule.label for rule in approval.rules]
    lines = [f"{approval.why} {approval.undo}", *([f"To remember: {'; '.join(labels)}"] if labels else [])]
    return Question(
        _on_one_line(approval.title),
        _visible(body),
        [ALLOW, IN_CHAT, ALWAYS, DENY] if approval.can_last else [ALLOW, DENY],
        is_diff=callable(approval.body),
        reason_for=DENY,
        detail="\n".join(map(_on_one_line, lines)),
        goes_when_closed=True,
    )


def _on_one_line(text: str) -> str:
    return _visible(text).replace("\n", "\\n")


def _visible(text: str) -> str:
    return _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
