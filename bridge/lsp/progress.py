"""`$/progress` for what pi is doing: on a token that the client lent, or else on one that we create."""

import contextlib
import uuid
from collections.abc import Iterator

from attrs import define
from lsprotocol import types

from bridge.base.tasks import Tasks
from bridge.lsp.connection import ClientError, Connection


@define(eq=False)
class _Bar:
    chat: str
    token: int | str
    message: str
    is_lent: bool
    has_begun: bool = False


class Progress:
    def __init__(self, connection: Connection, *, can_create: bool) -> None:
        self._connection = connection
        self._can_create = can_create
        self._bars: list[_Bar] = []
        self._tasks = Tasks()

    def chat_of(self, token: int | str) -> str | None:
        return next((bar.chat for bar in self._bars if bar.token == token), None)

    def update(self, chat: str, activity: str | None) -> None:
        bars = [bar for bar in self._bars if bar.chat == chat]
        if activity and not bars and self._can_create:
            self._bars.append(_Bar(chat, f"pi-{uuid.uuid4().hex}", activity, is_lent=False))
            self._tasks.spawn(self._create(self._bars[-1]))
        for bar in bars:
            if not activity and not bar.is_lent:
                self._end(bar)
            elif activity and activity != bar.message:
                bar.message = activity
                if bar.has_begun:
                    self._send(bar, types.WorkDoneProgressReport(cancellable=True, message=activity))

    @contextlib.contextmanager
    def on_token(self, chat: str, token: int | str | None, activity: str | None) -> Iterator[None]:
        """Report on a token that the client lent with a request. It is good only until that is answered."""
        if token is None:
            yield
            return
        for created in [bar for bar in self._bars if bar.chat == chat and not bar.is_lent]:
            self._end(created)
        bar = _Bar(chat, token, activity or "Sending", is_lent=True)
        self._bars.append(bar)
        self._begin(bar)
        try:
            yield
        finally:
            self._end(bar)

    async def _create(self, bar: _Bar) -> None:
        with contextlib.suppress(ClientError):
            await self._connection.call(types.WINDOW_WORK_DONE_PROGRESS_CREATE, {"token": bar.token}, 60)
            self._begin(bar)
            if bar not in self._bars:  # Over already, but the client holds the token until it ends.
                self._send(bar, types.WorkDoneProgressEnd())

    def _begin(self, bar: _Bar) -> None:
        bar.has_begun = True
        self._send(bar, types.WorkDoneProgressBegin(title="pi", cancellable=True, message=bar.message))

    def _end(self, bar: _Bar) -> None:
        self._bars.remove(bar)
        if bar.has_begun:
            self._send(bar, types.WorkDoneProgressEnd())

    def _send(self, bar: _Bar, value: object) -> None:
        self._connection.notify(types.PROGRESS, {"token": bar.token, "value": value})
