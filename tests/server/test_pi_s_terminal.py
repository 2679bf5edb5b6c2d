"""What pi's terminal has screens for: scoped models, settings, JSONL and branch summaries. And names that clash."""

import contextlib
import json

import pytest
from pygls.exceptions import JsonRpcException

from tests.harness.editor import until
from tests.harness.model import Gate


def saved(sandbox):
    return json.loads((sandbox.agent / "settings.json").read_text())


async def labels(chat, topic):
    return [choice["label"] for choice in (await chat.request("getChoices", topic=topic))["choices"]]


async def error_of(chat, message):
    """A command is refused if it fails at once, and otherwise fails after it was accepted."""
    try:
        return (await chat.prompt(message))["error"]
    except JsonRpcException as refusal:
        return refusal.message


async def test_model_goes_by_the_scoped_models_and_those_can_be_changed(sandbox, editor, model):
    providers = json.loads((sandbox.agent / "models.json").read_text())["providers"]
    sandbox.write(sandbox.agent / "models.json", json.dumps({"providers": providers | {"other": providers["test"]}}))
    sandbox.configure_pi(enabledModels=["test/*:low", "not-logged-in/*"])
    chat = await editor.open_chat()
    assert await labels(chat, "model") == ["test/scripted", "test/plain", "All models…"]
    await chat.prompt("/model plain")
    assert (chat.state["model"]["provider"], chat.state["model"]["id"]) == ("test", "plain")
    picking = chat.prompt("/model")
    await chat.answer("All models…")
    await chat.answer("other/plain")
    await picking
    assert chat.state["model"]["provider"] == "other"

    await chat.prompt("/scoped-models other/plain")
    assert saved(sandbox)["enabledModels"] == ["test/*:low", "not-logged-in/*", "other/plain"]
    await chat.prompt("/scoped-models test/plain")
    assert saved(sandbox)["enabledModels"] == ["test/scripted:low", "not-logged-in/*", "other/plain"]
    assert await labels(chat, "model") == ["test/scripted", "other/plain", "All models…"]
    await chat.prompt("/scoped-models clear")
    assert "enabledModels" not in saved(sandbox) and len(await labels(chat, "model")) == 4


async def test_every_setting_is_saved_where_pi_reads_it(sandbox, chat):
    before = saved(sandbox)
    changes = {
        "defaultThinkingLevel": "high",
        "compaction.enabled": "false",
        "retry.enabled": "false",
        "steeringMode": "all",
        "followUpMode": "all",
        "images.autoResize": "false",
        "images.blockImages": "true",
        "cacheWarming": "off",
        "transport": "sse",
    }
    for name, value in changes.items():
        await chat.prompt(f"/settings {name} {value}")
    asking = chat.prompt("/settings defaultModel")
    await chat.answer("test/plain")
    await asking
    assert saved(sandbox) == before | {name: value for name, value in changes.items() if "." not in name} | {
        "defaultModel": "plain",
        "compaction": before["compaction"] | {"enabled": False},
        "retry": before["retry"] | {"enabled": False},
        "images": {"autoResize": False, "blockImages": True},
    }
    assert await labels(chat, "settings") == ["defaultModel: test/plain", *map(": ".join, changes.items())]
    assert (await chat.request("getState"))["steeringMode"] == "all"


async def test_a_setting_that_is_wrong_or_cannot_be_saved_says_so(sandbox, chat):
    assert "is not one of" in await error_of(chat, "/settings steeringMode sometimes")
    assert "has no theme" in await error_of(chat, "/settings theme dark")
    broken = sandbox.write(sandbox.agent / "settings.json", "{ half")
    assert "could not save" in await error_of(chat, "/settings steeringMode all")
    assert broken.read_text() == "{ half"


async def test_a_session_is_exported_as_jsonl_and_imported_as_a_copy(sandbox, chat, model):
    await chat.prompt("first")
    await chat.prompt("/export out/x.jsonl")
    exported = sandbox.project / "out" / "x.jsonl"
    header, *entries = map(json.loads, exported.read_text().splitlines())
    assert header["type"] == "session" and entries[-1]["message"]["role"] == "assistant"
    # As from a colleague's machine.
    data = "".join(json.dumps(line) + "\n" for line in [header | {"cwd": "/nonesuch"}, *entries]).encode()
    exported.write_bytes(data)
    await chat.prompt("not exported")
    await chat.prompt("/import out/x.jsonl")
    await chat.prompt("second")
    assert model.said("user") == ["first", "second"] and exported.read_bytes() == data
    assert chat.state["sessionFile"].startswith(str(sandbox.agent)) and header["id"] not in chat.state["sessionFile"]
    sandbox.write("notes.jsonl", '{"type": "note"}\n')
    assert "notes.jsonl" in await error_of(chat, "/import notes.jsonl")


async def first_answer(chat):
    await chat.prompt("one")
    await chat.prompt("a dead end")
    return (await chat.request("getChoices", topic="tree"))["choices"][1]["message"]


async def test_the_branch_that_is_left_can_be_summarised_and_the_summary_is_stored(chat, model):
    move = await first_answer(chat)
    model.script("That way failed.")
    moving = chat.prompt(move)
    await chat.answer("Summarise, with instructions")
    await chat.answer("Name the cause")
    await moving
    assert "a dead end" in model.said("user")[-1] and "Name the cause" in model.said("user")[-1]
    await chat.prompt("/restart")
    await chat.prompt("anew")
    assert ["That way failed." in text for text in model.said("user")] == [False, True, False]
    await until(lambda: "That way failed." in "".join(chat.bodies("summary")))


@pytest.mark.parametrize("how", ["dismissed", "stopped"])
async def test_a_move_that_is_given_up_leaves_the_chat_where_it_was(chat, model, how):
    move, gate = await first_answer(chat), Gate()
    moving = chat.prompt(move)
    if how == "stopped":
        model.script(["half", gate])
        await chat.answer("Summarise")
        await until(lambda: gate.reached)
        await chat.request("abort")
    else:
        await chat.answer(None)
    with contextlib.suppress(JsonRpcException):  # It is refused if the stop comes before it was accepted.
        await moving
    await chat.prompt("on")
    assert model.said("user") == ["one", "a dead end", "on"] and not chat.blocks("notice")


async def test_pi_s_setting_turns_the_question_about_a_summary_off(sandbox, chat, model):
    sandbox.configure_pi(branchSummary={"skipPrompt": True})
    await chat.prompt(await first_answer(chat))
    await chat.prompt("anew")
    assert model.said("user") == ["one", "anew"]


async def test_an_extension_s_undo_and_a_template_s_plan_can_be_reached_beside_ours(sandbox, editor, model):
    sandbox.extension(
        'pi.registerCommand("undo", { handler: (text, ctx) => ctx.ui.setStatus("undo", `theirs ${text}`) })'
    )
    sandbox.write(sandbox.agent / "prompts" / "plan.md", "Make a plan for $1")
    chat = await (await editor.open_chat()).ready()
    assert {"/undo", "/pi:undo"} <= {item["text"] for item in (await chat.request("complete", text="/undo"))["items"]}
    await editor.command("pi.send", chat=chat.id, message="/undo")
    await until(lambda: "Type /pi:undo" in chat.notices)
    assert chat.state["statuses"] == []
    await chat.prompt("/pi:undo now")
    await until(lambda: chat.state["statuses"] == ["theirs now"])
    await chat.prompt("/pi:plan lunch")
    assert model.typed() == ["Make a plan for lunch"] and chat.state["approval"] != "plan"
