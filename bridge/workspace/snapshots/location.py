"""Where a workspace's snapshots are. This is quick to import, for a chat that may never need the rest."""

import os
from pathlib import Path

# It is part of the path, so that servers of different versions never open each other's stores.
_VERSION = 1


def store_folder(state: Path, root: Path) -> Path:
    import hashlib

    return state / "snapshots" / f"v{_VERSION}" / hashlib.sha256(os.fsencode(root)).hexdigest()[:32]


def has_snapshots_in_use(state: Path, root: Path) -> bool:
    return any(store_folder(state, root).glob("*.json"))
