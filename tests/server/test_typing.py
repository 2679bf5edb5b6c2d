"""What a user types and attaches, completion, and code actions."""

import base64

import pytest
from pygls.exceptions import JsonRpcException

from tests.harness.editor import PLUGIN, span, until
from tests.harness.model import Gate

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


async def test_terminal_commands_never_reach_the_model(sandbox, chat, model):
    await chat.prompt("hello")
    for text in ("/thinking high", "/name My chat", "/session", "/export out.html", "/reload", "/help", "/model plain"):
        assert await chat.prompt(text) == {"outcome": "handled"}
    assert (chat.state["model"]["id"], chat.state["title"]) == ("plain", "My chat")
    assert (sandbox.project / "out.html").exists() and "/compact" in chat.notices
    await chat.prompt("/clone")
    await chat.prompt("/new")
    await until(lambda: chat.blocks() == [])
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("/share", "only in pi's terminal"),
        ("/model nonesuch", "no model nonesuch"),
        ("/thinking hard", "not one of"),
        ('/pi-bridge {"operation":"saveTrust","trusted":true}', "only in pi's terminal"),
        ("/export keep.txt", "exists"),
        ("@keep.txt:5-9", "has 1 lines"),
        ("@keep.txt:2-1", "not a range"),
    ],
)
async def test_a_bad_command_is_refused_and_stays_in_the_composer(sandbox, editor, chat, model, text, cause):
    sandbox.write("keep.txt", "one\n")
    with pytest.raises(JsonRpcException, match=cause):
        await chat.prompt(text)
    assert editor.received("pi/promptAccepted") == model.requests == []


async def test_a_command_with_no_argument_asks(chat):
    result = chat.prompt("/model")
    await chat.answer("test/plain")
    await result
    assert chat.state["model"]["id"] == "plain"


async def test_a_client_with_a_picker_gets_choices_to_send(start):
    editor = await start(capabilities=PLUGIN | {"experimental": {"pi": {"transcript": True, "pick": True}}})
    chat = await editor.open_chat()
    await chat.prompt("one")
    await chat.prompt("two")
    await chat.prompt("/fork")
    assert editor.received("pi/pick") == [{"chat": chat.id, "topic": "fork"}]
    choice = (await chat.request("getChoices", topic="fork"))["choices"][0]
    await chat.prompt(choice["message"])
    await until(lambda: chat.bodies("user") == ["one"])
    assert choice["label"] == chat.offered["message"] == "two"


async def test_the_tree_shows_branches_and_goes_to_them(chat):
    await chat.prompt("one")
    await chat.prompt("left")
    await chat.request("rewind", prompt=chat.blocks("user")[1]["id"], scope="conversation")
    await chat.prompt("right")
    rows = (await chat.request("getChoices", topic="tree"))["choices"]
    assert [row["label"] for row in rows] == [
        "You: one",
        "pi: ok",
        "↳ You: left",
        "  pi: ok",
        "↳ You: right",
        "  pi: ok",
    ]
    assert rows[-1]["current"]
    moving = chat.prompt(rows[3]["message"])
    await chat.answer("No summary")
    await moving
    await until(lambda: chat.bodies("user") == ["one", "left"])


async def test_skills_and_templates_keep_their_context(sandbox, editor, model):
    sandbox.write(sandbox.agent / "skills/demo/SKILL.md", "---\nname: demo\ndescription: A demo\n---\nSkill text\n")
    sandbox.write(sandbox.agent / "prompts/greet.md", "Greet $1")
    context = [{"uri": sandbox.write("a.txt", "it's  'quoted'\n").as_uri()}]
    chat = await editor.open_chat()
    await chat.prompt("/skill:demo", context=context)
    await chat.prompt("/greet Ada", context=context)
    skill, attached, template = model.said("user")
    assert "Skill text" in skill and "it's  'quoted'" in skill and "it's  'quoted'" in attached
    assert template == "Greet Ada"
    assert [(b["body"], [a["label"] for a in b["attachments"]]) for b in chat.blocks("user")] == [
        ("/skill:demo", ["demo", "a.txt"]),
        ("", ["a.txt"]),
        ("Greet Ada", []),
    ]


async def test_shell_commands_with_and_without_context(chat, model):
    await chat.prompt("!echo shown")
    await chat.prompt("!!echo hidden")
    await chat.prompt("/usr/bin/env is a path")
    said = "\n".join(model.said("user"))
    assert "shown" in said and "hidden" not in said and "/usr/bin/env is a path" in said
    assert chat.bodies("shell") == ["shown", "hidden"]


async def test_stop_ends_the_user_s_command(chat):
    result = chat.prompt("!echo started; sleep 600")
    await until(lambda: chat.bodies("shell") == ["started"] and chat.state.get("activity"))
    await chat.request("abort")
    await result
    assert chat.blocks("shell", status="cancelled")


async def test_mentions_attach_buffers_lines_and_images(sandbox, editor, chat, model):
    sandbox.write("my notes.txt", b"\xef\xbb\xbfa\r\nb\r\nc\r\nd")
    sandbox.write("dot.png", base64.b64decode(PNG))
    editor.open(sandbox.write("a.py", "saved\n")).type("saved", " and unsaved")
    text = 'See @a.py, @"my notes.txt":2-3 and @dot.png. Not @decorator or me@a.py'
    await chat.prompt(text, images=[{"data": PNG, "mimeType": "image/png"}])
    said = model.said("user")[0]
    assert "saved and unsaved" in said and "\nb\r\nc\r\n" in said
    assert [part["type"] for part in model.requests[0]["messages"][-1]["content"]].count("image_url") == 2
    (user,) = chat.blocks("user")
    assert user["body"] == text
    assert [a["label"] for a in user["attachments"]] == ["a.py", "my notes.txt:2-3", "image/png", "image/png"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
async def test_a_selection_is_right_in_every_encoding(sandbox, start, model, encoding):
    editor = await start(encoding=encoding)
    buffer = editor.open(sandbox.write("ü.py", "\f\u2028 first\r\n😀é = 'before'\r\n"))
    buffer.type("😀é = ", "«𝒳 picked» + ")
    await editor.run((await editor.actions(buffer, buffer.range_of("«𝒳 picked»")))["pi: Explain"])
    await until(lambda: model.requests)
    assert model.said("user") == [
        'Explain this code.\n\n<attachment kind="file" path="ü.py" lines="2-2">\n```\n«𝒳 picked»\n```\n</attachment>'
    ]


@pytest.mark.parametrize(("title", "sent"), [("pi: Ask about this", "typed"), ("pi: Edit", "Edit this code: typed")])
async def test_ask_and_edit_ask_for_text_while_the_user_types_on(sandbox, editor, model, title, sent):
    buffer = editor.open(sandbox.write("a.py", "one\ntwo\n"))
    await editor.run((await editor.actions(buffer, buffer.range_of("two")))[title])
    asked, reply = (await until(lambda: editor.dialogs))[0]
    buffer.type("one\n", "new\n")
    reply.set_result("typed")
    chat = await until(lambda: next((chat for chat in editor.chats.values() if chat.bodies("text")), None))
    assert asked["title"].endswith("a.py:2") and chat.bodies("user") == [sent]
    assert 'lines="3-3">\n```\ntwo\n' in model.said("user")[0]


async def test_fix_sends_the_diagnostics(sandbox, editor, model):
    buffer = editor.open(sandbox.write("a.py", "print(x)\n"))
    problem = {"range": span(0, 6, 0, 7), "message": "x is undefined", "severity": 1, "source": "lint", "code": 7}
    assert await editor.actions(buffer, triggerKind=2) == {}
    (action,) = (await editor.actions(buffer, span(0, 6, 0, 6), diagnostics=[problem], only=["quickfix"])).values()
    await editor.run(action)
    await until(lambda: model.requests)
    assert "a.py:1: error: x is undefined (lint)" in model.said("user")[0] and "print(x)" in model.said("user")[0]


async def test_ask_takes_a_bare_string_and_returns_at_once(editor, model):
    gate = Gate()
    model.script(gate)
    assert await editor.command("pi.ask", "why") is None
    await until(lambda: gate.reached and editor.received("pi/showChat"))
    assert model.said("user") == ["why"]


@pytest.mark.parametrize(("size", "included"), [(256 * 1024, True), (256 * 1024 + 1, False)])
async def test_context_past_the_limit_is_sent_as_a_path(sandbox, chat, model, size, included):
    await chat.prompt(context=[{"uri": sandbox.write("big.txt", "x" * size).as_uri()}])
    assert 'path="big.txt"' in model.said("user")[0] and ("xxxx" in model.said("user")[0]) == included


async def complete(editor, chat, text):
    buffer = editor.open(chat.snapshot["composerUri"], text)
    found = await editor.request(
        "textDocument/completion", textDocument={"uri": buffer.uri}, position=buffer.position(len(text))
    )
    return [
        text[: buffer.offset(item["textEdit"]["range"]["start"])] + item["textEdit"]["newText"]
        for item in found["items"]
    ]


async def test_completion_of_commands_and_their_arguments(sandbox, editor):
    sandbox.write(sandbox.agent / "prompts/commit.md", "Commit")
    chat = await (await editor.open_chat()).ready()
    assert await complete(editor, chat, "/com") == ["/compact", "/commit"]
    assert await complete(editor, chat, "/model pl") == ["/model test/plain"]
    assert await complete(editor, chat, "not /com") == []


@pytest.mark.parametrize("in_git", [True, False])
async def test_completion_of_files_leaves_out_what_git_ignores(sandbox, editor, chat, in_git):
    for name in ("src/main.py", "src/my main.py", "build/main.py", "src/main.log", "domain.py", "other.txt"):
        sandbox.write(name, "")
    sandbox.write(".gitignore", "build/\n")
    sandbox.write("src/.gitignore", "*.log\n")
    if in_git:
        sandbox.git("init", "-q")
    assert await complete(editor, chat, "😀 @main") == ["😀 @src/main.py", "😀 @domain.py", '😀 @"src/my main.py"']
    assert (await chat.request("complete", text="@otxt"))["items"][0]["text"] == "@other.txt"


async def test_there_is_no_completion_in_source_files(editor, chat):
    document = {"uri": editor.open("a.py", "@").uri}
    assert (
        await editor.request("textDocument/completion", textDocument=document, position=span(0, 1, 0, 1)["end"]) is None
    )


async def test_paths_in_prose_and_prompt_history(sandbox, chat):
    uri = sandbox.write("src/a.py", "").as_uri()
    assert await chat.request("findPlace", text="(`src/a.py:12:3`).") == {"uri": uri, "line": 11}
    assert await chat.request("findPlace", text="src/b.py") is None
    for text in ("one", "/session", "one"):
        await chat.prompt(text)
    assert await chat.request("getPromptHistory") == {"texts": ["one", "/session"]}
