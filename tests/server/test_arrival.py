"""Messages that reach the server all at once: each sees the text as of its arrival, and they keep their order."""

import asyncio
import contextlib

import pytest

from tests.harness.editor import PLAIN, span, until
from tests.harness.model import Gate, edit


@contextlib.contextmanager
def all_at_once(editor):
    editor.process.suspend()
    try:
        yield
    finally:
        editor.process.resume()


@pytest.mark.parametrize("way", ["prompt", "mention", "command"])
async def test_a_selection_is_not_shifted_by_typing_right_behind_it(sandbox, editor, chat, model, way):
    buffer = editor.open(sandbox.write("a.txt", "above\npicked\n"))
    selection = {"uri": buffer.uri, "range": buffer.range_of("picked")}
    with all_at_once(editor):
        if way == "command":
            sent = editor.command("pi.explain", **selection)
        else:
            sent = chat.prompt("why?", context=[selection]) if way == "prompt" else chat.prompt("why @a.txt:2")
        buffer.type("above", "\ntyped")
    await sent
    await until(lambda: model.requests)
    assert "```\npicked\n```" in model.said("user")[0]


async def test_completion_is_for_the_text_at_its_request(editor, chat):
    composer = editor.open(chat.snapshot["composerUri"], "/mod")
    with all_at_once(editor):
        where = {"textDocument": {"uri": composer.uri}, "position": {"line": 0, "character": 4}}
        completing = editor.request("textDocument/completion", **where)
        composer.replace("/mod", "text")
    assert (await completing)["items"][0]["label"] == "/model"


async def test_a_code_action_is_about_the_hunk_that_was_at_the_cursor(sandbox, editor, chat, model):
    buffer = editor.open(sandbox.write("a.txt", "top\none\nsame\nthree\n"))
    model.script([edit("a.txt", "one", "1"), edit("a.txt", "three", "3\n3")])
    await chat.prompt()
    with all_at_once(editor):
        where = {"textDocument": {"uri": buffer.uri}, "range": span(3, 0, 3, 0), "context": {"diagnostics": []}}
        asking = editor.request("textDocument/codeAction", **where)
        buffer.type("top", "\ntyped\ntyped")
    assert [one["title"] for one in await asking if "Reject this" in one["title"]] == ["pi: Reject this change (+2 −1)"]


async def test_a_chat_file_sends_what_stood_in_it_at_the_command(start, model):
    editor = await start(capabilities=PLAIN)
    await editor.command("pi.open")
    (buffer,) = await until(lambda: list(editor.buffers.values()))
    buffer.type("Send -->\n", "meant")
    with all_at_once(editor):
        sending = editor.command("pi.sendDraft")
        buffer.type("meant", " and more")
    await sending
    await until(lambda: model.requests)
    assert model.said("user") == ["meant"]


async def test_an_abort_stops_the_prompt_before_it_and_not_the_one_behind_it(editor, chat, model):
    model.script(Gate(), when="before")
    with all_at_once(editor):
        requests = [chat.prompt("before"), chat.request("abort"), chat.prompt("after")]
    before, _, after = await asyncio.gather(*requests, return_exceptions=True)
    assert "Stopped before" in str(before) or before == {"outcome": "aborted"}
    assert after["outcome"] == "completed" and model.said("user")[-1] == "after"


async def test_a_prompt_right_behind_an_undo_sees_the_undone_file(sandbox, chat, model):
    sandbox.write("a.txt", "old\n")
    model.script(edit("a.txt", "old", "new"))
    await chat.prompt()
    await asyncio.gather(chat.prompt("/undo"), chat.prompt("what is in @a.txt"))
    assert "```\nold\n```" in model.said("user")[-1]


async def test_a_query_right_behind_a_change_of_model_sees_it(chat):
    switching = chat.request("setModel", provider="test", modelId="plain")
    state = await chat.request("getState")
    await switching
    assert state["model"]["id"] == "plain"


async def test_a_new_chat_is_shown_before_its_picker(start):
    editor = await start(capabilities={"experimental": {"pi": {"transcript": True, "pick": True}}})
    await editor.command("pi.send", message="/model")
    await until(lambda: editor.received("pi/pick"))
    methods = [message.get("method") for message in editor.messages]
    assert methods.index("pi/showChat") < methods.index("pi/pick")
