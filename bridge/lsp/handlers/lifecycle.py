"""The start, settings, workspace folders and the end."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
from lsprotocol import types

from bridge.base import logs
from bridge.base.errors import BadInput
from bridge.base.naming import camel
from bridge.chat.settings import Settings
from bridge.lsp import wire
from bridge.lsp.capabilities import Abilities, offered_to
from bridge.lsp.registry import COMMANDS, feature
from bridge.workspace import uris

if TYPE_CHECKING:
    from bridge.lsp.server import Server


@attrs.frozen
class _Folder:
    uri: str


@attrs.frozen
class _InitializeParams:
    """Those that we use."""

    capabilities: Any
    process_id: int | None = None
    workspace_folders: list[_Folder] = attrs.Factory(list)
    root_uri: str = ""
    root_path: str = ""
    initialization_options: Any = None


@feature(types.INITIALIZE)
def initialize(server: "Server", params: _InitializeParams) -> types.InitializeResult:
    abilities = Abilities.of(params.capabilities)
    server.assemble(abilities)
    root = params.root_uri or uris.to_uri(Path(params.root_path))
    server.chats.roots = _paths([folder.uri for folder in params.workspace_folders] or [root])
    _configure(server, params.initialization_options)
    if params.process_id == os.getppid():  # Any other id may be from outside a container.
        server.exit_with_parent(params.process_id)
    return types.InitializeResult(offered_to(abilities, COMMANDS), types.ServerInfo(server.name, server.version))


@feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
def change_configuration(server: "Server", params: types.DidChangeConfigurationParams) -> None:
    _configure(server, params.settings)


@feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def change_folders(server: "Server", params: types.DidChangeWorkspaceFoldersParams) -> None:
    added, removed = (_paths([f.uri for f in folders]) for folders in (params.event.added, params.event.removed))
    server.chats.roots = [root for root in server.chats.roots if root not in removed] + added


@feature(types.SHUTDOWN)
async def shutdown(server: "Server", params: None) -> None:
    server.protocol.begin_shutdown()
    await server.close_chats()


@feature(types.EXIT)
def exit_(server: "Server", params: None) -> None:
    server.exit()


def _paths(folders: list[str]) -> list[Path]:
    return [path for uri in folders if (path := uris.to_path(uri))]


def _configure(server: "Server", given: object) -> None:
    """Settings stand at the top, or under "pi". One that is not given stays as it is."""
    values = given.get("pi", given) if isinstance(given, dict) else None
    if not isinstance(values, dict):
        return
    settings = server.chats.settings
    for field in attrs.fields(Settings):
        if (name := camel(field.name)) in values:
            try:
                value = getattr(wire.from_json({name: values[name]}, Settings), field.name)
            except BadInput as error:
                value = field.default
                server.client.notify("warning", f"The setting {name} is back at {value!r}. {error}")
            settings = attrs.evolve(settings, **{field.name: value})
    logs.set_tracing(settings.trace)
    server.chats.configure(settings)
