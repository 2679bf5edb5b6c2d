"""Where pi-bridge keeps what outlives a server."""

from pathlib import Path

import platformdirs


def state_dir() -> Path:
    """The folder, private to the user, created if need be."""
    folder = platformdirs.user_state_path("pi-bridge", appauthor=False)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
