"""The journal under crashes, a second server, damage and its limits."""

import contextlib
import random
import sqlite3
import subprocess
import sys
import tracemalloc
import zlib

import pytest

from bridge.base.errors import Refusal
from bridge.workspace.entries import Difference, Entry
from bridge.workspace.journal import Journal, Step, sessions
from scripts.toolchain import ROOT

STEP = Step("session", "run")
DAY = 24 * 60 * 60 * 1000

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
        if not frame.f_code.co_filename.endswith(("disk.py", "journal.py", "database.py")):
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


def execute(folder, statement, *values):
    with contextlib.closing(sqlite3.connect(folder / "journal-2.sqlite3")) as db, db:
        return db.execute(statement, values).fetchall()


def noise(seed, size=50_000):
    return random.Random(seed).randbytes(size)


def texts(journal, session):
    return [journal.blob(change.after) for change in journal.changes(session)]


def test_a_project_drops_its_oldest_steps_whole_and_counts_them(tmp_path):
    journal = Journal(lambda: tmp_path, limit=500_000)
    for number in range(40):
        journal.record(Step("session", str(number // 2)), tmp_path / "file", None, noise(number), None, None)
    assert texts(journal, "session") == [noise(number) for number in range(32, 40)]
    assert journal.dropped_steps("session") == 16
    assert execute(tmp_path, "SELECT count(*) FROM blobs") == [(8,)]


def test_large_files_push_out_their_own_project_s_history_and_no_other(tmp_path):
    journal = Journal(lambda: tmp_path, limit=500_000)
    for session, project in {"other": "small", "earlier": "large", "session": "large"}.items():
        journal.locate(session, tmp_path / project, None)
        journal.record(Step.new(session), tmp_path / "file", None, noise(session), None, None)
    for number in range(10):
        journal.record(Step.new("session"), tmp_path / "file", None, noise(number, 400_000), None, None)
    assert (texts(journal, "other"), journal.dropped_steps("other")) == ([noise("other")], 0)
    assert (texts(journal, "earlier"), journal.dropped_steps("earlier")) == ([], 1)


def test_an_edit_that_its_run_has_no_room_for_is_refused_and_drops_nothing(tmp_path):
    journal = Journal(lambda: tmp_path, limit=500_000)
    journal.record(Step.new("session"), tmp_path / "file", None, b"earlier", None, None)
    with pytest.raises(Refusal, match="more than undo can hold"):
        journal.record(STEP, tmp_path / "file", None, noise(1, 600_000), None, None)
    assert texts(journal, "session") == [b"earlier"]


def test_a_command_that_outgrows_the_limit_says_so_and_keeps_both_ends_of_a_move(tmp_path):
    journal = Journal(lambda: tmp_path, limit=500_000)
    entries = [Entry("file", 0o644, noise(number)) for number in range(20)]
    made = [Difference(tmp_path / f"new{number}", None, entry) for number, entry in enumerate(entries)]
    journal.record_differences(STEP, [*made, Difference(tmp_path / "old0", entries[0], None)], "make")
    (stored,) = journal.steps("session")
    assert stored.uncovered == ["A command changed more than undo can hold (0 MiB)."] and stored.files == 11
    assert journal.changes("session")[-1].path.name == "old0"


def test_a_command_s_differences_are_not_all_held_in_memory(tmp_path):
    journal = Journal(lambda: tmp_path)
    differences = (Difference(tmp_path / str(n), None, Entry("file", 0o644, b"%8d" % n * 125_000)) for n in range(100))
    tracemalloc.start()
    try:
        journal.record_differences(STEP, differences, "make")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 30_000_000 and journal.steps("session")[0].files == 100
    assert execute(tmp_path, "SELECT total(length(data)) FROM blobs")[0][0] < 2_000_000


@pytest.mark.parametrize("damaged", [b"junk", zlib.compress(b"another text")])
def test_a_damaged_content_is_refused_until_it_is_stored_again(tmp_path, damaged):
    journal = Journal(lambda: tmp_path)
    journal.record(STEP, tmp_path / "file", None, b"text", None, None)
    execute(tmp_path, "UPDATE blobs SET data = ?", damaged)
    with pytest.raises(Refusal, match="damaged"):
        texts(journal, "session")
    journal.record(STEP, tmp_path / "file", b"text", b"next", b"text", None)
    assert texts(journal, "session") == [b"text", b"next"]


def test_a_session_is_deleted_once_its_file_has_been_gone_for_30_days(tmp_path, monkeypatch):
    journal = Journal(lambda: tmp_path)
    for name in ("stays", "goes", "returns"):
        journal.locate(name, tmp_path, tmp_path / name)
        journal.record(Step.new(name), tmp_path / "file", b"in common", name.encode(), None, None)
        journal.add_note(name, "A note.")
    (tmp_path / "stays").touch()

    def left_on(day):
        monkeypatch.setattr(sessions, "now", lambda: day * DAY)
        Journal(lambda: tmp_path).delete_expired()
        return [name for name in ("stays", "goes", "returns") if journal.changes(name) or journal.notes(name)]

    assert left_on(100) == left_on(129) == ["stays", "goes", "returns"]
    (tmp_path / "returns").touch()
    assert left_on(131) == ["stays", "returns"]
    stored = {zlib.decompress(data) for (data,) in execute(tmp_path, "SELECT data FROM blobs")}
    assert stored == {b"in common", b"stays", b"returns"}


def test_a_copy_of_a_session_has_its_review_and_outlives_the_original(tmp_path):
    journal, path = Journal(lambda: tmp_path), tmp_path / "file"
    first = journal.record(STEP, path, b"0", b"1", None, None)
    journal.save_checkpoint("session", path, b"base", b"1", first, is_kept=True)
    journal.record(STEP, path, b"1", b"2", None, None)
    journal.copy("session", "copy")
    journal.move("session", "fork")
    assert texts(journal, "session") == []
    for session in ("copy", "fork"):
        (checkpoint,) = journal.checkpoints(session, path)
        assert (checkpoint.upto, journal.blob(checkpoint.base)) == (journal.changes(session)[0].id, b"base")
        assert texts(journal, session) == [b"1", b"2"]


def test_a_journal_of_a_newer_version_is_left_alone(tmp_path):
    execute(tmp_path, "PRAGMA user_version = 3")
    with pytest.raises(Refusal, match="newer pi-bridge"):
        Journal(lambda: tmp_path).record(STEP, tmp_path / "file", None, b"x", None, None)
