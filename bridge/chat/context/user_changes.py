"""Telling the model which of the files that it has read have changed since."""

import asyncio
import contextlib
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.changes.notes import names_for_pi
from bridge.changes.seen import SeenFiles
from bridge.transcript.attachments import Attached
from bridge.workspace import disk, notebooks, uris
from bridge.workspace.files import Files
from bridge.workspace.text import to_lines


class UserChanges:
    def __init__(self, files: Files, cwd: Path, seen: SeenFiles) -> None:
        self._files = files
        self._cwd = cwd
        self._seen = seen
        # By file: how it stood when it was last compared. Each change is told once.
        self._compared: dict[Path, object] = {}
        self._told: dict[Path, int] = {}

    async def notes(self) -> list[Attached]:
        names: list[str] = []
        unsaved = await self._files.unsaved_notebooks()
        for path in self._seen.paths():
            document = self._files.documents.at(path)
            state = disk.stamp(path), document and document.change_count, hash(unsaved.get(path))
            if self._compared.get(path) != state:
                self._compared[path] = state
                with contextlib.suppress(Refusal):
                    names += await self._name_if_changed(path, unsaved.get(path) or await self._files.peek_text(path))
        text = f"These files have changed since you read them: {names_for_pi(names)}."
        return [Attached("changes", f"{text} Read them again before you rely on them.")] if names else []

    async def _name_if_changed(self, path: Path, now: bytes | None) -> list[str]:
        seen = self._seen.get(path)
        if now and seen and path.suffix == notebooks.SUFFIX and await asyncio.to_thread(notebooks.is_same, now, seen):
            return []
        if now == seen or self._told.get(path) == hash(now):
            return []
        if now is not None and await asyncio.to_thread(lambda: to_lines(now) == to_lines(seen)):
            return []
        self._told[path] = hash(now)
        return [uris.display(path, self._cwd) + (" (deleted)" if now is None else "")]
