"""Marking the lines of an open file that the model is writing an edit for."""

from pathlib import Path

from bridge.chat.context.anchors import Anchor, LiveAnchor
from bridge.transcript.growing_call import EditPlace
from bridge.workspace import uris
from bridge.workspace.documents import Documents
from bridge.workspace.frozen import FrozenDocument
from bridge.workspace.positions import Range


class EditAnchor:
    def __init__(self, cwd: Path, documents: Documents) -> None:
        self._cwd = cwd
        self._documents = documents
        # The state is asked for with every token, and the text is searched once for each place.
        self._place: EditPlace | None = None
        self._anchor: LiveAnchor | None = None

    def at(self, place: EditPlace | None) -> list[Anchor]:
        if place != self._place:
            self._place, self._anchor = place, self._find(place) if place else None
        now = self._anchor.now if self._anchor else None
        return [Anchor(now.uri, now.range, "edit")] if now else []

    def _find(self, place: EditPlace) -> LiveAnchor | None:
        if not (document := self._documents.at(uris.resolve(place.path, self._cwd))):
            return None
        text, old = document.buffer.text.replace("\r\n", "\n"), place.old_text.replace("\r\n", "\n").strip("\n")
        if (start := text.find(old)) < 0 or (not old and not place.is_whole_file):
            return None
        first = text.count("\n", 0, start)
        lines = Range.of_lines(first, first + old.count("\n") + 1)
        return LiveAnchor(FrozenDocument(document.buffer.copy(), document), lines)
