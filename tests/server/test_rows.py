"""What the panels are given to draw: rows, stretches, growing edits and failures, live and in a reopened chat."""

import json
import re

import pytest
from pygls.exceptions import JsonRpcException

from tests.harness.editor import PLAIN, span, until
from tests.harness.model import Failure, Gate, bash, call, edit, in_pieces, think
from tests.server.test_chat_file import act, chat_file
from tests.server.test_typing import PNG

STEPS = [
    [think("Hm."), "Let me look.", call("read", path="src/deep/a.py")],
    [edit("src/deep/a.py", "one", "1\n1"), call("write", path="b.txt", content="x\n")],
    bash("false"),
    "The answer.",
]


def drawn(chat):
    """All that a user sees of each block."""
    blocks = chat.blocks()
    place = {block["id"]: number for number, block in enumerate(blocks)}

    def seen(block):
        stretch = block.get("stretch", {})
        return {key: block[key] for key in block.keys() - {"id", "actions", "stretch", "more", "attachments"}} | {
            "stretch": (stretch.get("text"), [place[one] for one in stretch.get("folded", [])]),
            "buttons": [action["title"] for action in block["actions"]],
            "more": "more" in block,
        }

    return list(map(seen, blocks))


async def reopened(chat):
    await chat.request("closeChat")
    return await chat.editor.open_chat(sessionFile=chat.state["sessionFile"])


async def test_a_reopened_chat_has_its_undos_answers_and_failures_where_they_were(sandbox, start, model):
    sandbox.extension("""
        pi.registerCommand("ask", { handler: async (_, { ui }) => {
          await ui.select("Which?", ["this", "that"]);
          throw new Error("broken");
        }});""")
    chat = await (await start()).open_chat()
    await chat.asked_for(call("write", path="a.txt", content="x\n"))
    await chat.request("undoRun")
    await chat.prompt("second")
    chat.prompt("/ask")
    await chat.answer("that")
    await until(lambda: "broken" in chat.notices)
    live = drawn(chat)
    assert [one["kind"] for one in live[-5:]] == ["notice", "user", "text", "question", "notice"]
    chat = await reopened(chat)
    assert drawn(chat) == live
    await chat.prompt("/clone")
    await chat.prompt("third")
    chat = await reopened(chat)
    assert drawn(chat)[: len(live)] == live
    # Those that came after the point that is gone back to go with their branch.
    await chat.request("rewind", prompt=chat.blocks("user", body="second")[0]["id"], scope="conversation")
    await until(lambda: drawn(chat) == live[:-4])
    files = list((sandbox.state / "asides" / "v1").iterdir())
    await chat.request("closeChat")
    await chat.editor.request("pi/deleteSession", sessionFile=chat.state["sessionFile"])
    assert sorted(file.exists() for file in files) == [False, True]


async def test_what_was_typed_into_a_question_is_not_stored(sandbox, start):
    sandbox.extension('pi.registerCommand("ask", { handler: (_, { ui }) => ui.input("Password?") });')
    chat = await (await start()).open_chat()
    await chat.prompt()
    asking = chat.prompt("/ask")
    await chat.answer("dummy-secret")
    await asking
    (question,) = (await reopened(chat)).blocks("question")
    assert (question["title"], question["answer"]) == ("Password?", "Answered")
    assert not [file for file in sandbox.state.rglob("*.json*") if "dummy-secret" in file.read_text()]


async def test_a_row_starts_with_what_tells_it_apart(sandbox, chat, model):
    sandbox.write("src/deep/a.py", "one\n")
    commands = [f"cd {sandbox.project} && ls", "cd 'src/deep' && ls\nls -l", "cd .. && ls", "cd $HOME && ls"]
    await chat.asked_for([call("read", path=str(sandbox.project / "src/deep/a.py")), *map(bash, commands)])
    assert [(row["title"], row.get("folder"), row.get("command")) for row in chat.blocks("tool")] == [
        ("read a.py", "src/deep", None),
        ("$ ls", None, None),
        ("$ ls ls -l", "src/deep", commands[1]),
        ("$ cd .. && ls", None, None),
        ("$ cd $HOME && ls", None, None),
    ]


async def test_steps_fold_when_the_run_ends_and_a_reopened_chat_is_the_same(sandbox, chat, model):
    sandbox.write("src/deep/a.py", "one\n")
    gate = Gate()
    model.script(*STEPS[:-1], Failure(500, "Overloaded"), [gate, STEPS[-1]])
    result = chat.prompt()
    await until(lambda: gate.reached)
    assert not any("stretch" in block for block in chat.blocks())
    gate.set()
    await result
    (stretch,) = [block["stretch"] for block in chat.blocks() if "stretch" in block]
    assert re.fullmatch(r"4 steps · 2 files \+3 −1 · 1 failed( · \d+ s)?", stretch["text"])
    in_view = [block["title"] or block["body"] for block in chat.blocks() if block["id"] not in stretch["folded"]]
    assert in_view == ["go", "$ false", "The provider has a problem. pi tried again", "The answer."]
    model.script(*[Failure(429, "Slow down")] * 3)
    await chat.prompt("again")
    live = drawn(chat)
    assert live[-1]["buttons"] == ["Retry"] and live == drawn(await reopened(chat))


async def test_a_stretch_is_whole_however_the_history_is_paged(sandbox, trusting, model):
    for prompt in ("first", "second"):
        model.script(
            *[call("read", path="nonesuch" if number == 3 else __file__, limit=1) for number in range(40)], "ok"
        )
        await trusting.prompt(prompt)
    texts = [block["stretch"]["text"] for block in (await reopened(trusting)).blocks() if "stretch" in block]
    assert [text.startswith("40 steps · 1 failed") for text in texts] == [True, True]


async def test_the_chat_file_folds_steps_too(sandbox, start, model):
    sandbox.write("src/deep/a.py", "one\n")
    editor = await start(capabilities=PLAIN)
    model.script(*STEPS)
    await editor.command("pi.ask", "go")
    file = await chat_file(editor, "### ▸ 4 steps")
    assert "$ false" in file.text and "The answer." in file.text and "read a.py" not in file.text
    await act(editor, file, "pi: Unfold the steps")
    await chat_file(editor, "read a.py in src/deep")


async def test_an_edit_is_shown_while_it_is_written_and_its_place_is_marked(sandbox, editor, chat, model):
    buffer, gate = editor.open(sandbox.write("src/a.py", "one\r\ntwo\r\nthree\r\n")), Gate()
    model.script(in_pieces(edit("src/a.py", "two\nthree", "2 😀\n3 and more"), " and more", gate))
    result = chat.prompt()
    await until(lambda: chat.bodies("tool") == ["-two\n-three\n+2 😀\n+3"])
    (row,) = chat.blocks("tool")
    assert (row["title"], row["folder"], row["status"], row["startsOpen"]) == ("edit a.py", "src", "running", True)
    await until(lambda: chat.state["anchors"] == [{"uri": buffer.uri, "range": span(1, 0, 2, 5), "kind": "edit"}])
    buffer.type("one", "\r\ntyped")
    await until(lambda: chat.state["anchors"][0]["range"]["start"]["line"] == 2)
    gate.set()
    await result
    assert chat.state["anchors"] == [] and chat.blocks("tool")[0]["added"] == 2


async def test_a_failure_is_explained_and_can_be_retried_once(chat, model):
    model.script(Failure(401, "Bad key"), "at last")
    await chat.prompt("my task")
    (notice,) = chat.blocks("notice")
    assert notice["title"] == "The provider refused the login" and re.search("Bad key\n.*/login", notice["body"])
    results = [chat.prompt(notice["actions"][0]["arguments"][0]["message"]) for _ in range(2)]
    with pytest.raises(JsonRpcException):
        await results[1]
    assert (await results[0])["text"] == "at last" and model.typed() == ["my task", "Continue."]
    assert chat.blocks("notice")[0]["actions"] == (await reopened(chat)).blocks("notice")[0]["actions"] == []


async def test_a_retry_that_was_stopped_no_longer_says_that_it_is_coming(sandbox, editor, model):
    sandbox.configure_pi(retry={"baseDelayMs": 60_000})
    chat = await editor.open_chat()
    model.script(Failure(500, "Overloaded"))
    result = chat.prompt()
    await until(lambda: "Retry 1 of 3 in 60 s" in chat.notices)
    await chat.request("abort")
    await result
    live = drawn(chat)
    assert "60 s" not in chat.notices and live == drawn(await reopened(chat))


async def test_a_failed_compaction_is_shown_once(chat, model):
    await chat.prompt("one")
    await chat.prompt("two")
    model.fallback = lambda _: Failure(400, "No summary")
    await chat.prompt("/compact")
    assert chat.notices.count("No summary") == 1


SHOWS_OFF = """
pi.registerCommand("show", { handler: async (_, { ui }) => {
    ui.setStatus("s", "old"); ui.setWidget("w", ["old"]); ui.setTitle("One title");
} });
pi.on("session_start", (_, { ui }) => ui.setStatus("t", "at the start"));
"""


@pytest.mark.parametrize("command", ["/new", "/reload"])
async def test_what_an_extension_has_shown_goes_with_it(sandbox, editor, command):
    sandbox.extension(SHOWS_OFF)
    chat = await editor.open_chat()
    await chat.prompt("my task")
    await chat.prompt("/show")
    assert (chat.state["title"], chat.state["statuses"]) == ("my task", ["One title", "at the start", "old"])
    await chat.prompt(command)
    await until(lambda: (chat.state["statuses"], chat.state["widgets"]) == (["at the start"], []))


async def test_a_dialog_goes_when_its_extension_aborts_it(sandbox, editor):
    sandbox.extension("""const stop = new AbortController();
    pi.registerCommand("ask", { handler: async (_, { ui }) => {
        ui.select("Same", ["stays"]); ui.select("Same", ["goes"], { signal: stop.signal });
    } });
    pi.registerCommand("enough", { handler: async () => stop.abort() });""")
    chat = await editor.open_chat()
    await chat.prompt("/ask")
    await until(lambda: chat.state["questions"] == 2)
    await chat.prompt("/enough")
    await until(lambda: [one.get("answer") for one in chat.blocks("question")] == [None, "Withdrawn"])


async def test_reload_after_a_start_without_extensions_loads_them(sandbox, editor):
    sandbox.extension(SHOWS_OFF)
    chat = await editor.open_chat()
    await chat.prompt("/restart without-extensions")
    assert chat.state["statuses"] == []
    await chat.prompt("/reload")
    await until(lambda: chat.state["statuses"] == ["at the start"])


async def test_models_are_grouped_with_the_scoped_first_and_usage_has_every_kind(sandbox, editor):
    providers = json.loads((sandbox.agent / "models.json").read_text())["providers"]
    sandbox.write(sandbox.agent / "models.json", json.dumps({"providers": providers | {"other": providers["test"]}}))
    sandbox.configure_pi(enabledModels=["test/scripted"])
    chat = await editor.open_chat()
    choices = (await chat.request("getChoices", topic="all-models"))["choices"]
    assert [choice["group"] for choice in choices] == ["Scoped", "other", "other", "test"]
    await chat.prompt()
    await until(lambda: chat.state["usage"]["cost"])
    rows = {row["label"]: row["text"] for row in chat.state["usage"]["rows"]}
    assert [rows[kind] for kind in ("Input", "Output", "Cache read", "Cost")] == [
        "1,000 tokens",
        "100 tokens",
        "0 tokens",
        "$0.0045",
    ]


async def test_find_reaches_older_pages_and_pictures_come_only_from_here(sandbox, editor):
    chat = await editor.open_chat(sessionFile=str(sandbox.session(500, lambda at: "An ÉCLAIR" if at == 3 else "no")))
    (found,) = (await chat.request("findInChat", text="éclair"))["blocks"]
    older = await chat.request("getOlderBlocks", before=found)
    assert not chat.blocks(id=found) and len(older["blocks"]) == 3
    await chat.prompt("look", images=[{"mimeType": "image/png", "data": PNG}])
    (image,) = chat.blocks("user")[-1]["attachments"]
    assert (await chat.request("getImage", source=image["preview"])).startswith("data:image/png;base64,iVBOR")
    sandbox.write("text.png", "no picture")
    for source in ("text.png", "nonesuch.png", "/dev/zero", sandbox.model.url, "//127.0.0.1/a.png"):
        assert await chat.request("getImage", source=source) is None


async def test_a_decision_gives_the_next_hunk_across_files(sandbox, editor, chat, model):
    lines = "".join(f"line {number}.\n" for number in range(20))
    a, b = editor.open(sandbox.write("a.txt", lines)), sandbox.write("b.txt", lines)
    model.script([edit("a.txt", "line 2.", "x\ny"), edit("a.txt", "line 19.\n", ""), edit("b.txt", "line 5.", "z")])
    await chat.prompt()

    async def go(method, **params):
        place = await editor.request(method, **params)
        return place and (place["uri"][-5:], place["line"])

    assert await go("pi/findHunk", direction="previous", uri=a.uri, line=2) == ("b.txt", 5)
    assert await go("pi/findHunk", direction="next", uri=a.uri, line=19) == ("b.txt", 5)
    diff = (await chat.request("getDiffs"))["files"][0]["lines"]
    assert [line["text"] for line in diff if "hunk" in line or line["text"] == "@@"] == [
        "-line 2.",
        "+x",
        "+y",
        "@@",
        "-line 19.",
    ]
    with pytest.raises(JsonRpcException, match="no change of pi's at the cursor"):
        await go("pi/decideHunk", decision="reject", uri=a.uri, line=4)
    assert await go("pi/decideHunk", decision="reject", uri=a.uri, line=3) == ("a.txt", 19)
    assert await go("pi/decideHunk", decision="reject", uri=a.uri, line=18) == ("b.txt", 5)
    assert await go("pi/decideHunk", decision="keep", uri=b.as_uri(), line=5) is None
    assert a.text == lines and "z\n" in b.read_text()
