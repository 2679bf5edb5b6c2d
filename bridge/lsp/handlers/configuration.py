"""Settings and workspace folders."""

from pathlib import Path

import attrs
from lsprotocol import types

from bridge.base import logs
from bridge.base.errors import BadInput
from bridge.base.naming import camel
from bridge.chat.settings import Settings
from bridge.lsp import wire
from bridge.lsp.registry import feature
from bridge.lsp.state import ServerState
from bridge.workspace import uris


@feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
def change_configuration(server: ServerState, params: types.DidChangeConfigurationParams) -> None:
    apply_settings(server, params.settings)


@feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def change_folders(server: ServerState, params: types.DidChangeWorkspaceFoldersParams) -> None:
    added, removed = (paths_of([f.uri for f in folders]) for folders in (params.event.added, params.event.removed))
    server.chats.change_roots(added, removed)


def paths_of(folders: list[str]) -> list[Path]:
    return [path for uri in folders if (path := uris.to_path(uri))]


def apply_settings(server: ServerState, given: object) -> None:
    """Take the settings that the editor sent. They stand at the top, or under "pi". Those left out stay."""
    values = given.get("pi", given) if isinstance(given, dict) else None
    if not isinstance(values, dict):
        return
    settings = server.chats.settings
    for field in attrs.fields(Settings):
        if (name := camel(field.name)) in values:
            try:
                value = getattr(wire.from_json({name: values[name]}, Settings), field.name)
            except BadInput as error:
                value = getattr(Settings(), field.name)
                server.client.notify("warning", f"The setting {name} is back at {value!r}. {error}")
            settings = attrs.evolve(settings, **{field.name: value})
    logs.set_tracing(settings.trace)
    server.chats.configure(settings)
