"""Whether a file may be read or written, and whether a tool may run. Commands are in commands/approval.py.

Each method returns once the call may go on, and raises Refusal, with words for the model, if it may not.
"""

import asyncio
import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.changes.credentials import with_credentials
from bridge.pi.channel import BeforeTool, Found
from bridge.tools import tool_rules
from bridge.tools.asking import Approval, Asker
from bridge.tools.permissions import Permissions
from bridge.tools.rules import EDITS, Rule, for_path
from bridge.tools.writing_risk import OUTSIDE, WritingRisk
from bridge.workspace import uris

PLAN_MODE = (
    "Not done: the chat is in plan mode, in which you can only read. Go on with reading, and end with a plan. "
    "The user will tell you when to carry it out."
)
READING_IS_FINAL = "What pi reads goes to the model's provider and into the session. That cannot be undone."
LATER_IS_FINAL = "The write can be undone, but not what such a program has done by then."
_TOOL_CAN = (
    "It is not known to only read, and runs with your permissions and no sandbox. "
    "It can start agents or programs that go on unasked."
)
# Tools that keep a to-do list or ask the user. Nothing but its name tells that of a tool, so the user confirms it once.
_ONLY_CONVERSES = re.compile(r"todo\w*|\w+_todos?|ask|ask_?user\w*|ask_?questions?|question\w*", re.IGNORECASE)


def refuse_if_denied(rule: Rule | None) -> None:
    if rule:
        raise Refusal(f"Not done: the user's settings forbid this ({rule.label}). Do not look for a way around it.")


class Approvals:
    def __init__(self, cwd: Path, permissions: Permissions, asker: Asker, writing_risk: WritingRisk) -> None:
        self._cwd = cwd
        self._permissions = permissions
        self._asker = asker
        self._writing_risk = writing_risk

    async def approve_tool(self, request: BeforeTool) -> None:
        call = request.call
        refuse_if_denied(tool_rules.forbidding(self._permissions.denied(), request))
        if not request.is_read_only:
            await self._approve(request.call_id, partial(self._for_tool, request))
        elif call.path and not request.is_builtin:  # Of pi's own, the read tool and a search's result come here.
            await self.approve_read(request.call_id, [call.path])

    async def approve_read(self, call_id: str, names: list[str]) -> None:
        """For giving the model text of these files."""
        if denied := self._permissions.denied():
            for name in names:
                refuse_if_denied(for_path(denied, "read", uris.resolve(name, self._cwd)))
        if self._permissions.level != "none":
            await self.approve_credentials(call_id, await asyncio.to_thread(with_credentials, names, self._cwd))

    async def approve_credentials(self, call_id: str, paths: list[Path]) -> None:
        for path in dict.fromkeys(paths):
            await self._approve(call_id, partial(self._for_credentials, path))

    async def approve_found(self, request: Found) -> list[str]:
        """Like `approve_read`, for the result of a search. Returns the files that it has text of."""
        searched = request.path.removeprefix("@")
        searched, files = str(uris.to_path(searched) or searched), request.files()
        if uris.resolve(searched, self._cwd).is_dir():
            names = [f"{searched}/{name}" for name in files]
        else:
            names = [searched, *files] if files else []
        await self.approve_read(request.call_id, names)
        return names

    async def approve_write(self, call_id: str, name: str, make_diff: Callable[[], str], *, is_temporary: bool) -> None:
        """`make_diff` runs off the event loop, and only if the user is asked. `is_temporary`: in the sandbox's own."""
        if self._permissions.level != "none" or self._permissions.denied():
            await self._approve(call_id, partial(self._for_write, name, make_diff, is_temporary))

    async def approve_writes(self, call_id: str, title: str, diffs: dict[str, str]) -> None:
        """For one change to several files, given as their diffs by name. It is one question at most."""

        def decide() -> Approval | None:
            each = [self._for_write(name, str, False) for name in diffs]
            needed = [approval for approval in each if approval]
            if not needed:
                return None
            riskiest = next((approval for approval in needed if EDITS not in approval.rules), needed[0])
            why = riskiest.why if EDITS in riskiest.rules else f"{riskiest.title.removesuffix('?')}."
            rules = list(dict.fromkeys(rule for approval in needed for rule in approval.rules))
            return Approval(f"{title}?", lambda: "\n".join(diffs.values()), why, riskiest.undo, rules)

        await self._approve(call_id, decide)

    async def _approve(self, call_id: str, decide: Callable[[], Approval | None]) -> None:
        await self._asker.approve(call_id, partial(asyncio.to_thread, decide))

    def _for_tool(self, request: BeforeTool) -> Approval | None:
        rule = tool_rules.rule_for(request)
        level, only_converses = self._permissions.level, _ONLY_CONVERSES.fullmatch(rule.subject) is not None
        if level == "plan" and not only_converses:
            raise Refusal(PLAN_MODE)
        if level == "none" or rule in self._permissions.rules().allowed:
            return None
        body = json.dumps(request.call.arguments, indent=2, ensure_ascii=False)
        why = (
            "By its name it keeps a list or asks you, so allowing it lasts for this chat."
            if only_converses
            else _TOOL_CAN
        )
        undo = "Undo covers what it changes in the workspace, and nothing else."
        rules = [] if tool_rules.runs_code(request) else [rule]
        return Approval(f"{rule.label}?", body, why, undo, rules, is_asked_once=only_converses, can_last=bool(rules))

    def _for_credentials(self, path: Path) -> Approval | None:
        if self._permissions.level == "none" or for_path(self._permissions.rules().allowed, "read", path):
            return None
        title = f"Read {uris.display(path, self._cwd)}, which holds credentials?"
        return Approval(title, "", "It may have keys or passwords in it.", READING_IS_FINAL, [Rule("read", str(path))])

    def _for_write(self, name: str, make_diff: Callable[[], str], is_temporary: bool) -> Approval | None:
        level, path = self._permissions.level, uris.resolve(name, self._cwd)
        refuse_if_denied(for_path(self._permissions.denied(), "write", path))
        if level == "plan":
            raise Refusal(PLAN_MODE)
        if level == "none" or (level == "auto" and is_temporary):
            return None
        risk = self._writing_risk.of(path, self._permissions.roots, self._cwd / name)
        if not risk and level != "all":
            return None
        allowed, shown = self._permissions.rules().allowed, uris.display(path, self._cwd)
        if not risk:
            why = "At this level, every edit is shown first."
            return (
                None if EDITS in allowed else Approval(f"Edit {shown}?", make_diff, why, "It can be undone.", [EDITS])
            )
        if for_path(allowed, "write", path):
            return None
        why = "Other programs may depend on it." if risk == OUTSIDE else "Another program runs what this file says."
        return Approval(f"Write to {shown}, {risk}?", make_diff, why, LATER_IS_FINAL, [Rule("write", str(path))])
