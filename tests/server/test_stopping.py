"""Stopping and closing at awkward moments: nothing hangs, nothing is lost, and a stop is no failure."""

import asyncio

import pytest
from lsprotocol import types

from tests.harness.editor import until
from tests.harness.model import Gate, edit


@pytest.mark.parametrize("how", ["abort", "closeChat"])
async def test_a_question_is_withdrawn_while_there_is_no_pi(editor, chat, how):
    editor.pis()[0].kill()
    await until(lambda: chat.state["phase"] == "exited")
    result = chat.prompt("/approval")
    await chat.question()
    await chat.request(how)
    await until(result.done)
    assert "activity" not in chat.state


async def test_stopping_a_slow_restart_is_no_failure(sandbox, chat):
    sandbox.extension('pi.on("session_start", () => new Promise((done) => setTimeout(done, 30000)));')
    result = chat.prompt("/restart")
    await until(lambda: chat.editor.received("pi/promptAccepted"))
    await chat.request("abort")
    assert (await result, chat.notices) == ({"outcome": "aborted"}, "")


async def test_attachments_come_back_from_a_cancelled_command(sandbox, editor, chat):
    context = [{"uri": sandbox.write("a.txt", "text").as_uri()}]
    params = {"chat": chat.id, "message": "!echo began; sleep 987; true", "context": context}
    result = editor.protocol.send_request_async("pi/prompt", params, "mine")
    await until(lambda: chat.bodies("shell") == ["began"])
    editor.protocol.notify("$/cancelRequest", types.CancelParams("mine"))
    await result
    await until(lambda: chat.offered)


async def test_stop_does_not_kill_a_healthy_pi_for_a_slow_editor(sandbox, editor, chat, model):
    editor.open(sandbox.write("a.txt", "old\n"))
    gate = Gate()
    model.script(edit("a.txt", "old", "new"), ["working", gate])
    result = chat.prompt("first")
    await until(lambda: gate.reached and chat.changes)
    answer, asked = asyncio.Event(), []

    async def slowly(params):
        asked.append(params)
        await answer.wait()
        return editor.apply_edit(params)

    editor.handlers["workspace/applyEdit"] = slowly
    rejecting = chat.request("reject")
    await until(lambda: asked)
    steering = chat.prompt("not like that", streamingBehavior="steer")
    await chat.request("getState")
    await chat.request("abort")
    notices = chat.notices
    answer.set()
    await asyncio.gather(result, rejecting, steering, return_exceptions=True)
    assert "did not stop" not in notices


async def test_a_new_session_ends_a_compaction_without_a_failure(editor, chat, model):
    await chat.prompt("first")
    await chat.prompt("second")
    model.fallback = lambda _: [Gate(), "the summary"]
    compacting = chat.prompt("/compact")
    await until(lambda: len(editor.received("pi/promptAccepted")) == 3)
    await chat.prompt("held")
    await chat.prompt("/new")
    assert chat.offered["message"] == "held"
    assert await compacting == {"outcome": "aborted"}
