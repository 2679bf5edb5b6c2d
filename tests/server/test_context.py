"""What goes to the model with a prompt, and that the chips say just that."""

import asyncio
import base64
import json
import os
import struct
import zlib

import pytest

from tests.harness.editor import PLUGIN, span, until
from tests.harness.model import bash, call, edit

CODE = "".join(f"line {number}\n" for number in range(1, 21))


def png(side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes((side + 1) * side))) + chunk(b"IEND", b"")


async def sent(chat, model, message="go", **params):
    await chat.prompt(message, **params)
    return model.said("user")[-1]


async def test_a_prompt_says_where_the_user_is_until_that_is_removed_or_switched_off(sandbox, editor, chat, model):
    buffer = editor.open(sandbox.write("a.py", CODE))
    await editor.request("pi/setActivePlace", item={"uri": buffer.uri, "range": span(4, 2, 4, 2)})
    await until(lambda: chat.state["activePlace"] == {"label": "a.py:5", "kind": "cursor"})
    text = await sent(chat, model, "what does this do?")
    assert "The user is at a.py:5" in text and "line 5" not in text
    assert [(one["kind"], one["label"]) for one in chat.blocks("user")[0]["attachments"]] == [("place", "a.py:5")]
    await editor.request("pi/setActivePlace", item={"uri": buffer.uri, "range": span(1, 0, 3, 0)})
    buffer.replace("line 1\n", "new\nline 1\n")
    assert 'kind="selection" path="a.py" lines="3-4">\n```\nline 2\nline 3\n```' in await sent(chat, model)
    assert (await sent(chat, model, context=[{"uri": buffer.uri, "range": span(1, 0, 5, 0)}])).count("line 2") == 1
    await chat.prompt("/active remove")
    assert "activePlace" not in chat.state and await sent(chat, model) == "go"
    assert "line 2" in await sent(chat, model)
    await chat.prompt("/active off")
    assert await sent(chat, model) == await sent(chat, model) == "go"
    editor.notify("workspace/didChangeConfiguration", settings={"activeFile": False})
    assert await sent(await editor.open_chat(), model) == "go"


async def test_a_selection_in_credentials_stays_here(sandbox, editor, chat, model):
    (sandbox.project / ".env").symlink_to(sandbox.write("settings.txt", "KEY=dummy\n"))
    buffer = editor.open(sandbox.project / ".env")
    await editor.request("pi/setActivePlace", item={"uri": buffer.uri, "range": span(0, 0, 1, 0)})
    assert "credentials" in (await until(lambda: chat.state["activePlace"]))["warning"]
    assert "dummy" not in await sent(chat, model)


async def test_pi_is_told_once_of_what_the_user_has_changed_and_of_what_a_command_cannot_see(
    sandbox, editor, chat, model
):
    buffer, _, _ = editor.open(sandbox.write("a.py", CODE)), sandbox.write("b.py", CODE), sandbox.write("c.py", CODE)
    await chat.asked_for(
        *(call("read", path=name) for name in ("a.py", "b.py", "c.py")), edit("c.py", "line 20", "end")
    )
    assert await sent(chat, model) == "go"
    buffer.type("line 3", " typed")
    sandbox.write("b.py", "rewritten\n")
    assert "These files have changed since you read them: a.py, b.py." in await sent(chat, model)
    assert await sent(chat, model) == "go"
    await chat.asked_for(bash("grep -c typed a.py"), bash("true"))
    assert ["unsaved changes in a.py" in text for text in model.said("tool")[-2:]] == [True, False]
    buffer.save()
    assert await chat.output_of("grep -c typed a.py") == "1\n"


async def test_a_selection_follows_edits_until_it_is_sent(sandbox, editor, chat, model):
    buffer = editor.open(sandbox.write("a.py", CODE))
    (chip,) = (await chat.request("getChips", context=[{"uri": buffer.uri, "range": span(4, 5, 5, 4)}]))["context"]
    serial = chat.state["chipsSerial"]
    buffer.replace("line 1\n", "a\nb\nline 1\n")
    await until(lambda: chat.state["chipsSerial"] > serial)
    assert (await chat.request("getChips", context=[chip["item"]]))["context"][0]["label"] == "a.py:7-8"
    buffer.replace("a\n", "")
    assert 'lines="6-7">\n```\n5\nline\n```' in await sent(chat, model, context=[chip["item"]])
    buffer.close()
    assert "line 5\nline 6" in await sent(chat, model, context=[chip["item"]])


async def test_a_selection_whose_lines_are_moved_or_deleted_stays_those_lines(sandbox, editor, chat, model):
    buffer = editor.open(sandbox.write("a.py", CODE))
    (chip,) = (await chat.request("getChips", context=[{"uri": buffer.uri, "range": span(2, 0, 4, 0)}]))["context"]
    buffer.replace("line 3\nline 4\n", "")
    (cut,) = (await chat.request("getChips", context=[chip["item"]]))["context"]
    assert cut["label"] == "a.py, deleted lines" and "line 3\nline 4\n```" in await sent(
        chat, model, context=[cut["item"]]
    )
    buffer.type("line 10\n", "line 3\nline 4\n")
    assert 'lines="9-10">\n```\nline 3\nline 4\n```' in await sent(chat, model, context=[cut["item"]])


async def test_a_chip_says_what_is_left_out(sandbox, chat, model):
    files = {"large.txt": "x" * 400_000, "a.pdf": b"%PDF-1.7\n1 0 obj\n", "a.jpg": png(2), "half.txt": "y" * 200_000}
    context = [{"uri": sandbox.write(name, content).as_uri()} for name, content in files.items()]
    sandbox.write("other.txt", "z" * 200_000)

    async def warnings():
        found = await chat.request("getChips", message="@other.txt @none", context=context, hasImages=True)
        return [chip.get("warning", "")[:8] for chip in found["context"] + found["mentions"]] + [
            found.get("imageWarning")
        ]

    assert await warnings() == ["over 256", "not text", "", "", "over 256", None]
    text = await sent(chat, model, "@other.txt", context=context)
    assert "yyy" in text and not {"xxx", "zzz", "%PDF"} & {text[at : at + 3] for at in range(len(text))}
    assert "data:image/png" in json.dumps(model.requests[-1]) and "image/jpeg" not in json.dumps(model.requests[-1])
    await chat.prompt("/model plain")
    assert (await warnings())[2::3] == ["this mod", "this model takes no images"]


async def test_a_large_screenshot_beside_a_file_leaves_the_prompt_readable(sandbox, chat, model):
    sandbox.write("a.py", CODE)
    await chat.prompt("see @a.py", images=[{"mimeType": "image/png", "data": base64.b64encode(png(2100)).decode()}])
    assert "[Image: original 2100x2100" in model.said("user")[0] and chat.bodies("user") == ["see @a.py"]


@pytest.mark.parametrize(
    ("message", "label"),
    [
        ("请看@a.py，好吗", "a.py"),
        ("（@a.py）", "a.py"),
        ("@文档.md的第一行", "文档.md"),
        ("看 @a.py:2。", "a.py:2"),
        ("@types/a.ts", "@types/a.ts"),
    ],
)
async def test_a_mention_is_found_in_any_script_and_with_an_at_sign_in_its_name(sandbox, chat, message, label):
    for name in ("a.py", "文档.md", "@types/a.ts"):
        sandbox.write(name, CODE)
    await chat.prompt(f"{message} me@a.py")
    ((attached,),) = [block["attachments"] for block in chat.blocks("user")]
    assert attached["label"] == label and attached["uri"] == (sandbox.project / label.partition(":")[0]).as_uri()
    assert (await chat.request("findPlace", text=f"`{label}`"))["uri"] == attached["uri"]


async def test_a_folder_the_diff_the_problems_and_the_terminal(sandbox, start, model):
    for name in ("src/a.py", "src/deep/b.py", "gone.py", ".env", "secret.dat"):
        sandbox.write(name, CODE)
    sandbox.write(".gitattributes", "*.dat filter=crypt\n")
    sandbox.commit_all()
    sandbox.git("config", "filter.crypt.clean", "touch filter-ran; cat")
    editor = await start(
        capabilities=PLUGIN | {"experimental": {"pi": PLUGIN["experimental"]["pi"] | {"terminal": True}}}
    )
    editor.serve("pi/terminalText", lambda _: "$ make\n\x1b[31mfailed\x1b[0m\n")
    chat, buffer = await editor.open_chat(), editor.open("src/a.py")
    buffer.type("line 3", " unsaved")
    (sandbox.project / "gone.py").unlink()
    for name in ("new.py", ".env", "secret.dat"):
        sandbox.write(name, f"dummy in {name}\n")
    editor.diagnostics = [{"uri": buffer.uri, "diagnostics": [{"range": span(2, 0, 2, 1), "message": "Bad"}]}]
    text = await sent(chat, model, "@src/ @diff, @problems @terminal")
    for part in (
        "src/a.py\nsrc/deep/b.py",
        "+line 3 unsaved",
        "+dummy in new.py",
        "a/gone.py",
        "src/a.py:3: error: Bad",
        "make\nfailed",
    ):
        assert part in text
    assert text.count("dummy") == 1 and not (sandbox.project / "filter-ran").exists()
    assert [one["label"] for one in chat.blocks("user")[0]["attachments"]] == [
        "@src/",
        "@diff",
        "@problems",
        "@terminal",
    ]
    for typed, first in {"@diff": "@diff", "@sr": "@src/", "@term": "@terminal", "@dee": "@src/deep/"}.items():
        assert (await chat.request("complete", text=typed))["items"][0]["text"] == first
    with pytest.raises(Exception, match="no terminal"):
        await (await (await start()).open_chat()).prompt("@terminal")


async def test_an_image_is_pasted_from_the_clipboard(sandbox, start):
    program = sandbox.write(sandbox.home / "bin/wl-paste", f"#!/bin/sh\ncat {sandbox.home}/clipboard\n")
    program.chmod(0o755)
    sandbox.env["PATH"] = f"{program.parent}{os.pathsep}{sandbox.env['PATH']}"
    chat = await (await start()).open_chat()
    sandbox.write(sandbox.home / "clipboard", "text")
    (outcome,) = await asyncio.gather(chat.prompt("/paste"), return_exceptions=True)  # A slow one is not refused.
    assert "no image on the clipboard" in str(outcome)
    sandbox.write(sandbox.home / "clipboard", png(2))
    await chat.prompt("/paste")
    assert chat.offered["images"] == [{"mimeType": "image/png", "data": base64.b64encode(png(2)).decode()}]


async def test_a_new_file_that_has_a_path_and_was_never_saved_is_that_file(sandbox, editor, chat, model):
    buffer = editor.open(f"untitled:{sandbox.project}/new.py", "old\n")
    assert 'path="new.py"' in await sent(chat, model, context=[{"uri": buffer.uri}])
    await chat.asked_for(edit("new.py", "old", "new"))
    assert buffer.text == "new\n" and os.listdir(sandbox.project) == ["new.py"]


@pytest.mark.linux
async def test_fix_at_the_cursor_is_about_that_problem_and_leaves_the_panel_closed(sandbox, editor, model):
    buffer = editor.open(sandbox.write("a.py", CODE))
    problems = [{"range": span(line, 0, line, 4), "message": f"Bad {line}"} for line in (2, 9)]

    async def fix(*steps):
        model.script(*steps)
        requests = len(model.requests)
        await editor.command("pi.fix", uri=buffer.uri, diagnostics=problems, cursor={"line": 9, "character": 1})
        await until(lambda: len(model.requests) > requests)
        return await until(lambda: next(iter(editor.chats.values()), None))

    def shown():
        return [params["atTheCode"] for params in editor.received("pi/showChat")]

    chat = await fix(edit("a.py", "line 10", "fixed"))
    await until(lambda: chat.changes and chat.state["phase"] == "idle" and chat.state.get("nextUndo"))
    assert (
        "line 10" in model.said("user")[0]
        and "line 3" not in model.said("user")[0]
        and "Bad 2" not in model.said("user")[0]
    )
    assert any(params["state"]["anchors"] for params in editor.received("pi/stateChanged")) and shown() == [True]
    await fix("Which of the two do you mean?")
    await until(lambda: shown() == [True, True, False])
    await fix(bash("git init"))
    await chat.question()
    await until(lambda: shown()[3:] == [True, False])
