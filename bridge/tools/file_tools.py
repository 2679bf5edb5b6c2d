"""The file operations of pi's read, edit and write tools, done on what the user sees.

pi's edit tool reads a file, replaces text in it and writes the whole. Every write is merged, three-way, with what the
user has changed since the model saw the file.
"""

import asyncio
import codecs
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.limits import FILE_BYTES
from bridge.changes.changes import Changes
from bridge.changes.credentials import is_name_of_credentials
from bridge.pi import channel
from bridge.tools.approvals import Approvals
from bridge.tools.known_text import KnownText
from bridge.tools.languages.checking import Checker
from bridge.tools.temp_files import TempFiles
from bridge.workspace import disk, uris
from bridge.workspace.charsets import decoded
from bridge.workspace.diff import diff, unified
from bridge.workspace.files import Files
from bridge.workspace.journal import Step
from bridge.workspace.text import MergeConflict, is_binary, merge, to_lines, to_text

_MERGED = "The file had changed since you read it. Your change was merged with the user's."


class FileTools:
    def __init__(
        self,
        files: Files,
        cwd: Path,
        changes: Changes,
        approvals: Approvals,
        temp_files: TempFiles,
        known_text: KnownText,
        checker: Checker | None,
    ) -> None:
        self._files = files
        self._cwd = cwd
        self._changes = changes
        self._approvals = approvals
        self._temp_files = temp_files
        self._known_text = known_text
        self._checker = checker
        # What each edit call that is under way has read, by the call's id.
        self._read_for_edit: dict[str, bytes] = {}
        self._approved_reads: set[str] = set()

    def call_ended(self, call_id: str) -> None:
        self._approved_reads.discard(call_id)
        self._read_for_edit.pop(call_id, None)

    async def is_open(self, request: channel.IsOpen) -> bool:
        """Whether we have a text for it, whatever the disk has."""
        if await self._temp_files.before_reading(request.path):
            return True
        return self._files.documents.at(uris.resolve(request.path, self._cwd)) is not None

    async def read(self, request: channel.Read) -> str | None:
        """The file's text, or None if pi is to read the disk itself, as it does for images and closed files."""
        path = uris.resolve(request.path, self._cwd)
        if not request.for_edit and (own := await self._temp_files.before_reading(request.path)):
            await self._approvals.approve_read(request.call_id, [request.path, str(own)])
            return to_text(await self._files.read_text(own.resolve()) or b"")
        # An edit gives the model none of the text. One call can read its file more than once.
        if not request.for_edit and request.call_id not in self._approved_reads:
            await self._approvals.approve_read(request.call_id, [request.path])
            self._approved_reads.add(request.call_id)
        if request.for_edit:
            await self._files.left_behind.wait_for(path)
        try:
            data = await self._files.read_text(path)
        except Refusal:
            if request.for_edit or self._files.documents.at(path):
                raise
            return None
        if data is None:
            return None
        if request.for_edit:
            self._read_for_edit[request.call_id] = data
            return to_text(data)
        if is_binary(data):
            return None
        self._changes.seen.remember(path, data)
        if self._checker:
            self._checker.warm_up(path)
        # pi itself would take UTF-16 for UTF-8. Once decoded, such a text begins with a BOM.
        is_ours = self._files.documents.at(path) or data.startswith(codecs.BOM_UTF8) or path.suffix == ".ipynb"
        return to_text(data) if is_ours else None

    async def write(self, request: channel.Write, step: Step) -> str | None:
        """Write a file once that is approved. Returns a note for the model if the result is not what it wrote."""
        is_temporary = await self._temp_files.before_writing(request.path)
        path, wanted = uris.resolve(request.path, self._cwd), request.text.encode()
        if len(wanted) > FILE_BYTES:
            raise disk.TooLarge(path)
        read_for_edit = self._read_for_edit.pop(request.call_id, None)
        await self._files.left_behind.wait_for(path)
        name, now = uris.display(path, self._cwd), await self._files.read_text(path)
        if read_for_edit is None and now and await self._changes.seen.is_forgotten(path):
            raise Refusal(f"{name} may have changed since you read it. Nothing was written. Read it again first.")
        known = await self._known_to_model(path, now)
        base = known if read_for_edit is None else read_for_edit

        was_merged = False

        def plan(current: bytes | None) -> bytes:
            nonlocal was_merged
            if current is not None:
                merged = _merged(name, base, wanted, current)
                was_merged = current != base and to_lines(merged) != to_lines(wanted)
                return merged
            if read_for_edit is not None:
                raise Refusal(f"{name} was deleted since you read it.")
            return wanted

        await self._approvals.approve_write(
            request.call_id, request.path, lambda: _unified_diff(now, plan(now)), is_temporary=is_temporary
        )
        if self._checker:
            await self._checker.before_edits([path])
        applied = await self._changes.apply(path, plan, step)
        if is_temporary:
            await self._temp_files.after_writing(request.path)
        if is_name_of_credentials(path.name):
            self._known_text.add("".join(set(to_lines(wanted)) - set(to_lines(read_for_edit))))
        if self._checker:
            self._checker.edited(request.call_id, path, applied)
        if read_for_edit is None:
            self._changes.seen.remember(path, wanted)
        else:  # An edit shows the model only its own change, and not all that the tool has read.
            self._changes.seen.remember(path, known or b"")
            await self._changes.seen.apply_change(path, read_for_edit, wanted)
        notes = [_MERGED] if was_merged else []
        if read_for_edit is None and (kept := await asyncio.to_thread(_other_line_endings, wanted, applied.after)):
            notes.append(f"The file keeps its {kept} line endings. To convert them, use a shell command.")
        return " ".join(notes) or None

    async def _known_to_model(self, path: Path, now: bytes | None) -> bytes | None:
        """The file as the model knows it. If it never read it, that is the saved text: the rest is the user's."""
        if now is None or not now.strip():
            return now
        if (seen := self._changes.seen.get(path)) is not None:
            return seen
        if not self._files.documents.at(path):
            return now
        saved = await self._files.last_saved(path)
        return saved and await asyncio.to_thread(decoded, saved, self._files.codec(path))


def _merged(name: str, base: bytes | None, wanted: bytes, current: bytes) -> bytes:
    """The model's change, made in the present text. Raises Refusal, with words for the model, if they overlap."""
    try:
        merged = merge(base, wanted, current)
        if merged == current and to_lines(current) != to_lines(wanted) == to_lines(base):
            raise MergeConflict("lines that you left as they were")
    except MergeConflict as conflict:
        cause = f"{name} has changes that you have not read, at {conflict}. Nothing was written"
        raise Refusal(f"{cause}. Read the file again, and keep those changes.") from None
    return merged


def _other_line_endings(wanted: bytes, written: bytes | None) -> str | None:
    """The name of the line endings that a file has, if they are not those that the model wrote."""
    written = decoded(written or b"")
    if b"\n" not in wanted or (b"\r\n" in wanted) == (b"\r\n" in written):
        return None
    return "CRLF" if b"\r\n" in written else "LF"


def _unified_diff(before: bytes | None, after: bytes) -> str:
    lines = to_lines(before)
    return unified(lines, diff(lines, to_lines(after)))
