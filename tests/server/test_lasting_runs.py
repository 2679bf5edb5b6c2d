"""A run goes on when its editor goes, and the next editor takes it over."""

import asyncio
import os
import stat
import sys

import psutil
import pytest
from pygls.exceptions import JsonRpcException

from bridge import PROTOCOL_VERSION
from tests.harness.editor import PLAIN, until
from tests.harness.model import Gate, bash, edit
from tests.harness.sandbox import BRIDGE

WHEN_TOLD = "touch began; until [ -e go ]; do sleep 0.02; done; echo made > made"


async def leave(editor, how="vanish"):
    await getattr(editor, how)()
    await until(lambda: editor.sandbox.unattended)


async def in_mid_stream(chat, model):
    gate = Gate()
    model.script(["half ", gate, "whole"])
    chat.prompt("first").add_done_callback(lambda request: request.cancelled() or request.exception())
    await until(lambda: chat.bodies("text") == ["half "])
    return gate


async def ended(editor):
    await until(lambda: not editor.process.is_running() or editor.process.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize("how", ["vanish", "stop"])
async def test_the_next_editor_takes_over_in_mid_stream_with_the_queue(sandbox, start, editor, chat, model, how):
    gate = await in_mid_stream(chat, model)
    await chat.prompt("second")
    await leave(editor, how)
    assert "first: Writing" in sandbox.bridge("status") and str(sandbox.project) in sandbox.bridge("status")
    later = await start(encoding="utf-8")
    (again,) = await later.list_chats()
    assert (later.process, again.id, again.bodies("text")) == (editor.process, chat.id, ["half "])
    assert again.state["queue"] == [{"text": "second", "delivery": "followUp"}] and not sandbox.unattended
    gate.set()
    await until(lambda: again.bodies("text") == ["half whole", "ok"] and again.state["phase"] == "idle")
    assert model.said("user") == ["first", "second"] and len(model.requests) == 2
    await later.stop()
    assert later.client._server.returncode == 0 and sandbox.wait_for_no_process() == []


@pytest.mark.linux
async def test_with_no_editor_a_run_is_finished_and_can_be_undone_later(sandbox, start, editor, chat, model):
    file = sandbox.write("a.txt", "one\n")
    editor.open(file)
    model.script(bash(WHEN_TOLD), edit("a.txt", "one", "two"), "Done.")
    chat.prompt()
    await until((sandbox.project / "began").exists)
    await leave(editor)
    sandbox.write("go", "")
    await ended(editor)
    assert file.read_text() == "two\n" and not sandbox.unattended and "Nothing is running" in sandbox.bridge("status")
    assert sandbox.wait_for_no_process() == []
    later = await start()
    (again,) = await later.list_chats()
    assert again.state["standing"] == "unread" and {"a.txt", "made"} <= set(again.changes) and not later.pis()
    await again.request("undoRun")
    assert file.read_text() == "one\n" and not (sandbox.project / "made").exists() and not later.pis()


@pytest.mark.linux
async def test_a_question_waits_for_an_editor_of_any_kind(sandbox, start, editor, chat, model):
    model.script(bash("echo $FRESH > ~/made"))
    chat.prompt()
    await chat.request("saveAnswer", question=(await chat.question())["id"], text="not so")
    await leave(editor)
    assert "needs an answer" in sandbox.bridge("status")
    second = await start()
    (again,) = await second.list_chats()
    assert (await again.question())["typed"] == "not so"
    await leave(second)
    sandbox.env["FRESH"] = "of the new editor"
    third = await start(capabilities=PLAIN)
    ((_, answer),) = await until(lambda: third.dialogs)
    answer.set_result({"title": "Allow"})
    await until(lambda: len(model.requests) == 2)
    assert (sandbox.home / "made").read_text() == "of the new editor\n"


async def test_a_file_with_unsaved_changes_is_not_edited_until_an_editor_is_back(sandbox, start, editor, chat, model):
    files, gate = [sandbox.write(name, "one\n\nend\n") for name in ("clean.txt", "typed.txt")], Gate()
    editor.open(files[0])
    editor.open(files[1]).type("end", " typed")
    model.script([gate, edit("clean.txt", "one", "1")], edit("typed.txt", "one", "1"))
    chat.prompt()
    await until(lambda: gate.reached)
    await leave(editor)
    gate.set()
    await until(lambda: "typed.txt had unsaved changes" in sandbox.bridge("status"))
    assert [file.read_text() for file in files] == ["1\n\nend\n", "one\n\nend\n"]
    restored = (await start()).open(files[1], "one\n\nend typed\n")
    restored.saved_text = files[1].read_text()
    await until(lambda: len(model.requests) == 3)
    assert restored.text == files[1].read_text() == "1\n\nend typed\n"


async def test_an_edit_that_only_a_buffer_had_is_not_lost(sandbox, start, model):
    editor, file, gate = await start(capabilities=PLAIN), sandbox.write("a.txt", "one\ntwo\n"), Gate()
    buffer, chat = editor.open(file), await editor.open_chat()
    model.script(edit("a.txt", "one", "1"), [gate, edit("a.txt", "two", "2")])
    chat.prompt()
    await until(lambda: gate.reached)
    assert (buffer.text, file.read_text()) == ("1\ntwo\n", "one\ntwo\n")
    await leave(editor)
    gate.set()
    await ended(editor)
    assert file.read_text() == "1\n2\n"


async def test_an_edit_that_the_editor_never_answered_goes_to_the_disk(sandbox, editor, chat, model):
    file, asked = sandbox.write("a.txt", "one\n"), asyncio.Event()
    editor.open(file)
    editor.handlers["workspace/applyEdit"] = lambda _: asked.set() or asyncio.Future()
    model.script(edit("a.txt", "one", "1"))
    chat.prompt()
    await asked.wait()
    await editor.vanish()
    await ended(editor)
    assert file.read_text() == "1\n" and model.said("tool")[0].startswith("Successfully")


@pytest.mark.parametrize("how", ["an hour", "stop"])
async def test_a_run_with_no_editor_is_stopped_and_its_queue_kept(sandbox, start, model, how):
    editor = await start(deadlines={"unattended": 0.2 if how == "an hour" else 3600})
    chat = await editor.open_chat()
    await in_mid_stream(chat, model)
    await chat.prompt("queued")
    if how == "stop":
        await leave(editor)
        assert "Nothing is running" in sandbox.bridge("stop", str(sandbox.home))
        assert "Stopped the runs" in sandbox.bridge("stop", ".") and not sandbox.processes()
    else:
        await editor.vanish()
    await ended(editor)
    (again,) = await (await start()).list_chats()
    assert again.offered["message"] == "queued" and len(model.requests) == 1
    assert ("after an hour" if how == "an hour" else "from outside") in again.notices


async def test_the_setting_ends_a_run_with_its_editor(sandbox, start, model):
    editor = await start(settings={"keepRunning": False})
    chat = await editor.open_chat()
    await in_mid_stream(chat, model)
    assert not chat.state["outlivesEditor"] and "closeWarning" not in chat.state
    await editor.vanish()
    assert sandbox.wait_for_no_process() == []


async def test_of_two_editors_that_race_one_takes_over(sandbox, start, editor, chat, model):
    await in_mid_stream(chat, model)
    await leave(editor)
    both = await asyncio.gather(start(), start())
    counts = {one.process == editor.process: len(await one.list_chats()) for one in both}
    assert counts == {True: 1, False: 0}


@pytest.mark.parametrize(("left", "came"), [("all", "none"), ("none", "all")])
async def test_a_run_that_is_taken_over_has_the_stricter_settings_until_it_ends(start, model, left, came):
    editor = await start(settings={"approval": left, "deny": ["touch"]})
    gate = Gate()
    model.script([gate, bash("touch made")])
    (await editor.open_chat()).prompt()
    await until(lambda: gate.reached)
    await leave(editor)
    later = await start(settings={"approval": came, "deny": []})
    later.notify("workspace/didChangeConfiguration", settings={"approval": came, "deny": [], "spare": False})
    (chat,) = await later.list_chats()
    assert chat.state["approval"] == "all"
    gate.set()
    await until(lambda: chat.state["phase"] == "idle" and chat.state["approval"] == came)
    assert chat.blocks("tool", status="failed") and not (later.sandbox.project / "made").exists()


async def test_a_run_that_was_cut_off_goes_on_at_its_level(start, model):
    editor = await start(settings={"approval": "plan"})
    chat = await editor.open_chat()
    await in_mid_stream(chat, model)
    await chat.request("saveDraft", message="")
    await editor.kill_server()
    (again,) = await (await start(settings={"approval": "none"})).list_chats()
    assert again.state["approval"] == "plan"


async def test_a_prompt_that_is_on_its_way_as_the_editor_leaves_is_not_in_the_next_composer(sandbox, start, model):
    sandbox.extension("""pi.on("input", async () => {
        const { existsSync } = await import("node:fs");
        while (!existsSync("go")) await new Promise((resolve) => setTimeout(resolve, 20));
    });""")
    editor = await start()
    chat = await editor.open_chat()
    await chat.request("saveDraft", message="deploy it\n\ntyped on")
    chat.prompt("deploy it")
    await until(lambda: chat.state["outlivesEditor"])
    await leave(editor)
    (again,) = await (await start()).list_chats()
    sandbox.write("go", "")
    await until(lambda: again.bodies("text") == ["ok"])
    assert (again.saved["message"], again.offered, model.typed()) == ("typed on", None, ["deploy it"])


@pytest.mark.parametrize("step", [edit("a.txt", "one", "1"), bash("sed -i s/one/1/ a.txt")], ids=["edit", "command"])
@pytest.mark.linux
async def test_an_edit_waits_until_the_new_editor_has_opened_the_file(sandbox, start, model, step):
    editor, file, gate = await start(deadlines={"reload": 0.05}), sandbox.write("a.txt", "one\n\nend\n"), Gate()
    editor.open(file).type("end", " typed")
    model.script([gate, step])
    (await editor.open_chat()).prompt()
    await until(lambda: gate.reached)
    await leave(editor)
    gate.set()
    later = await start()
    await until(lambda: "waits until you open a.txt" in str(later.received("window/showMessage")))
    assert file.read_text() == "one\n\nend\n"
    later.open(file)
    await until(lambda: file.read_text() == "1\n\nend\n")


async def test_a_session_with_a_run_elsewhere_is_neither_opened_nor_deleted(sandbox, start, editor, chat, model):
    beside, elsewhere = await start(), await start(rootUri=sandbox.home.as_uri())
    gate = await in_mid_stream(chat, model)
    await chat.request("setApproval", level="all")
    await leave(editor)
    for other, method in ((beside, "pi/openChat"), (elsewhere, "pi/deleteSession")):
        with pytest.raises(JsonRpcException, match=r"(?i)another"):
            await other.request(method, sessionFile=chat.state["sessionFile"])
    gate.set()
    await ended(editor)
    again = await beside.open_chat(sessionFile=chat.state["sessionFile"])
    assert (again.id, again.state["approval"]) == (chat.id, "all")


async def test_another_workspace_other_flags_and_a_stale_socket_get_a_server_of_their_own(
    sandbox, start, editor, chat, model
):
    await in_mid_stream(chat, model)
    await leave(editor)
    others = [await start(rootUri=sandbox.root.as_uri()), await start("--", "--model", "plain")]
    assert editor.process not in [other.process for other in others]
    await others[1].stop()
    editor.process.kill()
    await ended(editor)
    (again,) = await (await start()).list_chats()
    assert not sandbox.unattended and "cut off" in again.notices and again.state["standing"] == "failed"


async def test_a_server_of_another_version_is_left_to_finish(sandbox, start, model):
    old = [sys.executable, "-c", "import bridge; bridge.__version__ = '0.0.9'; from bridge.cli import main; main()"]
    editor = await start(command=old)
    first = await editor.open_chat()
    gate = await in_mid_stream(first, model)
    await leave(editor)
    await until(lambda: any("0.0.9" in file.read_text() for file in sandbox.state.glob("open-chats/*/*/*/chat.json")))
    later = await start()
    assert await later.list_chats() == []
    chat = await later.open_chat()
    told = f"pi-bridge 0.0.9 (protocol {PROTOCOL_VERSION}), another version, is finishing a run"
    await until(lambda: told in chat.notices)
    gate.set()
    await until(lambda: later.received("pi/chatsChanged"))
    assert [one.bodies("text") for one in await later.list_chats() if one.id == first.id] == [["half whole"]]


CONNECT = """
import os, socket, sys
os.chdir(os.path.dirname(sys.argv[1]))
os.setuid(int(sys.argv[2]))
visitor = socket.socket(socket.AF_UNIX)
visitor.connect(os.path.basename(sys.argv[1]))
visitor.sendall(b'{"wish": "status"}\\n')
print(visitor.recv(1000))
"""


@pytest.mark.linux
async def test_neither_another_user_nor_a_command_in_the_sandbox_can_connect(sandbox, editor, chat, model):
    sandbox.write("connect.py", CONNECT)
    model.script(bash(f"{WHEN_TOLD}; python connect.py $(cat go) $(id -u)"), [Gate()])
    chat.prompt()
    await until((sandbox.project / "began").exists)
    await leave(editor)
    (path,) = sandbox.unattended
    os.replace(sandbox.write("name", str(path)), sandbox.project / "go")
    await until(lambda: len(model.requests) == 2)
    assert "No such file or directory" in model.said("tool")[0] and stat.S_IMODE(path.parent.stat().st_mode) == 0o700

    async def heard_by(user):
        command = [sys.executable, "-c", CONNECT, str(path), str(user)]
        child = await asyncio.create_subprocess_exec(
            *command, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.PIPE
        )
        return b"".join(await child.communicate()).decode()

    assert "workspace" in await heard_by(os.getuid()) and "PermissionError" in await heard_by(54321)
    if os.getuid() == 0:  # Only then can this test be another user, for whom the server's own check is left.
        for opened in (path, path.parent):
            opened.chmod(0o777)
        heard = await heard_by(54321)
        assert "workspace" not in heard and "PermissionError" not in heard


async def test_the_program_itself_is_no_descendant_of_its_editor(sandbox, start, model):
    editor = await start(command=[BRIDGE, "--prestart"])
    assert editor.process not in psutil.Process().children(recursive=True)
    await in_mid_stream(await editor.open_chat(), model)
    await leave(editor)
    assert (await start(command=[BRIDGE, "--prestart"])).process == editor.process
