"""What a release has stored opens in every later one. These samples are written out, and never change."""

import contextlib
import hashlib
import json
import sqlite3

from tests.harness.editor import until
from tests.harness.model import bash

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


async def test_a_journal_of_version_1(sandbox, editor):
    session, path = sandbox.session(2), sandbox.write("a.txt", "1\nsame\n3\n")
    texts = {"before": b"one\nsame\nthree\n", "kept": b"1\nsame\nthree\n", "after": path.read_bytes()}
    values = {name: hashlib.sha256(text).digest() for name, text in texts.items()}
    values |= {"session": session.stem.partition("_")[2], "path": bytes(path)}
    sandbox.state.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(sandbox.state / "journal.sqlite3")) as db, db:
        db.executescript(JOURNAL_1)
        db.executemany("INSERT INTO blobs VALUES (?,?)", [(values[name], text) for name, text in texts.items()])
        db.execute("INSERT INTO changes VALUES (1,:session,'r','run',1,:path,:before,:after,:before,33188)", values)
        db.execute("INSERT INTO reviews VALUES (:session,:path,:kept,:after,1)", values)
        db.execute("INSERT INTO gaps VALUES (:session,'r',1,'A gap.')", values)
        db.execute("INSERT INTO notes VALUES (1,:session,'A note.')", values)
    chat = await (await editor.open_chat(sessionFile=str(session))).ready()
    (hunk,) = (await until(lambda: chat.changes))["a.txt"]["hunks"]
    assert hunk["removed"] == ["three"] and "A note." in chat.notices
    assert (await chat.request("undoRun"))["note"] == "A gap." and path.read_bytes() == texts["before"]


async def test_approvals_of_version_1(sandbox, chat, model):
    stored = {"version": 1, "workspaces": {str(sandbox.project): ["Run: echo allowed"]}}
    sandbox.write(sandbox.state / "approvals.json", json.dumps(stored))
    model.script(bash("echo allowed"))
    await chat.prompt()
    assert model.said("tool") == ["allowed\n"]
