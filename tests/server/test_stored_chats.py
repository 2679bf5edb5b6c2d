"""After any exit, the next editor has each chat, with all that was typed."""

import json
import shutil

import pytest
from pygls.exceptions import JsonRpcException

from tests.harness.editor import PLAIN, span, until
from tests.harness.model import Failure, Gate, bash, call, edit

IMAGE = {"mimeType": "image/png", "data": "A" * 4_000_000}


def stored(sandbox, name="chat.json"):
    return list(sandbox.state.glob(f"open-chats/v1/*/*/{name}"))


@pytest.mark.parametrize("how", ["kill_server", "stop"])
async def test_level_grants_queue_draft_and_a_typed_answer_come_back(sandbox, start, model, how):
    editor = await start(settings={"keepRunning": False})
    chat, item = await editor.open_chat(), {"uri": sandbox.write("a.txt", "a\nb\n").as_uri(), "range": span(1, 0, 2, 0)}
    await chat.prompt("/approval commands")
    await chat.asked_for(bash("git init -q"), answer="Allow in this chat")
    model.script(bash("touch asked"))
    chat.prompt("running")
    await chat.request("saveAnswer", question=(await chat.question())["id"], text="my reason")
    await chat.prompt("queued", context=[item])
    await chat.request("saveDraft", message="my draft", context=[item], images=[IMAGE])
    requests = len(model.requests)
    await getattr(editor, how)()
    later = await start()
    (again,) = await later.list_chats()
    assert again.id == chat.id and again.saved == {"message": "my draft", "context": [item], "images": [IMAGE]}
    assert sorted(again.offered["message"].split("\n\n")) == ["my reason", "queued"] and again.offered["context"] == [
        item
    ]
    assert (again.state["approval"], again.state["model"]["name"]) == ("commands", "Scripted") and not later.pis()
    assert len(model.requests) == requests and again.bodies("user") == ["go", "running"]
    await again.output_of("git init -q")
    assert model.said("user") == ["go", "running", "go"] and not again.blocks("question")


async def test_what_came_back_comes_back_once_and_what_was_sent_not_at_all(sandbox, start, editor, chat, model):
    model.script([Gate()])
    await chat.request("saveDraft", message="sent, and typed on")
    chat.prompt("sent,")
    await until(lambda: model.requests)
    await chat.prompt("queued")
    await editor.kill_server()
    second = await start()
    (again,) = await second.list_chats()
    assert (again.saved["message"], again.offered["message"]) == (" and typed on", "queued")
    await again.request("saveDraft", message="merged", serial=again.state["composer"]["serial"])
    await second.kill_server()
    (last,) = await (await start()).list_chats()
    assert (last.saved["message"], last.offered) == ("merged", None)


async def test_saving_a_draft_does_not_write_its_image_again(sandbox, chat):
    await chat.request("saveDraft", message="a", images=[IMAGE])
    (image,) = stored(sandbox, "*.base64")
    before = image.stat()
    await chat.request("saveDraft", message="ab")
    assert image.stat() == before and stored(sandbox)[0].stat().st_size < 2000
    await chat.request("saveDraft", message="ab", images=[])
    assert not stored(sandbox, "*.base64")
    await chat.request("closeChat")
    assert not stored(sandbox)


async def test_a_name_and_a_model_from_before_the_first_prompt_hold(start, editor, chat, model):
    await chat.prompt("/model plain")
    await chat.prompt("/name Mine")
    await editor.kill_server()
    (again,) = await (await start()).list_chats()
    assert again.state["title"] == "Mine"
    await again.prompt()
    assert model.requests[0]["model"] == "plain" and (await again.request("getState"))["sessionName"] == "Mine"


async def test_a_draft_that_was_typed_with_no_pi_is_kept(sandbox, start):
    editor = await start("--pi", str(sandbox.home / "missing"))
    chat = await editor.open_chat(needsPi=False)
    assert "missing" in json.dumps(chat.state["problem"])
    await chat.request("saveDraft", message="typed")
    await editor.stop()
    assert [one.saved["message"] for one in await (await start()).list_chats()] == ["typed"]


async def test_two_editors_at_once_have_their_own_chats(start, chat):
    await chat.request("saveDraft", message="mine")
    assert await (await start()).list_chats() == []


async def test_a_command_starts_a_new_chat_unless_the_last_has_news_and_one_continues_it(
    sandbox, start, editor, chat, model
):
    await chat.prompt("yesterday")
    await editor.stop()
    later = await start()
    assert "current" not in await later.request("pi/listChats") and not stored(sandbox, "pending")
    await later.command("pi.continue")
    assert (await until(lambda: later.received("pi/showChat")))[0]["chat"] == chat.id


async def test_an_editor_with_no_plugin_gets_its_hunks_and_its_draft_back(sandbox, start, model):
    editor, file = await start(capabilities=PLAIN), sandbox.write("a.txt", "one\n")
    model.script(edit("a.txt", "one", "two"), "Done.")
    await editor.command("pi.ask", "change it")
    buffer = await until(lambda: next((one for one in editor.buffers.values() if "Done." in one.text), None))
    buffer.change([(len(buffer.text) - 1, len(buffer.text) - 1, "my draft")])
    await until(lambda: any("my draft" in one.read_text() for one in stored(sandbox)))
    await editor.kill_server()
    later = await start(capabilities=PLAIN)
    (hints,) = await until(lambda: later.received("textDocument/publishDiagnostics"))
    assert hints["uri"] == file.as_uri() and "was: one" in hints["diagnostics"][0]["message"] and not later.pis()
    await later.command("pi.open")
    await until(lambda: [one.text.count("my draft") for one in later.buffers.values()] == [1])


async def test_only_the_latest_chats_at_rest_come_back_and_each_draft_does(sandbox, start, editor):
    for number in range(11):
        chat = await editor.open_chat(sessionFile=str(sandbox.session(2, name=f"{number}")))
        await chat.request("saveDraft", message="" if number else "kept")
        await chat.prompt("/stop")
    await editor.stop()
    later = await (await start()).list_chats()
    await until(lambda: [one.state["title"] for one in later] == ["0", *map(str, range(3, 11))])


async def test_a_damaged_record_is_left_as_it_is(sandbox, start, editor, chat):
    await chat.request("saveDraft", message="typed")
    await editor.stop()
    stored(sandbox)[0].write_text('{"draft": 1}')
    assert await (await start()).list_chats() == [] and stored(sandbox)[0].read_text() == '{"draft": 1}'


async def test_closing_or_leaving_a_running_chat_asks(editor, chat, model):
    model.script([Gate()])
    result = chat.prompt("first")
    await until(lambda: model.requests)
    await chat.request("saveDraft", message="typed")
    await until(lambda: chat.state["closeWarning"] == "Its run will be stopped. Its draft will be lost.")
    await editor.command("pi.close")
    await chat.answer("Cancel")
    forking = chat.prompt(f"/fork {chat.blocks('user')[0]['id']}")
    await chat.answer("Cancel")
    await forking
    assert not result.done()
    await editor.command("pi.close")
    await chat.answer("Close")
    await until(lambda: editor.received("pi/chatsChanged"))
    assert (await result)["outcome"] == "aborted"


@pytest.mark.linux
async def test_the_user_is_told_of_what_happens_out_of_sight(sandbox, start, model):
    editor = await start(settings={"sound": True})
    chat = await editor.open_chat()
    await chat.prompt("seen")
    await editor.request("pi/setVisibleChats", chats=[])
    await chat.asked_for(bash("git init"))
    assert chat.state["standing"] == "unread"
    await editor.request("pi/setVisibleChats", chats=[chat.id])
    await until(lambda: chat.state["standing"] == "idle")
    await editor.request("pi/setVisibleChats", chats=[])
    model.script(Failure(401, "No"))
    await chat.prompt()
    assert chat.state["standing"] == "failed"
    told = [(one["message"], one["level"], one["sound"]) for one in editor.received("pi/chatNews")]
    assert told == [
        ("“seen” needs an answer", "warning", True),
        ("“seen” has finished", "info", True),
        ("“seen” has failed", "error", True),
    ]


async def test_a_project_that_was_renamed_during_a_chat_is_not_made_again(sandbox, chat, model):
    gate = Gate()
    model.script([gate, call("write", path="src/a.txt", content="a")])
    result = chat.prompt()
    await until(lambda: gate.reached)
    shutil.move(sandbox.project, sandbox.root / "renamed")
    gate.set()
    await result
    with pytest.raises(JsonRpcException, match="was moved or deleted"):
        await chat.prompt()
    assert "was moved or deleted" in model.said("tool")[0] and not sandbox.project.exists()


async def test_a_chat_with_hunks_comes_back_however_old_it_is(sandbox, start, editor, chat):
    await chat.asked_for(call("write", path="a.txt", content="x"))
    for _ in range(9):
        await editor.open_chat(sessionFile=str(sandbox.session(2)))
    await editor.stop()
    assert [list(one.changes) for one in await (await start()).list_chats()] == [["a.txt"], *[[]] * 8]
