"""The open documents as they were at one moment.

A request's positions mean the text that the editor had when it sent the request. The user may type on before the
request is handled, so its handler is given these copies, made on arrival. They are cheap: a copy shares its lines with
the buffer until that changes.
"""

from pathlib import Path
from typing import NamedTuple

from bridge.base.deadlines import DEFAULT_DEADLINES
from bridge.workspace import uris
from bridge.workspace.buffer import Buffer, Revision
from bridge.workspace.documents import Document, Documents
from bridge.workspace.text import to_text


class FrozenDocument(NamedTuple):
    buffer: Buffer
    # The document that goes on changing.
    live: Document


class FrozenDocuments:
    """A copy of every open document, which is looked up as in `Documents`."""

    def __init__(self, documents: Documents) -> None:
        self.buffer_of = documents.buffer_of
        self._by_uri = {one.uri: FrozenDocument(one.buffer.copy(), one) for one in documents.all()}
        self._by_path = {one.path: self._by_uri[one.uri] for one in documents}

    def get(self, uri: str) -> FrozenDocument | None:
        return self._by_uri.get(uri)

    def at(self, path: Path) -> FrozenDocument | None:
        return self._by_path.get(path)

    def add(self, path: Path, text: bytes) -> None:
        """Add a file of which the editor has no one document, such as a notebook."""
        buffer = self.buffer_of(to_text(text))
        self._by_path[path] = FrozenDocument(buffer, Document(uris.to_uri(path), 0, buffer, DEFAULT_DEADLINES))

    def paths(self) -> list[Path]:
        return [path for path in self._by_path if path]

    def uri_of(self, path: Path) -> str:
        document = self.at(path)
        return document.live.uri if document else uris.to_uri(path)


class TrackedLines:
    """Some lines of a frozen document, followed through all that has been typed since."""

    def __init__(self, document: FrozenDocument, lines: range) -> None:
        self._revision = document.buffer.revision
        self._lines = lines
        # They have all been deleted at some time, so that those in their place are others.
        self.were_deleted = False

    @property
    def now(self) -> range:
        return self._follow(None)

    def at(self, document: FrozenDocument) -> range:
        """Where they are in a later copy of the same document."""
        return self._follow(document.buffer.revision)

    def _follow(self, until: Revision | None) -> range:
        while self._revision.next and self._revision is not until:
            splice, self._revision = self._revision.next
            self.were_deleted |= not splice.size and splice.start <= self._lines.start < self._lines.stop <= splice.end
            self._lines = splice.moved(self._lines)
        return self._lines
