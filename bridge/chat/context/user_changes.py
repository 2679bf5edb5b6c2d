"""Telling the model which of the files that it has read have changed since."""

import asyncio
import contextlib
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.changes.notes import names_for_pi
from bridge.changes.seen import SeenFiles
from bridge.transcript.attachments import Attached
from bridge.workspace import disk, uris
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
        names = []
        for path in self._seen.paths():
            document = self._files.documents.at(path)
            state = disk.stamp(path), document and document.version
            if self._compared.get(path) != state:
                self._compared[path] = state
                with contextlib.suppress(Refusal):
                    names += await self._name_if_changed(path)
        text = f"These files have changed since you read them: {names_for_pi(names)}."
        return [Attached("changes", f"{text} Read them again before you rely on them.")] if names else []

    async def _name_if_changed(self, path: Path) -> list[str]:
        now, seen = await self._files.peek_text(path), self._seen.get(path)
        if now == seen or self._told.get(path) == hash(now):
            return []
        if now is not None and await asyncio.to_thread(lambda: to_lines(now) == to_lines(seen)):
            return []
        self._told[path] = hash(now)
        return [uris.display(path, self._cwd) + (" (deleted)" if now is None else "")]
