"""An open file that another program changes: that is merged into its buffer, or never saved over."""

import pytest

from tests.harness.editor import PLAIN
from tests.harness.model import bash, edit

TEXT = "one\ntwo\nthree\n"


@pytest.mark.parametrize("options", [{}, {"capabilities": PLAIN}], ids=["saves", "cannot save"])
@pytest.mark.parametrize("typed", ["", " unsaved"])
async def test_what_a_command_wrote_to_an_open_file_is_not_saved_over(sandbox, start, model, options, typed):
    editor = await start(settings={"approval": "none"}, **options)
    buffer = editor.open(sandbox.write("a.txt", TEXT))
    buffer.type("one", typed)
    model.script(bash("echo four >> a.txt"), edit("a.txt", "two", "2"), bash("cat a.txt"))
    await (await editor.open_chat()).prompt()
    assert model.said("tool")[2] == buffer.text == f"one{typed}\n2\nthree\nfour\n"


async def test_a_buffer_that_was_stale_before_the_server_started_is_reloaded(sandbox, editor, chat, model):
    path = sandbox.write("a.txt", TEXT + "newer\n")
    editor.open(path, TEXT)
    model.script(edit("a.txt", "two", "2"))
    await chat.prompt()
    assert path.read_text() == "one\n2\nthree\nnewer\n"


@pytest.mark.parametrize("options", [{}, {"capabilities": PLAIN}], ids=["saves", "cannot save"])
@pytest.mark.parametrize("when", ["before it was opened", "in a typed line", "and away and back"])
async def test_a_change_that_the_buffer_lacks_is_never_saved_over(sandbox, start, model, options, when):
    editor = await start(settings={"approval": "none"}, **options)
    newer = TEXT.replace("one", "newer")
    path = sandbox.write("a.txt", newer if when == "before it was opened" else TEXT)
    buffer = editor.open(path, TEXT)
    await editor.request("pi/listChats")
    path.write_text(newer)
    buffer.type("one", " unsaved")
    moves = [bash("mv a.txt b.txt"), bash("mv b.txt a.txt")] if when == "and away and back" else []
    model.script(bash("true"), *moves, edit("a.txt", "two", "2"), bash("echo commands still run"))
    chat = await editor.open_chat()
    await chat.prompt()
    assert path.read_text() == newer and "one unsaved" in buffer.text
    assert "save or reload it" in model.said("tool")[-2] and model.said("tool")[-1] == "commands still run\n"
    buffer.save()
    model.script(edit("a.txt", "three", "3"), bash("cat a.txt"))
    await chat.prompt()
    assert model.said("tool")[-1] == buffer.text and buffer.text.endswith("3\n")


async def test_a_buffer_that_was_only_modified_when_the_server_started_is_saved(sandbox, editor, chat, model):
    path = sandbox.write("a.txt", TEXT)
    editor.open(path, TEXT.replace("one", "one unsaved")).saved_text = TEXT
    model.script(edit("a.txt", "two", "2"))
    await chat.prompt()
    assert path.read_text() == "one unsaved\n2\nthree\n"


async def test_a_final_line_break_that_the_editor_adds_is_no_change_to_the_file(sandbox, start, model):
    editor = await start(settings={"approval": "none"}, capabilities=PLAIN)
    editor.open(sandbox.write("a.txt", "one\ntwo"), "one\ntwo\n")
    model.script(edit("a.txt", "one", "1"), bash("head -1 a.txt"))
    await (await editor.open_chat()).prompt()
    assert model.said("tool")[1] == "1\n"


async def test_reloading_ends_the_refusal_even_if_the_user_types_on(sandbox, start, model):
    editor = await start(settings={"approval": "none"}, capabilities=PLAIN)
    buffer = editor.open(sandbox.write("a.txt", TEXT))
    buffer.type("one", " unsaved")
    model.script(bash("sed -i s/one/newer/ a.txt"))
    chat = await editor.open_chat()
    await chat.prompt()
    buffer.replace("one unsaved", "newer")
    buffer.type("three", " typed")
    model.script(edit("a.txt", "two", "2"), bash("cat a.txt"))
    await chat.prompt()
    assert model.said("tool")[-1] == "newer\n2\nthree typed\n"


async def test_what_is_written_while_the_editor_is_busy_with_an_edit_is_kept(sandbox, editor, chat, model):
    path = sandbox.write("a.txt", TEXT)
    buffer = editor.open(path)

    def slowly(params):
        path.write_text(TEXT + "four\n")
        editor.handlers["workspace/applyEdit"] = editor.apply_edit
        return editor.apply_edit(params)

    editor.handlers["workspace/applyEdit"] = slowly
    model.script(edit("a.txt", "two", "2"))
    await chat.prompt()
    assert path.read_text() == buffer.text == "one\n2\nthree\nfour\n"


async def test_typing_before_a_save_is_reported_refuses_nothing(sandbox, start, model):
    editor = await start(settings={"approval": "none"}, capabilities=PLAIN)
    buffer = editor.open(sandbox.write("a.txt", TEXT))
    buffer.type("one", " typed")
    editor.notify("textDocument/didSave", textDocument={"uri": buffer.uri})
    model.script(edit("a.txt", "two", "2"), bash("cat a.txt"))
    await (await editor.open_chat()).prompt()
    assert model.said("tool")[1] == "one typed\n2\nthree\n"


@pytest.mark.parametrize("typed", ["", " unsaved"])
async def test_a_change_to_bytes_that_cannot_be_decoded_is_not_saved_over(sandbox, editor, chat, model, typed):
    path = sandbox.write("a.txt", "café\n".encode("latin-1") + TEXT.encode())
    editor.open(path, codec="latin-1").type("three", typed)
    await editor.request("pi/listChats")
    path.write_bytes("cafè\n".encode("latin-1") + TEXT.encode())
    model.script(edit("a.txt", "two", "2"))
    await chat.prompt()
    assert path.read_text("latin-1") == "cafè\n" + (TEXT if typed else TEXT.replace("two", "2"))


async def test_a_known_overlap_is_not_left_to_the_editor_s_own_check(sandbox, editor, trusting, model):
    path = sandbox.write("a.txt", TEXT)
    buffer = editor.open(path)
    buffer.type("one", " unsaved")
    editor.handlers["pi/save"] = lambda _: buffer.save()
    model.script(bash("sed -i s/one/new/ a.txt"), edit("a.txt", "three", "3"))
    await trusting.prompt()
    assert path.read_text() == TEXT.replace("one", "new") and "save or reload it" in model.said("tool")[1]
