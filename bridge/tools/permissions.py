"""What holds for one chat: its approval level, and the rules from the chat, the workspace and the settings."""

import asyncio
import contextlib
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from attrs import Factory, frozen

from bridge.base.errors import BadInput, Refusal
from bridge.tools import grants
from bridge.tools.policy import ApprovalLevel, Policy
from bridge.tools.rules import Rule, Rules, from_settings

Scope = Literal["chat", "workspace"]


@frozen
class Grant:
    """A remembered approval."""

    id: str
    label: str
    """What is allowed."""
    scope: Scope


@frozen
class Floor:
    """The settings that a run was left under. Those of the next editor can tighten them, and not loosen them."""

    level: ApprovalLevel
    deny: list[str]


_STRICTEST_FIRST = ("plan", "all", "commands", "auto", "none")


@frozen
class OwnPermissions:
    """What has been switched and allowed in one chat."""

    level: ApprovalLevel | None = None
    level_before_plan: ApprovalLevel = "auto"
    rules: list[Rule] = Factory(list)


class Permissions:
    def __init__(self, cwd: Path, policy: Callable[[], Policy], on_change: Callable[[], None]) -> None:
        self._cwd = cwd
        self._policy = policy
        self._on_change = on_change
        # Set once the user has switched the level of this chat.
        self._own_level: ApprovalLevel | None = None
        self._level_before_plan: ApprovalLevel = "auto"
        self._chat_rules: list[Rule] = []
        self._next_change: asyncio.Future[None] | None = None
        # Set from when an editor leaves a run until that run ends.
        self.floor: Floor | None = None

    @property
    def level(self) -> ApprovalLevel:
        return self._own_level or self.settings.level

    @property
    def settings(self) -> Floor:
        """What the settings come to for this chat."""
        policy = self._policy()
        if not self.floor:
            return Floor(policy.level, list(policy.deny))
        level = min(policy.level, self.floor.level, key=_STRICTEST_FIRST.index)
        return Floor(level, list(dict.fromkeys([*self.floor.deny, *policy.deny])))

    @property
    def roots(self) -> list[Path]:
        return [self._cwd, *self._policy().roots]

    @property
    def own(self) -> OwnPermissions:
        return OwnPermissions(self._own_level, self._level_before_plan, self._chat_rules)

    def restore(self, own: OwnPermissions) -> None:
        self._own_level, self._level_before_plan, self._chat_rules = own.level, own.level_before_plan, own.rules

    def set_level(self, level: ApprovalLevel) -> None:
        if self.level != "plan":
            self._level_before_plan = self.level
        self._own_level = level
        self.note_change()

    def leave_plan(self) -> None:
        if self.level == "plan":
            self.set_level(self._level_before_plan)

    def next_change(self) -> asyncio.Future[None]:
        """Done when the level, the rules or the settings change. An open question may then have its answer."""
        self._next_change = self._next_change or asyncio.get_running_loop().create_future()
        return self._next_change

    def note_change(self) -> None:
        if self._next_change:
            self._next_change.set_result(None)
            self._next_change = None
        self._on_change()

    def rules(self) -> Rules:
        """It blocks. A store that cannot be read allows nothing."""
        policy, stored = self._policy(), grants.Remembered()
        with contextlib.suppress(Refusal):
            stored = grants.remembered(self._cwd)
        allowed = [*self._chat_rules, *stored.rules, *from_settings(policy.allow, self._cwd)]
        return Rules(allowed, self.denied(), stored.recipes)

    def denied(self) -> list[Rule]:
        return from_settings(self.settings.deny, self._cwd)

    async def grant(self, rules: Sequence[Rule], scope: Scope) -> None:
        if scope == "chat":
            self._chat_rules = list(dict.fromkeys([*self._chat_rules, *rules]))
        else:
            await asyncio.to_thread(grants.change, self._cwd, add=rules)
        self.note_change()

    async def note_recipes(self, digests: Mapping[str, str]) -> None:
        """These are allowed to run as they are now. If that cannot be stored, a change to them is asked about again."""
        with contextlib.suppress(Refusal):
            await asyncio.to_thread(grants.change, self._cwd, recipes=digests)

    async def list_grants(self) -> list[Grant]:
        return list(await self._grants())

    async def revoke(self, grant_id: str) -> Grant:
        found = next((item for item in (await self._grants()).items() if item[0].id == grant_id), None)
        if found is None:
            raise BadInput(f"There is no remembered approval {grant_id}.")
        grant, rule = found
        if grant.scope == "chat":
            self._chat_rules = [other for other in self._chat_rules if other != rule]
        else:
            await asyncio.to_thread(grants.change, self._cwd, remove=rule)
        return grant

    def forget_chat_grants(self) -> None:
        """The chat has gone on to another session, for which nothing was allowed."""
        self._chat_rules = []

    async def _grants(self) -> dict[Grant, Rule]:
        stored = await asyncio.to_thread(grants.remembered, self._cwd)
        scopes: dict[Scope, list[Rule]] = {"chat": self._chat_rules, "workspace": stored.rules}
        return {
            Grant(f"{zlib.crc32(f'{scope} {rule.label}'.encode()):08x}", rule.label, scope): rule
            for scope, rules in scopes.items()
            for rule in rules
        }
