"""The part of a chat file that is the user's: sending it, taking out what was sent, and adding what comes back."""

from collections.abc import Callable
from typing import NamedTuple

from attrs import define

from bridge.base.errors import BadInput, Refusal
from bridge.chat import draft_syntax
from bridge.chat.chat import Chat
from bridge.chat.submitting import Submission
from bridge.panel.composer import ComposerDraft
from bridge.panel.drafts import Draft, as_ordinary, joined
from bridge.panel.questions import Answer
from bridge.pi.commands import Delivery, Image
from bridge.transcript.attachments import label
from bridge.transcript.blocks import Block
from bridge.workspace import uris
from bridge.workspace.frozen import FrozenDocuments


@define(eq=False)
class _SentText:
    """A text that was sent. It stays in the file until it is accepted, and the user may type on around it."""

    text: str
    is_accepted: bool = False


class DraftEdit(NamedTuple):
    """What is due to change in the draft. It holds still while the file is being written."""

    sent: list[_SentText]
    accepted: list[_SentText]
    added: list[Draft]
    addition: str

    def applied_to(self, text: str) -> str:
        if self.accepted:
            text = "".join(piece for piece, sent in _pieces(text, self.sent) if sent not in self.accepted)
            text = text.lstrip("\n") if text.strip() else ""
        if not self.addition:
            return text
        typed = text.rstrip().lstrip("\n")
        return f"{as_ordinary(typed)}\n{self.addition}\n".lstrip("\n")


class ChatDraft:
    def __init__(self, chat: Chat, on_change: Callable[[], None]) -> None:
        self._chat = chat
        self._on_change = on_change
        self._sent: list[_SentText] = []
        self._last_serial = self._written_serial = 0
        self._to_add: list[Draft] = []
        # The images of drafts that came back. No text in the file stands for them.
        self._images: list[Image] = []

    def add(self, given: ComposerDraft | None) -> None:
        """Add the draft in the chat's state to the file, unless that has been done."""
        if given and given.serial > self._last_serial:
            self._last_serial = given.serial
            self._to_add.append(given.draft)

    def restore(self, saved: ComposerDraft, in_file: str) -> None:
        """Add what an earlier editor has saved, unless the file has it."""
        self._last_serial = self._written_serial = saved.serial
        if self._as_text(saved.draft).strip() not in in_file:
            self._to_add.append(saved.draft)
        else:
            self._images = list(saved.draft.images)

    def save(self, text: str) -> None:
        """Have the server keep the file's draft, less what has been sent."""
        if not self._to_add:
            typed = DraftEdit(self._sent, [one for one in self._sent if one.is_accepted], [], "").applied_to(text)
            self._chat.save_draft(typed.strip("\n"), [], self._images, self._written_serial)

    def pending_edit(self) -> DraftEdit:
        accepted = [sent for sent in self._sent if sent.is_accepted]
        return DraftEdit(list(self._sent), accepted, list(self._to_add), self._as_text(joined(self._to_add)))

    def note_written(self, edit: DraftEdit) -> None:
        self._sent = [sent for sent in self._sent if sent not in edit.accepted]
        del self._to_add[: len(edit.added)]
        self._images = self._images + joined(edit.added).images
        if not self._to_add:
            self._written_serial = self._last_serial

    async def send(self, text: str, documents: FrozenDocuments, delivery: Delivery) -> None:
        """Send what is new in the draft's text, or answer the open question with it."""
        new = _SentText("".join(piece for piece, sent in _pieces(text, self._sent) if not sent).rstrip().lstrip("\n"))
        if not new.text:
            if self._sent:
                return
            raise BadInput("There is nothing to send. Type below the last line of the chat file.")

        def accept() -> None:
            new.is_accepted = True
            self._chat.note_draft_accepted(Draft(new.text))
            self._on_change()

        self._sent.append(new)
        for question in self._chat.open_questions():
            if answer := _answer_in(new.text.strip(), question):
                self._chat.answer(question.id, answer)
                accept()
                return
        images, self._images = self._images, []
        try:
            await self._chat.submit(Submission(Draft(new.text, [], images), documents, delivery, accept))
        except Refusal:
            self._sent.remove(new)
            self._images = images + self._images
            raise

    def _as_text(self, draft: Draft) -> str:
        """A draft as text. Its attachments become mentions, which the user can see and delete."""
        mentions = [
            label(draft_syntax.mention_of(uris.display(path, self._chat.cwd)), item.range.lines if item.range else None)
            + " "
            for item in draft.context
            if (path := uris.to_path(item.uri))
        ]
        return "".join(mentions) + draft.message


def _pieces(text: str, sent: list[_SentText]) -> list[tuple[str, _SentText | None]]:
    """The text, cut into what was sent and what lies around that."""
    pieces: list[tuple[str, _SentText | None]] = [(text, None)]
    for one in sent:
        for index, (piece, owner) in enumerate(pieces):
            if not owner and (start := f"\n{piece}".find(f"\n{one.text}")) >= 0:
                before, after = piece[:start], piece[start + len(one.text) :]
                pieces[index : index + 1] = [(before, None), (one.text, one), (after, None)]
                break
    return pieces


def _answer_in(text: str, question: Block) -> Answer | None:
    """The answer that a text is, if it is one: an option's number or name, with any reason after a colon."""
    if question.input:
        return Answer(text)
    options = {action.title.lower(): action.title for action in question.actions}
    options = {str(number): action.title for number, action in enumerate(question.actions, 1)} | options
    if text.lower() in options:
        return Answer(options[text.lower()])
    choice, _, reason = text.partition(":")
    option = options.get(choice.strip().lower())
    return Answer(option, reason.strip()) if option and option == question.reason_for else None
