"""The write path under crashes, a full disk and a second server."""

import contextlib
import random
import resource
import sqlite3
import subprocess
import sys

import pytest

from bridge.base.errors import Refusal
from bridge.workspace import disk
from bridge.workspace.journal import Journal, Step
from scripts.toolchain import ROOT

STEP = Step("session", "run")

WRITER = """
import asyncio, os, signal, sys, threading, types
from pathlib import Path
from bridge.workspace.documents import Documents
from bridge.workspace.files import Files
from bridge.workspace.journal import Step, Journal

def write(folder, name, text):
    files = Files(Documents(), types.SimpleNamespace(), Journal(lambda: folder), print)
    asyncio.run(files.change(folder / name, lambda _: text, Step(name, "run")))

def write_and_die_at(folder, steps):
    def count(frame, event, _):
        nonlocal steps
        if not frame.f_code.co_filename.endswith(("disk.py", "journal.py")):
            return None
        steps -= 1
        if steps < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return count
    threading.settrace(count)
    write(folder, "file", b"new" * 50000)
"""

KILLER = """
import sqlite3, filelock, hashlib
for steps in range(0, 10000, 2):
    folder = Path(sys.argv[1]) / str(steps)
    folder.mkdir()
    (folder / "file").write_bytes(b"old" * 50000)
    if not (child := os.fork()):
        write_and_die_at(folder, steps)
        os._exit(0)
    if os.waitpid(child, 0)[1] == 0:
        break
"""


def test_killed_at_any_point_the_file_is_whole_and_the_journal_opens(tmp_path):
    subprocess.run([sys.executable, "-c", WRITER + KILLER, tmp_path], cwd=ROOT, check=True)
    outcomes = []
    for folder in tmp_path.iterdir():
        journal = Journal(lambda folder=folder: folder)
        outcomes.append((folder / "file").read_bytes())
        if outcomes[-1] != b"old" * 50000:
            assert journal.blob(journal.changes("file")[0].before) == b"old" * 50000
        assert journal.record(STEP, folder / "other", None, b"x", None, None)
    assert len(outcomes) > 50 and set(outcomes) == {b"old" * 50000, b"new" * 50000}


def test_two_servers_share_one_journal(tmp_path):
    script = WRITER + "for n in range(60): write(Path(sys.argv[1]), sys.argv[2], b'%d' % n)"
    writers = [subprocess.Popen([sys.executable, "-c", script, tmp_path, name], cwd=ROOT) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    journal = Journal(lambda: tmp_path)
    for name in "ab":
        assert [journal.blob(change.after) for change in journal.changes(name)] == [b"%d" % n for n in range(60)]


def test_a_write_that_runs_out_of_room_leaves_the_file_whole(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(Refusal, match=r"Cannot write.*too large"):
            disk.replace(path, b"x" * 2000, disk.stamp(path))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [one.read_bytes() for one in tmp_path.iterdir()] == [b"old"]


def test_the_journal_drops_its_oldest_runs_to_stay_within_its_limit(tmp_path):
    journal, dice = Journal(lambda: tmp_path, limit=500_000), random.Random(1)
    for number in range(40):
        journal.record(Step("session", str(number // 2)), tmp_path / "file", None, dice.randbytes(50_000), None, None)
    kept = journal.changes("session")
    assert 2 <= len(kept) <= 10 and len(kept) % 2 == 0 and kept[-1].run == "19"
    assert all(len(journal.blob(change.after)) == 50_000 for change in kept)


def test_a_journal_of_a_newer_version_is_left_alone(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "journal.sqlite3")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(Refusal, match="newer pi-bridge"):
        Journal(lambda: tmp_path).record(STEP, tmp_path / "file", None, b"x", None, None)
