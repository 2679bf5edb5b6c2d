"""Taking undos, redos and rejects one at a time, and asking the user before one of them drops anything."""

import asyncio
import contextlib
import enum
from collections.abc import Callable, Coroutine, Hashable, Iterator
from typing import Any, TypeVar

from bridge.base.tasks import Tasks
from bridge.panel.questions import Question, Questions

T = TypeVar("T")


class Choice(enum.Enum):
    EVERYTHING = "everything"
    REST = "the rest"
    NOTHING = "nothing"


class Confirmations:
    def __init__(self, questions: Questions, tasks: Tasks) -> None:
        self._questions = questions
        self._tasks = tasks
        self._lock = asyncio.Lock()
        self._under_way: dict[Hashable, asyncio.Task[Any]] = {}
        self._asking: asyncio.Task[Any] | None = None
        self._declining = 0

    async def once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Do the work after any other. If that with the same key is under way, this is a double click, and joins it."""
        if key not in self._under_way:
            self._under_way[key] = asyncio.create_task(self._in_order(key, work))
        result: T = await self._tasks.complete(_result_of(self._under_way[key]))
        return result

    async def ask(self, title: str, body: str, verb: str, choices: list[Choice]) -> Choice:
        """Offer these choices and nothing. A question that is dismissed or withdrawn means nothing."""
        options = {f"{verb} {choice.value}": choice for choice in [*choices, Choice.NOTHING]}
        if self._declining:
            return Choice.NOTHING
        asking = self._asking = asyncio.create_task(self._questions.ask(Question(title, body, list(options))))
        await asyncio.wait([asking])
        return Choice.NOTHING if asking.cancelled() else options.get(asking.result().value or "", Choice.NOTHING)

    def withdraw(self) -> None:
        if self._asking:
            self._asking.cancel()

    @contextlib.contextmanager
    def declining(self) -> Iterator[None]:
        """The user has moved on, as with a prompt, which must not wait for an answer that may never come."""
        self._declining += 1
        self.withdraw()
        try:
            yield
        finally:
            self._declining -= 1

    async def _in_order(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        try:
            async with self._lock:
                return await work()
        finally:
            del self._under_way[key]


async def _result_of(task: asyncio.Task[T]) -> T:
    return await task
