"""Keeping and rejecting pi's changes."""

import asyncio

import pytest
from pygls.exceptions import JsonRpcException

from tests.harness.editor import span, until
from tests.harness.model import bash, call, edit

TEXT = "".join(f"line {number}\n" for number in range(10))


@pytest.fixture
async def buffer(sandbox, editor, chat, model):
    """An open file in which pi has made two hunks."""
    opened = editor.open(sandbox.write("a.txt", TEXT))
    model.script(edit("a.txt", "line 2", "two\nand more"), edit("a.txt", "line 7\n", ""))
    await chat.prompt()
    return opened


def hunks(chat):
    return [(hunk["start"], hunk["end"], hunk["removed"]) for hunk in chat.changes["a.txt"]["hunks"]]


async def test_hunks_follow_typing_and_the_base_holds_only_pi_s_changes(editor, chat, buffer):
    file = chat.changes["a.txt"]
    assert (file["added"], file["removed"], file["status"]) == (2, 2, "modified")
    assert hunks(chat) == [(2, 4, ["line 2"]), (8, 8, ["line 7"])]
    buffer.type("line 0\n", "typed\n")
    await until(lambda: hunks(chat) == [(3, 5, ["line 2"]), (9, 9, ["line 7"])])
    assert [hunk["id"] for hunk in chat.changes["a.txt"]["hunks"]] == [hunk["id"] for hunk in file["hunks"]]
    assert await editor.content(file["baseUri"]) == TEXT.replace("line 1", "typed\nline 1")


async def test_keep_one_hunk_reject_the_other_and_pi_is_told_once(sandbox, chat, buffer, model):
    first, second = chat.changes["a.txt"]["hunks"]
    await chat.request("keep", uri=buffer.uri, hunk=first["id"])
    await chat.request("reject", uri=buffer.uri, hunk=second["id"])
    assert buffer.text == (sandbox.project / "a.txt").read_text() == TEXT.replace("line 2", "two\nand more")
    assert chat.changes == {}
    await chat.prompt("next")
    await chat.prompt("and then")
    told, later = model.said("user")[-2:]
    assert "rejected your change to a.txt" in told and "+line 7" in told and later == "and then"


async def test_rejecting_everything_spares_a_hunk_that_the_user_typed_in(chat, buffer, model):
    buffer.type("and more", " of mine")
    model.script(edit("a.txt", "line 9", "nine"))
    await chat.prompt()
    assert await chat.request("reject") == {"conflicts": [buffer.uri]}
    assert buffer.text == TEXT.replace("line 2", "two\nand more of mine")
    (hunk,) = chat.changes["a.txt"]["hunks"]
    assert hunk["edited"]
    rejecting = chat.request("reject", uri=buffer.uri, hunk=hunk["id"])
    await chat.answer("Reject everything")
    await rejecting
    assert buffer.text == TEXT


async def test_code_actions_and_lenses(editor, chat, buffer):
    lenses = await editor.request("textDocument/codeLens", textDocument={"uri": buffer.uri})
    shown = [(lens["range"]["start"]["line"], lens["command"]["title"]) for lens in lenses]
    assert shown == [(2, "Keep"), (2, "Reject"), (8, "Keep"), (8, "Reject"), (2, "Keep file"), (2, "Reject file")]
    await editor.run(lenses[2])
    await until(lambda: len(hunks(chat)) == 1)
    await editor.run((await editor.actions(buffer, span(3, 0, 3, 0)))["pi: Reject this change (+2 −1)"])
    await until(lambda: not chat.changes)
    assert buffer.text == TEXT.replace("line 7\n", "")


async def test_a_change_undone_in_the_editor_leaves_the_review(chat, buffer):
    buffer.replace(buffer.text, TEXT)
    await until(lambda: not chat.changes)


async def test_files_are_reviewed_one_by_one_also_after_a_restart(sandbox, start, editor, chat, model):
    closed = sandbox.write("closed.txt", b"a\r\n\xe4\r\nb\r\n")
    model.script([edit(closed, "b", "c"), *(call("write", path=name, content="new\n") for name in ("x", "y"))])
    await chat.prompt()
    await chat.request("keep", uri=chat.changes["x"]["uri"])
    await editor.stop()
    later = await (await start()).open_chat(sessionFile=chat.state["sessionFile"])
    files = (await later.request("getChanges"))["files"]
    assert [(file["path"], file["status"]) for file in files] == [("closed.txt", "modified"), ("y", "created")]
    await later.request("reject")
    assert closed.read_bytes() == b"a\r\n\xe4\r\nb\r\n"
    assert sorted(path.name for path in sandbox.project.iterdir()) == ["closed.txt", "x"]


async def test_a_copy_of_the_session_takes_the_review_along(chat, buffer):
    await chat.prompt("/clone")
    assert len((await chat.request("getChanges"))["files"]) == 1
    await chat.prompt("/new")
    await until(lambda: not chat.changes)


async def test_a_hunk_stays_edited_when_pi_changes_it_again(chat, buffer, model):
    buffer.type("and more", " of mine")
    model.script(edit("a.txt", "and more", "and yet more"))
    await chat.prompt()
    assert (await chat.request("reject"))["conflicts"] and "of mine" in buffer.text


async def test_rejecting_gives_back_legacy_bytes_and_line_endings(sandbox, trusting, model):
    path = sandbox.write("a.txt", b"one\r\ncaf\xe9\r\nthree\r\n")
    sandbox.commit_all()
    model.script(edit("a.txt", "one", "1"))
    await trusting.prompt()
    path.write_bytes(path.read_bytes().replace(b"three", b"mine"))
    model.script(bash("rm a.txt"))
    await trusting.prompt()
    await trusting.request("reject")
    assert path.read_bytes() == b"one\r\ncaf\xe9\r\nmine\r\n"


async def test_deleting_its_own_file_with_the_user_s_work_in_it_is_up_for_review(sandbox, trusting, model):
    sandbox.commit_all()
    model.script(call("write", path="new.txt", content="pi\n"), "done", bash("rm new.txt"))
    await trusting.prompt()
    path = sandbox.write("new.txt", "pi\nmine\n")
    await trusting.prompt()
    await trusting.request("reject")
    assert path.read_text() == "pi\nmine\n"


async def test_a_prompt_template_also_tells_pi_what_was_rejected(sandbox, chat, buffer, model):
    sandbox.write(sandbox.agent / "prompts" / "again.md", "Try again")
    await chat.prompt("/reload")
    await chat.request("reject")
    await chat.prompt("/again")
    note, prompt = model.said("user")[-2:]
    assert "rejected your change to a.txt" in note and prompt == "Try again"


async def test_a_snapshot_has_the_changes_and_a_long_hunk_its_whole_count(sandbox, chat, model):
    sandbox.write("long.txt", "kept\n" + "gone\n" * 250)
    model.script(edit("long.txt", "gone\n" * 250, ""))
    await chat.prompt()
    ((hunk,),) = [file["hunks"] for file in (await chat.request("getSnapshot"))["changes"]]
    assert (len(hunk["removed"]), hunk["removedCount"]) == (200, 250)


async def test_a_resumed_chat_says_what_was_taken_back_since_its_last_prompt(editor, chat, buffer):
    await chat.request("reject")
    await chat.request("closeChat")
    resumed = await (await editor.open_chat(sessionFile=chat.state["sessionFile"])).ready()
    await until(lambda: resumed.bodies("notice") == ["The user rejected your change to a.txt."])


async def test_rejecting_a_new_file_that_the_user_has_added_to_asks_and_can_be_undone(sandbox, editor, chat, model):
    model.script(call("write", path="new.txt", content="pi\n"))
    await chat.prompt()
    path, mine = sandbox.project / "new.txt", "".join(f"mine {number}\n" for number in range(200))
    buffer = editor.open(path)
    buffer.type("pi\n", mine)
    buffer.save()
    for answer in (None, "Reject everything"):
        assert path.read_text() == "pi\n" + mine
        clicks = [chat.request("reject", uri=buffer.uri, hunk="created") for _ in range(2)]
        assert "new.txt" in (await chat.answer(answer))["title"]
        await asyncio.gather(*clicks)
    assert not path.exists() and len(chat.blocks("question")) == 2
    await chat.request("undoRun")
    assert path.read_text() == "pi\n" + mine and chat.changes["new.txt"]["hunks"][0]["edited"]


async def test_a_second_click_on_a_hunk_does_not_reject_its_twin(sandbox, chat, model):
    path = sandbox.write("a.txt", "x\nsame\nsame\nx\n")
    model.script(call("write", path="a.txt", content="y\nsame\nsame\ny\n"))
    await chat.prompt()
    first = {"uri": path.as_uri(), "hunk": chat.changes["a.txt"]["hunks"][0]["id"]}
    assert await chat.request("reject", **first) == {"conflicts": []}
    with pytest.raises(JsonRpcException, match="no longer there"):
        await chat.request("reject", **first)
    assert path.read_text() == "x\nsame\nsame\ny\n"


async def test_pi_gets_a_short_note_however_many_files_were_rejected(sandbox, trusting, model):
    paths = [sandbox.write(f"file{number}.txt", TEXT * 10) for number in range(200)]
    sandbox.commit_all()
    model.script(bash("sed -i s/line/row/ *.txt"))
    await trusting.prompt()
    await trusting.request("reject")
    await trusting.prompt()
    told = model.said("user")[-1]
    assert {path.read_text() for path in paths} == {TEXT * 10} and "and 180 more" in told and len(told) < 1000


async def test_undoing_a_reject_drops_its_note_or_tells_pi_if_it_was_sent(chat, buffer, model):
    await chat.request("reject")
    await chat.request("undoRun")
    await chat.prompt("next")
    assert model.said("user")[-1] == "next" and len(hunks(chat)) == 2
    await chat.request("reject")
    await chat.prompt()
    await chat.request("undoRun")
    await chat.prompt()
    assert "restored your rejected changes to: a.txt" in model.said("user")[-1]


@pytest.mark.parametrize("scope", ["both", "conversation"])
async def test_a_rewind_past_a_reject_drops_its_note(chat, buffer, model, scope):
    await chat.request("reject")
    await chat.request("rewind", prompt=chat.blocks("user")[0]["id"], scope=scope)
    await chat.prompt("anew")
    assert model.said("user") == ["anew"] and buffer.text == TEXT


async def go_back(chat, way, prompt):
    block = chat.blocks("user")[prompt]["id"]
    await (chat.prompt(f"/fork {block}") if way == "fork" else chat.request("rewind", prompt=block, scope=way))


@pytest.mark.parametrize("way", ["both", "conversation", "fork"])
async def test_going_back_to_before_the_prompt_that_told_of_a_reject_tells_of_it_again(chat, buffer, model, way):
    await chat.prompt("second")
    await chat.request("reject")
    await chat.prompt("third")
    await go_back(chat, way, 1)
    await chat.prompt("anew")
    assert buffer.text == TEXT and "rejected your change to a.txt" in model.said("user")[1]
    await go_back(chat, way, 1)
    await go_back(chat, way, 0)
    await chat.prompt("from the start")
    assert model.said("user") == ["from the start"]


async def test_a_branch_hears_of_what_stands_now_and_not_of_what_was_said_on_another(chat, buffer, model):
    await chat.request("reject")
    model.script("second answer")
    await chat.prompt("second")
    await chat.request("undoRun")
    await go_back(chat, "conversation", 1)
    await chat.prompt("anew")
    assert model.said("user")[1:] == ["anew"]
    points = (await chat.request("getChoices", topic="tree"))["choices"]
    moving = chat.prompt(next(point["message"] for point in points if "second answer" in point["label"]))
    await chat.answer("No summary")
    await moving
    await chat.prompt("third")
    assert "restored your rejected changes to: a.txt" in model.said("user")[2]


async def test_what_another_program_saved_during_a_command_says_so_and_survives_a_reject(sandbox, trusting, model):
    path = sandbox.write("notes.txt", "old\n")
    model.script(bash("touch ../began; until grep -q mine notes.txt; do sleep 0.02; done"))
    running = trusting.prompt()
    await until((sandbox.root / "began").exists)
    path.write_text("mine\n")
    await running
    assert trusting.changes["notes.txt"]["cause"].startswith("changed while `touch ../began; until")
    await trusting.request("reject")
    assert path.read_text() == "old\n"
    await trusting.request("undoRun")
    assert path.read_text() == "mine\n"


async def test_rejecting_a_stash_that_pi_popped_does_not_lose_it(sandbox, trusting, model):
    path = sandbox.write("a.txt", TEXT)
    sandbox.commit_all()
    path.write_text("stashed work\n")
    sandbox.git("stash")
    model.script(bash("git stash pop"))
    await trusting.prompt()
    await trusting.request("reject")
    assert (path.read_text(), sandbox.git("stash", "list")) == (TEXT, "")
    await trusting.request("undoRun")
    assert path.read_text() == "stashed work\n"
