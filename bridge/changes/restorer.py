"""Carrying out reversals on the user's files, and checking the result on disk."""

import asyncio
import contextlib
import stat
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.base.spelling import as_stored
from bridge.changes.reversal import Reversal, has_landed
from bridge.changes.review import Review
from bridge.changes.seen import SeenFiles
from bridge.workspace import disk, restoring, uris
from bridge.workspace.entries import Entry
from bridge.workspace.files import Applied, Files
from bridge.workspace.journal import Change, Step
from bridge.workspace.text import MergeConflict, carried

_OWNER_WRITES = stat.S_IWUSR


class Outcome(NamedTuple):
    # The paths that changed, folders aside.
    restored: list[Path]
    failed: dict[Path, Refusal]


class Restorer:
    def __init__(self, files: Files, review: Review, seen: SeenFiles) -> None:
        self._files = files
        self._journal = files.journal
        self._review = review
        self._seen = seen

    async def obstacles(self, planned: list[Reversal]) -> dict[Path, Refusal]:
        """Try the reversals in order, writing nothing. A MergeConflict is a later edit, which could be overwritten."""
        by_path: dict[Path, list[Reversal]] = {}
        for reversal in planned:
            by_path.setdefault(reversal.path, []).append(reversal)
        found = {}
        for path, chain in by_path.items():
            try:
                present, chain[0] = await self._present(chain[0])
                await asyncio.to_thread(self._try, chain, present, by_path.keys())
                if present and (saved := await self._files.last_saved(path)) not in (None, present.data):
                    await asyncio.to_thread(self._try, [one.on_disk for one in chain], _file(saved), by_path.keys())
            except Refusal as error:
                found[path] = error
        return found

    async def apply(self, step: Step, planned: list[Reversal], overwrite: set[Path]) -> Outcome:
        """What is in the way goes first, innermost first. Then contents, outermost first, modes, and spellings."""
        outermost_first = sorted(planned, key=lambda reversal: reversal.path)
        removals = [reversal for reversal in reversed(outermost_first) if reversal.is_removal]
        others = [reversal for reversal in outermost_first if not reversal.is_removal]
        changed: set[Path] = set()
        failed: dict[Path, Refusal] = {}
        await asyncio.to_thread(self._make_writable, step, outermost_first)
        for group in (removals, others):
            for reversal in group:
                try:
                    if await self._put_back(step, reversal, reversal.path in overwrite):
                        changed.add(reversal.path)
                except Refusal as error:
                    failed[reversal.path] = error
                self._review.note_change(reversal.path)
            if group is removals:
                made = {reversal.path: reversal.changes[0].new_folders for reversal in removals}
                await asyncio.to_thread(restoring.remove_empty_parents, self._journal, step, made)
        await asyncio.to_thread(self._restore_modes, step, others[::-1], changed, failed)
        respelled = await asyncio.to_thread(self._restore_spellings, step, others[::-1], failed)
        for path in respelled:
            self._review.note_change(path)
        await self._files.merge_disk_changes()
        paths = [one.path for one in planned if one.path in respelled or (one.path in changed and not _is_folder(one))]
        return Outcome(await asyncio.to_thread(lambda: list(map(as_stored, paths))), failed)

    async def discard_if_not_landed(self, change: Change) -> None:
        with contextlib.suppress(Refusal):
            present, _ = await self._present(Reversal(change.path, [change]))
            if not await asyncio.to_thread(has_landed, change, present):
                await asyncio.to_thread(self._journal.discard, change.id)

    async def _present(self, reversal: Reversal) -> tuple[Entry | None, Reversal]:
        """What the path holds, in its buffer if it has one, and what is left to reverse given that."""
        path = reversal.path
        if not await asyncio.to_thread(_goes_through_files, reversal):
            return await asyncio.to_thread(restoring.read_entry, path), reversal
        data = await self._files.read(path)
        return _file(data), await asyncio.to_thread(_given_buffer, reversal, data)

    def _try(self, chain: list[Reversal], present: Entry | None, planned: Container[Path]) -> None:
        overlap, now = None, present
        for reversal in chain:
            try:
                now = reversal.result(self._journal, now, overwrite=False)
            except MergeConflict as error:
                overlap, now = overlap or error, reversal.result(self._journal, now, overwrite=True)
        if present and present.kind == "file" and now != present and not _was_left_read_only(chain[0]):
            disk.require_writable(chain[0].path)
        is_replaced = present and present.kind == "folder" and now and now.kind != "folder"
        if is_replaced and any(inside not in planned for inside in _inside(chain[0].path)):
            raise Refusal(f"{chain[0].path} is now a folder with other files in it.")
        if overlap:
            raise overlap

    async def _put_back(self, step: Step, reversal: Reversal, overwrite: bool) -> bool:
        """Put back a path's content or kind, and say whether that changed it."""
        if reversal.is_written:
            return True
        if not await asyncio.to_thread(_goes_through_files, reversal):
            return await asyncio.to_thread(self._put_back_entry, step, reversal, overwrite)

        meant_for_disk: list[bytes | None] = []

        def plan(now: bytes | None, level: Reversal = reversal) -> bytes | None:
            wanted = _given_buffer(level, now).result(self._journal, _file(now), overwrite=overwrite)
            return wanted.data if wanted else None

        def file_plan(_: Applied, saved: bytes) -> bytes | None:
            meant_for_disk.append(plan(saved, reversal.on_disk))
            return meant_for_disk[-1]

        path = reversal.path
        existed = disk.stamp(path) is not None
        # If it is to be read-only, that comes with the other modes, and is journaled like them.
        mode = reversal.mode_before and reversal.mode_before | _OWNER_WRITES
        applied = await self._files.change(path, plan, step, mode, file_plan)
        await self._seen.apply_change(path, *applied)
        if not uris.is_untitled(path) and not self._files.has_unsaved_edits(path):
            is_open = self._files.documents.at(path) is not None
            await asyncio.to_thread(_check_on_disk, path, applied, meant_for_disk, is_open=is_open)
            return applied.before != applied.after or existed != (applied.after is not None)
        return applied.before != applied.after

    def _put_back_entry(self, step: Step, reversal: Reversal, overwrite: bool) -> bool:
        path = reversal.path
        present = restoring.read_entry(path)
        wanted = reversal.result(self._journal, present, overwrite=overwrite)
        if wanted == _without_mode(present):
            return False
        if wanted is None and present and present.kind == "folder" and _inside(path):
            return False  # It holds something that is not this step's.
        mode = stat.S_IMODE(reversal.mode_before or 0o644)
        restoring.replace_entry(self._journal, step, path, present, wanted._replace(mode=mode) if wanted else None)
        if _without_mode(restoring.read_entry(path)) != wanted:
            raise _not_on_disk(path)
        return True

    def _make_writable(self, step: Step, planned: list[Reversal]) -> None:
        """A file or a folder that the step itself left read-only must not stand in the way."""
        for reversal in planned:
            if reversal.mode_after and _was_left_read_only(reversal):
                with contextlib.suppress(Refusal):  # Writing then fails, and says why.
                    restoring.set_mode(self._journal, step, reversal.path, reversal.mode_after | _OWNER_WRITES)

    def _restore_modes(
        self, step: Step, planned: list[Reversal], changed: set[Path], failed: dict[Path, Refusal]
    ) -> None:
        for reversal in planned:
            path, mode = reversal.path, reversal.mode_before
            if mode and path not in failed and _is_mode_to_restore(reversal):
                try:
                    restoring.set_mode(self._journal, step, path, mode)
                    if restoring.mode_at(path) == mode:  # Some file systems have no modes.
                        changed.add(path)
                except Refusal as error:
                    failed[path] = error

    def _restore_spellings(self, step: Step, planned: list[Reversal], failed: dict[Path, Refusal]) -> set[Path]:
        respelled = set()
        for reversal in planned:
            if reversal.path not in failed and (name := reversal.name_before):
                try:
                    if restoring.set_spelling(self._journal, step, reversal.path, name):
                        respelled.add(reversal.path)
                except Refusal as error:
                    failed[reversal.path] = error
        return respelled


def _inside(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return list(folder.iterdir())
    return []


def _goes_through_files(reversal: Reversal) -> bool:
    mode = restoring.mode_at(reversal.path)
    is_file_or_missing = stat.S_ISREG(mode) if mode else not restoring.is_behind_link(reversal.path)
    return reversal.is_plain_file and is_file_or_missing


def _given_buffer(reversal: Reversal, now: bytes | None) -> Reversal:
    """If a buffer has outlived its deleted file, its text is the one to bring back, unsaved typing included."""
    *earlier, last = reversal.changes
    if now is None or last.after is not None or restoring.mode_at(reversal.path) is not None:
        return reversal
    return reversal._replace(changes=[*earlier, last._replace(after=last.before, after_mode=last.before_mode)])


def _was_left_read_only(reversal: Reversal) -> bool:
    mode = reversal.mode_after
    return mode is not None and not mode & _OWNER_WRITES and restoring.mode_at(reversal.path) == mode


def _is_mode_to_restore(reversal: Reversal) -> bool:
    """Not if the user has given the path another mode since."""
    before, after = reversal.mode_before, reversal.mode_after
    if before == after and before and before & _OWNER_WRITES:
        return False
    now = restoring.mode_at(reversal.path)
    if before is None or now is None or now == before or stat.S_ISLNK(now) or stat.S_IFMT(now) != stat.S_IFMT(before):
        return False
    return after is None or stat.S_IFMT(after) != stat.S_IFMT(now) or now in (after, after | _OWNER_WRITES)


def _check_on_disk(path: Path, applied: Applied, without_typing: list[bytes | None], *, is_open: bool) -> None:
    found = disk.read(path).data
    if found == applied.after or found in without_typing:
        return
    # The user may have typed between the edit and the save.
    if not (is_open and found is not None and applied.after is not None and carried(*applied, found) == found):
        raise _not_on_disk(path)


def _not_on_disk(path: Path) -> Refusal:
    return Refusal(f"{path} does not hold on disk what was just written to it.")


def _is_folder(reversal: Reversal) -> bool:
    modes = [mode for mode in (reversal.mode_before, reversal.mode_after) if mode]
    return bool(modes) and all(map(stat.S_ISDIR, modes))


def _file(data: bytes | None) -> Entry | None:
    return None if data is None else Entry("file", 0, data)


def _without_mode(entry: Entry | None) -> Entry | None:
    return entry._replace(mode=0) if entry else None
