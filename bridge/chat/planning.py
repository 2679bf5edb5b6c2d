"""Plan mode, as the model and the user see it. The approval level `plan` is what keeps pi from changing anything."""

from bridge.chat.draft_syntax import Slash
from bridge.panel.panel import Panel
from bridge.tools.permissions import Permissions
from bridge.transcript.attachments import IN_PLAN_MODE, PLAN_MODE_IS_ON, Attached
from bridge.transcript.blocks import Block

_IS_ON = (
    f"{PLAN_MODE_IS_ON} You can read files and run commands that only read, and all else is refused. "
    "Look into the task, ask about what is unclear, and end with a plan. The user will say when to carry it out."
)
_IS_OFF = "Plan mode is over. You can change files and run commands again."


class Planning:
    def __init__(self, permissions: Permissions, panel: Panel) -> None:
        self._permissions = permissions
        self._panel = panel
        # The notice with the button that leaves the mode.
        self._offer: Block | None = None

    @property
    def offer(self) -> list[Block]:
        return [self._offer] if self._offer else []

    def prompt_for(self, command: Slash) -> str | None:
        """Switch the mode for a command that is also a prompt, and return that prompt."""
        if command.name == "plan" and command.argument:
            self._permissions.set_level("plan")
            return command.argument
        if command.name == "do" and self._permissions.level == "plan":
            self._permissions.leave_plan()
            return command.argument or "Do it."
        return None

    def notes(self) -> list[Attached]:
        """What the next prompt has to say of the mode."""
        if self._permissions.level == "plan":
            return [Attached("mode", _IS_ON)]
        prompts = (block for block in reversed(self._panel.transcript.blocks.values()) if block.kind == "user")
        last = next(prompts, None)
        return [Attached("mode", _IS_OFF)] if last and IN_PLAN_MODE in last.attachments else []

    def level_changed(self) -> None:
        if self._permissions.level != "plan":
            self._withdraw_offer()

    def run_started(self) -> None:
        self._withdraw_offer()

    def run_ended(self, *, has_answered: bool) -> None:
        if has_answered and self._permissions.level == "plan":
            self._offer = self._panel.notice("Plan mode is on", actions=[self._panel.links.button("Do it", "/do")])

    def _withdraw_offer(self) -> None:
        if self._offer:
            self._panel.transcript.remove(self._offer)
            self._offer = None
