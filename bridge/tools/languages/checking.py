"""Finding the problems that pi's edits introduce.

The edits of one message are a batch. Its files are checked before the first edit and after the last, and what is there
only afterwards is new. Both waits together take at most `Deadlines.check`. What comes later goes with the next turn.
"""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bridge.base.deadlines import Deadlines
from bridge.base.naming import counted, listed
from bridge.panel.drafts import Diagnostic
from bridge.panel.panel import Panel
from bridge.pi.tools import WRITING, ToolCall
from bridge.tools.languages.servers import FileProblems, LanguageServers
from bridge.tools.problems import describe, serious
from bridge.transcript.asides import LateRow
from bridge.transcript.blocks import Block
from bridge.workspace import uris
from bridge.workspace.charsets import decoded
from bridge.workspace.diff import diff
from bridge.workspace.documents import Documents
from bridge.workspace.files import Applied
from bridge.workspace.text import to_lines

_MOST_EDITED = 25
# Files that were not edited can break too. Those that pi has read or the user has open are the likeliest.
_MOST_OTHERS = 10
_MOST_PROBLEMS = 20
_NOT_CHECKED = "not checked"
_LARGEST_DIFFED = 500_000


class _Row(NamedTuple):
    call_id: str
    block: Block


@dataclass
class _File:
    # Its problems before the batch. None if they are not known.
    earlier: list[Diagnostic] | None = None
    # Set if it was edited: its content before the batch and after it, and the row of its last edit.
    change: Applied | None = None
    row: _Row | None = None


@dataclass
class _Batch:
    seconds_left: float
    files: dict[Path, _File] = field(default_factory=dict)
    last_row: _Row | None = None


class Checker:
    def __init__(
        self, servers: LanguageServers, documents: Documents, cwd: Path, panel: Panel, deadlines: Deadlines
    ) -> None:
        self._servers = servers
        self._documents = documents
        self._cwd = cwd
        self._panel = panel
        self._deadlines = deadlines
        self._batch: _Batch | None = None
        # For each file whose result is yet to come: the batch that waits for it.
        self._awaited: dict[Path, _Batch] = {}
        self._notes: list[str] = []
        self._has_run = False

    def warm_up(self, path: Path) -> None:
        """pi reads a file. If its server starts now, it is ready by the time that the model has written an edit."""
        if path not in self._servers.loaded and not self._documents.at(path) and path.is_relative_to(self._cwd):
            self._has_run = True
            self._panel.tasks.spawn(self._servers.check([path], self._deadlines.check))

    async def before_edits(self, paths: Iterable[Path]) -> None:
        """Call this before any write. The files that the rest of its message names are checked along with these."""
        if not self._batch:
            paths = [*paths, *(uris.resolve(call.path, self._cwd) for call in self._edits_to_come())]
        self._has_run = True
        batch = self._batch = self._batch or _Batch(self._deadlines.check)
        new = [path for path in dict.fromkeys(paths) if path not in batch.files][
            : max(_MOST_EDITED - len(batch.files), 0)
        ]
        if new and not batch.files:
            nearby = [*reversed(self._servers.loaded), *(one.path for one in self._documents if one.path)]
            suffixes = {path.suffix for path in new}
            new += [path for path in dict.fromkeys(nearby) if path not in new and path.suffix in suffixes][
                :_MOST_OTHERS
            ]
        if new:
            batch.files |= {path: _File() for path in new}
            for path, found in (await self._check(batch, new, batch.seconds_left / 2)).items():
                batch.files[path].earlier = serious(found.diagnostics) if found.status == "checked" else None

    def edited(self, call_id: str, path: Path, change: Applied) -> None:
        if self._batch and change.before != change.after:
            file = self._batch.files.setdefault(path, _File())
            if waiting := self._awaited.pop(path, None):  # The earlier batch has not reported on it, so this one does.
                file.earlier, file.change = waiting.files[path].earlier, waiting.files[path].change
            if change.before is None and not file.change:
                file.earlier = []
            file.change = Applied(file.change.before if file.change else change.before, change.after)
            block = self._panel.fold.block_of_call(call_id)
            file.row = self._batch.last_row = _Row(call_id, block) if block else None

    async def notes(self, ended_call: str | None) -> list[str]:
        """What the model has yet to hear. If that call was the last edit of its message, this waits for the check."""
        if ended_call and self._batch and not self._edits_to_come(but=ended_call):
            batch, self._batch = self._batch, None
            if edited := [path for path, file in batch.files.items() if file.change]:
                others = [path for path, file in batch.files.items() if not file.change and file.earlier is not None]
                found = await self._check(batch, edited[:_MOST_EDITED] + others, batch.seconds_left)
                self._report(batch, {path: FileProblems("", "unserved") for path in edited} | found, is_late=False)
        notes, self._notes = self._notes, []
        return notes

    def run_ended(self) -> None:
        self._batch, self._has_run = None, False
        self._release_if_done()

    def _edits_to_come(self, but: str | None = None) -> list[ToolCall]:
        return [
            call for call_id, call in self._panel.fold.open_calls().items() if call.name in WRITING and call_id != but
        ]

    async def _check(self, batch: _Batch, paths: list[Path], seconds: float) -> dict[Path, FileProblems]:
        began = time.monotonic()
        found = await self._servers.check(paths, seconds)
        batch.seconds_left -= time.monotonic() - began
        return found

    def _report(self, batch: _Batch, found: dict[Path, FileProblems], *, is_late: bool) -> None:
        new, unsure, clean, unchecked, pending = [], [], [], [], []
        for path, problems in found.items():
            file, name = batch.files[path], uris.display(path, self._cwd)
            if problems.status != "checked":
                if file.change and not is_late:
                    unchecked.append(name)
                    pending += [path] if problems.status == "pending" else []
                    self._show(file.row, _mark_unchecked)
                continue
            introduced, perhaps = _introduced(file, serious(problems.diagnostics))
            if is_late:
                self._show(file.row, _mark_checked)
            if lines := describe(introduced, name).splitlines():
                self._show(file.row or batch.last_row, partial(_add_problems, lines))
            new += lines
            unsure += describe(perhaps, name).splitlines()
            clean += [name] if file.change and not introduced and not perhaps else []
        parts = {
            "The editor reports new problems after your edits:\n": listed(new, _MOST_PROBLEMS, "\n"),
            "It also reports these, which may be older:\n": listed(unsure, _MOST_PROBLEMS // 4, "\n"),
            "The editor reports no new problems in ": "" if new or is_late else listed(clean, 10, ", "),
            "Not checked by any language server: ": listed(unchecked, 10, ", "),
        }
        if note := "\n".join(start + text for start, text in parts.items() if text):
            self._notes.append(note)
        if pending:
            self._awaited |= dict.fromkeys(pending, batch)
            self._panel.tasks.spawn(self._report_late(batch, pending))

    async def _report_late(self, batch: _Batch, paths: list[Path]) -> None:
        found = await self._servers.check(paths, self._deadlines.late_check)
        # What a later batch has edited again is that one's to report.
        ours = [path for path in paths if self._awaited.get(path) is batch]
        self._awaited = {path: other for path, other in self._awaited.items() if other is not batch}
        self._report(batch, {path: found[path] for path in ours}, is_late=True)
        # No result of a call may follow, to store these rows with.
        for call_id, block in filter(None, (batch.files[path].row for path in ours)):
            self._panel.asides.keep(LateRow(call_id, list(block.marks), block.detail))
        self._release_if_done()

    def _release_if_done(self) -> None:
        if not self._has_run and not self._awaited:
            self._servers.release()

    def _show(self, row: _Row | None, change: Callable[[Block], None]) -> None:
        if row and (block := row.block).id in self._panel.transcript.blocks:
            before = list(block.marks), block.detail
            change(block)
            if (block.marks, block.detail) != before:
                self._panel.transcript.put(block)


def _mark_unchecked(row: Block) -> None:
    row.marks = list(dict.fromkeys([*row.marks, _NOT_CHECKED]))


def _mark_checked(row: Block) -> None:
    row.marks = [mark for mark in row.marks if mark != _NOT_CHECKED]


def _add_problems(lines: list[str], row: Block) -> None:
    earlier = row.detail.split("\n") if row.detail else []
    row.detail = "\n".join(earlier + lines)
    marks = [mark for mark in row.marks if mark != counted(len(earlier), "new problem")]
    row.marks = [*marks, counted(len(earlier + lines), "new problem")]


def _introduced(file: _File, now: list[Diagnostic]) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """The problems that are new, and those of which that is not known."""
    if not now:
        return [], []
    is_small = file.change and len(file.change.after or b"") < _LARGEST_DIFFED
    before, after = (to_lines(decoded(data or b"")) for data in file.change) if file.change and is_small else ([], [])
    if file.earlier is None:
        written = {line for edit in diff(after, before) for line in range(edit.start, edit.end)}
        on_written = [one for one in now if one.range.start.line in written]
        return on_written, [one for one in now if one.range.start.line not in written]

    # Lines move. So an old problem is paired with one that says the same: on a line of the same text, or else on any.
    def kind(one: Diagnostic) -> tuple[object, ...]:
        return one.severity, one.source, re.sub(r"line \d+", "", one.message)

    def with_line(one: Diagnostic, lines: list[str]) -> tuple[object, ...]:
        line = one.range.start.line
        return *kind(one), lines[line].strip() if line < len(lines) else line

    unpaired = Counter(with_line(one, before) for one in file.earlier)
    rest = [one for one in now if not _take(unpaired, with_line(one, after))]
    kinds = Counter(key[:-1] for key in unpaired.elements())
    return [one for one in rest if not _take(kinds, kind(one))], []


def _take(counts: Counter[tuple[object, ...]], key: tuple[object, ...]) -> bool:
    if counts[key] <= 0:
        return False
    counts[key] -= 1
    return True
