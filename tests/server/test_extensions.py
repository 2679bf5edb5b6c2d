"""Extensions' dialogs, notices and commands."""

import json

import pytest
from pygls.exceptions import JsonRpcException

from tests.harness.editor import PLAIN, until
from tests.harness.model import call


def command(sandbox, body):
    """/try runs the body, and notifies what it returns."""
    sandbox.extension(f"""pi.registerCommand("try", {{ description: "Tries", handler: async (text, ctx) => {{
        ctx.ui.notify(JSON.stringify(await (async (ui) => {{ {body} }})(ctx.ui) ?? null));
    }} }});""")


def returned(editor):
    return json.loads(editor.received("window/showMessage")[-1]["message"])


async def test_a_command_that_only_notifies_and_then_a_prompt(sandbox, editor):
    command(sandbox, 'ui.notify("\\x1b[1mcareful\\x1b[0m", "warning"); return text;')
    chat = await editor.open_chat()
    assert await chat.prompt("/try\nwith text") == {"outcome": "handled"}
    assert editor.received("window/showMessage") == [
        {"type": 2, "message": "careful"},
        {"type": 3, "message": '"with text"'},
    ]
    assert (await chat.prompt())["outcome"] == "completed"


async def test_a_command_that_throws_is_shown(sandbox, editor):
    command(sandbox, 'throw new Error("it broke");')
    chat = await editor.open_chat()
    await chat.prompt("/try")
    assert "/try" in chat.notices and "it broke" in chat.notices


async def test_all_four_dialogs_two_at_once_and_one_timing_out(sandbox, editor):
    command(
        sandbox,
        """const both = await Promise.all([ui.select("Pick", ["a", "\\x1b[1mb"]), ui.confirm("Sure?", "Really")]);
        const late = await ui.confirm("Late", "", { timeout: 50 });
        return [...both, late, await ui.input("Name", "hint"), await ui.editor("Text", "one\\ntwo")];""",
    )
    chat = await editor.open_chat()
    result = chat.prompt("/try")
    await until(lambda: len(editor.dialogs) >= 2)
    (select, chosen), (confirm, confirmed) = editor.dialogs[:2]
    assert select["pi"] == {"chat": chat.id, "question": chat.blocks("question")[0]["id"]}
    assert (confirm["message"], confirm["actions"]) == ("Sure?\nReally", [{"title": "Yes"}, {"title": "No"}])
    confirmed.set_result({"title": "Yes"})
    await editor.command("pi.answer", **select["pi"], answer="b")
    await until(chosen.cancelled)
    with pytest.raises(JsonRpcException, match="no longer open"):
        await editor.command("pi.answer", **select["pi"], answer="a")
    for title, fields, answer in (("Name", {"placeholder": "hint"}, "Ada"), ("Text", {"prefill": "one\ntwo"}, "x\ny")):
        asked, reply = await until(
            lambda title=title: editor.dialogs[-1][0].get("title") == title and editor.dialogs[-1]
        )
        assert fields.items() <= asked.items() and asked["multiline"] == (title == "Text")
        reply.set_result(answer)
    await result
    assert returned(editor) == ["\x1b[1mb", True, False, "Ada", "x\ny"]
    await until(
        lambda: [block.get("answer") for block in chat.blocks("question")] == ["b", "Yes", "Timed out", "Ada", "x\ny"]
    )
    assert all(reply.done() for _, reply in editor.dialogs)


async def test_dismissal_is_never_yes(sandbox, editor):
    command(sandbox, 'return ui.confirm("Sure?", "");')
    editor.handlers["window/showMessageRequest"] = lambda _: None
    await (await editor.open_chat()).prompt("/try")
    assert returned(editor) is False


async def test_text_is_asked_in_the_transcript_of_a_client_without_input(sandbox, start):
    command(sandbox, 'return ui.input("Name");')
    editor = await start(capabilities=PLAIN | {"experimental": {"pi": {"transcript": True}}})
    chat = await editor.open_chat()
    result = chat.prompt("/try")
    await chat.answer("Ada")
    await result
    assert (returned(editor), editor.dialogs) == ("Ada", [])


async def test_an_answer_that_is_no_option_is_refused(sandbox, editor):
    command(sandbox, 'return ui.confirm("Sure?", "");')
    chat = await editor.open_chat()
    result = chat.prompt("/try")
    with pytest.raises(JsonRpcException, match="one of: Yes, No"):
        await chat.answer("Maybe")
    await chat.request("abort")
    await result
    assert returned(editor) is False


async def test_stop_gets_past_a_dialog_that_blocks_a_tool(sandbox, editor, model):
    sandbox.extension(
        'pi.on("tool_call", async (_, ctx) => { await ctx.ui.confirm("A", ""); await ctx.ui.confirm("B", ""); });'
    )
    chat = await editor.open_chat()
    model.script(call("read", path="x"))
    result = chat.prompt()
    await chat.question()
    await chat.request("abort")
    assert (await result)["outcome"] == "aborted"
    assert chat.state["questions"] == 0 and "did not stop" not in chat.notices


async def test_a_question_is_withdrawn_when_pi_exits(sandbox, editor):
    command(sandbox, 'return ui.confirm("Sure?", "");')
    chat = await editor.open_chat()
    result = chat.prompt("/try")
    await until(lambda: editor.dialogs)
    editor.pis()[0].kill()
    assert "killed" in (await result)["error"]
    await until(lambda: chat.blocks("question", status="cancelled") and editor.dialogs[0][1].cancelled())


async def test_status_widgets_title_and_composer_text_are_state(sandbox, editor):
    command(
        sandbox,
        """const on = text !== "off";
        ui.setStatus("s", on ? "\\x1b[32mgreen" : undefined);
        ui.setWidget("w", on ? ["a", "b"] : undefined, { placement: "belowEditor" });
        ui.setTitle("Titled");
        if (on) ui.setEditorText("a draft");""",
    )
    chat = await editor.open_chat()
    await chat.prompt("/try")
    assert chat.state["statuses"] == ["green"]
    assert chat.state["widgets"] == [{"key": "w", "lines": ["a", "b"], "placement": "belowEditor"}]
    assert (chat.state["title"], chat.offered["message"]) == ("Titled", "a draft")
    await chat.prompt("/try off")
    assert chat.state["statuses"] == chat.state["widgets"] == []


async def test_a_session_or_model_that_an_extension_changes_is_noticed(sandbox, editor):
    sandbox.extension("""
        pi.registerCommand("fresh", { handler: (_, ctx) => ctx.newSession() });
        pi.registerCommand("other", { handler: (_, ctx) => pi.setModel(ctx.modelRegistry.find("test", "plain")) });""")
    chat = await editor.open_chat()
    await chat.prompt("old")
    old = chat.state["sessionFile"]
    await chat.prompt("/fresh")
    await until(lambda: chat.blocks() == [] and chat.state["sessionFile"] != old)
    await chat.prompt("/other")
    await until(lambda: chat.state["model"]["id"] == "plain")


async def test_an_extension_that_sleeps_in_session_start(sandbox, start, model):
    editor = await start(deadlines={"slow_start": 0.2})
    sandbox.extension('pi.on("session_start", () => new Promise((done) => setTimeout(done, 30000)));')
    chat = await editor.open_chat()
    result = chat.prompt("my draft")
    (notice,) = await until(lambda: chat.blocks("notice", status="waiting"))
    assert "session_start" in notice["body"] and chat.state["activity"] == "Starting pi"
    await editor.run(notice["actions"][0])
    with pytest.raises(JsonRpcException, match="Nothing was sent"):
        await result
    assert editor.received("pi/promptAccepted") == [] and model.requests == []
    await until(lambda: not editor.pis() and "activity" not in chat.state)


@pytest.mark.parametrize("keep_alive", ["", "setInterval(() => {}, 1000);"], ids=["pi exits", "pi hangs"])
async def test_an_extension_that_awaits_a_confirm_in_session_start(sandbox, editor, keep_alive):
    sandbox.extension(
        f'pi.on("session_start", async (_, ctx) => {{ {keep_alive} await ctx.ui.confirm("Ready?", ""); }});'
    )
    chat = await editor.open_chat()
    result = chat.prompt("my draft")
    await until(lambda: '"Ready?" in session_start' in chat.notices)
    await editor.run(chat.blocks("notice")[-1]["actions"][-1])
    with pytest.raises(JsonRpcException):
        await result
    assert editor.received("pi/promptAccepted") == []
    assert (await (await chat.ready()).prompt("my draft"))["outcome"] == "completed"


async def test_a_blocked_pi_does_not_outlive_a_killed_server(sandbox, editor):
    sandbox.extension(
        'pi.on("session_start", (_, ctx) => { setInterval(() => {}, 1000); return ctx.ui.confirm("?", ""); });'
    )
    editor.handlers["window/showMessageRequest"] = lambda _: None
    await editor.open_chat()
    await until(lambda: editor.received("window/showMessageRequest"))
    await editor.request("pi/listChats")
    editor.process.kill()
    await editor.client._server.wait()
    await until(lambda: not sandbox.processes())


async def test_a_dialog_of_an_unknown_shape_is_cancelled(sandbox, editor):
    command(sandbox, 'return ui.select("Pick", [1, 2]);')
    await (await editor.open_chat()).prompt("/try")
    assert returned(editor) is None
    await until(lambda: "extension_ui_request" in editor.log)
