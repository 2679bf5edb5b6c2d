"""Keeping inline progress and pending hunks current: by refreshes, or as diagnostics where there are none."""

from lsprotocol import types

from bridge.changes.changed_files import Hunk
from bridge.chat.chat import Chat
from bridge.chat.state import Anchor, ChatState
from bridge.lsp.client import Client
from bridge.transcript.blocks import Block
from bridge.transcript.tools import one_line
from bridge.workspace.positions import Position

SOURCE = "pi"


def progress_label(state: ChatState) -> str:
    return f"pi: {state.activity or 'Working'}"


def gist(question: Block) -> str:
    return one_line(f"{question.title} {question.body if question.format == 'plain' else ''}")


def hunk_label(hunk: Hunk) -> str:
    return f"+{hunk.end - hunk.start} −{hunk.removed_count}"


def line_range(line: int, end: int = 0) -> types.Range:
    return types.Range(types.Position(line, 0), types.Position(line, end))


class Hints:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._anchored: dict[str, tuple[list[Anchor], str]] = {}
        self._published: dict[str, list[types.Diagnostic]] = {}

    def state_changed(self, chat: Chat, state: ChatState) -> None:
        before = self._anchored.pop(chat.id, None)
        if state.anchors:
            self._anchored[chat.id] = (state.anchors, progress_label(state))
        if self._anchored.get(chat.id) != before or state.phase == "closed":
            if self._client.abilities.inlay_hint_refresh:
                self._client.refresh(types.WORKSPACE_INLAY_HINT_REFRESH)
            self.review_changed(chat)

    def review_changed(self, chat: Chat) -> None:
        abilities = self._client.abilities
        if abilities.code_lens_refresh:
            self._client.refresh(types.WORKSPACE_CODE_LENS_REFRESH)
        if not abilities.inlay_hint_refresh and not abilities.transcript:
            self._publish(chat)

    def _publish(self, changed: Chat) -> None:
        wanted: dict[str, list[types.Diagnostic]] = {}

        def add(uri: str, line: int, message: str) -> None:
            document = changed.files.documents.get(uri)
            end = document.buffer.line_end(line) if document else Position(line, 0)
            where = line_range(end.line, end.character)
            hint = types.Diagnostic(where, message, types.DiagnosticSeverity.Hint, source=SOURCE)
            wanted.setdefault(uri, []).append(hint)

        for anchors, label in self._anchored.values():
            for anchor in anchors:
                add(anchor.uri, anchor.range.start.line, label)
        for chat in changed.shared:
            for file in chat.review.changed_files.values():
                for hunk in file.hunks:
                    was = f", was: {hunk.removed[0].strip()[:60]}" if hunk.removed else ""
                    add(file.uri, hunk.start, f"pi's change ({hunk_label(hunk)}){was}")
        for uri in wanted.keys() | self._published.keys():
            if wanted.get(uri) != self._published.get(uri):
                params = types.PublishDiagnosticsParams(uri, wanted.get(uri, []))
                self._client.connection.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)
        self._published = wanted
