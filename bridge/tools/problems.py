"""The editor's errors and warnings, as the model is told of them."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from bridge.changes.credentials import with_credentials
from bridge.panel.drafts import ContextItem, Diagnostic
from bridge.workspace import uris

# Asks the editor for the diagnostics of every file.
GetDiagnostics = Callable[[], Awaitable[list[ContextItem]]]

_SEVERITIES = {1: "error", 2: "warning", 3: "info", 4: "hint"}
_WARNING = 2
_MOST_IN_A_FILE = 200
_MOST_CHARACTERS = 50_000


async def shown_by_editor(get_diagnostics: GetDiagnostics, cwd: Path) -> dict[Path, list[Diagnostic]]:
    """A message can quote its line, so those of files with credentials are left out."""
    found = {
        path: item.diagnostics
        for item in await get_diagnostics()
        if item.diagnostics and (path := uris.to_path(item.uri))
    }
    secret = await asyncio.to_thread(with_credentials, map(str, found), cwd)
    return {path: diagnostics for path, diagnostics in found.items() if path not in secret}


def serious(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """The errors and warnings, in the order of their lines."""
    return sorted((one for one in diagnostics if (one.severity or 1) <= _WARNING), key=lambda one: one.range.start)


def describe_all(by_file: dict[Path, list[Diagnostic]], cwd: Path) -> str:
    reports = [describe(serious(found), uris.display(path, cwd)) for path, found in by_file.items()]
    return "\n".join(filter(None, reports))[:_MOST_CHARACTERS]


def describe(diagnostics: list[Diagnostic], name: str) -> str:
    """One file's diagnostics for the model, a line each, as compilers print them."""
    rows = []
    for item in diagnostics[:_MOST_IN_A_FILE]:
        severity = _SEVERITIES.get(item.severity or 1, "error")
        source = f" ({item.source})" if item.source else ""
        rows.append(f"{name}:{item.range.start.line + 1}: {severity}: {' '.join(item.message[:2000].split())}{source}")
    if len(diagnostics) > len(rows):
        rows.append(f"... and {len(diagnostics) - len(rows)} more")
    return "\n".join(rows)
