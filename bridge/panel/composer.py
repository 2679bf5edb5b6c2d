"""The editor's composer: what it says that it holds, and the drafts that we put into it.

Those are messages that were not sent, and texts that extensions suggest. Each has a serial, and is kept here until the
editor has saved a draft that has it. So between them, `saved` and `unsaved` have all that the user would miss.
"""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from attrs import evolve, frozen

from bridge.panel.drafts import ContextItem, Draft, as_ordinary, joined, label_of
from bridge.pi.commands import Image


@frozen
class ComposerDraft:
    """A draft for the composer. Add it to what is there, once for each `serial`."""

    serial: int
    draft: Draft
    labels: list[str]
    """A name for each item of the draft's `context`."""


class Composer:
    """The editor learns of a draft from the chat's state, which has room for one at a time."""

    def __init__(self, cwd: Path, on_change: Callable[[], None]) -> None:
        self.latest: ComposerDraft | None = None
        self.serial = 0
        self._cwd = cwd
        self._on_change = on_change
        self._editor_has_latest = False
        # What the editor has saved, and the last of our drafts that is in it.
        self._saved, self._saved_serial = Draft(""), 0
        self._unsaved: dict[int, Draft] = {}
        self._editor_saves = False
        # By the identity of each: the drafts that were sent and are not accepted yet, and those of an editor that left.
        self._sending: dict[int, Draft] = {}
        self._left: dict[int, Draft] = {}

    @property
    def on_their_way(self) -> list[Draft]:
        """Drafts that no composer has any more, and pi has yet to accept."""
        return list(self._left.values())

    @property
    def saved(self) -> ComposerDraft:
        return self._labelled(self._saved_serial, self._saved)

    @property
    def unsaved(self) -> list[Draft]:
        return list(self._unsaved.values())

    @property
    def has_draft(self) -> bool:
        return not all(draft.is_empty for draft in (self._saved, *self._unsaved.values()))

    def add(self, draft: Draft) -> None:
        """Add a draft. It is joined to an earlier one that the editor has not been sent, which would be lost."""
        if not (draft.message or draft.context or draft.images):
            return
        self.serial += 1
        self._unsaved[self.serial] = draft
        if self.latest and not self._editor_has_latest:
            draft = joined([self.latest.draft, draft])
        self.latest, self._editor_has_latest = self._labelled(self.serial, draft), False
        self._on_change()

    def add_attachments(self, draft: Draft) -> None:
        """Add only what is attached to a draft, because its text has gone elsewhere."""
        self.add(Draft("", draft.context, draft.images))

    def save(self, message: str, context: list[ContextItem] | None, images: list[Image] | None, serial: int) -> None:
        """Take in what the editor's composer holds. What is None has not changed."""
        old = self._saved
        self._saved = Draft(
            message, old.context if context is None else context, old.images if images is None else images
        )
        self._saved_serial, self._editor_saves = serial, True
        self._unsaved = {number: draft for number, draft in self._unsaved.items() if number > serial}
        if self.latest and self.latest.serial <= serial:
            self.latest = None
        self._on_change()

    @contextlib.contextmanager
    def sending(self, draft: Draft) -> Iterator[Callable[[], None]]:
        """Gives what to call once it is accepted. If it never is, and its editor has left, the next one gets it."""

        def accepted() -> None:
            if self._sending.pop(id(draft), None):
                self.take_out(draft)
            self._left.pop(id(draft), None)

        self._sending[id(draft)] = draft
        try:
            yield accepted
        finally:
            self._sending.pop(id(draft), None)
            self.add(self._left.pop(id(draft), Draft("")))

    def take_out(self, sent: Draft) -> None:
        """The editor may be gone before it has said that its draft no longer has this."""
        if not self._editor_saves:  # Then the user has sent or deleted whatever it was given.
            self._unsaved = {} if self._editor_has_latest else self._unsaved
            return
        saved = self._saved
        rest = "" if sent.message.startswith(saved.message) else saved.message
        for start in (sent.message, as_ordinary(sent.message)) if sent.message else ():
            if rest.startswith(start):
                rest = rest.removeprefix(start).removeprefix("\n\n")
                break
        context = [item for item in saved.context if item not in sent.context]
        self._saved = Draft(rest, context, [image for image in saved.images if image not in sent.images])

    def restore(self, saved: Draft, serial: int) -> None:
        """The ids of its selections are those of a server that has ended."""
        self._saved = evolve(saved, context=[evolve(item, id=None) for item in saved.context])
        self.serial = self._saved_serial = serial

    def editor_left(self) -> None:
        """The next one is given again what this one has not saved."""
        for draft in self._sending.values():
            self.take_out(draft)
        self._left, self._sending = self._left | self._sending, {}
        self.latest = self._labelled(self.serial, joined(self.unsaved)) if self._unsaved else None
        self._editor_has_latest = self._editor_saves = False

    def mark_sent(self) -> None:
        self._editor_has_latest = True

    def drop_if_sent(self) -> None:
        """Take the draft out of the state, or its images would go out again with every change of state."""
        if self._editor_has_latest:
            self.latest = None

    def _labelled(self, serial: int, draft: Draft) -> ComposerDraft:
        return ComposerDraft(serial, draft, [label_of(item, self._cwd) for item in draft.context])
