"""Folders on disk as values that can be compared, and a scratch workspace with its snapshots."""

import os
import stat
import subprocess
import time

from bridge.workspace.entries import Entry
from bridge.workspace.snapshots.report import Report
from bridge.workspace.snapshots.workspace import Snapshots

GIT_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Test"), ("EMAIL", "test@example.invalid"))
}


def tree(root):
    """Every file, link and folder but those of `.git`, with its mode and bytes."""
    found = {}
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = [name for name in subfolders if name != ".git"]
        for path in (root / folder / name for name in subfolders + files):
            mode = stat.S_IMODE(path.lstat().st_mode)
            if path.is_symlink():
                entry = Entry("link", mode, os.fsencode(os.readlink(path)))
            else:
                entry = Entry("folder", mode) if path.is_dir() else Entry("file", mode, path.read_bytes())
            found[str(path.relative_to(root))] = entry
    return found


def next_tick(folder):
    """Wait until the clock that files are stamped with has moved on."""
    clock = folder / "clock"
    clock.touch()
    start = clock.stat().st_mtime_ns
    while clock.stat().st_mtime_ns == start:
        clock.touch()


class Workspace:
    def __init__(self, folder, state="state", limits=None):
        self.folder = folder.resolve()
        self.root, self.state = self.folder / "project", self.folder / state
        self.root.mkdir()
        self.state.mkdir()
        self.snapshots = Snapshots(self.root, self.state, limits=limits)

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def shell(self, script):
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), **GIT_IDENTITY}
        done = subprocess.run(["bash", "-c", script], cwd=self.root, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr

    def run(self, script):
        """The differences that a script makes, by name, and the report on them."""
        next_tick(self.folder)
        snapshot, report = self.snapshots.take({}), Report()
        self.shell(script)
        found = {str(one.path.relative_to(self.root)): one for one in snapshot.differences(report)}
        snapshot.discard()
        return found, report

    def wait_until_not_racy(self):
        """A file is read again and again until it is old enough for its times to be trusted."""
        newest = max(path.lstat().st_ctime for path in self.root.rglob("*"))
        while time.time() < newest + 0.2:
            time.sleep(0.02)
