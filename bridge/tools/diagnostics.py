"""The `diagnostics` tool, which tells the model the errors and warnings that the editor shows."""

import asyncio
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from bridge.panel.drafts import Diagnostic
from bridge.tools.languages.servers import LanguageServers
from bridge.tools.problems import GetDiagnostics, describe_all, shown_by_editor
from bridge.workspace import uris
from bridge.workspace.documents import Documents

_MOST_CHECKED = 25
# The model has asked, so it can wait for a server that is starting.
_SECONDS = 10.0
# For an editor that cannot say when its language servers have caught up with an edit.
_SECONDS_AFTER_A_WRITE = 1.0


class DiagnosticsTool:
    def __init__(
        self,
        documents: Documents,
        cwd: Path,
        get_diagnostics: GetDiagnostics,
        servers: LanguageServers | None,
        changed: Callable[[], Iterable[Path]],
    ) -> None:
        self._documents = documents
        self._cwd = cwd
        self._get_diagnostics = get_diagnostics
        self._servers = servers
        self._changed = changed

    async def report(self, only: str | None) -> str:
        """The errors and warnings of one file or folder, or of everything. What pi has changed is checked anew."""
        place = uris.resolve(only, self._cwd) if only else None
        is_one_file = place is not None and not place.is_dir()
        wanted = [place] if place and is_one_file else [path for path in self._changed() if _is_in(path, place)]
        fresh: dict[Path, list[Diagnostic]] = {}
        if self._servers:
            results = await self._servers.check(wanted[:_MOST_CHECKED], _SECONDS)
            fresh = {path: found.diagnostics for path, found in results.items() if found.status == "checked"}
        else:
            last_write = max(self._documents.written_at.values(), default=0)
            await asyncio.sleep(last_write + _SECONDS_AFTER_A_WRITE - time.monotonic())
            fresh = {path: [] for path in wanted if self._documents.at(path)}
        shown = {
            path: found
            for path, found in (await shown_by_editor(self._get_diagnostics, self._cwd)).items()
            if _is_in(path, place)
        }
        known = shown | fresh if self._servers else fresh | shown
        text = describe_all(known, self._cwd)
        unchecked = [uris.display(path, self._cwd) for path in wanted if path not in known]
        remarks = [f"Not checked by any language server: {', '.join(unchecked[:_MOST_CHECKED])}"] if unchecked else []
        if not text and not (is_one_file and unchecked):
            text = "No errors or warnings."
        if not is_one_file:
            remarks.append(
                "That covers the files that are open or that you have changed. Give a path to check another."
            )
        return "\n".join(filter(None, [text, *remarks]))


def _is_in(path: Path, place: Path | None) -> bool:
    return place is None or path.is_relative_to(place)
