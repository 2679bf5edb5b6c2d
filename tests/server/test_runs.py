"""Queues, stopping, several chats, and a pi that dies."""

import asyncio

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.harness.editor import until
from tests.harness.model import Gate, bash


async def streaming(chat, model, gate=None):
    gate = gate or Gate()
    model.script(["working", gate])
    result = chat.prompt("first")
    await until(lambda: gate.reached and "working" in chat.bodies("text"))
    return result


async def test_steering_goes_before_a_follow_up(chat, model):
    gate = Gate()
    result = await streaming(chat, model, gate)
    assert await chat.prompt("later") == {"outcome": "queued"}
    assert await chat.prompt("now", streamingBehavior="steer") == {"outcome": "queued"}
    assert chat.state["queue"] == [{"text": "now", "delivery": "steer"}, {"text": "later", "delivery": "followUp"}]
    gate.set()
    await result
    assert chat.bodies("user") == ["first", "now", "later"]
    assert chat.state["queue"] == []


async def test_stop_returns_the_queue_and_nothing_runs(sandbox, chat, model):
    context = [{"uri": sandbox.write("a.txt", "text").as_uri()}]
    result = await streaming(chat, model)
    await chat.prompt("one", streamingBehavior="steer", context=context)
    await chat.prompt("two")
    assert await chat.request("abort") == {"restored": ["one", "two"]}
    assert (await result)["outcome"] == "aborted"
    assert chat.offered["context"] == context
    await chat.prompt("next")
    assert model.said("user") == ["first", "next"]


async def compacting(chat, model):
    await chat.prompt("first")
    await chat.prompt("second")
    gate = Gate()
    model.fallback = lambda _: [gate, "the summary"]
    result = chat.prompt("/compact")
    await until(lambda: gate.reached and chat.state["activity"] == "Compacting")
    await until(lambda: len(chat.editor.received("pi/promptAccepted")) == 3)
    assert [await chat.prompt(text) for text in ("one", "two")] == [{"outcome": "queued"}] * 2
    return gate, result


async def test_stop_during_compaction_returns_the_queue_and_nothing_runs(chat, model):
    _, result = await compacting(chat, model)
    assert await chat.request("abort") == {"restored": ["one", "two"]}
    assert await result == {"outcome": "aborted"}
    assert (await chat.request("getState"))["isStreaming"] is False
    assert chat.bodies("user") == ["first", "second"]
    assert chat.blocks("summary", status="cancelled")


async def test_prompts_during_compaction_run_after_it(chat, model):
    gate, result = await compacting(chat, model)
    gate.set()
    await result
    await until(lambda: chat.bodies("user") == ["first", "second", "one", "two"])
    assert "the summary" in chat.bodies("summary")[0]


async def test_compacting_does_not_abort_a_run(chat, model):
    await streaming(chat, model)
    with pytest.raises(JsonRpcException, match="while pi is working"):
        await chat.request("compact")
    assert chat.state["phase"] == "running"


async def test_an_abort_right_behind_the_prompt_is_not_lost(chat, model):
    model.fallback = lambda _: Gate()
    for _ in range(5):
        result, _ = await asyncio.gather(chat.prompt(), chat.request("abort"), return_exceptions=True)
        assert "Stopped before" in str(result) or result == {"outcome": "aborted"}
        assert (await chat.request("getState"))["isStreaming"] is False


async def test_a_prompt_right_behind_a_new_session_does_not_vanish(chat):
    await chat.prompt("old")
    _, result = await asyncio.gather(chat.request("newSession"), chat.prompt("new"))
    assert result["outcome"] == "completed"
    await until(lambda: chat.bodies("user") == ["new"])


async def test_a_new_session_during_a_run_gives_the_queue_back(chat, model):
    result = await streaming(chat, model)
    await chat.prompt("queued")
    leaving = chat.prompt("/new")
    await chat.answer("Stop it")
    await leaving
    assert (await result)["outcome"] == "aborted"
    assert chat.offered["message"] == "queued"


async def test_the_queue_can_be_taken_back(chat, model):
    await streaming(chat, model)
    await chat.prompt("queued")
    await chat.prompt("/dequeue")
    assert (chat.offered["message"], chat.state["queue"], chat.state["phase"]) == ("queued", [], "running")


async def test_a_second_chat_while_the_first_streams(start, model):
    editor = await start(settings={"approval": "commands"})
    chat = await editor.open_chat()
    gate = Gate()
    model.script(["a", gate, bash("echo A")], "A done", when="chat A")
    model.script(bash("echo B"), "B done", when="chat B")
    first = chat.prompt("chat A")
    await until(lambda: gate.reached)
    other = await editor.open_chat()
    second = other.prompt("chat B")
    await other.question()
    gate.set()
    assert (await chat.answer("Allow"))["body"] == "echo A"
    assert (await first)["text"] == "A done"
    assert (await other.answer("Allow"))["body"] == "echo B"
    assert (await second)["text"] == "B done"


async def test_a_run_that_nobody_asked_for_is_followed(sandbox, editor, model):
    sandbox.extension(
        'pi.registerCommand("go", { handler: async () => { pi.sendUserMessage("from an extension"); } });'
    )
    chat = await editor.open_chat()
    model.script(["unasked", Gate()])
    assert await chat.prompt("/go") == {"outcome": "handled"}
    await until(lambda: chat.bodies("text") == ["unasked"] and chat.state["phase"] == "running")
    await chat.request("abort")
    assert chat.state["phase"] == "idle"


async def test_pi_killed_while_idle(editor, chat, model):
    await chat.prompt("before")
    editor.pis()[0].kill()
    await until(lambda: "exit code -9" in chat.notices)
    assert (await chat.prompt("after"))["outcome"] == "completed"
    assert model.said("user") == chat.bodies("user") == ["before", "after"]
    assert "exit code -9" in chat.notices


async def test_pi_killed_mid_run(sandbox, editor, model):
    sandbox.extension('pi.on("agent_start", () => console.error("last words"));')
    chat = await editor.open_chat()
    result = await streaming(chat, model)
    await chat.prompt("queued")
    editor.pis()[0].kill()
    failure = await result
    assert failure["outcome"] == "failed" and "exit code -9" in failure["error"] and "last words" in failure["error"]
    assert not chat.blocks(status="running") and "activity" not in chat.state
    assert chat.offered["message"] == "queued"
    await chat.prompt("after")
    assert model.said("user") == ["first", "after"]


async def long_command(sandbox, chat, model):
    model.script(bash("sleep 987; true"))
    result = chat.prompt()
    await until(lambda: [process for process in sandbox.processes() if process.info["cmdline"] == ["sleep", "987"]])
    return result


async def test_killing_pi_ends_its_command(sandbox, editor, trusting, model):
    result = await long_command(sandbox, trusting, model)
    editor.pis()[0].kill()
    await result
    await until(lambda: not sandbox.running("sleep 987"))


@pytest.mark.parametrize("how", ["server killed", "server terminated", "editor gone"])
async def test_no_process_is_left_after_a_kill_during_a_command(sandbox, editor, trusting, model, how):
    result = await long_command(sandbox, trusting, model)
    ways = {"server killed": editor.process.kill, "server terminated": editor.process.terminate}
    editor.notify("workspace/didChangeConfiguration", settings={"keepRunning": how != "editor gone"})
    await editor.request("pi/listChats")
    ways.get(how, editor.client._server.stdin.close)()
    await asyncio.gather(result, editor.client._server.wait(), return_exceptions=True)
    await until(lambda: not sandbox.processes())


async def test_a_pi_that_hangs_is_ended_by_stop(start, model):
    editor = await start(deadlines={"stop": 0.2})
    chat = await editor.open_chat()
    result = await streaming(chat, model)
    await chat.prompt("queued")
    editor.pis()[0].suspend()
    assert await chat.request("abort") == {"restored": ["queued"]}
    assert (await result)["outcome"] == "aborted"
    assert "did not stop" in chat.notices
    assert (await chat.prompt("again"))["outcome"] == "completed"


async def test_closing_a_chat_ends_its_run_and_its_pi(editor, chat, model):
    result = await streaming(chat, model)
    await chat.request("closeChat")
    assert (await result)["outcome"] == "aborted"
    await until(lambda: not editor.pis())
    with pytest.raises(JsonRpcException, match="no open chat"):
        await chat.prompt()


def cancellable(editor, chat, message):
    result = editor.protocol.send_request_async("pi/prompt", {"chat": chat.id, "message": message}, "mine")
    return result, lambda: editor.protocol.notify("$/cancelRequest", types.CancelParams("mine"))


async def test_cancelling_the_user_s_command_ends_it(sandbox, editor, chat):
    result, cancel = cancellable(editor, chat, "!echo began; sleep 987; true")
    await until(lambda: chat.bodies("shell") == ["began"])
    cancel()
    await result
    await until(lambda: not sandbox.running("sleep 987"))


async def test_cancelling_while_a_hook_holds_the_prompt_is_not_lost(sandbox, editor, model):
    sandbox.extension("""pi.on("input", async () => {
        const { existsSync } = await import("node:fs");
        while (!existsSync("accept")) await new Promise((done) => setTimeout(done, 10));
    });""")
    model.script(Gate())
    chat = await editor.open_chat()
    result, cancel = cancellable(editor, chat, "go")
    await until(lambda: chat.state.get("activity") == "Sending")
    cancel()
    await until(lambda: chat.state["phase"] == "stopping")
    sandbox.write("accept", "")
    assert (await result)["outcome"] == "aborted"
    assert (await chat.request("getState"))["isStreaming"] is False


async def test_what_is_sent_keeps_its_order(sandbox, editor, model):
    sandbox.write("a.txt", "")
    chat = await editor.open_chat()
    await asyncio.gather(*map(chat.prompt, ["/model plain", "one @a.txt", "two"]))
    await until(lambda: chat.bodies("user") == ["one @a.txt", "two"])
    assert model.requests[0]["model"] == "plain"


async def test_a_prompt_that_waits_for_a_compaction_keeps_its_selection(sandbox, editor, chat, model):
    buffer = editor.open(sandbox.write("a.txt", "above\npicked\n"))
    gate, _ = await compacting(chat, model)
    await chat.prompt("three", context=[{"uri": buffer.uri, "range": buffer.range_of("picked")}])
    buffer.type("above", "\nnew")
    gate.set()
    await until(lambda: "three" in model.said("user")[-1])
    assert "```\npicked\n```" in model.said("user")[-1]


async def test_a_queued_template_stays_with_its_context(sandbox, editor, model):
    sandbox.write(sandbox.agent / "prompts/greet.md", "Greet")
    chat, gate = await editor.open_chat(), Gate()
    await streaming(chat, model, gate)
    await chat.prompt("/greet", context=[{"uri": sandbox.write("a.txt", "the text").as_uri()}])
    gate.set()
    await until(lambda: len(model.requests) == 2)
    assert "the text" in model.said("user")[1] and model.said("user")[2] == "Greet"


async def test_closing_a_chat_during_a_command_ends_its_progress(editor, chat):
    result = chat.prompt("!echo began; sleep 987")
    await until(lambda: chat.bodies("shell") == ["began"])
    await asyncio.gather(chat.request("closeChat"), result)
    await until(lambda: editor.received("$/progress")[-1]["value"]["kind"] == "end")
