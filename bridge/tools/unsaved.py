"""Telling the model that a tool which reads the disk has not seen the user's unsaved changes."""

from pathlib import Path

from bridge.base.naming import listed
from bridge.workspace import uris
from bridge.workspace.files import Files


class UnsavedFiles:
    def __init__(self, files: Files, cwd: Path) -> None:
        self._files = files
        self._cwd = cwd
        # By file: the counts of its buffer's changes and saves, and whether it was modified then.
        self._known: dict[Path, tuple[tuple[int, int], bool]] = {}
        # Those that the model has been told of in this run.
        self._told: set[Path] = set()

    async def note(self) -> str | None:
        known, self._known = self._known, {}
        for document in self._files.documents:
            if (path := document.path) and path.is_relative_to(self._cwd):
                state = document.change_count, document.save_count
                is_same = path in known and known[path][0] == state and not known[path][1]
                self._known[path] = state, False if is_same else await self._files.is_modified(path)
        unsaved = {path for path, (_, is_modified) in self._known.items() if is_modified}
        unsaved |= (await self._files.unsaved_notebooks()).keys()
        has_news, self._told = not unsaved <= self._told, unsaved
        if not has_news:
            return None
        names = listed(sorted(uris.display(path, self._cwd) for path in unsaved), 10, ", ")
        return (
            f"The user has unsaved changes in {names}. Commands see the saved text, and the read tool sees the changes."
        )

    def run_ended(self) -> None:
        self._told = set()
