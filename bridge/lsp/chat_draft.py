"""The part of a chat file that is the user's: sending it, taking out what was sent, and adding what is offered."""

from collections.abc import Callable
from typing import NamedTuple

from attrs import define

from bridge.base.errors import BadInput, Refusal
from bridge.chat import typed
from bridge.chat.chat import Chat
from bridge.panel.composer import ComposerDraft
from bridge.panel.drafts import Draft, joined
from bridge.panel.questions import Answer
from bridge.pi.commands import Delivery, Image
from bridge.transcript.attachments import label
from bridge.transcript.blocks import Block
from bridge.workspace import uris


@define(eq=False)
class _Sent:
    """It stays in the file until it is accepted. What is typed meanwhile may be the answer that pi waits for."""

    text: str
    is_accepted: bool = False


class Revision(NamedTuple):
    """What is due to change in the draft. It holds still while the file is being written."""

    sent: list[_Sent]
    accepted: list[_Sent]
    offered: list[Draft]
    addition: str

    def applied_to(self, text: str) -> str:
        if self.accepted:
            text = "".join(piece for piece, sent in _pieces(text, self.sent) if sent not in self.accepted)
            text = text.lstrip("\n") if text.strip() else ""
        return f"{text.rstrip()}\n{self.addition}\n".lstrip("\n") if self.addition else text


class ChatDraft:
    def __init__(self, chat: Chat, on_change: Callable[[], None]) -> None:
        self._chat = chat
        self._on_change = on_change
        self._sent: list[_Sent] = []
        self._offer_serial = 0
        self._offered: list[Draft] = []
        # No text stands for them.
        self._images: list[Image] = []

    def take(self, offer: ComposerDraft | None) -> None:
        if offer and offer.serial > self._offer_serial:
            self._offer_serial = offer.serial
            self._offered.append(offer.draft)

    def revision(self) -> Revision:
        accepted = [sent for sent in self._sent if sent.is_accepted]
        return Revision(list(self._sent), accepted, list(self._offered), self._as_text(joined(self._offered)))

    def note_written(self, revision: Revision) -> None:
        self._sent = [sent for sent in self._sent if sent not in revision.accepted]
        del self._offered[: len(revision.offered)]
        self._images += joined(revision.offered).images

    async def send(self, text: str, delivery: Delivery) -> None:
        """Send what is new in the draft's text, or answer the open question with it."""
        new = _Sent("".join(piece for piece, sent in _pieces(text, self._sent) if not sent).rstrip().lstrip("\n"))
        if not new.text:
            if self._sent:
                return
            raise BadInput("There is nothing to send. Type below the last line of the chat file.")

        def accept() -> None:
            new.is_accepted = True
            self._on_change()

        self._sent.append(new)
        for question in self._chat.questions.open:
            if answer := _answer_in(new.text.strip(), question):
                self._chat.questions.answer(question.id, answer)
                accept()
                return
        images, self._images = self._images, []
        try:
            await self._chat.prompts.submit(Draft(new.text, [], images), delivery, accept)
        except Refusal:
            self._sent.remove(new)
            self._images[:0] = images
            raise

    def _as_text(self, draft: Draft) -> str:
        """Here, an attachment is a mention, which the user can see and delete."""
        mentions = [
            label(typed.mention_of(uris.display(path, self._chat.cwd)), item.range.lines if item.range else None) + " "
            for item in draft.context
            if (path := uris.to_path(item.uri))
        ]
        return "".join(mentions) + draft.message


def _pieces(text: str, sent: list[_Sent]) -> list[tuple[str, _Sent | None]]:
    """The text, cut into what was sent and what lies around that."""
    pieces: list[tuple[str, _Sent | None]] = [(text, None)]
    for one in sent:
        for index, (piece, owner) in enumerate(pieces):
            if not owner and (start := f"\n{piece}".find(f"\n{one.text}")) >= 0:
                before, after = piece[:start], piece[start + len(one.text) :]
                pieces[index : index + 1] = [(before, None), (one.text, one), (after, None)]
                break
    return pieces


def _answer_in(text: str, question: Block) -> Answer | None:
    """An option is given by its number or its name, and a reason after a colon."""
    if question.input:
        return Answer(text)
    options = {action.title.lower(): action.title for action in question.actions}
    options = {str(number): action.title for number, action in enumerate(question.actions, 1)} | options
    if text.lower() in options:
        return Answer(options[text.lower()])
    choice, _, reason = text.partition(":")
    option = options.get(choice.strip().lower())
    return Answer(option, reason.strip()) if option and option == question.reason_for else None
