"""A chat's pi: starting it, and starting it again on the same session when it has gone."""

import asyncio
import contextlib
from typing import TYPE_CHECKING

from bridge.base.errors import Refusal, SetupProblem
from bridge.base.tasks import Tasks
from bridge.chat import trust
from bridge.chat.state import Model, Problem, Usage
from bridge.pi import commands, diagnose, replies
from bridge.pi.channel import Hello, OfferDiagnostics
from bridge.pi.events import Event, UiRequest
from bridge.pi.launch import USUAL, Options
from bridge.pi.locate import INSTALL
from bridge.pi.process import Exited, PiGone, PiProcess
from bridge.transcript.blocks import Action, Block

if TYPE_CHECKING:
    from bridge.chat.chat import Chat

_SLOW_START_SECONDS = 4.0


class Agent:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self.process: PiProcess | None = None
        self.model: Model | None = None
        self.thinking_level = "off"
        self.usage = Usage()
        self.problem: Problem | None = None
        self.without_extensions = False
        self._starts = Tasks()
        self._starting: asyncio.Task[PiProcess] | None = None
        self._hello: Hello | None = None
        self._is_ready = False
        self._early_dialog: str | None = None
        self._slow_notice: Block | None = None
        self._commands: list[replies.SlashCommand] | None = None

    async def launch(self) -> None:
        """Returns once a process exists, long before it is ready. Raises if there is no pi."""
        self.process, is_spare = await self._new_process()
        self._chat.move("launch")
        self._starting = self._starts.spawn(self._start((self.process, is_spare)))

    async def ready(self) -> PiProcess:
        """The process, started if need be, with its companion in place."""
        if self._chat.phase == "closed":
            raise Refusal("This chat is closed.")
        if self._is_ready and self.process and not self.process.is_alive:
            await self.process.exited()
        if self._starting is None:
            self._chat.move("launch")
            self._starting = self._starts.spawn(self._start(None))
        starting = self._starting
        if not starting.done():
            await asyncio.wait([starting])
        if starting.cancelled():
            raise Refusal("Stopped while pi was starting. Nothing was sent.")
        return starting.result()

    async def ready_with_model(self) -> PiProcess:
        was_ready = self._is_ready
        process = await self.ready()
        if not self.model and was_ready:  # The user may have logged in since.
            self.release()
            process = await self.ready()
        if not self.model:
            raise SetupProblem(diagnose.LOGIN, "pi")
        return process

    @property
    def is_starting(self) -> bool:
        return self._starting is not None and not self._is_ready

    def release(self, report: str | None = None) -> None:
        """Let the process go. `report` is the reason if it went by itself."""
        starting, self._starting, self._is_ready = self._starting, None, False
        if starting and starting is not asyncio.current_task():
            starting.cancel()
        self._detach()
        self._chat.lost_pi(report)

    async def refresh(self) -> None:
        """pi reports no change of usage, and few of the model."""
        if process := self.process:
            with contextlib.suppress(Refusal):
                self._take_state(await process.request(commands.GetState()))
                stats = replies.read(await process.request(commands.GetSessionStats()), replies.Stats)
                context = stats.context_usage
                tokens, window = (None if n is None else int(n) for n in (context.tokens, context.context_window))
                percent = None if context.percent is None else f"{context.percent:.0f}%"
                self.usage = Usage(stats.cost, tokens, window, context.percent, f"${stats.cost:.2f}", percent)
                self._chat.feed.touch()

    async def commands(self) -> list[replies.SlashCommand]:
        if self._commands is None:
            data = await (await self.ready()).request(commands.GetCommands())
            self._commands = replies.read(replies.without_companion(data), replies.SlashCommands).commands
        return self._commands

    async def _new_process(self) -> tuple[PiProcess, bool]:
        chat = self._chat
        options = Options(is_trusted=chat.shared.trust.get(chat.cwd, False), has_extensions=not self.without_extensions)
        if options == USUAL and (spare := await chat.shared.pool.take_spare(chat.cwd)):
            return spare, True
        return chat.shared.pool.launch(chat.cwd, options._replace(session=chat.session.stored_file)), False

    async def _start(self, launched: tuple[PiProcess, bool] | None) -> PiProcess:
        chat = self._chat
        try:
            process, hello = await self._handshake(*(launched or await self._new_process()))
            if hello.trust_undecided and chat.cwd not in chat.shared.trust and await trust.settle(chat, process):
                self._detach()
                chat.extension_ui.clear()
                process, hello = await self._handshake(*await self._new_process())
            if chat.editor.has_diagnostics:
                await process.order(OfferDiagnostics())
            if not process.is_alive:
                raise PiGone("pi exited as soon as it had started.")
        except Refusal as error:
            self.problem = Problem.of(error)
            self.release()
            chat.panel.report(error, "pi could not start", self._ways_out())
            raise
        self._is_ready = True
        chat.session.adopt(hello, is_new_process=True)
        chat.move("ready")
        return process

    async def _handshake(self, process: PiProcess, is_spare: bool) -> tuple[PiProcess, Hello]:
        self._early_dialog = None
        self.process = process
        process.listen(self._on_event)
        slow = asyncio.get_running_loop().call_later(_SLOW_START_SECONDS, self._warn_of_slow_start)
        try:
            state = await process.request(commands.GetState(), patient=True)
            if self._hello and is_spare and (file := self._chat.session.stored_file):
                if replies.read(await process.request(commands.SwitchSession(str(file))), replies.Replaced).cancelled:
                    raise Refusal("An extension cancelled the switch to this session.")
                state = await process.request(commands.GetState())
        except PiGone as gone:
            if self._early_dialog is not None:
                raise Refusal(f"{diagnose.blocked_by_dialog(self._early_dialog)} {gone}") from gone
            raise Refusal(await asyncio.to_thread(diagnose.explain_failed_start, process.program, str(gone))) from gone
        finally:
            slow.cancel()
            if self._slow_notice:
                self._chat.transcript.remove(self._slow_notice)
        if not self._hello:
            report = diagnose.NO_COMPANION
            raise Refusal(await asyncio.to_thread(diagnose.explain_failed_start, process.program, report))
        if too_old := diagnose.pi_problem(self._hello.version):
            raise SetupProblem(too_old, INSTALL)
        self._take_state(state)
        return process, self._hello

    def _take_state(self, data: replies.Data) -> None:
        state = replies.read(data, replies.State)
        model = state.model
        self.model = Model(model.provider, model.id, model.name or model.id) if model and model.exists else None
        self.problem = None if self.model else Problem(diagnose.LOGIN, "pi")
        self.thinking_level, self._chat.session.name = state.thinking_level, state.session_name

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Hello):
            self._hello, self._commands = event, None
            if self._is_ready:
                self._chat.session.adopt(event, is_new_process=False)
        elif isinstance(event, Exited):
            if self._is_ready:
                self.release(event.report)
            else:  # The start fails with it, unless it is waiting for an answer.
                self._chat.questions.withdraw_all()
        elif self.process:
            if not self._is_ready and isinstance(event, UiRequest) and event.is_dialog:
                self._early_dialog = event.title or ""
            self._chat.on_event(event, self.process)

    def _detach(self) -> None:
        if self.process:
            self._chat.shared.pool.retire(self.process)
        self.process = self._hello = None

    def _warn_of_slow_start(self) -> None:
        cause = "An extension may be holding it up in session_start."
        cause = cause if self._early_dialog is None else diagnose.blocked_by_dialog(self._early_dialog)
        actions = [self._chat.panel.links.button("Stop", "/stop"), *self._ways_out()]
        self._slow_notice = self._chat.fold.notice("pi is still starting", cause, "waiting", actions)

    def _ways_out(self) -> list[Action]:
        ways = [self._chat.panel.links.button("Try again", "/restart")]
        return [*ways, self._chat.panel.links.button("Start without extensions", "/restart without-extensions")]
