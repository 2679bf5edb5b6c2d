"""Undo and redo through a session's steps: whole or asked, and with nothing of the user's lost."""

import asyncio
import contextlib
import os
import sqlite3

import pytest

from tests.harness.editor import PLAIN, PLUGIN, until
from tests.harness.model import Gate, bash, call, edit

TEXT = "one\ntwo\nthree\nfour\nfive\n"


async def reopened(start, chat):
    return await (await (await start()).open_chat(sessionFile=chat.state["sessionFile"])).ready()


async def answered(chat, request, answer):
    """The question that a request asks, and its result after that answer."""
    result = chat.request(request)
    return await chat.answer(answer), await result


def buttons(chat):
    steps = (chat.state.get(name) for name in ("nextUndo", "nextRedo"))
    return [step and f"{step['label']}: {step['detail']}" for step in steps]


@pytest.fixture
async def renamed(sandbox, chat, model):
    """pi has renamed a function in two files, and a formatter has then touched its line in one of them."""
    library, user = sandbox.write("lib.py", "def old():\n    pass\n\nend\n"), sandbox.write("use.py", "old()\n")
    model.script([edit("lib.py", "def old()", "def new( )"), edit("use.py", "old", "new")])
    await chat.prompt()
    library.write_text("def new():\n    pass\n\nmine\n")
    return lambda: [library.read_text(), user.read_text()]


FORMATTED = ["def new():\n    pass\n\nmine\n", "new()\n"]


async def test_each_undo_goes_further_back_and_redo_returns_also_after_a_restart(sandbox, start, editor, chat, model):
    path, texts = sandbox.write("a.txt", TEXT), [TEXT]
    for word in ("one", "three"):
        model.script(edit("a.txt", word, word.upper()))
        await chat.prompt(f"Shout {word}")
        texts.append(path.read_text())
    await chat.request("reject")
    await until(lambda: buttons(chat) == ["Undo reject: a.txt, 1 file", None])
    for text in texts[:0:-1]:
        await chat.prompt("/undo")
        assert path.read_text() == text
    await until(lambda: buttons(chat) == ["Undo run: “Shout one”, 1 file", "Redo run: “Shout three”, 1 file"])
    assert chat.state["undo"] == "undo"
    await editor.stop()
    later = await reopened(start, chat)
    await later.request("undoRun")
    await until(lambda: buttons(later) == [None, "Redo run: “Shout one”, 1 file"])
    assert path.read_text() == TEXT and "undo" not in later.state
    assert await later.request("undoRun") == {"restored": [], "conflicts": []}
    for text in [*texts[1:], TEXT]:
        await later.prompt("/redo")
        assert path.read_text() == text


async def test_what_was_kept_stays_kept_and_what_was_not_is_up_for_review_again(sandbox, chat, model):
    path = sandbox.write("a.txt", TEXT)
    model.script([edit("a.txt", "one", "1"), edit("a.txt", "five", "5")], "done", edit("a.txt", "5", "55"))
    await chat.prompt()
    await chat.prompt()
    await chat.request("keep", uri=path.as_uri(), hunk=chat.changes["a.txt"]["hunks"][0]["id"])
    for request in ("undoRun", "undoRun", "redoRun", "redoRun"):
        await chat.request(request)
        hunks = [(hunk["removed"], hunk["edited"]) for file in chat.changes.values() for hunk in file["hunks"]]
        assert hunks == ([] if path.read_text() == TEXT else [(["five"], False)])
    assert path.read_text() == "1\ntwo\nthree\nfour\n55\n"


async def test_an_overlap_asks_once_and_dismissing_that_changes_nothing(chat, renamed):
    question, result = await answered(chat, "undoRun", None)
    assert [action["title"] for action in question["actions"]] == ["Undo everything", "Undo the rest", "Undo nothing"]
    assert "lib.py" in question["title"] and "use.py" not in question["body"]
    assert renamed() == FORMATTED and result["restored"] == [] and len(chat.blocks("question")) == 1
    assert buttons(chat) == ["Undo run: “go”, 2 files", None]


async def test_undoing_the_rest_leaves_the_file_that_overlaps(chat, renamed):
    await answered(chat, "undoRun", "Undo the rest")
    assert renamed() == [FORMATTED[0], "old()\n"] and "Left alone: lib.py" in chat.notices
    await chat.request("redoRun")
    assert renamed() == FORMATTED


async def test_redo_brings_back_what_undoing_everything_dropped_even_after_another_run(chat, model, renamed):
    await answered(chat, "undoRun", "Undo everything")
    assert renamed() == ["def old():\n    pass\n\nmine\n", "old()\n"]
    model.script(call("write", path="other.txt", content="x"))
    await chat.prompt()
    await chat.request("redoRun")
    assert renamed() == FORMATTED


@pytest.mark.parametrize("is_rewind", [False, True], ids=["undo", "rewind"])
async def test_a_prompt_does_not_wait_for_an_undo_s_question_and_counts_as_no(chat, renamed, is_rewind):
    undoing = chat.request("rewind", prompt=chat.blocks("user")[0]["id"]) if is_rewind else chat.request("undoRun")
    await chat.question()
    assert (await chat.prompt())["outcome"] == "completed"
    assert (await undoing)["restored"] == [] and renamed() == FORMATTED


async def test_a_rewind_that_the_user_declines_leaves_the_conversation_too(chat, renamed):
    rewinding = chat.request("rewind", prompt=chat.blocks("user")[0]["id"])
    await chat.answer("Undo nothing")
    await rewinding
    assert renamed() == FORMATTED and chat.bodies("user") == ["go"] and not chat.offered


async def test_a_write_that_fails_halfway_puts_the_others_back_before_asking(sandbox, editor, chat, model):
    first, second = sandbox.write("a.txt", TEXT), editor.open(sandbox.write("b.txt", TEXT))
    model.script([edit("a.txt", "one", "1"), edit("b.txt", "one", "1")])
    await chat.prompt()
    edited = first.read_text()
    editor.handlers["workspace/applyEdit"] = lambda _: {"applied": False, "failureReason": "the buffer is locked"}
    undoing = chat.request("undoRun")
    assert "cannot restore b.txt" in (await chat.question())["title"]
    assert first.read_text() == second.text == edited
    await chat.answer("Undo the rest")
    assert await undoing == {"restored": [first.as_uri()], "conflicts": [second.uri]} and first.read_text() == TEXT


async def test_an_editor_that_only_claims_to_have_saved_is_not_believed(sandbox, editor, chat, model):
    path = sandbox.write("a.txt", TEXT)
    editor.open(path)
    model.script(edit("a.txt", "one", "1"))
    await chat.prompt()
    editor.handlers["pi/save"] = lambda _: None
    result = await chat.request("undoRun")
    assert bool(result["restored"]) == (path.read_text() == TEXT) == ("Undid" in chat.notices)


async def test_a_damaged_copy_is_not_written_out_and_can_be_passed(sandbox, chat, model):
    earlier, path = sandbox.write("a.txt", TEXT), sandbox.write("b.txt", "old\n")
    model.script(edit("a.txt", "one", "1"), "done", edit("b.txt", "old", "new"))
    await chat.prompt()
    await chat.prompt()
    with contextlib.closing(sqlite3.connect(sandbox.state / "journal-2.sqlite3")) as db, db:
        damaged = "SELECT before FROM changes ORDER BY id DESC"
        other = f"SELECT data FROM blobs WHERE hash != ({damaged})"
        db.execute(f"UPDATE blobs SET data = ({other}) WHERE hash = ({damaged})")
    assert await chat.request("undoRun") == {"restored": [], "conflicts": [path.as_uri()]}
    assert "damaged" in chat.notices and earlier.read_text() != TEXT
    await answered(chat, "undoRun", "Undo the rest")
    await chat.request("undoRun")
    assert (earlier.read_text(), path.read_text()) == (TEXT, "new\n")


async def test_a_step_that_was_not_covered_says_so_and_is_not_skipped(sandbox, trusting, model):
    path = sandbox.write("a.txt", TEXT)
    os.truncate(sandbox.write("huge.bin", ""), 200_000_000)
    model.script(edit("a.txt", "one", "1"), "done", bash("echo >> huge.bin"))
    await trusting.prompt()
    await trusting.request("keep")
    await trusting.prompt()
    await until(lambda: "incomplete" in buttons(trusting)[0])
    assert "huge.bin" in (await trusting.request("undoRun"))["note"] and path.read_text() != TEXT
    await trusting.request("undoRun")
    assert path.read_text() == TEXT


async def test_an_undo_that_was_killed_among_400_files_finishes(sandbox, start, editor, trusting, model):
    paths, earlier = [sandbox.write(f"{number:03}.txt", TEXT) for number in range(400)], sandbox.write("z", "0")
    sandbox.commit_all()
    model.script(edit("z", "0", "1"), "done", bash("sed -i s/one/1/ *.txt"))
    await trusting.prompt()
    await trusting.prompt()
    # The server dies at the one open file, whose change is in the journal by then but has not been made.
    editor.open(paths[100])
    editor.handlers["workspace/applyEdit"] = lambda _: editor.process.kill() or {"applied": False}
    undoing = trusting.request("undoRun")
    await asyncio.gather(editor.client._server.wait(), undoing, return_exceptions=True)
    assert sum(path.read_text() == TEXT for path in paths) == 100
    later = await reopened(start, trusting)
    await until(lambda: "Undid the changes to 400 files" in later.notices, 120)
    assert {path.read_text() for path in paths} == {TEXT} and earlier.read_text() == "1"
    await later.request("redoRun")
    assert {path.read_text() for path in paths} == {TEXT.replace("one", "1")}


async def test_a_double_click_on_undo_takes_back_one_step(sandbox, chat, model):
    path = sandbox.write("a.txt", "0\n")
    for number in range(3):
        model.script(edit("a.txt", str(number), str(number + 1)))
        await chat.prompt()
    await asyncio.gather(chat.request("undoRun"), chat.request("undoRun"))
    assert path.read_text() == "2\n"
    await until(lambda: "nextRedo" in chat.state)
    shown = chat.state["nextUndo"]["step"]
    await chat.request("undoRun", step=shown)
    await chat.request("undoRun", step=shown)
    assert path.read_text() == "1\n"


async def test_the_folders_that_a_write_made_go_with_it_unless_the_user_has_used_them(sandbox, chat, model):
    model.script([call("write", path=name, content="x") for name in ("a/b/one", "a/b/two", "used/three")])
    await chat.prompt()
    sandbox.write("used/mine", "")
    await chat.request("undoRun")
    assert sorted(path.name for path in sandbox.project.rglob("*")) == ["mine", "used"]


async def test_a_reject_during_a_run_is_undone_in_its_place(sandbox, chat, model):
    path, gate = sandbox.write("a.txt", TEXT), Gate()
    model.script(edit("a.txt", "one", "1"), [gate, edit("a.txt", "one", "uno")])
    running = chat.prompt()
    await until(lambda: gate.reached and chat.changes)
    await chat.request("reject")
    gate.set()
    await running
    for first_line in ("one", "1", "one"):
        await chat.request("undoRun")
        assert path.read_text() == TEXT.replace("one", first_line)


async def test_code_actions_say_what_undo_and_redo_would_do(sandbox, start, model):
    editor = await start(capabilities=PLAIN | {"textDocument": PLUGIN["textDocument"]})
    chat = await editor.open_chat()
    path = sandbox.write("a.txt", TEXT)
    buffer = editor.open(path)
    model.script(edit("a.txt", "one", "1"))
    await chat.prompt("Use digits")
    await editor.run((await editor.actions(buffer))["pi: Undo run (“Use digits”, 1 file)"])
    await until(lambda: "nextRedo" in chat.state)
    assert buffer.text == TEXT
    await editor.run((await editor.actions(buffer))["pi: Redo run (“Use digits”, 1 file)"])
    await until(lambda: buffer.text == TEXT.replace("one", "1"))


async def test_converted_line_endings_under_a_later_edit_are_asked_about_and_not_left(sandbox, trusting, model):
    path = sandbox.write("a.txt", b"one\r\ntwo\r\n")
    model.script(bash(r"sed -i 's/\r//' a.txt"))
    await trusting.prompt()
    path.write_bytes(b"one\ntwo\nmine\n")
    await answered(trusting, "undoRun", "Undo everything")
    assert path.read_bytes() == b"one\r\ntwo\r\n"
    await trusting.request("redoRun")
    assert path.read_bytes() == b"one\ntwo\nmine\n"
