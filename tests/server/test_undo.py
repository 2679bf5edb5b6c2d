"""Undoing runs, and rewinding."""

import pytest
from pygls.exceptions import JsonRpcException

from tests.harness.editor import PLAIN, until
from tests.harness.model import Gate, call, edit

TEXT = "one\ntwo\nthree\n"


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mode) for path in files}


def work_tree(sandbox):
    return {name: content for name, content in tree(sandbox.project).items() if not name.startswith(".git/")}


async def test_undo_keeps_later_edits_and_can_be_redone(sandbox, editor, chat, model):
    buffer, new = editor.open(sandbox.write("a.txt", TEXT)), sandbox.project / "new.txt"
    model.script(edit("a.txt", "two", "2"), edit("a.txt", "2", "22"), call("write", path="new.txt", content="x"))
    await chat.prompt()
    await chat.prompt("a run that changes nothing")
    buffer.type("three", " later")
    assert await chat.request("undoRun") == {"restored": [buffer.uri, new.as_uri()], "conflicts": []}
    assert buffer.text == "one\ntwo\nthree later\n" and not new.exists() and chat.changes == {}
    await until(lambda: "nextRedo" in chat.state)
    await chat.request("redoRun")
    assert buffer.text == "one\n22\nthree later\n" and new.read_text() == "x" and len(chat.changes) == 2


async def test_a_real_overlap_is_reported_and_left_alone(sandbox, chat, model):
    edited, created = sandbox.write("a.txt", TEXT), sandbox.project / "new.txt"
    model.script([edit("a.txt", "two", "2"), call("write", path="new.txt", content="x")])
    await chat.prompt()
    edited.write_text("one\n2 mine\nthree\n")
    created.write_text("x and mine")
    before = work_tree(sandbox)
    undoing = chat.request("undoRun")
    await chat.answer("Undo nothing")
    assert await undoing == {"restored": [], "conflicts": [edited.as_uri(), created.as_uri()]}
    assert work_tree(sandbox) == before


async def test_undo_after_the_server_was_killed(sandbox, start, editor, chat, model):
    path = sandbox.write("a.txt", TEXT)
    editor.open(path).type("one", " unsaved")
    model.script(edit("a.txt", "three", "3"))
    await chat.prompt()
    editor.process.kill()
    await editor.client._server.wait()
    later = await (await start()).open_chat(sessionFile=chat.state["sessionFile"])
    await later.request("undoRun")
    assert path.read_text() == "one unsaved\ntwo\nthree\n"
    await later.prompt()
    assert "The user undid your changes to: a.txt" in model.said("user")[-1]
    assert all(path.stat().st_mode & 0o077 == 0 for path in (sandbox.state, sandbox.state / "journal-2.sqlite3"))


async def test_a_created_file_that_is_open_is_undone_and_redone(sandbox, editor, chat, model):
    model.script(call("write", path="new.txt", content="x\n"))
    await chat.prompt()
    path = sandbox.project / "new.txt"
    editor.open(path)
    await chat.request("undoRun")
    assert not path.exists()
    await chat.request("redoRun")
    assert path.read_text() == "x\n"


async def test_undo_waits_for_the_run(chat, model):
    model.script(["text", Gate()])
    chat.prompt()
    await until(lambda: chat.bodies("text"))
    with pytest.raises(JsonRpcException, match="while pi is working"):
        await chat.request("undoRun")


@pytest.mark.parametrize("scope", ["both", "conversation", "files"])
async def test_rewind(sandbox, editor, chat, model, scope):
    path = sandbox.write("a.txt", TEXT)
    context = [{"uri": path.as_uri()}]
    for word in ("one", "two", "three"):
        model.script(edit("a.txt", word, word.upper()))
        await chat.prompt(word, context=context)
    await chat.request("rewind", prompt=chat.blocks("user")[1]["id"], scope=scope)
    assert (chat.offered["message"], chat.offered["context"]) == ("two", context)
    assert path.read_text() == (TEXT.upper() if scope == "conversation" else "ONE\ntwo\nthree\n")
    await chat.request("closeChat")
    reopened = await editor.open_chat(sessionFile=chat.state["sessionFile"])
    assert reopened.bodies("user") == (["one", "two", "three"] if scope == "files" else ["one"])


async def test_the_rewind_button_asks_what_to_rewind(editor, chat):
    await chat.prompt("only")
    await editor.run(chat.blocks("user")[0]["actions"][0])
    await chat.answer("Conversation")
    await until(lambda: chat.offered and chat.blocks() == [])


async def test_rewinding_to_a_queued_prompt_keeps_the_work_before_it(sandbox, chat, model):
    path, gate = sandbox.write("a.txt", TEXT), Gate()
    model.script([gate, edit("a.txt", "one", "1")], "done", edit("a.txt", "three", "3"))
    result = chat.prompt("first")
    await until(lambda: gate.reached)
    await chat.prompt("queued")
    gate.set()
    await result
    await chat.request("rewind", prompt=chat.blocks("user")[1]["id"])
    assert path.read_text() == "1\ntwo\nthree\n"


async def test_rewinding_does_not_bring_back_what_was_rejected(sandbox, chat, model):
    path = sandbox.write("a.txt", TEXT)
    model.script(edit("a.txt", "one", "1"), "done", edit("a.txt", "three", "3"), edit("a.txt", "3", "33"))
    await chat.prompt("first")
    await chat.prompt("second")
    await chat.request("reject")
    assert (await chat.request("rewind", prompt=chat.blocks("user")[1]["id"]))["conflicts"] == []
    assert path.read_text() == TEXT


async def test_undo_reaches_the_disk_in_an_editor_that_cannot_save(sandbox, start, model):
    editor = await start(capabilities=PLAIN)
    path = sandbox.write("a.txt", TEXT)
    buffer, chat = editor.open(path), await editor.open_chat()
    model.script(edit("a.txt", "two", "2"))
    await chat.prompt()
    buffer.save()
    await chat.request("undoRun")
    assert path.read_text() == buffer.text == TEXT
