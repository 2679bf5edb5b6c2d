"""What a release has stored opens in every later one. These samples are written out, and never change."""

import contextlib
import hashlib
import json
import os
import sqlite3
import time
import zlib
from functools import partial

import pytest

from bridge.pi.config import find_session
from bridge.workspace.journal import Journal, sessions
from tests.harness.editor import until
from tests.harness.model import bash, edit

JOURNAL_1 = """
CREATE TABLE blobs (hash BLOB PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, run TEXT, kind TEXT, time INTEGER,
    path BLOB, before BLOB, after BLOB, disk BLOB, mode INTEGER);
CREATE INDEX changes_by_file ON changes (session, path);
CREATE TABLE reviews (session TEXT, path BLOB, base BLOB, last BLOB, upto INTEGER, PRIMARY KEY (session, path));
CREATE TABLE gaps (session TEXT, run TEXT, time INTEGER, reason TEXT, PRIMARY KEY (session, run, reason));
CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, text TEXT);
PRAGMA user_version = 1;
"""
JOURNAL_2 = """
CREATE TABLE sessions (
    session TEXT PRIMARY KEY, project BLOB, file BLOB, gone_since INTEGER,
    size INTEGER NOT NULL DEFAULT 0, dropped INTEGER NOT NULL DEFAULT 0);
CREATE TABLE steps (
    session TEXT, step TEXT, position INTEGER, kind TEXT, title TEXT, target TEXT, time INTEGER, is_finished INTEGER,
    PRIMARY KEY (session, step));
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, step TEXT, time INTEGER, path BLOB,
    before BLOB, after BLOB, disk BLOB, disk_after BLOB, before_mode INTEGER, after_mode INTEGER,
    new_folders INTEGER NOT NULL DEFAULT 0, renamed_from BLOB, command TEXT);
CREATE INDEX changes_by_file ON changes (session, path);
CREATE TABLE remarks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, step TEXT, is_uncovered INTEGER, text TEXT,
    UNIQUE (session, step, is_uncovered, text));
CREATE TABLE reviews (
    session TEXT, path BLOB, upto INTEGER, is_kept INTEGER, base BLOB, last BLOB,
    PRIMARY KEY (session, path, upto, is_kept));
CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, origin TEXT, text TEXT);
CREATE TABLE heads (session TEXT, repository BLOB, head TEXT, PRIMARY KEY (session, repository));
CREATE TABLE blobs (hash BLOB PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE uses (hash BLOB, session TEXT, PRIMARY KEY (hash, session)) WITHOUT ROWID;
CREATE TABLE imported (session TEXT, source TEXT, row BLOB, id INTEGER, PRIMARY KEY (session, source, row));
PRAGMA user_version = 2;
"""
SAMPLE_2 = """
INSERT INTO sessions VALUES (:session,NULL,NULL,NULL,100,3);
INSERT INTO steps VALUES
    (:session,'r',1,'run','First',NULL,1,1), (:session,'s',2,'run','Second',NULL,2,1),
    (:session,'u',3,'undo','Second','s',3,1);
INSERT INTO changes VALUES
    (1,:session,'r',1,:path,:before,:after,:before,NULL,33188,33188,0,NULL,'make'),
    (2,:session,'s',2,:link,NULL,:target,NULL,NULL,NULL,41471,0,NULL,'ln'),
    (3,:session,'u',3,:link,:target,NULL,NULL,NULL,41471,NULL,0,NULL,NULL);
INSERT INTO reviews VALUES (:session,:path,1,1,:kept,:after);
INSERT INTO remarks VALUES (1,:session,'r',1,'Uncovered.'), (2,:session,'r',0,'A remark.');
INSERT INTO notes VALUES (1,:session,NULL,'A note.');
INSERT INTO uses SELECT hash, :session FROM blobs
"""
TEXTS = {"before": b"one\nsame\nthree\n", "kept": b"1\nsame\nthree\n", "after": b"1\nsame\n3\n", "target": b"a.txt"}
HASHES = {name: hashlib.sha256(text).digest() for name, text in TEXTS.items()}


class OldServer:
    """Holds a journal of version 1 open, and writes to it as that release does."""

    def __init__(self, folder, session):
        folder.mkdir(parents=True, exist_ok=True)
        self.file, self.session = folder / "journal.sqlite3", session
        self.db = sqlite3.connect(self.file, isolation_level=None, timeout=0)
        self.db.executescript(f"PRAGMA journal_mode = WAL; {JOURNAL_1}")

    def store(self, data):
        key = hashlib.sha256(data).digest()
        self.db.execute("INSERT OR IGNORE INTO blobs VALUES (?,?)", (key, data))
        return key

    def change(self, run, kind, path, data, buffer=None):
        """`buffer` is the text before and after, if the file is open."""
        disk = self.store(path.read_bytes())
        before, after = (self.store(text.encode()) for text in buffer) if buffer else (disk, self.store(data))
        row = (self.session, run, kind, time.time_ns() // 1_000_000, bytes(path), before, after, disk, 33188)
        path.write_bytes(data)
        return self.db.execute("INSERT INTO changes VALUES (NULL,?,?,?,?,?,?,?,?,?)", row).lastrowid


@pytest.fixture
def session(sandbox):
    return sandbox.session(2)


@pytest.fixture
def old(sandbox, session):
    server = OldServer(sandbox.state, session.stem.partition("_")[2])
    with contextlib.closing(server.db):
        yield server


async def test_a_journal_of_version_1(sandbox, editor, session):
    path = sandbox.write("a.txt", TEXTS["after"])
    values = HASHES | {"session": session.stem.partition("_")[2], "path": bytes(path)}
    sandbox.state.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(sandbox.state / "journal.sqlite3")) as db, db:
        db.executescript(JOURNAL_1)
        db.executemany("INSERT INTO blobs VALUES (?,?)", [(values[name], text) for name, text in TEXTS.items()])
        db.execute("INSERT INTO changes VALUES (1,:session,'r','run',1,:path,:before,:after,:before,33188)", values)
        db.execute("INSERT INTO reviews VALUES (:session,:path,:kept,:after,1)", values)
        db.execute("INSERT INTO gaps VALUES (:session,'r',1,'A gap.')", values)
        db.execute("INSERT INTO notes VALUES (1,:session,'A note.')", values)
    chat = await (await editor.open_chat(sessionFile=str(session))).ready()
    (hunk,) = (await until(lambda: chat.changes))["a.txt"]["hunks"]
    assert hunk["removed"] == ["three"] and "A note." in chat.notices
    assert (await chat.request("undoRun"))["note"] == "A gap." and path.read_bytes() == TEXTS["before"]
    await chat.request("redoRun")
    assert path.read_bytes() == TEXTS["after"] and chat.changes["a.txt"]["hunks"] == [hunk]


async def test_what_version_1_had_undone_can_be_redone_and_its_older_runs_undone(sandbox, editor, session, old):
    path = sandbox.write("a.txt", "0\n")
    for run, kind, text in [("a", "run", b"1\n"), ("b", "run", b"2\n"), ("u", "undo", b"1\n")]:
        old.change(run, kind, path, text)
    chat = await (await editor.open_chat(sessionFile=str(session))).ready()
    for request, text in [("redoRun", "2\n"), ("undoRun", "1\n"), ("undoRun", "0\n")]:
        await chat.request(request)
        assert path.read_text() == text


@pytest.mark.parametrize(
    ("codec", "ending", "new", "asks"),
    [("latin-1", "\n", "tea", False), ("latin-1", "\n", "thé", True), ("utf-16", "\r\n", "thé", False)],
)
async def test_version_1_s_edit_of_a_buffer_is_undone_to_the_file_s_own_bytes(
    sandbox, editor, session, old, codec, ending, new, asks
):
    texts = ["café\nsame\ndéjà\n", f"{new}\nsame\ndéjà\n"]
    before, after = (text.replace("\n", ending).encode(codec) for text in texts)
    old.change("a", "run", path := sandbox.write("a.txt", before), after, buffer=texts)
    chat = await (await editor.open_chat(sessionFile=str(session))).ready()
    undoing = chat.request("undoRun")
    if asks:  # Nothing says which bytes the editor made of the new line.
        await chat.answer("Undo everything")
    await undoing
    assert path.read_bytes() == before
    await chat.request("redoRun")
    assert path.read_bytes() == after


async def test_an_old_server_goes_on_writing_and_nothing_of_it_is_lost(sandbox, editor, model, session, old):
    first, ours, late = (sandbox.write(name, "0\n") for name in ("first", "ours", "late"))
    change = old.change("a", "run", first, b"1\n")
    old.db.execute("INSERT INTO gaps VALUES (?,'a',1,'A command is still running.')", (old.session,))
    old.db.execute("INSERT INTO notes VALUES (1,?,'A note.')", (old.session,))
    stored = list(old.db.iterdump())
    chat = await (await editor.open_chat(sessionFile=str(session))).ready()
    model.script(edit("ours", "0", "1"))
    await chat.prompt()
    assert list(old.db.iterdump()) == stored and old.db.execute("PRAGMA user_version").fetchone() == (1,)
    old.change("b", "run", late, b"1\n")
    old.db.execute("REPLACE INTO reviews VALUES (?,?,NULL,NULL,?)", (old.session, bytes(first), change))
    old.db.execute("DELETE FROM gaps")
    await chat.request("closeChat")
    chat = await (await editor.open_chat(sessionFile=str(session))).ready()
    assert sorted(await until(lambda: chat.changes)) == ["late", "ours"] and "A note." not in chat.notices
    for path in (late, ours, first):
        assert await chat.request("undoRun") == {"restored": [path.as_uri()], "conflicts": []}
        assert path.read_text() == "0\n"


def test_a_journal_of_version_1_goes_after_30_days_unused_unless_it_is_open(tmp_path):
    old, path = OldServer(tmp_path, "session"), tmp_path / "a.txt"
    path.write_bytes(b"0")
    old.change("a", "run", path, b"1")

    def is_there_after(days):
        for file in tmp_path.glob("journal.sqlite3*"):
            os.utime(file, (time.time() - days * 24 * 60 * 60,) * 2)
        Journal(lambda: tmp_path).delete_expired()
        return old.file.exists()

    assert is_there_after(31)
    old.change("b", "run", path, b"2")
    old.db.close()
    assert is_there_after(29) and not is_there_after(31)
    journal = Journal(lambda: tmp_path)
    assert [journal.blob(change.after) for change in journal.changes("session")] == [b"1", b"2"]


def test_a_session_of_version_1_is_deleted_only_if_pi_no_longer_has_it(sandbox, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(sandbox.agent))
    sandbox.write(".pi/settings.json", json.dumps({"sessionDir": "talks"}))
    sandbox.write("talks/2026_in-project.jsonl", "")
    sandbox.write(sandbox.agent / "sessions" / "--elsewhere--" / "2026_in-pi.jsonl", "")
    old, path, names = OldServer(sandbox.state, ""), sandbox.write("a.txt", "0"), ["in-project", "in-pi", "gone"]
    for old.session in names:
        old.change("a", "run", path, old.session.encode())
    old.db.close()
    os.utime(old.file, (0, 0))

    def left_on(day):
        monkeypatch.setattr(sessions, "now", lambda: day * 24 * 60 * 60 * 1000)
        (journal := Journal(lambda: sandbox.state, find_file=partial(find_session, []))).delete_expired()
        return [name for name in names if journal.changes(name)]

    assert left_on(100) == left_on(129) == names and left_on(131) == names[:2]


async def test_a_journal_of_version_2(sandbox, editor, session):
    path, link = sandbox.write("a.txt", TEXTS["after"]), sandbox.project / "link"
    values = HASHES | {"session": session.stem.partition("_")[2], "path": bytes(path), "link": bytes(link)}
    sandbox.state.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(sandbox.state / "journal-2.sqlite3")) as db, db:
        db.executescript(JOURNAL_2)
        db.executemany("INSERT INTO blobs VALUES (?,?)", [(HASHES[n], zlib.compress(TEXTS[n])) for n in TEXTS])
        for statement in SAMPLE_2.split(";"):
            db.execute(statement, values)
    chat = await (await editor.open_chat(sessionFile=str(session))).ready()
    file = (await until(lambda: chat.changes))["a.txt"]
    assert [hunk["removed"] for hunk in file["hunks"]] == [["three"]] and file["cause"] == "changed while `make` ran"
    await until(lambda: "A note." in chat.notices and "oldest steps were dropped" in chat.notices)
    assert (await chat.request("undoRun"))["note"] == "Uncovered. A remark." and path.read_bytes() == TEXTS["before"]
    await chat.request("redoRun")
    await chat.request("redoRun")
    assert link.is_symlink() and link.read_bytes() == TEXTS["after"]


async def test_approvals_of_version_1(sandbox, chat, model):
    stored = {"version": 1, "workspaces": {str(sandbox.project): ["Run: echo allowed"]}}
    sandbox.write(sandbox.state / "approvals.json", json.dumps(stored))
    model.script(bash("echo allowed"))
    await chat.prompt()
    assert model.said("tool") == ["allowed\n"]


async def test_a_stored_chat_of_version_1(sandbox, start, model):
    file, line = sandbox.write("a.txt", "one\ntwo\n"), lambda number: {"line": number, "character": 0}
    item = {"uri": file.as_uri(), "range": {"start": line(1), "end": line(2)}}
    draft = {"message": "typed", "context": [item], "images": [{"mime_type": "image/png", "file": "0.base64"}]}
    stored = {
        "cwd": str(sandbox.project),
        "session_file": str(sandbox.session(2)),
        "permissions": {"level": "commands", "level_before_plan": "auto", "rules": [["exact", "touch granted"]]},
        "tells_active_place": False,
        "draft": draft,
        "serial": 2,
        "returned": [{"message": "queued", "context": [], "images": []}],
        "name": None,
        "model": {"provider": "test", "id": "scripted", "name": "Scripted"},
        "thinking_level": "high",
        "is_chosen": False,
        "usage": {"cost": 0.5, "context_tokens": 20, "context_window": 100, "context_percent": 20.0},
        "is_working": False,
        "has_failed": False,
        "is_unread": True,
        "has_changes": False,
        "stop_reason": "Why it stopped.",
        "opened_at": 1.0,
        "used_at": 2.0,
        "left_to": "0.1.0 (protocol 4)",
    }
    folder = sandbox.state / "open-chats/v1" / hashlib.sha256(bytes(sandbox.project)).hexdigest() / "0a1b2c3d"
    sandbox.write(folder / "chat.json", json.dumps(stored))
    sandbox.write(folder / "0.base64", "AAAA")
    (chat,) = await (await start()).list_chats()
    assert chat.saved == {"message": "typed", "context": [item], "images": [{"mimeType": "image/png", "data": "AAAA"}]}
    assert (chat.id, chat.offered["message"], chat.bodies("user")) == ("0a1b2c3d", "queued", ["message 0"])
    assert [chat.state[name] for name in ("approval", "standing", "thinkingLevel")] == ["commands", "unread", "high"]
    assert chat.state["usage"]["cost"] == 0.5 and "Why it stopped." in chat.notices
    model.script(bash("touch granted"))
    await chat.prompt()
    assert (sandbox.project / "granted").exists()
