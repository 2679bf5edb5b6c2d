"""What a path can hold: a file, a symbolic link or a folder. Snapshots find these, and undo puts them back."""

from pathlib import Path
from typing import Literal, NamedTuple


class Entry(NamedTuple):
    kind: Literal["file", "link", "folder"]
    # The permission bits alone.
    mode: int
    # A file's bytes, or a link's target. A folder has none.
    data: bytes = b""


class Difference(NamedTuple):
    """What a command did to one path. None means that nothing was there."""

    path: Path
    before: Entry | None
    after: Entry | None
    # Set if `after` came here by a rename. That path has a difference of its own, unless it is this one in another
    # spelling. Then there is one file, and `before` is what it held.
    renamed_from: Path | None = None
