"""Finding what in a folder's tree needs special treatment in the sandbox.

It is done for every command, so a folder is listed again only when a name in it has come or gone.
"""

import os
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bridge.changes.credentials import NAMES_OF_SETTINGS, is_name_of_credentials
from bridge.tools.writing_risk import runs_programs
from bridge.workspace.snapshots.coverage import Coverage
from bridge.workspace.snapshots.report import Reason

# Beside one of these, `node_modules` holds the packages themselves, and not just links to them.
_LOCK_FILES = {"package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"}
# A change within the same tick of the clock would leave a folder's time as it is.
_SETTLED_NANOSECONDS = 10**8


@dataclass
class Findings:
    credentials: list[Path] = field(default_factory=list)
    # What makes programs run, by its name. Each `.git` is among them.
    running: list[Path] = field(default_factory=list)
    sockets: list[Path] = field(default_factory=list)
    # Folders of installed packages: `node_modules` and virtual environments.
    packages: list[Path] = field(default_factory=list)
    is_complete: bool = True

    def add(self, other: "Findings") -> None:
        self.credentials += other.credentials
        self.running += other.running
        self.sockets += other.sockets
        self.packages += other.packages


class _Folder(NamedTuple):
    stamp: tuple[int, int] | None
    subfolders: list[str]
    findings: Findings | None


class Survey:
    def __init__(self, root: Path, most_folders: int) -> None:
        self._coverage = Coverage(root, [])
        self._most_folders = most_folders
        self._known: dict[str, _Folder] = {}

    def run(self) -> Findings:
        found, pending = Findings(), deque([""])
        known: dict[str, _Folder] = {}
        while pending and len(known) < self._most_folders:
            name = pending.popleft()
            try:
                status = os.lstat(self._coverage.path(name))
                folder = self._known.get(name)
                if not folder or folder.stamp != (status.st_ino, status.st_ctime_ns):
                    folder = self._list(name, status)
            except OSError:
                continue
            known[name] = folder
            pending += folder.subfolders
            if folder.findings:
                found.add(folder.findings)
        self._known, found.is_complete = known, not pending
        return found

    def _list(self, name: str, status: os.stat_result) -> _Folder:
        is_settled = status.st_ctime_ns < time.time_ns() - _SETTLED_NANOSECONDS * (
            1 if status.st_ctime_ns % 10**9 else 30
        )
        stamp, path = (status.st_ino, status.st_ctime_ns) if is_settled else None, self._coverage.path(name)
        omission, found, subfolders = self._coverage.folder_omission(name), Findings(), []
        if omission in (Reason.HISTORY, Reason.PRIVATE):
            return _Folder(stamp, [], None)
        with os.scandir(path) as listing:
            entries = list(listing)
        for entry in entries:
            if (is_name_of_credentials(entry.name) or entry.name in NAMES_OF_SETTINGS) and not entry.is_dir():
                found.credentials.append(Path(entry))
            if runs_programs(entry.name) and not omission:
                found.running.append(Path(entry))
            if entry.is_dir(follow_symlinks=False):
                subfolders.append(f"{name}/{entry.name}" if name else entry.name)
            elif not entry.is_file(follow_symlinks=False) and not entry.is_symlink():
                found.sockets.append(Path(entry))
        if omission and (
            any(entry.name == "pyvenv.cfg" for entry in entries) or _holds_node_packages(name, Path(path))
        ):
            found.packages.append(Path(path))
        return _Folder(stamp, [] if omission else subfolders, None if found == Findings() else found)


def _holds_node_packages(name: str, path: Path) -> bool:
    return path.name == "node_modules" and (
        name == path.name or any((path.parent / one).exists() for one in _LOCK_FILES)
    )
