"""Where the user is: the active file, with its cursor or its selection. Each prompt carries that."""

from collections.abc import Callable
from pathlib import Path

from bridge.base.limits import KIB
from bridge.changes.credentials import with_credentials
from bridge.chat.context.anchors import Selection
from bridge.chat.context.chips import Chip
from bridge.panel.drafts import ContextItem, label_of, name_of
from bridge.transcript.attachments import Attached, label
from bridge.workspace import uris
from bridge.workspace.frozen import FrozenDocuments

# Nobody has asked for it, so it should not cost much. A larger selection is sent as its line numbers.
MOST_BYTES = 16 * KIB


class ActivePlace:
    """One report of the editor's."""

    def __init__(self, item: ContextItem, documents: FrozenDocuments) -> None:
        self.item = item
        document, where = documents.get(item.uri), item.range
        self._selection = Selection(document, where, item.name) if document and where else None
        self._has_selection = where is not None and where.start != where.end
        # Why the selected text stays here.
        self._warning: str | None = None
        if self._has_selection and where:
            path = uris.to_path(item.uri)
            if not document or len(document.buffer.text_in(where)) > MOST_BYTES:
                self._warning = "only the line numbers are sent"
            elif path and with_credentials([str(path)], path.parent) + with_credentials(
                [uris.as_named(item.uri)], path.parent
            ):
                self._warning = "it holds credentials, so only the line numbers are sent"

    def chip(self, cwd: Path) -> Chip:
        return Chip(label_of(self.item, cwd), "selection" if self._has_selection else "cursor", self._warning)

    def attached(self, cwd: Path, documents: FrozenDocuments) -> Attached:
        item = self._selection.item_in(self.item, documents) if self._selection else self.item
        item = item if item.range else self.item  # Its lines were deleted, and the editor is about to say so.
        name, lines, document = name_of(item, cwd), item.range.lines if item.range else None, documents.get(item.uri)
        if self._has_selection and not self._warning and document and item.range:
            return Attached("selection", document.buffer.text_in(item.range)[: 2 * MOST_BYTES], name, lines)
        what = "has selected" if self._has_selection else "is at"
        return Attached(
            "cursor", f"The user {what} {label(name, lines)}, which may or may not matter here.", name, lines
        )


class ChatsActivePlace:
    """The active place for one chat, whose user can leave it out."""

    def __init__(self, cwd: Path, place: Callable[[], ActivePlace | None], is_on: Callable[[], bool]) -> None:
        self._cwd = cwd
        self._place = place
        self._is_on_by_default = is_on
        # Set once the user has switched it for this chat.
        self.is_on: bool | None = None
        # The URI of the file whose chip was removed from the next prompt.
        self._removed: str | None = None
        self._chip: tuple[ActivePlace, Chip] | None = None

    def chip(self, context: list[ContextItem]) -> Chip | None:
        """`context` is what the draft has attached."""
        if not (place := self._beside(context)):
            return None
        if not self._chip or self._chip[0] is not place:
            self._chip = place, place.chip(self._cwd)
        return self._chip[1]

    def switch(self, is_on: bool) -> None:
        self.is_on, self._removed = is_on, None

    def remove(self) -> None:
        """Leave it out of the next prompt, unless the user goes to another file first."""
        self._removed = place.item.uri if (place := self._place()) else None

    def take(self, context: list[ContextItem]) -> ActivePlace | None:
        """The place for a prompt."""
        place, self._removed = self._beside(context), None
        return place

    def _beside(self, context: list[ContextItem]) -> ActivePlace | None:
        """There is no need of one if the user has attached the same lines."""
        if not (place := self._present()) or not place.item.range:
            return place
        lines = place.item.range.lines
        same = (item.range.lines for item in context if item.range and item.uri == place.item.uri)
        return None if any(one.start <= lines.start and lines.stop <= one.stop for one in same) else place

    def _present(self) -> ActivePlace | None:
        place, is_on = self._place(), self._is_on_by_default() if self.is_on is None else self.is_on
        return place if place and is_on and place.item.uri != self._removed else None
