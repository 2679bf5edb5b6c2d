"""Putting drafts into the editor's composer: messages that were not sent, and texts that extensions suggest."""

from collections.abc import Callable
from pathlib import Path

from attrs import frozen

from bridge.panel.drafts import Draft, joined, label_of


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
        self._cwd = cwd
        self._on_change = on_change
        self._serial = 0
        self._editor_has_latest = False

    def add(self, draft: Draft) -> None:
        """Add a draft. It is joined to an earlier one that the editor has not been sent, which would be lost."""
        if not (draft.message or draft.context or draft.images):
            return
        if self.latest and not self._editor_has_latest:
            draft = joined([self.latest.draft, draft])
        self._serial += 1
        self.latest = ComposerDraft(self._serial, draft, [label_of(item, self._cwd) for item in draft.context])
        self._editor_has_latest = False
        self._on_change()

    def add_attachments(self, draft: Draft) -> None:
        """Add only what is attached to a draft, because its text has gone elsewhere."""
        self.add(Draft("", draft.context, draft.images))

    def mark_sent(self) -> None:
        self._editor_has_latest = True

    def drop_if_sent(self) -> None:
        """Take the draft out of the state, or its images would go out again with every change of state."""
        if self._editor_has_latest:
            self.latest = None
