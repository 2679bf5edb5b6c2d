"""Setting apart what git brought into the work tree when HEAD moved. A colleague's commit is not pi's change."""

import hashlib
import itertools
import os
import re
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.base.limits import FILE_BYTES
from bridge.workspace.entries import Difference, Entry
from bridge.workspace.git import git
from bridge.workspace.snapshots.listing import SECOND, Status
from bridge.workspace.snapshots.repositories import MARKER_LINES, Indexed, Repository, RepositoryState
from bridge.workspace.text import is_binary, merge

# How the reflog describes the moves that bring existing commits. Any other, such as a commit, is the command's work.
_CHECKOUT = re.compile(r"(pull|checkout|rebase|reset|merge|initial pull)\b")
_MOST_MOVES = 5000
_FOLDER_MODES = ("040000", "160000")


class _Version(NamedTuple):
    """What a commit has at a path."""

    mode: str
    blob: str


class _Move(NamedTuple):
    """Consecutive moves of one sort, as one: a rebase takes commits away and brings them back."""

    is_checkout: bool
    has_reset: bool
    changes: dict[str, tuple[_Version | None, _Version | None]]

    def of_file(self, old_name: str, name: str) -> "_Move":
        """With only one file's change, under `name`. To git, two spellings are two files."""
        old, new = (self.changes.get(one, (None, None)) for one in (old_name, name))
        return self._replace(changes={name: (old[0] or new[0], new[1] or old[1])})


class Checkouts:
    def __init__(self, repository: Repository, before: RepositoryState, after: RepositoryState) -> None:
        """Raises Refusal if git cannot tell."""
        self._repository = repository
        self._before, self._after = before, after
        self._moves = self._read_moves()

    def command_part(
        self, difference: Difference, old_path: Path, old: Status | None, new: Status | None
    ) -> Difference | None:
        """The difference without what checkouts did to the path. None if they did all of it.

        `old_path` is the same path as it was spelled before the command.
        """
        old_name, name = (path.relative_to(self._repository.top).as_posix() for path in (old_path, difference.path))
        moves = [move.of_file(old_name, name) for move in self._moves if {old_name, name} & move.changes.keys()]
        checkouts = [move for move in moves if move.is_checkout]
        if not checkouts:
            return difference
        before, after = difference.before, difference.after
        first, last = moves[0].changes[name][0], moves[-1].changes[name][1]
        was_clean = _holds(before, first, old, self._before.filtered.get(old_name))
        if was_clean and moves == checkouts and _holds(after, last, new, self._after.filtered.get(name)):
            return _mode_part(difference, first, last)
        if name in self._before.filtered or name in self._after.filtered:
            return difference
        # What would be there had the command done nothing but its checkouts.
        expected = before
        try:
            for move in checkouts:
                expected = self._carry(expected, *move.changes[name], like=before or after)
        except Refusal:
            return difference
        if expected == after:
            return None
        # The reflog does not say whether a reset touched the work tree. And uncommitted work comes back as it was.
        if was_clean and not any(move.has_reset for move in checkouts):
            return difference._replace(before=expected)
        return difference

    def _carry(
        self, entry: Entry | None, old: _Version | None, new: _Version | None, like: Entry | None
    ) -> Entry | None:
        """Make in `entry` the change from `old` to `new`. Raises Refusal if they clash."""
        result = self._checked_out(new, like)
        if _holds(entry, old):
            return result
        base = self._checked_out(old, like)
        if entry and base and result and all(e.kind == "file" and not is_binary(e.data) for e in (entry, base, result)):
            return result._replace(data=merge(base.data, result.data, entry.data))
        raise Refusal("The changes cannot be merged.")

    def _checked_out(self, version: _Version | None, like: Entry | None) -> Entry | None:
        """As git writes it. `like` is the same path at another time, and shows the permissions and line endings."""
        if not version:
            return None
        if version.mode in _FOLDER_MODES:
            return like if like and like.kind == "folder" else Entry("folder", 0o755)
        if int(git(self._repository.top, "cat-file", "-s", version.blob)) > FILE_BYTES:
            raise Refusal("The file is too large.")
        data = git(self._repository.top, "cat-file", "blob", version.blob)
        if version.mode == "120000":
            return Entry("link", like.mode if like and like.kind == "link" else 0o777, data)
        mode = like.mode & 0o666 if like and like.kind == "file" else 0o644
        if version.mode == "100755":
            mode |= (mode & 0o444) >> 2
        if like and b"\r\n" in like.data and b"\r" not in data and not is_binary(data):
            data = data.replace(b"\n", b"\r\n")
        return Entry("file", mode, data)

    def _read_moves(self) -> list[_Move]:
        lines = self._repository.reflog(_MOST_MOVES)
        ends = (n for n in range(len(lines) + 1) if lines[n : n + MARKER_LINES] == self._before.reflog_end)
        rows = [line.split("\t", 2) for line in reversed(lines[: next(ends, 0)])]
        moves, commit = [], self._before.head
        for is_checkout, group in itertools.groupby(rows, lambda row: bool(_CHECKOUT.match(row[2]))):
            has_reset, start = False, commit
            for target, _, description in group:
                # `git stash` logs a reset that goes nowhere.
                has_reset = has_reset or (description.startswith("reset") and target != commit)
                commit = target
            moves.append((is_checkout, has_reset, start, commit))
        if not any(is_checkout for is_checkout, *_ in moves):
            return []
        return [_Move(is_checkout, has_reset, self._changes(old, new)) for is_checkout, has_reset, old, new in moves]

    def _changes(self, old: str, new: str) -> dict[str, tuple[_Version | None, _Version | None]]:
        empty_tree = _object_name(b"tree", b"", len(new))
        options = ["-r", "-t", "-z", "--raw", "--no-renames", "--no-abbrev", "--ignore-submodules=none"]
        fields = git(self._repository.top, "diff-tree", *options, old or empty_tree, new).split(b"\0")
        changes: dict[str, tuple[_Version | None, _Version | None]] = {}
        for facts, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old_blob, new_blob, _ = facts.decode().removeprefix(":").split()
            # A file that becomes a folder has two rows.
            was, becomes = changes.get(name := os.fsdecode(path), (None, None))
            changes[name] = (was or _version(old_mode, old_blob), becomes or _version(new_mode, new_blob))
        return changes


def _version(mode: str, blob: str) -> _Version | None:
    return _Version(mode, blob) if int(mode) else None


def _holds(
    entry: Entry | None, version: _Version | None, status: Status | None = None, indexed: Indexed | None = None
) -> bool:
    """Whether a path is clean. No filter is run: for a file that has one, git's own index is the evidence."""
    if not entry or not version:
        return not entry and not version
    if entry.kind == "folder" or version.mode in _FOLDER_MODES:
        return entry.kind == "folder" and version.mode in _FOLDER_MODES
    if status and indexed and indexed.blob == version.blob:
        seconds, nanoseconds = divmod(status.modified, SECOND)
        if (indexed.seconds, indexed.size) == (seconds, status.size) and indexed.nanoseconds in (0, nanoseconds):
            return True
    forms = (entry.data, entry.data.replace(b"\r\n", b"\n"))
    return any(_object_name(b"blob", data, len(version.blob)) == version.blob for data in forms)


def _mode_part(difference: Difference, first: _Version | None, last: _Version | None) -> Difference | None:
    """What is left of a change to a clean file: the command's own `chmod +x`, or its reverse."""
    before, after = difference.before, difference.after
    if before and after and first and last and first.mode == last.mode and (before.mode ^ after.mode) & 0o100:
        return difference._replace(before=after._replace(mode=before.mode))
    return None


def _object_name(kind: bytes, data: bytes, digits: int) -> str:
    digest = hashlib.new("sha1" if digits == 40 else "sha256", b"%s %d\0" % (kind, len(data)), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()
