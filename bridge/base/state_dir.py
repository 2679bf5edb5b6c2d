"""Where pi-bridge keeps what outlives a server."""

import os
from pathlib import Path

import platformdirs

from bridge.base.errors import Refusal


def state_path() -> Path:
    """Where the state folder is, whether or not it exists."""
    return platformdirs.user_state_path("pi-bridge", appauthor=False)


def state_dir() -> Path:
    """The state folder, private to the user and created if need be. Raises Refusal if it cannot be."""
    folder = state_path()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        cause = f"Cannot make {folder}, the folder where pi-bridge keeps undo and approvals: {error.strerror}."
        blocker = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        raise Refusal(f"{cause} Make sure that {blocker} is a folder that you can write to.") from error
    return folder


def sockets_path() -> Path:
    """Where the servers that have no editor listen."""
    return state_path() / "servers"


def open_chats_path() -> Path:
    return state_path() / "open-chats"
