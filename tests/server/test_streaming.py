"""From pi's stream to patches, the virtual document, progress and state."""

import asyncio

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.harness.editor import Chat, until
from tests.harness.model import Cut, Failure, Gate, Pause, bash, call, edit, think


async def test_an_answer_streams_and_the_prompt_ends_with_it(editor, chat, model):
    gate = Gate()
    model.script([think("hm"), "Hello", gate, " world"])
    result = chat.prompt("hi", draftId="d1")
    await until(lambda: chat.bodies("text") == ["Hello"])
    assert editor.received("pi/promptAccepted") == [{"chat": chat.id, "draftId": "d1"}]
    assert [(b["kind"], b["status"]) for b in chat.blocks()] == [
        ("user", "done"),
        ("thinking", "done"),
        ("text", "running"),
    ]
    gate.set()
    assert await result == {"outcome": "completed", "text": "Hello world"}
    assert chat.blocks("text", status="done", body="Hello world")
    assert (chat.state["phase"], chat.state["title"], chat.state["model"]["id"]) == ("idle", "hi", "scripted")
    await until(lambda: chat.state["usage"]["cost"] == pytest.approx(0.0045))
    assert chat.state["usage"]["contextTokens"] == 1100


async def test_line_separators_and_a_split_emoji_arrive_whole(chat, model):
    between, end = Gate(), Gate()
    model.script(["a\u2028b\x85c\u2029 \ud83d", between, "\ude00 d", end])
    result = chat.prompt()
    await until(lambda: chat.bodies("text") == ["a\u2028b\x85c\u2029 "])
    between.set()
    await until(lambda: chat.bodies("text") == ["a\u2028b\x85c\u2029 😀 d"])
    end.set()
    assert (await result)["text"] == "a\u2028b\x85c\u2029 😀 d"


async def test_a_flood_is_coalesced_and_whole(editor, chat, model):
    words = [f"{number} " for number in range(10_000)]
    model.script(words)
    await chat.prompt()
    assert chat.bodies("text") == ["".join(words)]
    assert len(editor.received("pi/transcriptChanged")) < 2000


async def test_a_tool_result_of_20_mib_is_bounded_and_linked(sandbox, editor, model):
    sandbox.extension("""const text = "0123456789abcde\\n".repeat(1310720) + "END";
        pi.registerTool({ name: "big", label: "big", description: "big", annotations: { readOnlyHint: true },
            parameters: { type: "object", properties: {} },
            execute: async () => ({ content: [{ type: "text", text }] }) });""")
    sandbox.configure_pi(compaction={"enabled": False})
    chat = await editor.open_chat()
    model.script(call("big"), "done")
    assert (await chat.prompt())["outcome"] == "completed"
    (tool,) = chat.blocks("tool", status="done")
    assert len(tool["body"]) < 10_000
    whole = await editor.content(tool["more"])
    assert (len(whole), whole[-3:]) == (20 * 2**20 + 3, "END")


async def test_tools_have_a_summary_and_edits_a_diff(sandbox, editor, trusting, model):
    path = sandbox.write("a.py", "one\ntwo\n")
    model.script(call("read", path="a.py"), edit("a.py", "two", "2"), bash("printf '\\033[31mred\\033[0m'; exit 3"))
    await trusting.prompt()
    read, edited, command = trusting.blocks("tool")
    assert (read["title"], read["body"], read["uri"]) == ("read a.py", "one\ntwo", path.as_uri())
    assert (edited["format"], edited["body"], edited["line"]) == ("diff", "@@ -1,2 +1,2 @@\n one\n-two\n+2", 1)
    assert command["status"] == "failed"
    assert command["title"].startswith("$ printf") and command["body"].startswith("red\n")
    assert "durationMs" in command


async def test_a_running_command_shows_its_tail_and_links_to_the_rest(sandbox, editor, trusting, model):
    model.script(bash("seq 5000; until [ -e go ]; do sleep 0.02; done"))
    result = trusting.prompt()
    await until(lambda: [b for b in trusting.blocks("tool", status="running") if b["body"].endswith("4999\n5000")])
    sandbox.write("go", "")
    await result
    assert (await editor.content(trusting.blocks("tool")[0]["more"])).split() == [str(n) for n in range(1, 5001)]


async def test_parallel_tools_end_in_any_order(sandbox, trusting, model):
    model.script([bash("until [ -e go ]; do sleep 0.02; done; echo slow"), bash("echo quick")])
    result = trusting.prompt()
    await until(lambda: [block["status"] for block in trusting.blocks("tool")] == ["running", "done"])
    sandbox.write("go", "")
    await result
    assert trusting.bodies("tool") == ["slow", "quick"]


@pytest.mark.parametrize("token", ["lent", None])
async def test_progress_says_what_pi_is_doing(sandbox, editor, asking, model, token):
    chat = asking
    gates = [Gate(), Gate()]
    model.script([think("hm"), gates[0], "so", gates[1], bash("until [ -e go ]; do sleep 0.02; done")])
    await until(lambda: not open_progress(editor))
    result = chat.prompt(workDoneToken=token)

    async def shows(text):
        await until(lambda: any(message.startswith(text) for message in open_progress(editor).values()))

    await shows("Thinking")
    assert (list(open_progress(editor)) == ["lent"]) == bool(token)
    gates[0].set()
    await shows("Writing")
    gates[1].set()
    await shows("Waiting for you")
    await chat.answer("Allow")
    await shows("Running $ until")
    editor.notify("window/workDoneProgress/cancel", token=next(iter(open_progress(editor))))
    assert (await result)["outcome"] == "aborted"
    await until(lambda: not open_progress(editor))
    assert not chat.blocks(status="running")


def open_progress(editor):
    last = {params["token"]: params["value"] for params in editor.received("$/progress")}
    return {token: value["message"] for token, value in last.items() if value["kind"] != "end"}


async def test_cancelling_the_request_aborts_the_run(editor, chat, model):
    model.script(["partial", Gate()])
    result = editor.protocol.send_request_async("pi/prompt", {"chat": chat.id, "message": "go"}, "mine")
    await until(lambda: chat.bodies("text"))
    editor.protocol.notify("$/cancelRequest", types.CancelParams("mine"))
    assert (await result)["outcome"] == "aborted"
    assert chat.state["phase"] == "idle"


async def test_a_401_fails_the_run_with_no_retry(chat, model):
    model.script(Failure(401, "Incorrect API key"))
    result = await chat.prompt()
    assert result["outcome"] == "failed" and "Incorrect API key" in result["error"]
    assert "Incorrect API key" in chat.notices and len(model.requests) == 1


async def test_each_retry_of_a_429_is_shown(editor, chat, model):
    model.fallback = lambda _: Failure(429, "Rate limit reached")
    assert (await chat.prompt())["outcome"] == "failed"
    assert chat.notices.count("limiting your requests. pi tried again") == 2
    assert [block["status"] for block in chat.blocks("notice")] == ["done", "done", "failed"]
    assert "gave up after 3 attempts" in chat.notices and "{" not in chat.notices
    assert chat.notices.count("Rate limit reached") == 3


async def test_a_cut_stream_is_retried_and_only_the_last_answer_counts(chat, model):
    model.script(["half", Cut()], "whole")
    assert await chat.prompt() == {"outcome": "completed", "text": "whole"}


async def test_a_retry_that_waits_can_be_seen_and_stopped(sandbox, editor, model):
    sandbox.configure_pi(retry={"baseDelayMs": 60_000, "maxRetries": 2})
    chat = await editor.open_chat()
    model.script(Failure(500, "Overloaded"))
    result = chat.prompt()
    await until(lambda: chat.state.get("activity") == "Retrying (1 of 2)")
    await chat.request("abort")
    assert (await result)["outcome"] == "aborted"


async def test_the_virtual_document_is_markdown_and_is_refreshed(editor, chat, model):
    uri = chat.snapshot["uri"]
    assert await editor.content(uri) == ""
    model.script("## You\n```py\nunclosed")
    await chat.prompt("first")
    await chat.prompt("second")
    await until(lambda: {"uri": uri} in editor.received("workspace/textDocumentContent/refresh"))
    assert await editor.content(uri) == (
        "## You\n\n> first\n\n## pi\n\n##### You\n```py\nunclosed\n```\n\n## You\n\n> second\n\n## pi\n\nok\n\n"
    )


async def test_junk_on_stdout_is_logged_and_later_records_are_kept(sandbox, editor):
    sandbox.extension("""pi.on("agent_start", async () => {
        const { writeSync } = await import("node:fs");
        writeSync(1, 'not json\\n{"type":"from_the_future"}\\r\\n');
        console.error("a line of stderr");
    });""")
    chat = await editor.open_chat()
    assert (await chat.prompt("a secret prompt"))["text"] == "ok"
    await chat.request("closeChat")
    await until(lambda: "exited with code" in editor.log)
    for fact in ("not JSON", "from_the_future", "a line of stderr", "last event", "session "):
        assert fact in editor.log
    assert "secret" not in editor.log


async def test_tracing_logs_the_traffic(start):
    editor = await start(settings={"trace": True})
    await (await editor.open_chat()).prompt("a traced prompt")
    await until(lambda: "a traced prompt" in editor.log)


async def test_an_empty_prompt_is_refused(chat):
    with pytest.raises(JsonRpcException, match="empty"):
        await chat.prompt("  ")


async def test_a_snapshot_in_mid_stream_is_exactly_its_version(editor, chat, model):
    words = [f"{number} " for number in range(2000)]
    model.script(step for word in words for step in (word, Pause(0.0005)))
    result = chat.prompt()
    while not result.done():
        await asyncio.gather(*(chat.request("getSnapshot") for _ in range(4)))
    replayed = Chat(editor, chat.snapshot | {"version": 0, "blocks": []})
    for message in editor.messages:
        if "composerUri" in (message.get("result") or {}):
            replayed.show(message["result"])
        elif message.get("method") == "pi/transcriptChanged":
            replayed.patch(message["params"])
        assert "".join(words).startswith("".join(replayed.bodies("text")))
    assert replayed.bodies("text") == ["".join(words)]
