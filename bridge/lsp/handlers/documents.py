"""The editor's documents, and our virtual ones."""

import asyncio
import re

from lsprotocol import types

from bridge.base.errors import BadInput
from bridge.lsp import messages
from bridge.lsp.chat_file import chats_folder
from bridge.lsp.registry import feature, request
from bridge.lsp.state import ServerState
from bridge.panel.links import COMPOSER_SCHEME, document_of
from bridge.transcript import markdown
from bridge.workspace import uris
from bridge.workspace.frozen import FrozenDocuments
from bridge.workspace.positions import Position, Range

_SECOND_SERVER = (
    "This chat has no Send, because the editor started a second pi-bridge for its file. "
    "See docs/other-editors.md in pi-bridge."
)
_KINDS = {
    "command": types.CompletionItemKind.Function,
    "argument": types.CompletionItemKind.Value,
    "file": types.CompletionItemKind.File,
}


def to_range(where: types.Range) -> Range:
    return Range(_to_position(where.start), _to_position(where.end))


def _to_position(position: types.Position) -> Position:
    return Position(position.line, position.character)


@feature(types.TEXT_DOCUMENT_DID_OPEN)
def did_open(server: ServerState, params: types.DidOpenTextDocumentParams) -> None:
    document = params.text_document
    server.documents.opened(document.uri, document.version, document.text)
    path = uris.to_path(document.uri)
    # Some editors start a server for each project, and take the folder of the chat files for one.
    if path and path.match("chats/pi-*.md") and server.chats.workspace == path.parent == chats_folder():
        server.client.notify("warning", _SECOND_SERVER)


@feature(types.TEXT_DOCUMENT_DID_CHANGE)
def did_change(server: ServerState, params: types.DidChangeTextDocumentParams) -> None:
    changes = [
        (
            to_range(change.range) if isinstance(change, types.TextDocumentContentChangePartial) else None,
            change.text,
        )
        for change in params.content_changes
    ]
    server.documents.changed(params.text_document.uri, params.text_document.version, changes)


@feature(types.TEXT_DOCUMENT_DID_SAVE)
def did_save(server: ServerState, params: types.DidSaveTextDocumentParams) -> None:
    server.documents.saved(params.text_document.uri)


@feature(types.TEXT_DOCUMENT_DID_CLOSE)
def did_close(server: ServerState, params: types.DidCloseTextDocumentParams) -> None:
    server.documents.closed(params.text_document.uri)


@request("pi/setFileEncoding")
def set_file_encoding(server: ServerState, params: messages.FileEncoding) -> None:
    """Name the encoding of a document's file, when it is opened and whenever that changes."""
    server.documents.encoding_named(params.uri, params.encoding)


@feature(types.WORKSPACE_TEXT_DOCUMENT_CONTENT)
async def content(server: ServerState, params: types.TextDocumentContentParams) -> types.TextDocumentContentResult:
    if not (found := document_of(params.uri)):
        raise BadInput(f"{params.uri} is not a document of pi-bridge's.")
    chat, kind, number = server.chats.get(found[0]), found[1], found[2]
    if kind == "output":
        return types.TextDocumentContentResult(await chat.whole_output(number))
    server.editor.keep_refreshing(params.uri)
    if kind == "base":
        return types.TextDocumentContentResult(await chat.base_text(number))
    return types.TextDocumentContentResult(await asyncio.to_thread(markdown.document, await chat.all_blocks()))


@feature(types.TEXT_DOCUMENT_COMPLETION)
async def completion(
    server: ServerState, params: types.CompletionParams, documents: FrozenDocuments
) -> types.CompletionList | None:
    if not (document := documents.get(params.text_document.uri)):
        return None
    cursor = min(_to_position(params.position), document.buffer.line_end(params.position.line))
    if file := server.editor.chat_file_at(document.live.path):
        chat, draft = file.chat, file.draft_before(document.buffer.text_in(Range(Position(0, 0), cursor)))
    elif composer := re.match(rf"{COMPOSER_SCHEME}:/+(\w+)", document.live.uri):
        chat, draft = server.chats.get(composer[1]), document.buffer.text_in(Range(Position(0, 0), cursor))
    else:
        return None
    if draft is None:
        return None
    found = await chat.complete(draft)
    start = cursor.character - server.documents.encoding.width(found.replaces)
    replaced = types.Range(types.Position(cursor.line, start), types.Position(cursor.line, cursor.character))
    items = [
        types.CompletionItem(
            label=item.label,
            kind=_KINDS[item.kind],
            detail=item.detail or None,
            sort_text=f"{rank:04}",
            # They are filtered already, and the client should not drop any.
            filter_text=found.replaces + item.label,
            text_edit=types.TextEdit(replaced, item.text),
        )
        for rank, item in enumerate(found.items)
    ]
    return types.CompletionList(is_incomplete=True, items=items)
