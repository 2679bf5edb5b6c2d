"""What there is to say about a command's changes, apart from the changes themselves."""

import enum
import os

from bridge.base.limits import FILE_BYTES, MIB
from bridge.base.naming import listed

_NAMES_SHOWN = 5


class Reason(enum.Enum):
    """Why something is not covered. The names are stored, and the values are shown."""

    HISTORY = "a repository's own data"
    CACHE = "caches and build output"
    PRIVATE = "programs' own data"
    LARGE = f"larger than {FILE_BYTES // MIB} MiB"
    SPECIAL = "neither a file, a folder nor a link"
    UNREADABLE = "not readable"
    NO_ROOM = "past the limits of a snapshot"
    DAMAGED = "damaged in the snapshot"
    MOVED_IN = "moved in or unpacked from a place that is not covered"
    OVERWRITTEN = "written by you or a file tool in the same lines, while the command ran"
    LATER = "changed after the server had ended"


class Report:
    def __init__(self) -> None:
        self.remarks: list[str] = []
        self._lost: dict[Reason, dict[str, None]] = {}
        self._unwatched: list[str] = []

    @property
    def uncovered(self) -> list[str]:
        """Sentences on the changes that could not be kept."""
        sentences = [
            f"Undo does not cover the changes to {some_of(list(names))} ({reason.value})."
            for reason, names in self._lost.items()
        ]
        if self._unwatched:
            where = some_of(self._unwatched)
            sentences.append(f"The workspace is too large for undo to cover what commands may have done in {where}.")
        return sentences

    def add_lost(self, name: str, reason: Reason) -> None:
        """Of a folder and what is in it, only the folder is named."""
        names = self._lost.setdefault(reason, {})
        if not any(name[:index] in names for index, letter in enumerate(name) if letter == "/"):
            names[name] = None

    def add_unwatched(self, names: list[str]) -> None:
        self._unwatched += names


def some_of(names: list[str]) -> str:
    """The first few, as text that can be stored and sent whatever bytes the names have."""
    return os.fsencode(listed(sorted(names), _NAMES_SHOWN, ", ") or ".").decode(errors="replace")
