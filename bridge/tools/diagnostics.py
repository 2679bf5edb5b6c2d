"""The `diagnostics` tool, which tells the model the errors and warnings that the editor shows."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from bridge.panel.drafts import ContextItem, Diagnostic
from bridge.workspace import uris
from bridge.workspace.documents import Documents

# Asks the editor for the diagnostics of every file.
GetDiagnostics = Callable[[], Awaitable[list[ContextItem]]]

_SEVERITIES = {1: "error", 2: "warning", 3: "info", 4: "hint"}
_WARNING = 2
_MOST_IN_A_FILE = 200
_MOST_CHARACTERS = 50_000
# Nothing tells when the language's own server has caught up with an edit.
_SECONDS_AFTER_A_WRITE = 1.0


class DiagnosticsTool:
    def __init__(self, documents: Documents, cwd: Path, get_diagnostics: GetDiagnostics) -> None:
        self._documents = documents
        self._cwd = cwd
        self._get_diagnostics = get_diagnostics

    async def report(self, only: str | None) -> str:
        """The errors and warnings of one file or folder, or of everything."""
        last_write = max(self._documents.written_at.values(), default=0)
        await asyncio.sleep(last_write + _SECONDS_AFTER_A_WRITE - time.monotonic())
        reports = []
        for item in await self._get_diagnostics():
            path = uris.to_path(item.uri)
            serious = [found for found in item.diagnostics or [] if (found.severity or 1) <= _WARNING]
            if path and serious and (not only or path.is_relative_to(uris.resolve(only, self._cwd))):
                reports.append(describe(serious, uris.display(path, self._cwd)))
        text = "\n".join(reports)[:_MOST_CHARACTERS]
        return text or "No errors or warnings. Editors may check only the files that are open."


def describe(diagnostics: list[Diagnostic], name: str) -> str:
    """One file's diagnostics for the model, a line each, as compilers print them."""
    rows = []
    for item in diagnostics[:_MOST_IN_A_FILE]:
        severity = _SEVERITIES.get(item.severity or 1, "error")
        source = f" ({item.source})" if item.source else ""
        rows.append(f"{name}:{item.range.start.line + 1}: {severity}: {item.message[:2000]}{source}")
    if len(diagnostics) > len(rows):
        rows.append(f"... and {len(diagnostics) - len(rows)} more")
    return "\n".join(rows)
