"""What the client can do, resolved once, and what it is offered. Nothing is ever decided by an editor's name."""

import os
from collections.abc import Iterable

from attrs import frozen
from lsprotocol import types

from bridge import PROTOCOL_VERSION
from bridge.panel.links import SCHEME
from bridge.workspace.positions import Encoding

FIX, REWRITE, OTHER = "quickfix.pi", "refactor.rewrite.pi", "refactor.pi"


@frozen
class Abilities:
    # Declared in capabilities.experimental.pi
    speaks_pi: bool
    transcript: bool
    cards: bool
    input: bool
    secrets: bool
    pick: bool
    save: bool
    diagnostics: bool
    environment: bool
    languages: bool
    terminal: bool
    notebooks: bool
    lf_only: bool
    # Standard
    encoding: Encoding
    apply_edit: bool
    versioned_edits: bool
    virtual_documents: bool
    show_document: bool
    progress: bool
    code_action_literals: bool
    inlay_hint_refresh: bool
    code_lens_refresh: bool

    @classmethod
    def of(cls, declared: object) -> "Abilities":
        """Read the client's capabilities from their JSON. lsprotocol would fail on any that is of another version."""

        def at(path: str) -> object:
            value = declared
            for name in path.split("."):
                value = value.get(name) if isinstance(value, dict) else None
            return value

        def has(path: str) -> bool:
            return at(path) not in (None, False)

        encodings = at("general.positionEncodings")
        known = [name for name in encodings if name in list(Encoding)] if isinstance(encodings, list) else []
        return cls(
            speaks_pi=has("experimental.pi") and not has("experimental.pi.chatFile"),
            transcript=has("experimental.pi.transcript"),
            cards=has("experimental.pi.cards"),
            input=has("experimental.pi.input"),
            secrets=has("experimental.pi.secrets"),
            pick=has("experimental.pi.pick"),
            save=has("experimental.pi.save"),
            diagnostics=has("experimental.pi.diagnostics"),
            environment=has("experimental.pi.environment"),
            languages=has("experimental.pi.languages"),
            terminal=has("experimental.pi.terminal"),
            notebooks=has("experimental.pi.notebooks"),
            lf_only=has("experimental.pi.lfOnly"),
            encoding=Encoding(known[0]) if known else Encoding.UTF16,
            apply_edit=has("workspace.applyEdit"),
            versioned_edits=has("workspace.workspaceEdit.documentChanges"),
            virtual_documents=has("workspace.textDocumentContent"),
            # Some clients can, and do not declare it.
            show_document=at("window.showDocument.support") is not False,
            progress=has("window.workDoneProgress"),
            code_action_literals=has("textDocument.codeAction.codeActionLiteralSupport"),
            inlay_hint_refresh=has("workspace.inlayHint.refreshSupport"),
            code_lens_refresh=has("workspace.codeLens.refreshSupport"),
        )


def server_capabilities(client: Abilities, commands: Iterable[str]) -> types.ServerCapabilities:
    return types.ServerCapabilities(
        position_encoding=client.encoding.value,
        text_document_sync=types.TextDocumentSyncOptions(True, types.TextDocumentSyncKind.Incremental, save=True),
        completion_provider=types.CompletionOptions(trigger_characters=["/", "@"]),
        code_action_provider=types.CodeActionOptions([FIX, REWRITE, OTHER]) if client.code_action_literals else True,
        # With no refresh they would go stale, and hide those of the language's own server.
        inlay_hint_provider=client.inlay_hint_refresh or None,
        code_lens_provider=types.CodeLensOptions() if client.code_lens_refresh else None,
        execute_command_provider=types.ExecuteCommandOptions(list(commands)),
        workspace=types.WorkspaceOptions(
            workspace_folders=types.WorkspaceFoldersServerCapabilities(True, True),
            text_document_content=types.TextDocumentContentOptions([SCHEME]),
        ),
        experimental={"pi": {"protocolVersion": PROTOCOL_VERSION, "processId": os.getpid()}},
    )
