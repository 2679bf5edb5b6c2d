"""Waiting for a new pi to be usable, and finding out why if it never is."""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.panel.links import Links
from bridge.panel.panel import Panel
from bridge.pi import commands, diagnose, replies
from bridge.pi.channel import Hello
from bridge.pi.events import Event, UiRequest
from bridge.pi.process import CommandFailed, Exited, PiGone, PiProcess
from bridge.transcript.blocks import Action, Block


def restart_buttons(links: Links) -> list[Action]:
    """The ways out of a start that has failed or hangs."""
    without_extensions = links.button("Start without extensions", "/restart without-extensions")
    return [links.button("Try again", "/restart"), without_extensions]


class Handshake:
    """Listens to a process from now until its owner takes over. Events that are not about the start are passed on."""

    def __init__(self, process: PiProcess, panel: Panel, pass_on: Callable[[Event, PiProcess], None]) -> None:
        self._process = process
        self._panel = panel
        self._pass_on = pass_on
        self._hello: Hello | None = None
        # The title of a dialog that an extension opened before pi reads its stdin, where no answer can reach it.
        self._early_dialog: str | None = None
        self._slow_notice: Block | None = None
        process.listen(self._on_event)

    async def complete(
        self, switch_to: Path | None, first: list[commands.Command], slow_seconds: float
    ) -> tuple[Hello, replies.State]:
        """Wait until pi answers, with the companion in place. It first goes to `switch_to`, and is sent `first`."""
        slow = asyncio.get_running_loop().call_later(slow_seconds, self._warn_of_slow_start)
        try:
            state = await self._get_state(switch_to, first)
        except PiGone as gone:
            if self._early_dialog is not None:
                raise Refusal(f"{diagnose.blocked_by_dialog(self._early_dialog)} {gone}") from gone
            raise await self._failed_start(str(gone)) from gone
        finally:
            slow.cancel()
            self._remove_slow_notice()
        if not self._hello:
            raise await self._failed_start(diagnose.NO_COMPANION)
        if too_old := diagnose.pi_problem(self._hello.version):
            raise too_old
        return self._hello, replies.read(state, replies.State)

    async def _get_state(self, switch_to: Path | None, first: list[commands.Command]) -> replies.Data:
        state: replies.Data = await self._process.request(commands.GetState(), has_deadline=False)
        if self._hello and switch_to:
            switched = await self._process.request(commands.SwitchSession(str(switch_to)))
            if replies.read(switched, replies.Replaced).cancelled:
                raise Refusal("An extension cancelled the switch to this session.")
        for command in first:
            with contextlib.suppress(CommandFailed):  # The model may have lost its login.
                await self._process.request(command)
        if self._hello and (switch_to or first):
            state = await self._process.request(commands.GetState())
        return state

    async def _failed_start(self, report: str) -> Refusal:
        return await asyncio.to_thread(diagnose.explain_failed_start, self._process.program, report)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Hello):
            self._hello = event
        elif isinstance(event, Exited):  # The start fails with it, unless it is waiting for the user's answer.
            self._panel.questions.withdraw_all()
        else:
            if isinstance(event, UiRequest) and event.is_dialog:
                self._early_dialog = event.title or ""
                if self._slow_notice:  # It could only guess at the cause.
                    self._warn_of_slow_start()
            self._pass_on(event, self._process)

    def _remove_slow_notice(self) -> None:
        if self._slow_notice:
            self._panel.transcript.remove(self._slow_notice)
            self._slow_notice = None

    def _warn_of_slow_start(self) -> None:
        self._remove_slow_notice()
        cause = "An extension may be holding it up in session_start."
        if self._early_dialog is not None:
            cause = diagnose.blocked_by_dialog(self._early_dialog)
        buttons = [self._panel.links.button("Stop", "/stop"), *restart_buttons(self._panel.links)]
        self._slow_notice = self._panel.notice("pi is still starting", cause, "waiting", buttons)
