"""Keeping the stores of all workspaces within their limit. A store that is deleted is made again when it is needed."""

import contextlib
import shutil
import time
from pathlib import Path

from bridge.workspace.snapshots.records import lock_of, read_records, remove_record, try_lock

_KEPT_SECONDS = 30 * 86400


def size_of(folder: Path) -> int:
    size = 0
    for file in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            size += file.stat().st_size
    return size


def drop_old_records(folder: Path) -> None:
    """Those of interrupted commands whose session nobody has opened again."""
    for file, _ in read_records(folder):
        with contextlib.suppress(OSError):
            if _is_old(file) and try_lock(lock := lock_of(file)):
                remove_record(file, lock)


def drop_other_stores(own: Path, most_bytes: int) -> None:
    """Delete those that have long been unused, and then the least recently used, until all fit in `most_bytes`."""
    with contextlib.suppress(OSError):
        folders = sorted((path for path in own.parent.iterdir() if path.is_dir()), key=lambda f: f.stat().st_mtime)
        total = sum(map(size_of, folders))
        for folder in folders:
            if folder != own and (total > most_bytes or _is_old(folder)):
                total -= _drop_store(folder)


def _drop_store(folder: Path) -> int:
    """Returns the bytes freed: none if a scan is running there, or if a command's undo depends on it."""
    if not try_lock(lock := lock_of(folder)):
        return 0
    try:
        drop_old_records(folder)
        if any(read_records(folder)):
            return 0
        size = size_of(folder)
        shutil.rmtree(folder)
        return size
    finally:
        lock.release()


def _is_old(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > _KEPT_SECONDS
