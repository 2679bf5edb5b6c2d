"""pi's read, edit and write work on what the user sees."""

import os

import pytest
from pygls.exceptions import JsonRpcException

from tests.harness.editor import PLAIN, span, until
from tests.harness.model import Gate, bash, call, edit

TEXT = "one\ntwo\nthree\n"


async def test_pi_reads_unsaved_and_never_saved_text(sandbox, editor, chat, model):
    editor.open(sandbox.write("a.txt", TEXT)).type("one", " unsaved")
    editor.open("new/b.txt", "never saved\n")
    untitled = editor.open("untitled:Untitled-1", "no name\n")
    model.script(
        [call("read", path=name) for name in ("a.txt", "new/b.txt", untitled.uri)], edit(untitled.uri, "no", "a")
    )
    await chat.prompt()
    assert model.said("tool")[:3] == ["one unsaved\ntwo\nthree\n", "never saved\n", "no name\n"]
    assert untitled.text == "a name\n" and not list(sandbox.project.glob("untitled*"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
async def test_typing_and_pi_s_edit_both_survive(sandbox, start, model, encoding):
    editor = await start(encoding=encoding, settings={"approval": "all"})
    chat = await editor.open_chat()
    path = sandbox.write("a.txt", "one\r\n😀 two é\r\nthree")
    buffer = editor.open(path)
    buffer.type("one", " before")
    model.script(edit("a.txt", "two", "2"))
    result = chat.prompt()
    assert "-😀 two é\n+😀 2 é" in (await chat.question())["body"]
    buffer.type("three", " while waiting")
    await chat.answer("Allow")
    await result
    assert buffer.text == path.read_bytes().decode() == "one before\r\n😀 2 é\r\nthree while waiting"
    assert buffer.undo_steps[-1] == "one before\r\n😀 two é\r\nthree while waiting"
    (change,) = editor.received("workspace/applyEdit")
    assert [e["newText"] for e in change["edit"]["documentChanges"][0]["edits"]] == ["2"]


@pytest.mark.parametrize("claims_success", [True, False])
async def test_typing_while_the_edit_is_in_flight(sandbox, editor, chat, model, claims_success):
    buffer = editor.open(sandbox.write("a.txt", "top\n\n" + TEXT))
    keystrokes = ["a\n", "b\n"]

    def type_first(params):
        if keystrokes:
            buffer.type("top", keystrokes.pop())
        return {"applied": editor.apply_edit(params)["applied"] or claims_success}

    editor.handlers["workspace/applyEdit"] = type_first
    model.script(edit("a.txt", "three", "3"))
    await chat.prompt()
    assert buffer.text == "topa\nb\n\n\none\ntwo\n3\n"


async def test_where_they_overlap_the_user_wins(sandbox, editor, chat, model):
    await chat.request("setApproval", level="all")
    buffer = editor.open(sandbox.write("a.txt", TEXT))
    model.script(edit("a.txt", "two", "2"))
    result = chat.prompt()
    await chat.question()
    buffer.type("two", " mine")
    await chat.answer("Allow")
    await result
    assert buffer.text == "one\ntwo mine\nthree\n" and "Read the file again" in model.said("tool")[0]


async def test_a_whole_file_write_keeps_what_was_typed_since_the_read(sandbox, editor, chat, model):
    buffer, gate = editor.open(sandbox.write("a.txt", TEXT)), Gate()
    model.script(
        call("read", path="a.txt"),
        [gate, edit("a.txt", "two", "2")],
        call("write", path="a.txt", content="one\n2\n3\n"),
    )
    result = chat.prompt()
    await until(lambda: gate.reached)
    buffer.type("one", " typed")
    await editor.request("pi/listChats")
    gate.set()
    await result
    assert buffer.text == "one typed\n2\n3\n" and "merged" in model.said("tool")[-1]


async def test_a_blind_write_does_not_cost_unsaved_work(sandbox, editor, chat, model):
    buffer = editor.open(sandbox.write("a.txt", TEXT))
    buffer.type("two", " typed")
    model.script(call("write", path="a.txt", content="all new\n"))
    await chat.prompt()
    assert buffer.text == "one\ntwo typed\nthree\n" and chat.blocks("tool", status="failed")


@pytest.mark.parametrize("tool", ["edit", "write"])
async def test_a_closed_file_keeps_mode_symlink_bom_and_line_endings(sandbox, chat, model, tool):
    target = sandbox.write("real.sh", b"\xef\xbb\xbfone\r\ntwo\r\nmixed\nlast")
    target.chmod(0o751)
    (sandbox.project / "link.sh").symlink_to("real.sh")
    rewrite = call("write", path="link.sh", content="one\n2\n2b\nmixed\nlast")
    model.script(edit("link.sh", "two", "2\n2b") if tool == "edit" else rewrite)
    await chat.prompt()
    assert target.read_bytes() == b"\xef\xbb\xbfone\r\n2\r\n2b\r\nmixed\nlast"
    assert target.stat().st_mode & 0o777 == 0o751
    assert sorted(os.listdir(sandbox.project)) == ["link.sh", "real.sh"] and (sandbox.project / "link.sh").is_symlink()


@pytest.mark.parametrize("where", ["closed", "open", "open, cannot save"])
async def test_an_ascii_line_of_a_windows_1252_file(sandbox, start, model, where):
    editor = await start(settings={"approval": "none"}, **({"capabilities": PLAIN} if "cannot" in where else {}))
    path = sandbox.write("a.txt", b"Gr\xfc\xdfe\r\nplain\r\n\x80 5\r\n")
    if where != "closed":
        editor.open(path, codec="cp1252")
    model.script(edit("a.txt", "plain", "changed"), bash("true"))
    await (await editor.open_chat()).prompt()
    assert path.read_bytes() == b"Gr\xfc\xdfe\r\nchanged\r\n\x80 5\r\n"


async def test_a_line_that_cannot_be_decoded_is_not_changed(sandbox, chat, model):
    path = sandbox.write("a.txt", b"ok\nGr\xfc\xdfe world\n")
    model.script(edit("a.txt", "world", "all"))
    await chat.prompt()
    assert path.read_bytes() == b"ok\nGr\xfc\xdfe world\n" and "Line 2 is not valid UTF-8" in model.said("tool")[0]


@pytest.mark.parametrize("options", [{}, {"capabilities": PLAIN}], ids=["saves", "cannot save"])
async def test_the_next_command_sees_the_edit_even_in_the_same_message(sandbox, start, model, options):
    editor = await start(settings={"approval": "none"}, **options)
    editor.open(sandbox.write("a.txt", TEXT)).type("one", " unsaved")
    model.script([edit("a.txt", "two", "2"), bash("cat a.txt")])
    await (await editor.open_chat()).prompt()
    assert model.said("tool")[1] == "one unsaved\n2\nthree\n"


async def test_a_client_that_takes_no_edits(sandbox, start, model):
    editor = await start(capabilities={})
    clean, dirty = sandbox.write("clean.txt", TEXT), sandbox.write("dirty.txt", TEXT)
    editor.open(clean)
    editor.open(dirty).type("one", " unsaved")
    model.script([edit(clean, "two", "2"), edit(dirty, "two", "2")])
    await (await editor.open_chat()).prompt()
    assert (clean.read_text(), dirty.read_text()) == ("one\n2\nthree\n", TEXT)
    assert "unsaved changes" in model.said("tool")[1]


@pytest.mark.parametrize("is_open", [True, False])
async def test_a_read_only_file(sandbox, editor, chat, model, is_open):
    path = sandbox.write("a.txt", TEXT)
    path.chmod(0o444)
    buffer = editor.open(path) if is_open else None
    model.script(edit("a.txt", "two", "2"))
    await chat.prompt()
    assert "read-only" in model.said("tool")[0] and path.read_text() == TEXT
    assert not buffer or buffer.text == TEXT


async def test_an_editor_that_refuses(sandbox, editor, chat, model):
    path = sandbox.write("a.txt", TEXT)
    editor.open(path)
    editor.handlers["workspace/applyEdit"] = lambda _: {"applied": False, "failureReason": "not modifiable"}
    model.script(edit("a.txt", "two", "2"))
    await chat.prompt()
    assert "not modifiable" in model.said("tool")[0] and path.read_text() == TEXT and "undo" not in chat.state


async def test_when_neither_the_editor_nor_the_bridge_can_save_the_edit_is_taken_back(sandbox, editor, chat, model):
    path = sandbox.write("a.txt", TEXT)
    buffer = editor.open(path)
    buffer.type("one", " unsaved")

    def fail(_):
        path.chmod(0o444)
        raise JsonRpcException("cannot write", -32803)

    editor.handlers["pi/save"] = fail
    model.script(edit("a.txt", "three", "3"))
    await chat.prompt()
    assert (path.read_text(), buffer.text) == (TEXT, "one unsaved\ntwo\nthree\n") and chat.blocks(
        "tool", status="failed"
    )


async def test_images_are_still_read_as_images_and_disabled_tools_stay_off(sandbox, start, model):
    png = bytes.fromhex(
        "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c4890000000d4944415478da63fccfc0500f000485018084a98c210000000049454e44ae426082"
    )
    sandbox.write("dot.png", png)
    editor = await start("--", "--tools", "read,bash")
    model.script(call("read", path="dot.png"))
    chat = await editor.open_chat()
    await chat.prompt()
    assert "[image/png]" in chat.bodies("tool")[0]
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == ["read", "bash"]


async def test_a_file_tool_of_the_user_s_own_is_kept_gated_and_costs_no_work(sandbox, editor, model):
    sandbox.extension("""pi.registerTool({ name: "write", label: "write", description: "mine",
        parameters: { type: "object", properties: { path: { type: "string" }, content: { type: "string" } } },
        async execute(_, { path, content }) {
            (await import("node:fs")).writeFileSync(path, content);
            return { content: [{ type: "text", text: "by the extension" }] };
        } });""")
    buffer = editor.open(sandbox.write("a.txt", TEXT))
    buffer.type("one", " unsaved")
    chat = await editor.open_chat()
    model.script(call("write", path="a.txt", content="1\ntwo\n3\n"))
    result = chat.prompt()
    assert (await chat.answer("Allow"))["title"] == "Use the tool write?"
    await result
    assert model.said("tool") == ["by the extension"] and buffer.text == "one unsaved\ntwo\n3\n"
    assert "Save or reload it" in editor.received("window/showMessage")[0]["message"]
    assert "replaces pi's write" in chat.notices and (await (await editor.open_chat()).ready()).notices == ""


async def test_pi_can_ask_for_the_editor_s_diagnostics(sandbox, editor, chat, model):
    found = [
        {"range": span(2, 0, 2, 1), "message": text, "severity": level} for text, level in (("bad", 1), ("meh", 4))
    ]
    editor.diagnostics = [{"uri": (sandbox.project / name).as_uri(), "diagnostics": found} for name in ("a.py", "b.py")]
    await chat.prompt("/new")
    model.script(call("diagnostics", path="a.py"))
    await chat.prompt()
    assert model.said("tool") == ["a.py:3: error: bad"]


async def test_there_is_no_diagnostics_tool_for_other_clients(start, model):
    await (await (await start(capabilities=PLAIN)).open_chat()).prompt()
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == ["read", "bash", "edit", "write"]


async def test_a_run_is_anchored_to_its_selection(sandbox, editor, chat, model):
    buffer, gate = editor.open(sandbox.write("a.txt", TEXT)), Gate()
    model.script(["text", gate])
    result = chat.prompt(context=[{"uri": buffer.uri, "range": span(1, 0, 2, 5)}])
    await until(lambda: chat.state.get("activity") == "Writing")
    buffer.type("one\n", "above\n")
    buffer.type("two", "\ninside")
    await until(lambda: chat.state["anchors"] == [{"uri": buffer.uri, "range": span(2, 0, 4, 5), "kind": "selection"}])
    document = {"textDocument": {"uri": buffer.uri}}
    (hint,) = await editor.request("textDocument/inlayHint", **document, range=span(0, 0, 9, 0))
    (lens,) = await editor.request("textDocument/codeLens", **document)
    assert (hint["label"], hint["position"]["line"], lens["command"]["title"]) == (
        "pi: Writing",
        2,
        "pi: Writing · Stop",
    )
    refreshes = len(editor.received("workspace/inlayHint/refresh"))
    await editor.run(lens)
    assert (await result)["outcome"] == "aborted" and chat.state["anchors"] == []
    assert await editor.request("textDocument/codeLens", **document) == []
    await until(lambda: len(editor.received("workspace/inlayHint/refresh")) > refreshes)


@pytest.mark.parametrize("known_by", ["mention", "edit", "rejected edit"])
async def test_a_write_keeps_typing_that_was_saved_since(sandbox, editor, chat, model, known_by):
    buffer, gate = editor.open(sandbox.write("a.txt", TEXT)), Gate()
    if known_by != "mention":
        buffer.type("one", " typed")
        model.script(edit("a.txt", "two", "2"))
        await chat.prompt()
    if known_by == "rejected edit":
        await chat.request("reject")
    model.script([gate, call("write", path="a.txt", content=f"one\n{'2' if known_by == 'edit' else 'two'}\n3\n")])
    result = chat.prompt("rewrite @a.txt")
    await until(lambda: gate.reached)
    if known_by == "mention":
        buffer.type("one", " typed")
        buffer.save()
        await editor.request("pi/listChats")
    gate.set()
    await result
    assert buffer.text.startswith("one typed\n") and buffer.text.endswith("\n3\n")


@pytest.mark.parametrize("is_covered", [True, False])
async def test_a_write_after_pi_s_own_command_lands_or_fails_but_never_pretends(sandbox, trusting, model, is_covered):
    name = "a.txt" if is_covered else "node_modules/a.txt"
    path = sandbox.write(name, "old\n")
    model.script(*[call("write", path=name, content="new\n"), bash(f"echo old > {name}")])
    model.script(call("write", path=name, content="new\n"))
    await trusting.prompt()
    assert (path.read_text(), "Read the file again" in model.said("tool")[-1]) == (
        ("new\n", False) if is_covered else ("old\n", True)
    )
