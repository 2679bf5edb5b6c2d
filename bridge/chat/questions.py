"""Questions: each is a block in the transcript, and is settled once, by whichever way comes first."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from bridge.base.errors import BadInput, Refusal
from bridge.chat.editor import CannotAsk
from bridge.transcript.blocks import Action, Block, TextInput
from bridge.transcript.transcript import new_id

if TYPE_CHECKING:
    from bridge.chat.chat import Chat


class Question(NamedTuple):
    title: str
    body: str = ""
    options: Sequence[str] = ()
    input: TextInput | None = None
    is_diff: bool = False
    reason_for: str | None = None
    seconds: float | None = None


class Answer(NamedTuple):
    """`value` is None if the question was dismissed or withdrawn, which never means yes."""

    value: str | None
    reason: str = ""


class _Open(NamedTuple):
    block: Block
    on_answer: Callable[[Answer], None]
    waits: list[asyncio.Task[None] | asyncio.TimerHandle]


class Questions:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self._open: dict[str, _Open] = {}

    @property
    def open(self) -> list[Block]:
        return [question.block for question in self._open.values()]

    def pose(self, question: Question, on_answer: Callable[[Answer], None]) -> str:
        chat = self._chat
        block = Block(new_id(), "question", "waiting", question.title, question.body)
        block.format = "diff" if question.is_diff else "plain"
        block.input, block.reason_for = question.input, question.reason_for
        block.actions = [
            Action(option, "pi.answer", [{"chat": chat.id, "question": block.id, "answer": option}])
            for option in question.options
        ]
        chat.transcript.put(block)
        self._open[block.id] = opened = _Open(block, on_answer, [chat.tasks.spawn(self._ask_editor(block))])
        if question.seconds:
            loop = asyncio.get_running_loop()
            opened.waits.append(loop.call_later(question.seconds, self.withdraw, block.id, "Timed out"))
        if chat.phase in ("stopping", "closed"):
            self.withdraw(block.id)
        return block.id

    async def ask(self, question: Question) -> Answer:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        question_id = self.pose(question, lambda given: None if answer.done() else answer.set_result(given))
        try:
            return await answer
        finally:
            self.withdraw(question_id)

    def answer(self, question_id: str, answer: Answer) -> None:
        if question_id not in self._open:
            raise Refusal("That question is no longer open.")
        block = self._open[question_id].block
        options = [action.title for action in block.actions]
        if answer.value is None:
            self.withdraw(question_id, "Dismissed")
        elif block.input or answer.value in options:
            self._settle(question_id, answer, f"{answer.value}: {answer.reason}" if answer.reason else answer.value)
        else:
            raise BadInput(f"The answer must be one of: {', '.join(options)}.")

    def withdraw(self, question_id: str, why: str = "Withdrawn") -> None:
        if question_id in self._open:
            self._settle(question_id, Answer(None), why)

    def withdraw_all(self) -> None:
        for question_id in list(self._open):
            self.withdraw(question_id)

    def _settle(self, question_id: str, answer: Answer, shown: str) -> None:
        block, on_answer, waits = self._open.pop(question_id)
        for wait in waits:
            wait.cancel()
        block.status, block.answer = "cancelled" if answer.value in (None, block.reason_for) else "done", shown
        block.actions, block.input, block.reason_for = [], None, None
        self._chat.transcript.put(block)
        on_answer(answer)

    async def _ask_editor(self, block: Block) -> None:
        self._chat.feed.flush()  # The block goes out before the dialog that names it.
        try:
            value = await self._chat.editor.ask(self._chat, block)
        except CannotAsk:
            return
        self.answer(block.id, Answer(value))
