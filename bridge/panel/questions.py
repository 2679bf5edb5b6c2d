"""Asking the user.

A question is a block in the transcript, and is also offered to the editor as a dialog. It is closed once, by whichever
comes first: the dialog's answer, a button on the block, a timeout, or being withdrawn.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import NamedTuple

from attrs import evolve

from bridge.base.errors import BadInput, Refusal
from bridge.base.tasks import Tasks
from bridge.panel.links import Links
from bridge.transcript.blocks import Block, TextInput
from bridge.transcript.transcript import Transcript, new_id


class NoDialog(Exception):
    """The editor shows no dialog for this question, which stays open in the transcript."""


# Gives the answer, or None if the user dismissed the dialog. Cancelling it closes the dialog. Raises NoDialog.
ShowDialog = Callable[[Block], Awaitable[str | None]]


class Question(NamedTuple):
    title: str
    body: str = ""
    options: Sequence[str] = ()
    # Set if it is answered with text.
    input: TextInput | None = None
    is_diff: bool = False
    # The option to which the user may add a reason.
    reason_for: str | None = None
    timeout_seconds: float | None = None
    detail: str | None = None
    # Its block is removed then, since another shows the answer.
    goes_when_closed: bool = False


class Answer(NamedTuple):
    """What the user said. `value` is None if the question was dismissed or withdrawn, which never means yes."""

    value: str | None
    reason: str = ""


class _OpenQuestion(NamedTuple):
    block: Block
    on_answer: Callable[[Answer], None]
    # Its dialog and its timeout, which end with it.
    waits: list[asyncio.Task[None] | asyncio.TimerHandle]
    goes_when_closed: bool


class Questions:
    def __init__(
        self,
        links: Links,
        transcript: Transcript,
        show_dialog: ShowDialog,
        tasks: Tasks,
        keep_text: Callable[[str], None],
        keep_answered: Callable[[Block], None],
    ) -> None:
        """`keep_text` gets what the user had typed into a question that is withdrawn.

        `keep_answered` gets each answered question that stays in the transcript. A typed answer may be a secret, and
        is left out.
        """
        self._keep_answered = keep_answered
        self._keep_text = keep_text
        self._links = links
        self._transcript = transcript
        self._show_dialog = show_dialog
        self._tasks = tasks
        self._open: dict[str, _OpenQuestion] = {}
        # While there is a reason, such as a stop, a new question is withdrawn at once.
        self._reasons_to_withdraw = 0

    @property
    def open(self) -> list[Block]:
        """The questions that wait for an answer, oldest first."""
        return [question.block for question in self._open.values()]

    async def ask(self, question: Question) -> Answer:
        """Ask and wait for the answer. Cancelling this withdraws the question."""
        with self.asking(question) as (_, answer):
            return await answer

    @contextlib.contextmanager
    def asking(self, question: Question) -> Iterator[tuple[str, asyncio.Future[Answer]]]:
        """Ask, and give the question's id and its answer to come. It is withdrawn at the end, if it is still open."""
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        question_id = self.ask_with_callback(
            question, lambda given: None if answer.done() else answer.set_result(given)
        )
        try:
            yield question_id, answer
        finally:
            self.withdraw(question_id)

    def ask_with_callback(self, question: Question, on_answer: Callable[[Answer], None]) -> str:
        """Ask without waiting, and return the question's id. `on_answer` is called exactly once."""
        block = Block(new_id(), "question", "waiting", question.title, question.body)
        block.format = "diff" if question.is_diff else "plain"
        block.input, block.reason_for, block.detail = question.input, question.reason_for, question.detail
        block.actions = [self._links.answer_button(block.id, option) for option in question.options]
        self._transcript.put(block)
        dialog = self._tasks.spawn(self._run_dialog(block))
        opened = self._open[block.id] = _OpenQuestion(block, on_answer, [dialog], question.goes_when_closed)
        if question.timeout_seconds:
            loop = asyncio.get_running_loop()
            opened.waits.append(loop.call_later(question.timeout_seconds, self.withdraw, block.id, "Timed out"))
        if self._reasons_to_withdraw:
            self.withdraw(block.id)
        return block.id

    def answer(self, question_id: str, answer: Answer) -> None:
        if question_id not in self._open:
            raise Refusal("That question is no longer open.")
        block = self._open[question_id].block
        options = [action.title for action in block.actions]
        if answer.value is None:
            self._close(question_id, answer, "Dismissed")
        elif block.input or answer.value in options:
            self._close(question_id, answer, f"{answer.value}: {answer.reason}" if answer.reason else answer.value)
        else:
            raise BadInput(f"The answer must be one of: {', '.join(options)}.")

    def save_answer(self, question_id: str, typed: str) -> None:
        if question_id in self._open:
            self._open[question_id].block.typed = typed

    def withdraw_all(self) -> None:
        for question_id in list(self._open):
            self.withdraw(question_id)

    @contextlib.contextmanager
    def withdrawing(self) -> Iterator[None]:
        """Withdraw the open questions, and any that is asked meanwhile. An open one could keep pi from stopping."""
        self._reasons_to_withdraw += 1
        self.withdraw_all()
        try:
            yield
        finally:
            self._reasons_to_withdraw -= 1

    def withdraw_for_good(self) -> None:
        """Withdraw the open questions and all later ones, because the chat is closing."""
        self._reasons_to_withdraw += 1
        self.withdraw_all()

    def withdraw(self, question_id: str, why: str = "Withdrawn") -> None:
        if question_id in self._open:
            self._keep_text(self._open[question_id].block.typed or "")
            self._close(question_id, Answer(None), why)

    def _close(self, question_id: str, answer: Answer, shown: str) -> None:
        block, on_answer, waits, goes = self._open.pop(question_id)
        for wait in waits:
            wait.cancel()
        was_typed = block.input is not None
        block.status = "cancelled" if answer.value in (None, block.reason_for) else "done"
        block.answer, block.actions, block.input, block.reason_for, block.typed = shown, [], None, None, None
        if goes:
            self._transcript.remove(block)
        else:
            self._transcript.put(block)
            if answer.value is not None:
                self._keep_answered(evolve(block, answer="Answered") if was_typed else block)
        on_answer(answer)

    async def _run_dialog(self, block: Block) -> None:
        with contextlib.suppress(NoDialog):
            self.answer(block.id, Answer(await self._show_dialog(block)))
