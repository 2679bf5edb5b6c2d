"""Finding, renaming, deleting and moving sessions, and what happens to one whose file or folder goes."""

import os
import shutil
import time
from pathlib import Path

import pytest
from pygls.exceptions import JsonRpcException

from tests.harness.editor import until
from tests.harness.model import Gate, bash, edit
from tests.server.test_sessions import run_terminal_pi


async def listed(editor, **params):
    return (await editor.request("pi/listSessions", **params))["sessions"]


async def test_names_and_prompts_are_searched(sandbox, editor):
    sandbox.session(6, lambda number: ["Start", "a needle", "Then the Ünicode NEEDLE", "", "last", ""][number])
    sandbox.session(2, lambda number: ["Other", "an answer's needle"][number], name="Billing")
    assert [(one["firstMessage"], one["excerpt"]) for one in await listed(editor, query="needle ünicode")] == [
        ("Start", "Then the Ünicode NEEDLE")
    ]
    assert [one["name"] for one in await listed(editor, query="bill other")] == ["Billing"]
    assert await listed(editor, query="needle billing") == []


async def test_a_row_has_age_branch_and_size_and_tells_copies_apart(sandbox, editor, chat):
    sandbox.commit_all()
    earlier = sandbox.session(2)
    os.utime(earlier, (time.time() - 7200,) * 2)
    sandbox.git("checkout", "-qb", "topic")
    await chat.prompt("same start")
    await chat.prompt("/clone")
    await chat.prompt("only here")
    os.utime(chat.state["sessionFile"], (time.time() + 5,) * 2)
    copy, original, old = [one["detail"] for one in await listed(editor)]
    assert old == "2 h ago · main · 1 kB" and " · begun 2" in original
    assert copy.startswith("just now · topic") and " · copied 2" in copy and copy.endswith("last: only here")


async def test_a_session_is_renamed_by_pi_whether_or_not_it_is_open(sandbox, editor, chat):
    closed = sandbox.session(2)
    await chat.prompt()
    for file, name in ((closed, "Closed"), (chat.state["sessionFile"], "Open")):
        await editor.request("pi/renameSession", sessionFile=str(file), name=name)
    assert [one["name"] for one in await listed(editor)] == ["Open", "Closed"] and len(editor.pis()) == 1
    await until(lambda: chat.state["title"] == "Open")


async def test_a_deleted_session_is_in_the_trash_and_its_history_is_gone(sandbox, start, editor, chat, model):
    sandbox.write("a.txt", "a secret of old\n")
    await chat.asked_for(edit("a.txt", "a secret of old", "new"))
    file = Path(chat.state["sessionFile"])
    await chat.request("saveDraft", message="typed")
    for asking, cause in ((editor, "has a draft"), (await start(), "another editor")):
        with pytest.raises(JsonRpcException, match=cause):
            await asking.request("pi/deleteSession", sessionFile=str(file))
    with pytest.raises(JsonRpcException, match="not a pi session"):
        await editor.request("pi/deleteSession", sessionFile=str(sandbox.project / "a.txt"))
    await chat.request("saveDraft", message="")
    assert await editor.request("pi/deleteSession", sessionFile=str(file)) == {"isInTrash": True}
    assert not file.exists() and await editor.list_chats() == []
    shutil.move(sandbox.home / ".local/share/Trash/files" / file.name, file)
    again = await editor.open_chat(sessionFile=str(file))
    assert (await again.request("getChanges"))["files"] == [] and again.bodies("user") == ["go"]


async def test_another_folder_s_session_is_continued_here(sandbox, start, model):
    file, other = sandbox.session(2), sandbox.write("../other/a", "").parent.resolve()
    editor, before = await start(rootUri=other.as_uri()), file.read_bytes()
    assert await listed(editor) == []
    assert [one["otherFolder"] for one in await listed(editor, everywhere=True)] == [str(sandbox.project)]
    chat = await editor.open_chat(sessionFile=str(file), continueHere=True)
    assert await chat.output_of("pwd") == f"{other}\n" and model.said("user") == ["message 0", "go"]
    assert file.read_bytes() == before


async def test_after_the_project_was_renamed_its_sessions_are_offered_with_their_undo(
    sandbox, start, editor, chat, model
):
    sandbox.write("a.txt", "one\n")
    await chat.asked_for(edit("a.txt", "one", "two"))
    await chat.request("saveDraft", message="my draft")
    await editor.stop()
    sandbox.project = sandbox.project.rename(sandbox.root / "renamed")
    later = await start()
    (offered,) = await listed(later)
    again = await later.open_chat(sessionFile=offered["sessionFile"])
    assert "which is gone" in (await again.answer("Continue here"))["body"]
    await until(lambda: again.bodies("user") == ["go"] and again.changes)
    assert again.offered["message"] == "my draft"
    await again.request("undoRun")
    assert (sandbox.project / "a.txt").read_text() == "one\n" and not (sandbox.root / "project").exists()


@pytest.mark.parametrize("when", ["at rest", "in a run"])
async def test_a_chat_whose_file_was_deleted_goes_on_in_one_that_can_be_reopened(sandbox, editor, chat, model, when):
    sandbox.write("a.txt", "one\n")
    gate = Gate()
    model.script(edit("a.txt", "one", "two"), [gate, "done"])
    result = chat.prompt("first")
    await until(lambda: gate.reached)
    for step in (gate.set, lambda: os.unlink(chat.state["sessionFile"]))[:: 1 if when == "at rest" else -1]:
        step()
        await (result if gate.is_set() else chat.request("getState"))
    await chat.prompt("second")
    await chat.request("closeChat")
    again = await editor.open_chat(sessionFile=chat.state["sessionFile"])
    assert again.bodies("user") == model.said("user") == ["first", "second"]
    assert len((await again.request("getChanges"))["files"]) == 1


@pytest.mark.linux
async def test_a_session_whose_pi_was_killed_in_a_command_is_not_in_use(sandbox, start, editor, chat, model):
    model.script(bash("touch began; sleep 600"))
    result = chat.prompt()
    await until((sandbox.project / "began").exists)
    editor.pis()[0].kill()
    await result
    await editor.stop()
    (again,) = await (await start()).list_chats()
    assert await again.asked_for("Back.") == [] and again.bodies("text") == ["Back."]


async def test_resuming_an_open_session_shows_its_chat_with_what_the_terminal_has_added(sandbox, editor, chat):
    await chat.prompt("mine")
    file, other = chat.state["sessionFile"], await editor.open_chat()
    await other.prompt(f"/resume {file}")
    assert editor.received("pi/showChat")[-1]["chat"] == chat.id
    await run_terminal_pi(sandbox, "--session", file, "theirs")
    assert (await editor.open_chat(sessionFile=file)).bodies("user") == ["mine", "theirs"]
