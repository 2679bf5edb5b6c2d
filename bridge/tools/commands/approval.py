"""Whether a command may run, and whether that is in the sandbox."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.base.naming import listed
from bridge.panel.panel import Panel
from bridge.pi.channel import BeforeTool
from bridge.tools.approvals import PLAN_MODE, READING_IS_FINAL, refuse_if_denied
from bridge.tools.asking import Approval, Asker
from bridge.tools.commands import recipes
from bridge.tools.commands.assessment import Assessment, assess
from bridge.tools.commands.environment import known_values
from bridge.tools.commands.matching import forbidding, missing_rules
from bridge.tools.commands.outside_needs import OutsideNeeds
from bridge.tools.commands.secrets import secret_variables
from bridge.tools.permissions import Permissions
from bridge.tools.rules import Rule, Rules, for_path
from bridge.tools.sandbox.sandbox import Sandbox
from bridge.tools.writing_risk import WritingRisk
from bridge.workspace import uris

_OWN_TOOL = "One of your extensions runs pi's commands, so they cannot be put in the sandbox."
_ONLY_THE_WORKSPACE = "Undo covers what it changes in the workspace's files, and nothing else."
_ONLY_READS = "It only reads, so there is nothing to undo."


class Verdict(NamedTuple):
    """How a command runs."""

    command: str
    assessment: Assessment
    is_sandboxed: bool = False
    # Neither the user nor a rule has allowed it, so it gets no credentials.
    is_unasked: bool = False
    # The user has not seen it, so they are asked before the model gets credentials in its output.
    checks_output: bool = False
    # For the call's row.
    mark: str | None = None


class Surroundings(NamedTuple):
    """What the decision needs to know of the chat."""

    cwd: Path
    sandbox: Sandbox
    writing_risk: WritingRisk
    has_sandboxed_job: Callable[[], bool]
    # Whether pi has changed a file, and the user has not kept that yet.
    is_under_review: Callable[[Path], bool]


class CommandApproval:
    def __init__(self, around: Surroundings, permissions: Permissions, asker: Asker, panel: Panel) -> None:
        self._around = around
        self._cwd = around.cwd
        self._needs = OutsideNeeds(around.cwd, around.sandbox, around.writing_risk)
        self._permissions = permissions
        self._asker = asker
        self._panel = panel
        # Why there is no sandbox, if a command was asked about for that reason.
        self._sandbox_problem: str | None = None
        self._has_told_problem = False

    async def approve(self, request: BeforeTool, command: str) -> Verdict:
        """Raises Refusal, with words for the model, if the command may not run."""
        assessment = await asyncio.to_thread(assess, command, self._cwd)
        # As they are when the question is asked, so that a later change is asked about again.
        digests: dict[str, str] = {}

        async def decide() -> Approval | Verdict:
            outcome = await asyncio.to_thread(self._decide, request, Verdict(command, assessment), digests)
            if self._sandbox_problem and not self._has_told_problem:
                self._has_told_problem = True
                self._panel.notice(
                    "There is no sandbox, so commands that do more than read are asked about", self._sandbox_problem
                )
            return outcome

        verdict = await self._asker.approve(request.call_id, decide) or Verdict(command, assessment)
        if digests and not verdict.is_unasked:
            await self._permissions.note_recipes(digests)
        return verdict

    def _decide(self, request: BeforeTool, plain: Verdict, digests: dict[str, str]) -> Approval | Verdict:
        level, assessment = self._permissions.level, plain.assessment
        rules = self._permissions.rules()
        self._refuse_if_denied(assessment, rules.denied)
        if level == "none":
            return plain
        only_reads = assessment.only_reads and request.is_for_a_posix_shell
        if level == "plan" and not only_reads:
            raise Refusal(
                f"{PLAN_MODE} Of commands, those run that are known to only read, such as rg, cat and git log."
            )
        if level in ("commands", "all"):
            return self._by_rule_or_asking(
                request, plain, rules, digests, "At this level, every command is asked about."
            )

        problem = self._around.sandbox.problem() if request.is_routed else _OWN_TOOL
        if assessment.credentials:
            names = [uris.display(path, self._cwd) for path in assessment.credentials]
            why = f"It reads {listed(names, 3, ', ')}, where there are credentials."
        elif problem and only_reads:
            # One that we start runs without the secret variables.
            if not self._could_leak(assessment, [] if request.is_routed else request.variables):
                return plain._replace(is_unasked=True, checks_output=True)
            why = "It could pass on credentials, and there is no sandbox to hide them."
        elif problem:
            self._sandbox_problem = problem
            why = "It does more than read, and there is no sandbox."
        elif reason := request.call.reason_to_leave_sandbox:
            why = f"pi says that it cannot run in the sandbox: “{reason}”"
        elif not (why := self._needs.of(assessment, has_job=self._around.has_sandboxed_job())):
            return plain._replace(is_sandboxed=True, is_unasked=True, checks_output=True, mark="sandbox")
        return self._by_rule_or_asking(request, plain, rules, digests, why, has_sandbox=not problem)

    def _by_rule_or_asking(
        self,
        request: BeforeTool,
        plain: Verdict,
        rules: Rules,
        digests: dict[str, str],
        why: str,
        *,
        has_sandbox: bool = False,
    ) -> Approval | Verdict:
        command, assessment = plain.command, plain.assessment
        missing = missing_rules(command, self._cwd, rules.allowed, self._around.writing_risk)
        unread = [path for path in assessment.credentials if not for_path(rules.allowed, "read", path)]
        is_known = Rule("exact", command) in rules.allowed
        is_plain_read = (
            bool(assessment.credentials) and assessment.only_reads and self._permissions.level in ("plan", "auto")
        )
        if not is_known and (is_plain_read or not missing) and self._could_leak(assessment, request.variables):
            why = why if unread else "A rule allows a part of it, but another part could pass on credentials."
            missing = [Rule("exact", command)]
        elif not is_known and is_plain_read:
            missing = [Rule("read", str(path)) for path in unread]
        elif not is_known and unread:
            missing = [Rule("exact", command)]
        now = recipes.digests(assessment.outline.calls, self._cwd)
        changed = [path for path, digest in now.items() if self._has_changed(path, digest, rules)]
        if not digests:
            digests |= {path: digest for path, digest in now.items() if rules.recipes.get(path) != digest}
        if not missing and not changed:
            return plain._replace(checks_output=not is_known, mark="by rule")
        if not missing:
            names = listed([uris.display(Path(path), self._cwd) for path in changed], 3, ", ")
            why = f"A rule allows it, but {names} has changed, which says what it runs."
        undo = READING_IS_FINAL if unread else _ONLY_READS if assessment.only_reads else _ONLY_THE_WORKSPACE
        title = "Run this command outside the sandbox?" if has_sandbox else "Run this command?"
        return Approval(title, command, why, undo, missing)

    def _could_leak(self, assessment: Assessment, variables: Sequence[str]) -> bool:
        """Whether the parts that only read could show secrets that would not be noticed in the output."""
        if assessment.may_disguise_credentials and self._around.sandbox.survey().credentials:
            return True
        secret = set(secret_variables(known_values(variables, {})))
        return bool(secret if assessment.prints_variables else secret & assessment.outline.variables)

    def _has_changed(self, recipe: str, digest: str, rules: Rules) -> bool:
        if recipe in rules.recipes:
            return rules.recipes[recipe] != digest
        return self._around.is_under_review(Path(recipe))

    def _refuse_if_denied(self, assessment: Assessment, denied: list[Rule]) -> None:
        if denied:
            refuse_if_denied(forbidding(assessment.outline.calls, denied))
            for name in assessment.named:
                refuse_if_denied(for_path(denied, "read", uris.resolve(name, self._cwd)))
            for name in assessment.written:
                refuse_if_denied(for_path(denied, "write", uris.resolve(name, self._cwd)))
