"""Listing and resuming sessions, and folders."""

import json
import os
import subprocess

import pytest
from pygls.exceptions import JsonRpcException

from tests.harness.editor import until
from tests.harness.model import Failure, Gate, bash, call, edit, think


def terminal_pi(sandbox, *arguments):
    """A pi that the bridge knows nothing of."""
    options = {"cwd": sandbox.project, "env": sandbox.env, "stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    return subprocess.Popen([sandbox.pi, "--print", *arguments], **options)


async def run_terminal_pi(sandbox, *arguments):
    process = terminal_pi(sandbox, *arguments)
    await until(lambda: process.poll() == 0)


def is_one_line(file):
    entries = [json.loads(line) for line in open(file).read().split("\n")[1:-1]]  # noqa: SIM115
    return [entry["parentId"] for entry in entries] == [None, *(entry["id"] for entry in entries[:-1])]


async def test_sessions_are_listed_newest_first_with_the_terminal_s(sandbox, editor):
    old = sandbox.session(4, name="Old one")
    os.utime(old, (1_700_000_000, 1_700_000_000))
    sandbox.write(old.with_name("junk.jsonl"), "not a session")
    sandbox.write(old.with_name("empty.jsonl"), "")
    sandbox.write(old.with_name("foreign.jsonl"), old.read_text().replace(str(sandbox.project), "/elsewhere"))
    await run_terminal_pi(sandbox, "from the terminal")
    newest, oldest = (await editor.request("pi/listSessions"))["sessions"]
    assert (oldest["name"], oldest["firstMessage"], oldest["modified"][:10]) == ("Old one", "message 0", "2023-11-14")
    assert newest["firstMessage"] == "from the terminal" and "name" not in newest
    chat = await editor.open_chat(sessionFile=newest["sessionFile"])
    assert chat.bodies("user") == ["from the terminal"]
    assert await editor.open_chat(sessionFile=newest["sessionFile"]) is chat


@pytest.mark.parametrize("how", ["flag", "variable", "setting"])
async def test_a_moved_session_folder_is_followed(sandbox, start, how):
    folder = str(sandbox.root / "elsewhere")
    if how == "variable":
        sandbox.env["PI_CODING_AGENT_SESSION_DIR"] = folder
    elif how == "setting":
        sandbox.configure_pi(sessionDir=folder)
    editor = await start(*(["--", "--session-dir", folder] if how == "flag" else []))
    await (await editor.open_chat()).prompt()
    (listed,) = (await editor.request("pi/listSessions"))["sessions"]
    assert listed["sessionFile"].startswith(folder)


async def test_a_reopened_chat_looks_as_it_did_live(sandbox, editor, trusting, model):
    path = sandbox.write("a.txt", "one\n")
    model.script([think("hm"), "text", call("read", path="a.txt"), edit("a.txt", "one", "1")], bash("false"), "end")
    await trusting.prompt("first", context=[{"uri": path.as_uri()}])
    await trusting.prompt("!echo mine")
    model.script(Failure(401, "No"))
    await trusting.prompt("second")
    await trusting.prompt("/compact")
    await trusting.request("closeChat")
    reopened = await editor.open_chat(sessionFile=trusting.state["sessionFile"])

    def looks(chat):
        varying = ("id", "actions", "durationMs", "durationText", "stretch")
        return [{k: v for k, v in block.items() if k not in varying} for block in chat.blocks()]

    assert len(looks(trusting)) == 11 and looks(reopened) == looks(trusting)


async def test_the_whole_history_is_paged_in(sandbox, editor):
    chat = await editor.open_chat(sessionFile=str(sandbox.session(1000)))
    page, blocks = chat.snapshot, chat.snapshot["blocks"]
    assert len(blocks) < 100
    while page["hasOlder"]:
        page = await chat.request("getOlderBlocks", before=blocks[0]["id"])
        blocks = page["blocks"] + blocks
    assert [block["body"] for block in blocks] == [f"message {number}" for number in range(1000)]
    assert (await editor.content(chat.snapshot["uri"])).count("message ") == 1000


async def test_a_damaged_and_half_written_session_opens_and_is_left_as_it_is(sandbox, editor):
    file = sandbox.session(4)
    lines = file.read_bytes().split(b"\n")
    damaged = b"\n".join([*lines[:2], b"\xff garbage", *lines[2:]]) + b'{"type":"message","id":"ha'
    file.write_bytes(damaged)
    chat = await editor.open_chat(sessionFile=str(file))
    assert chat.bodies("user") == ["message 0", "message 2"]
    assert file.read_bytes().startswith(damaged)


async def test_a_file_that_is_no_session_is_refused(sandbox, editor):
    with pytest.raises(JsonRpcException, match="not a pi session"):
        await editor.open_chat(sessionFile=str(sandbox.write("notes.txt", "hello")))


async def test_what_another_pi_added_is_reloaded(sandbox, chat, model):
    await chat.prompt("mine")
    await run_terminal_pi(sandbox, "--session", chat.state["sessionFile"], "theirs")
    await chat.prompt("mine again")
    assert model.said("user") == ["mine", "theirs", "mine again"]
    await until(lambda: chat.bodies("user") == model.said("user"))
    assert "Reloaded" in chat.notices and is_one_line(chat.state["sessionFile"])


async def test_a_session_that_another_pi_is_writing_is_offered_as_a_copy(sandbox, editor, model):
    file, gate = sandbox.session(2), Gate()
    model.script([gate, "their answer"], when="theirs")
    other = terminal_pi(sandbox, "--session", str(file), "theirs")
    await until(lambda: gate.reached)
    chat = await editor.open_chat(sessionFile=str(file))
    result = chat.prompt("mine")
    await chat.answer("Continue in a copy")
    assert (await result)["outcome"] == "completed"
    gate.set()
    await until(lambda: other.poll() == 0)
    assert chat.state["sessionFile"] != str(file) and '"mine"' not in file.read_text()
    assert is_one_line(file) and is_one_line(chat.state["sessionFile"])


async def test_review_and_undo_come_along_to_the_copy(sandbox, chat, model):
    path, gate = sandbox.write("a.txt", "one\n"), Gate()
    model.script(edit("a.txt", "one", "1"), when="change")
    await chat.prompt("change it")
    original = chat.state["sessionFile"]
    model.script([gate, "their answer"], when="theirs")
    other = terminal_pi(sandbox, "--session", original, "theirs")
    await until(lambda: gate.reached)
    result = chat.prompt("mine")
    await chat.answer("Continue in a copy")
    await result
    gate.set()
    await until(lambda: other.poll() == 0)
    assert chat.state["sessionFile"] != original
    assert [file["path"] for file in (await chat.request("getChanges"))["files"]] == ["a.txt"]
    await chat.request("undoRun")
    assert path.read_text() == "one\n"


async def test_a_session_whose_other_pi_died_in_mid_run_is_continued_in_place(sandbox, editor, model):
    file, gate = sandbox.session(2), Gate()
    chat = await (await editor.open_chat(sessionFile=str(file))).ready()
    model.script(gate, when="theirs")
    with terminal_pi(sandbox, "--session", str(file), "theirs") as other:
        await until(lambda: gate.reached)
        other.kill()
    await chat.prompt("mine")
    assert model.said("user") == ["message 0", "theirs", "mine"]
    assert chat.state["sessionFile"] == str(file) and is_one_line(file)


async def test_a_chat_is_brought_back_whatever_has_become_of_its_session_and_folder(sandbox, editor):
    session, inner = sandbox.session(2), sandbox.write("inner/a", "").parent
    stored = await editor.open_chat(cwd=str(inner), sessionFile=str(session), orNew=True)
    unstored = await editor.open_chat(cwd=str(inner), sessionFile=str(inner / "gone"), orNew=True)
    homeless = await editor.open_chat(cwd=str(inner / "gone"), orNew=True)
    assert (stored.bodies("user"), unstored.state["cwd"]) == (["message 0"], str(inner))
    unreadable = await editor.open_chat(sessionFile=str(inner / "a"), orNew=True)
    assert "not a pi session" in unreadable.notices and not unstored.notices
    assert homeless.state["cwd"] == str(sandbox.project)


async def test_without_a_session_file_the_tree_still_works(start):
    chat = await (await start("--", "--no-session")).open_chat()
    await chat.prompt("one")
    await chat.prompt("two")
    await chat.request("rewind", prompt=chat.blocks("user")[1]["id"], scope="conversation")
    await until(lambda: not chat.is_stale and chat.bodies("user") == ["one"])


async def test_each_root_gets_its_own_chat(sandbox, start, model):
    roots = [sandbox.write(f"{name}/file.txt", name).parent for name in ("a", "b", "c")]
    folders = [{"uri": root.as_uri(), "name": root.name} for root in roots]
    editor = await start(workspaceFolders=folders[:2])
    editor.notify("workspace/didChangeWorkspaceFolders", event={"added": folders[2:], "removed": []})
    for count, root in enumerate([*roots, roots[0]], 1):
        await editor.command("pi.explain", uri=(root / "file.txt").as_uri())
        await until(lambda count=count: len(model.requests) == count)
    assert sorted(chat.state["cwd"] for chat in editor.chats.values()) == [str(root) for root in roots]


async def test_no_workspace_at_all(sandbox, start):
    chat = await (await start(rootUri=None)).open_chat()
    assert (await chat.prompt())["text"] == "ok" and chat.state["cwd"] == str(sandbox.project)
