"""pi's work, shown in a file: code lenses and inlay hints."""

from lsprotocol import types

from bridge.lsp.handlers.actions import button, keep_and_reject
from bridge.lsp.hints import line_range, progress_label
from bridge.lsp.registry import feature
from bridge.lsp.state import ServerState
from bridge.workspace import uris


@feature(types.TEXT_DOCUMENT_CODE_LENS)
async def code_lenses(server: ServerState, params: types.CodeLensParams) -> list[types.CodeLens]:
    uri = params.text_document.uri
    placed: list[tuple[int, types.Command]] = []
    for chat in server.chats:
        state = chat.state()
        stop = button(f"{progress_label(state)} · Stop", "pi.abort", chat=chat.id)
        selections = (anchor for anchor in state.anchors if anchor.kind == "selection")  # A lens moves the lines below.
        placed += [(anchor.range.start.line, stop) for anchor in selections if anchor.uri == uri]
    for chat, file in await server.chats.changes_in(uris.to_path(uri)):
        for hunk in file.hunks:
            placed += [(hunk.start, one) for one in keep_and_reject("{}", chat=chat.id, uri=uri, hunk=hunk.id)]
        if len(file.hunks) > 1:
            placed += [(file.hunks[0].start, one) for one in keep_and_reject("{} file", chat=chat.id, uri=uri)]
    return [types.CodeLens(line_range(line), command) for line, command in placed]


@feature(types.TEXT_DOCUMENT_INLAY_HINT)
def inlay_hints(server: ServerState, params: types.InlayHintParams) -> list[types.InlayHint]:
    hints = []
    for state in (chat.state() for chat in server.chats):
        for anchor in state.anchors:
            if anchor.uri == params.text_document.uri and (document := server.documents.get(anchor.uri)):
                end = document.buffer.line_end(anchor.range.start.line)
                position = types.Position(end.line, end.character)
                hints.append(types.InlayHint(position, progress_label(state), padding_left=True))
    return [hint for hint in hints if params.range.start <= hint.position <= params.range.end]
