"""One running pi: commands go in, events come out, and its exit releases everyone who waits."""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable
from typing import IO, Any, BinaryIO, NamedTuple, cast

from bridge.base import jsontext
from bridge.base.deadlines import DEFAULT_DEADLINES, Deadlines
from bridge.base.errors import Refusal
from bridge.base.limits import KIB, MIB, PI_RECORD_BYTES
from bridge.base.logs import trace
from bridge.base.pipes import Handoff, Outlet, call_in_loop, start_thread
from bridge.base.system import ask_to_exit
from bridge.pi import channel, events, operations, replies
from bridge.pi.commands import Command
from bridge.pi.decoding import EventDecoder
from bridge.pi.events import Event, Response
from bridge.pi.launch import Launched
from bridge.pi.leftovers import kill_leftovers
from bridge.pi.messages import plain

log = logging.getLogger(__name__)

TOO_LARGE = f"pi sent a record larger than the limit of {PI_RECORD_BYTES // MIB} MiB. It was skipped."
_READ_BYTES = 64 * KIB
_STDERR_TAIL_BYTES = 2 * KIB
# Waking for each record of a flood costs more than decoding it, so the pipe gets time to fill.
_FLOOD_READS, _FLOOD_GAP_SECONDS, _FLOOD_NAP_SECONDS = 16, 0.002, 0.001


class Exited(Event):
    """The last event of every process."""

    report: str


class CommandFailed(Refusal):
    """pi answered, and said no."""


class PiGone(Refusal):
    """pi exited before it answered."""


Listener = Callable[[Event], None]
OnReply = Callable[[Any], None]


class SentCommand(NamedTuple):
    id: str
    # pi's `data`, once it has answered.
    reply: asyncio.Future[Any]


class PiProcess:
    def __init__(self, launched: Launched, deadlines: Deadlines = DEFAULT_DEADLINES) -> None:
        self.cwd = launched.cwd
        self.program = launched.program
        self.node = launched.node
        self.session_id: str | None = None
        # Set while pi may be running commands: those since then are ended if pi is killed.
        self.busy_since: float | None = None
        self._deadlines = deadlines
        self._child = launched.child
        self._marker = launched.marker
        self._loop = asyncio.get_running_loop()
        # Why nothing more can be sent, once that is so.
        self._gone = ""
        self._exit: asyncio.Future[None] = self._loop.create_future()
        self._ids = map(str, itertools.count(1))
        self._pending: dict[str, tuple[asyncio.Future[Any], OnReply | None]] = {}
        # Who hears of the steps of each operation that is under way, by its key.
        self._operations: dict[str, Callable[[operations.Step], None]] = {}
        self._early: list[Event] = []
        self._listener: Listener = self._early.append
        self._last_event = "none"
        self._companion_error: str | None = None
        self._stderr_tail = b""
        self._stdin = Outlet(cast(BinaryIO, self._child.stdin))
        self._readers = [start_thread(self._read_stdout), start_thread(self._read_stderr)]
        start_thread(self._watch)

    @property
    def is_alive(self) -> bool:
        return not self._gone and self._child.returncode is None

    @property
    def has_requests(self) -> bool:
        """Whether any command is waiting for its answer."""
        return bool(self._pending)

    async def exited(self) -> None:
        await asyncio.shield(self._exit)

    def listen(self, listener: Listener) -> None:
        """Deliver every event to this listener, first any that came before there was one. It must not block."""
        self._listener = listener
        while self._early:
            listener(self._early.pop(0))

    async def request(self, command: Command, *, on_reply: OnReply | None = None, has_deadline: bool = True) -> Any:
        """Send a command and return pi's `data`.

        `on_reply` gets the data first, before any later event is delivered. What it raises is raised here.
        """
        deadline = self._deadlines.quick_command if has_deadline and command.is_quick else None
        try:
            async with asyncio.timeout(deadline):
                await self._stdin.drain()
                return await self.send(command, on_reply).reply
        except TimeoutError:
            fix = "If it stays so, stop the chat: that ends pi, and the next prompt starts it again."
            raise Refusal(f"pi did not answer {command.type} within {deadline:g} s. {fix}") from None

    def send(self, command: Command, on_reply: OnReply | None = None) -> SentCommand:
        """Send a command at once, and do not wait for the answer."""
        self.require_not_gone()
        command_id, reply = next(self._ids), self._loop.create_future()
        self._pending[command_id] = (reply, on_reply)
        self._write(command.to_wire(command_id))
        return SentCommand(command_id, reply)

    def require_not_gone(self) -> None:
        if self._gone:
            raise PiGone(self._gone)

    async def command_companion(self, command: channel.CompanionCommand) -> None:
        """Have the companion do something. pi reports success even if it throws, after an error event."""
        self._companion_error = None
        await self.request(channel.as_prompt(command))
        if self._companion_error:
            raise CommandFailed(self._companion_error)

    async def operate(
        self, operation: operations.Operation, on_step: Callable[[operations.Step], None] = lambda _: None
    ) -> Any:
        """Have the companion carry out an operation, and return its result. `on_step` gets the steps before that."""
        ends: list[operations.Step] = []

        def follow(step: operations.Step) -> None:
            (ends.append if step.type in ("done", "failed") else on_step)(step)

        self._operations[operation.key] = follow
        try:
            await self.command_companion(operation)
        finally:
            del self._operations[operation.key]
        if not ends or ends[0].type == "failed":
            raise CommandFailed(plain(ends[0].text) if ends else "pi changed its session meanwhile.")
        return ends[0].result

    def answer(self, dialog: str, value: str | bool | None) -> None:
        """Answer an extension's dialog. None cancels it."""
        name = "cancelled" if value is None else "confirmed" if isinstance(value, bool) else "value"
        self._write({"type": "extension_ui_response", "id": dialog, name: True if value is None else value})

    def reply(self, request: channel.Request, result: object = None, *, error: str | None = None) -> None:
        self.answer(request.dialog, jsontext.encode({"result": result, "error": error}).decode())

    def abandon(self) -> None:
        """Stop listening, and fail all who wait: a prompt that pi accepted now would never be followed."""
        self._listener = lambda _: None
        self._refuse_all("pi was stopped before it answered.")

    async def stop(self) -> None:
        """Ask pi to exit, which ends its commands, and kill it if it does not."""
        self._stdin.writer.close()
        ask_to_exit(self._child)
        if not (await asyncio.wait([self._exit], timeout=self._deadlines.exit))[0]:
            self.kill()
            await self.exited()

    def kill(self) -> None:
        self.busy_since = self.busy_since or 0.0
        self._child.kill()

    def _write(self, record: dict[str, Any]) -> None:
        line = jsontext.encode(record) + b"\n"
        trace.debug("to pi: %r", line)
        self._stdin.writer.write(line)

    def _read_stdout(self) -> None:
        decoder, handoff = EventDecoder(), Handoff(self._loop)
        eager_reads = 0
        with cast(IO[bytes], self._child.stdout) as stdout:
            while True:
                asked = time.monotonic()
                if not (data := stdout.read(_READ_BYTES)):
                    return
                eager_reads = eager_reads + 1 if time.monotonic() - asked < _FLOOD_GAP_SECONDS else 0
                trace.debug("from pi: %r", data)
                if batch := decoder.feed(data):
                    handoff.deliver(self._dispatch, [channel.unwrap(event) for event in batch])
                    streaming = type(batch[-1]) is events.MessageUpdate
                    if streaming and eager_reads > _FLOOD_READS and len(data) < _READ_BYTES // 2:
                        time.sleep(_FLOOD_NAP_SECONDS)

    def _read_stderr(self) -> None:
        with cast(IO[bytes], self._child.stderr) as stderr:
            while data := stderr.read(_READ_BYTES):
                self._stderr_tail = (self._stderr_tail + data)[-_STDERR_TAIL_BYTES:]
                log.info("pi %d: %s", self._child.pid, data.decode(errors="replace").rstrip())

    def _watch(self) -> None:
        code = self._child.wait()
        if code and self.busy_since is not None:
            kill_leftovers(self._marker, self.busy_since)
        for reader in self._readers:
            reader.join(0.5)  # Not for ever: something that pi started may hold the pipe open.
        call_in_loop(self._loop, lambda: self._exited(code))

    def _dispatch(self, batch: list[Event]) -> None:
        for event in batch:
            try:
                if not self._gone:
                    self._route(event)
            except Exception:
                log.exception("Failed to handle pi's %s", type(event).__name__)

    def _route(self, event: Event) -> None:
        match event:
            case Response():
                self._take_response(event)
            case events.TooLarge(response_id=str(command_id)):
                self._fail(command_id, CommandFailed(TOO_LARGE))
            case events.NotJson():
                log.warning("pi wrote a line of %d bytes that is not JSON; it was skipped", len(event.line))
            case events.Unknown():
                log.warning("pi sent an unknown event %r (%s)", event.name, event.problem)
                # Whoever waits for it, on either side, would otherwise wait for ever.
                if event.id and event.name == "extension_ui_request":
                    self.answer(event.id, None)
                elif event.id and event.name == "response":
                    self._fail(event.id, replies.unknown_form(event.problem))
            case events.UiRequest(status_key=operations.STATUS_KEY):
                step = operations.read_step(event.status_text or "")
                if step.key in self._operations:
                    self._operations[step.key](step)
            case events.ExtensionError() if channel.is_companion_failure(event):
                self._companion_error = event.error
            case _:
                self._last_event = str(event.__struct_config__.tag)
                if isinstance(event, channel.Hello):
                    self.session_id = event.session_id
                self._listener(event)

    def _take_response(self, response: Response) -> None:
        if response.id not in self._pending:
            log.warning("pi answered a command that was not sent")
            return
        if not response.success:
            self._fail(response.id, CommandFailed(plain(response.error)))
            return
        reply, on_reply = self._pending[response.id]
        try:
            if on_reply:
                on_reply(response.data)
        except Exception as error:
            self._fail(response.id, error)
            return
        del self._pending[response.id]
        if not reply.done():
            reply.set_result(response.data)

    def _fail(self, command_id: str, error: Exception) -> None:
        reply, _ = self._pending.pop(command_id, (None, None))
        if reply and not reply.done():
            reply.set_exception(error)

    def _exited(self, code: int) -> None:
        facts = (self._child.pid, code, self._last_event, self.session_id)
        log.info("pi %d exited with code %d; last event %s; session %s", *facts)
        stderr = plain(self._stderr_tail.decode(errors="replace")).strip()
        how = f"was killed by signal {-code} (exit code {code})" if code < 0 else f"exited with code {code}"
        report = f"pi {how}.\n{stderr}".strip()
        self._exit.set_result(None)
        self._stdin.writer.close()
        self._refuse_all(report)
        self._listener(Exited(report))

    def _refuse_all(self, cause: str) -> None:
        self._gone = self._gone or cause
        for command_id in list(self._pending):
            self._fail(command_id, PiGone(cause))
