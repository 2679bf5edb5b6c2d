"""The `rename_symbol` tool. A language server says what to change, and that goes through the write path as one."""

import asyncio
import contextlib
import itertools
import re
from functools import partial
from pathlib import Path
from typing import Any

from bridge.base.errors import Refusal
from bridge.base.naming import counted, listed
from bridge.base.tasks import Tasks
from bridge.changes.changes import Changes
from bridge.pi.channel import Rename
from bridge.tools.approvals import Approvals
from bridge.tools.languages.checking import Checker
from bridge.tools.languages.places import Occurrence, Texts, occurrences, range_of
from bridge.tools.languages.servers import LanguageAnswer, LanguageServers
from bridge.workspace import disk, uris
from bridge.workspace.buffer import Buffer
from bridge.workspace.diff import diff, unified
from bridge.workspace.file_index import file_names
from bridge.workspace.files import Applied, Files
from bridge.workspace.journal import Step
from bridge.workspace.positions import Position, Range, TextEdit
from bridge.workspace.text import MergeConflict, is_utf8, merge, to_lines

MOST_FILES = 500
_MOST_SEARCHED = 20_000
_NOTHING = "Nothing was renamed."


class RenameTool:
    def __init__(
        self,
        servers: LanguageServers,
        checker: Checker,
        files: Files,
        cwd: Path,
        changes: Changes,
        approvals: Approvals,
    ) -> None:
        self._servers = servers
        self._checker = checker
        self._files = files
        self._cwd = cwd
        self._changes = changes
        self._approvals = approvals
        self._tasks = Tasks()

    async def rename(self, request: Rename, step: Step) -> dict[str, str]:
        """Returns the `text` for the model, and the `patch` for the call's row."""
        path, texts = uris.resolve(request.path, self._cwd), Texts(self._files)
        if await texts.data(path) is None or not request.new_name.strip():
            raise Refusal(f"Give the `path` of a file, and a `newName`. {_NOTHING}")
        places = occurrences(await texts.buffer(path), request.line, request.name, request.path)
        names = places[0].name, request.new_name
        if len(request.new_name.split()) > 1:
            raise Refusal(f"`newName` has a space in it. {_NOTHING}")
        # The servers may not be watching the disk, and would pass over a file that has come or changed.
        self._servers.mention(await asyncio.to_thread(_files_with, names[0], path, self._cwd))
        answer = await self._one_answer(path, places, request)
        edits = _edits_of(answer.result)
        if len(edits) > MOST_FILES:
            raise Refusal(f"It would change {len(edits)} files, and the limit is {MOST_FILES}. {_NOTHING}")
        planned = {}
        for file, some in sorted(edits.items()):
            before, buffer = await texts.data(file), await texts.buffer(file, answer.encoding)
            planned[file] = Applied(before, _edited(before, buffer, some, names, self._name(file)))
        diffs = await asyncio.to_thread(lambda: {str(file): self._diff(file, one) for file, one in planned.items()})
        await self._approvals.approve_writes(request.call_id, f"Rename {request.name} to {request.new_name}", diffs)
        await self._checker.before_edits(planned)
        await self._tasks.complete(self._write_all(request.call_id, planned, step))
        counts = listed([f"{self._name(file)} ({len(some)})" for file, some in sorted(edits.items())], 30, ", ")
        total = counted(sum(map(len, edits.values())), "place")
        text = f"Renamed {places[0].name} to {request.new_name}, in {total}: {counts}."
        if left := await asyncio.to_thread(_files_with, names[0], path, self._cwd):
            text += f" The word {names[0]} is still in {listed(list(map(self._name, left)), 10, ', ')}."
        return {"text": text, "patch": "\n".join(diffs.values())}

    async def _one_answer(self, path: Path, places: list[Occurrence], request: Rename) -> LanguageAnswer:
        """Raises Refusal if the name stands for several things on its line."""
        found: list[LanguageAnswer] = []
        cause = "The language server has nothing to rename there."
        for place in places[:5]:
            try:
                answers = await self._servers.ask("textDocument/rename", path, place.columns, newName=request.new_name)
            except Refusal as error:
                cause, answers = str(error), []
            found += [answer for answer in answers if _edits_of(answer.result)][:1]
        if not found:
            raise Refusal(f"{cause} {_NOTHING}")
        if any(_edits_of(answer.result) != _edits_of(found[0].result) for answer in found):
            raise Refusal(f"{request.name} stands for several things on that line. Give another line. {_NOTHING}")
        return found[0]

    async def _write_all(self, call_id: str, planned: dict[Path, Applied], step: Step) -> None:
        done: dict[Path, Applied] = {}
        try:
            for path, change in planned.items():
                done[path] = await self._changes.apply(path, partial(_carried_over, change, self._name(path)), step)
        except Refusal as error:
            kept = []
            for path in reversed(done):
                try:
                    reverse = Applied(planned[path].after, planned[path].before)
                    await self._changes.apply(path, partial(_carried_over, reverse, self._name(path)), step)
                except Refusal:
                    kept.append(self._name(path))
            outcome = f"It could not be taken back in {listed(kept, 10, ', ')}." if kept else _NOTHING
            raise Refusal(f"{error} {outcome}") from error
        for path, applied in done.items():
            await self._changes.seen.apply_change(path, *planned[path])
            self._checker.edited(call_id, path, applied)

    def _diff(self, path: Path, change: Applied) -> str:
        lines = to_lines(change.before)
        hunks = unified(lines, diff(lines, to_lines(change.after)), context=0)
        return f"@@ {self._name(path)} @@\n" + "\n".join(
            line for line in hunks.splitlines() if not line.startswith("@@")
        )

    def _name(self, path: Path) -> str:
        return uris.display(path, self._cwd)


def _edits_of(result: Any) -> dict[Path, list[TextEdit]]:
    """The edits of LSP's `WorkspaceEdit`, by file and in the order of the text."""
    try:
        pairs = list((result.get("changes") or {}).items())
        if changes := result.get("documentChanges"):
            if any("kind" in change for change in changes):
                raise Refusal(f"That would also create, move or delete a file, which this tool does not do. {_NOTHING}")
            pairs = [(change["textDocument"]["uri"], change["edits"]) for change in changes]
        edits: dict[Path, list[TextEdit]] = {}
        for uri, some in pairs:
            if not (path := uris.to_path(uri)):
                raise Refusal(f"That would change {uri}, which is no file. {_NOTHING}")
            edits.setdefault(path, []).extend(TextEdit(range_of(edit["range"]), str(edit["newText"])) for edit in some)
    except (AttributeError, LookupError, TypeError):
        raise Refusal(f"The language server's answer cannot be read. {_NOTHING}") from None
    return {
        path: sorted(dict.fromkeys(some), key=lambda edit: edit.range.start) for path, some in edits.items() if some
    }


def _edited(before: bytes | None, buffer: Buffer, edits: list[TextEdit], names: tuple[str, str], shown: str) -> bytes:
    """`names` are the old and the new one. `buffer` has no BOM, which a server that read the disk may have counted."""
    if before is None or not is_utf8(before):
        raise Refusal(f"{shown} is missing, or is not UTF-8. {_NOTHING}")
    bom = "\ufeff" if before.startswith("\ufeff".encode()) else ""
    for counted_bom in dict.fromkeys(["", bom]):
        attempt = buffer.copy()
        attempt.change(Range.of_lines(0, 0), counted_bom)
        if all(_is_at_the_name(attempt, edit, *names) for edit in edits):
            for edit in reversed(edits):
                attempt.change(edit.range, edit.new_text)
            return (bom + attempt.text.removeprefix(counted_bom)).encode()
    raise Refusal(f"The language server has an outdated text of {shown}. {_NOTHING} Try again, or use edit.")


def _is_at_the_name(buffer: Buffer, edit: TextEdit, old: str, new: str) -> bool:
    """A server with an older text of the file would have other words replaced.

    Most replace the name, and some whole lines. Others replace only the letters that differ, or add to the name.
    """
    (start, end), replaced = (edit.range.start, edit.range.end), buffer.text_in(edit.range)
    head = re.sub(r"(?s).*[^\w$]", "", buffer.text_in(Range(Position(start.line, 0), start)))
    tail = re.sub(r"(?s)[^\w$].*", "", buffer.text_in(Range(end, buffer.line_end(end.line))))
    words_before, words_after = (re.findall(r"[\w$]+", head + text + tail) for text in (replaced, edit.new_text))
    return old in words_before and (not head + tail or new in words_after or old in words_after)


def _files_with(name: str, like: Path, cwd: Path) -> list[Path]:
    """The workspace's files of the same type in which a word stands. It blocks."""
    word, found = re.compile(rb"(?<![\w$])%b(?![\w$])" % re.escape(name.encode())), []
    paths = (cwd / one for one in file_names(cwd) if one.endswith(like.suffix))
    for path in itertools.islice(paths, _MOST_SEARCHED):
        with contextlib.suppress(Refusal):
            data = disk.read(path).data or b""
            found += [path] if name.encode() in data and word.search(data) else []
    return found


def _carried_over(change: Applied, shown: str, current: bytes | None) -> bytes:
    """The change, made in a text that the user may have typed in since."""
    with contextlib.suppress(MergeConflict):
        if current is not None:
            return merge(change.before, change.after, current)
    raise Refusal(f"The user has just changed the same lines of {shown}.")
