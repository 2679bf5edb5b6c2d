"""What the client can do, resolved once. Nothing is ever decided by an editor's name."""

from attrs import frozen
from lsprotocol import types


@frozen
class Abilities:
    # Declared in capabilities.experimental.pi
    speaks_pi: bool = False
    transcript: bool = False
    input: bool = False
    pick: bool = False
    save: bool = False
    diagnostics: bool = False
    lf_only: bool = False
    # Standard
    apply_edit: bool = False
    versioned_edits: bool = False
    virtual_documents: bool = False
    progress: bool = False
    code_action_literals: bool = False
    inlay_hint_refresh: bool = False
    code_lens_refresh: bool = False

    @classmethod
    def of(cls, client: types.ClientCapabilities) -> "Abilities":
        def has(path: str) -> bool:
            value: object = client
            for name in path.split("."):
                value = value.get(name) if isinstance(value, dict) else getattr(value, name, None)
            return value is not None and value is not False

        return cls(
            speaks_pi=has("experimental.pi"),
            transcript=has("experimental.pi.transcript"),
            input=has("experimental.pi.input"),
            pick=has("experimental.pi.pick"),
            save=has("experimental.pi.save"),
            diagnostics=has("experimental.pi.diagnostics"),
            lf_only=has("experimental.pi.lfOnly"),
            apply_edit=has("workspace.apply_edit"),
            versioned_edits=has("workspace.workspace_edit.document_changes"),
            virtual_documents=has("workspace.text_document_content"),
            progress=has("window.work_done_progress"),
            code_action_literals=has("text_document.code_action.code_action_literal_support"),
            inlay_hint_refresh=has("workspace.inlay_hint.refresh_support"),
            code_lens_refresh=has("workspace.code_lens.refresh_support"),
        )
