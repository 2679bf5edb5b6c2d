"""The names of a folder's files, for `@` completion. What git ignores is left out."""

import asyncio
import os
import re
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from bridge.base.errors import Refusal
from bridge.base.tasks import Tasks
from bridge.workspace.git import git

_FRESH_SECONDS = 5.0
_MOST_FILES = 1_000_000
# Searched one at a time, so that the event loop can run in between.
_NAMES_PER_PAGE = 20_000

_Page = tuple[list[str], str]


class FileIndex:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._pages: list[_Page] | None = None
        self._building: asyncio.Task[None] | None = None
        self._fresh_until = 0.0
        self._tasks = Tasks()

    async def search(self, query: str, most: int) -> list[str]:
        """The names that match, best first. Only the first search waits for the index; later ones refresh it."""
        if not self._building or (self._building.done() and time.monotonic() > self._fresh_until):
            self._building = self._tasks.spawn(self._build())
        if self._pages is None:
            await asyncio.shield(self._building)
        return await asyncio.to_thread(_search, self._pages or [], query.lower(), most)

    async def _build(self) -> None:
        started = time.monotonic()
        self._pages = await asyncio.to_thread(_index, self._root)
        self._fresh_until = time.monotonic() + max(_FRESH_SECONDS, 20 * (time.monotonic() - started))


def file_names(root: Path) -> list[str]:
    """The files below a folder that git does not ignore, relative to it. Blocks."""
    try:
        listing = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate")
        return listing.decode(errors="replace").split("\0")[:-1]
    except Refusal:
        return list(islice(_walk(root, "", []), _MOST_FILES))


def _index(root: Path) -> list[_Page]:
    by_length: dict[int, list[str]] = {}
    for name in file_names(root):
        if "\n" not in name:
            by_length.setdefault(len(name), []).append(name)
    names = [name for length in sorted(by_length) for name in by_length[length]]
    pages = (names[start : start + _NAMES_PER_PAGE] for start in range(0, len(names), _NAMES_PER_PAGE))
    return [(page, "\n" + "\n".join(page).lower() + "\n") for page in pages]


def _walk(folder: Path, prefix: str, rules: list[tuple[str, Any]]) -> Iterator[str]:
    import pathspec  # Needed only outside a repository.

    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        if (ignore := folder / ".gitignore").is_file():
            rules = [
                (prefix, pathspec.GitIgnoreSpec.from_lines(ignore.read_text("utf-8-sig").splitlines())),
                *rules,
            ]
    except (OSError, ValueError):
        return
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        name = prefix + os.fsencode(entry.name).decode(errors="replace") + ("/" if is_folder else "")
        matches = (spec.check_file(name.removeprefix(base)).include for base, spec in rules)
        if entry.name == ".git" or next((is_ignored for is_ignored in matches if is_ignored is not None), False):
            continue
        if is_folder:
            yield from _walk(Path(entry.path), name, rules)
        else:
            yield name


def _search(pages: list[_Page], query: str, most: int) -> list[str]:
    """The matching names: first those where the query starts the path or a name, then anywhere, then scattered."""
    literal = re.escape(query)
    scattered = "".join(f"[^\n{re.escape(letter)}]*+{re.escape(letter)}" for letter in query)
    found: dict[str, None] = {}
    for pattern in (f"\n{literal}", f"/{literal}", literal, f"\n{scattered}"):
        for names, text in pages:
            line = position = 0
            for match in re.finditer(pattern, text):
                line += text.count("\n", position, match.start() + 1)
                position = match.start() + 1
                if line <= len(names):
                    found[names[line - 1]] = None
                if len(found) >= most:
                    return list(found)
    return list(found)
