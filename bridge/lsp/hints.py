"""Keeping inline progress and pending hunks current: by refreshes, or as diagnostics where there are none."""

from lsprotocol import types

from bridge.changes.changed_files import ChangedFile, Hunk
from bridge.chat.context.anchors import Anchor
from bridge.chat.state import ChatState
from bridge.lsp.client import Client
from bridge.transcript.blocks import Block
from bridge.transcript.tools import one_line
from bridge.workspace.documents import Documents
from bridge.workspace.positions import Position

SOURCE = "pi"


def progress_label(state: ChatState) -> str:
    return f"pi: {state.activity or 'Working'}"


def question_line(question: Block) -> str:
    """A question in one line, for where its block cannot be seen."""
    return one_line(f"{question.title} {question.body if question.format == 'plain' else ''}")


def hunk_label(hunk: Hunk) -> str:
    return f"+{hunk.end - hunk.start} −{hunk.removed_count}"


def line_range(line: int, end: int = 0) -> types.Range:
    return types.Range(types.Position(line, 0), types.Position(line, end))


class Hints:
    def __init__(self, client: Client, documents: Documents) -> None:
        self._client = client
        self._documents = documents
        # By chat: where its run's progress is shown, with the label, and its changed files by their URI.
        self._anchored: dict[str, tuple[list[Anchor], str]] = {}
        self._changed_files: dict[str, dict[str, ChangedFile]] = {}
        self._published: dict[str, list[types.Diagnostic]] = {}

    def state_changed(self, chat_id: str, state: ChatState) -> None:
        before = self._anchored.pop(chat_id, None)
        if state.anchors:
            self._anchored[chat_id] = (state.anchors, progress_label(state))
        if self._anchored.get(chat_id) != before:
            if self._client.abilities.inlay_hint_refresh:
                self._client.refresh(types.WORKSPACE_INLAY_HINT_REFRESH)
            self._redraw()

    def review_changed(self, chat_id: str, changed: list[ChangedFile], gone: list[str]) -> None:
        files = self._changed_files.setdefault(chat_id, {})
        for uri in gone:
            files.pop(uri, None)
        files.update((file.uri, file) for file in changed)
        self._redraw()

    def chat_closed(self, chat_id: str) -> None:
        self._changed_files.pop(chat_id, None)
        self._redraw()

    def _redraw(self) -> None:
        abilities = self._client.abilities
        if abilities.code_lens_refresh:
            self._client.refresh(types.WORKSPACE_CODE_LENS_REFRESH)
        if not abilities.inlay_hint_refresh and not abilities.transcript:
            self._publish_as_diagnostics()

    def _publish_as_diagnostics(self) -> None:
        wanted: dict[str, list[types.Diagnostic]] = {}

        def add(uri: str, line: int, message: str) -> None:
            document = self._documents.get(uri)
            end = document.buffer.line_end(line) if document else Position(line, 0)
            where = line_range(end.line, end.character)
            hint = types.Diagnostic(where, message, types.DiagnosticSeverity.Hint, source=SOURCE)
            wanted.setdefault(uri, []).append(hint)

        for anchors, label in self._anchored.values():
            for anchor in anchors:
                add(anchor.uri, anchor.range.start.line, label)
        for files in self._changed_files.values():
            for file in files.values():
                for hunk in file.hunks:
                    was = f", was: {hunk.removed[0].strip()[:60]}" if hunk.removed else ""
                    add(file.uri, hunk.start, f"pi's change ({hunk_label(hunk)}){was}")
        for uri in wanted.keys() | self._published.keys():
            if wanted.get(uri) != self._published.get(uri):
                params = types.PublishDiagnosticsParams(uri, wanted.get(uri, []))
                self._client.connection.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)
        self._published = wanted
