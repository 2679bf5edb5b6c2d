"""pi writes a whole file that the user has changed since pi read it."""

import pytest

from tests.harness.editor import until
from tests.harness.model import Gate, call


async def write_after_typing(editor, chat, model, name, content, type_in):
    gate = Gate()
    model.script(call("read", path=name), [gate, call("write", path=name, content=content)])
    result = chat.prompt()
    await until(lambda: gate.reached)
    type_in()
    await editor.request("pi/listChats")
    gate.set()
    await result


async def test_a_function_that_the_user_pasted_and_pi_then_writes_is_there_once(sandbox, editor, chat, model):
    first, last = "def first():\n    return 1\n\n\n", "def last():\n    return 3\n"
    suggested = "def suggested():\n    return 2\n\n\n"
    path = sandbox.write("a.py", first + last)
    buffer = editor.open(path)

    def paste_and_change_a_line():
        buffer.type(first, suggested)
        buffer.type("return 1", "0")

    written = first + suggested + last + "\n\nlast()\n"
    await write_after_typing(editor, chat, model, "a.py", written, paste_and_change_a_line)
    assert buffer.text == path.read_text() == written.replace("return 1", "return 10")


async def test_two_lines_inserted_into_repeated_records_do_not_overlap_typing_between_them(
    sandbox, editor, chat, model
):
    record, longer = '{\n  "ok": true\n},\n', '{\n  "new": 1,\n  "ok": true\n},\n'
    path = sandbox.write("a.json", record * 300)
    buffer = editor.open(path)
    written = record + longer + record * 296 + longer + record
    await write_after_typing(
        editor, chat, model, "a.json", written, lambda: buffer.type(record * 150 + '{\n  "ok": true', " // typed")
    )
    typed = record.replace("true", "true // typed")
    assert buffer.text == path.read_text() == record + longer + record * 148 + typed + record * 147 + longer + record
    await chat.prompt("/undo")
    assert buffer.text == path.read_text() == record * 150 + typed + record * 149


@pytest.mark.parametrize("way", ["restart", "rewind"])
async def test_a_write_from_a_memory_that_the_bridge_no_longer_has_must_read_first(
    sandbox, start, editor, chat, model, way
):
    path, other = sandbox.write("a.txt", "one\ntwo\n"), sandbox.write("never spoken of.txt", "old\n")
    model.script(call("read", path="a.txt"))
    await chat.prompt("first")
    await chat.prompt("second")
    path.write_text("one\ntwo\nmine\n")
    if way == "restart":
        await editor.stop()
        chat = await (await start()).open_chat(sessionFile=chat.state["sessionFile"])
    else:
        await chat.request("rewind", prompt=chat.blocks("user")[1]["id"])
    model.script(call("write", path="a.txt", content="1\ntwo\n"), call("write", path=other.name, content="new\n"))
    await chat.prompt()
    assert "Read it again" in model.said("tool")[-2] and path.read_text() == "one\ntwo\nmine\n"
    model.script(call("read", path="a.txt"), call("write", path="a.txt", content="1\ntwo\nmine\n"))
    await chat.prompt()
    assert (path.read_text(), other.read_text()) == ("1\ntwo\nmine\n", "new\n")
