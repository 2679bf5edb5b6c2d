"""A reject, an undo or a redo changes the buffer and the file, and leaves the user's typing unsaved."""

import pytest

from tests.harness.editor import PLAIN
from tests.harness.model import bash, call, edit
from tests.server.test_exact_bytes import EDITORS, TEXT

# The file, pi's version, and the buffer after the user's typing. Repeated lines make each merge ambiguous.
AMBIGUOUS = {
    "deleted.txt": ("}\nl1\n\n}\nl4\n\nl6\n", "}\nl1\npi\n\nl4\n\nl6\n", "}\nl1\npi\n\nl6\n"),
    "twins.txt": ("a\nb\n}\nc\nd\ne\n", "a\nb\n}\n}\nc\nd\nE\n", "a\n}\n}\nc\nd\nE\n"),
    "around.txt": ("a\nb\n", "a\nnew\nb\n", "a\nmine 1\nnew\nmine 2\nb\n"),
}


@EDITORS
@pytest.mark.parametrize("back", ["undoRun", "reject"])
async def test_taking_a_change_back_saves_no_typing(sandbox, start, model, options, back):
    editor = await start(**options)
    buffer, chat = editor.open(path := sandbox.write("a.txt", TEXT)), await editor.open_chat()
    model.script(edit("a.txt", "one", "1"))
    await chat.prompt()
    buffer.save()
    buffer.type("two", " typed")
    await chat.request(back)
    assert (path.read_text(), buffer.text) == (TEXT, "one\ntwo typed\nthree\n")
    await chat.request("redoRun" if back == "undoRun" else "undoRun")
    assert (path.read_text(), buffer.text) == ("1\ntwo\nthree\n", "1\ntwo typed\nthree\n")


async def test_undoing_everything_saves_no_typing_that_it_leaves(sandbox, editor, chat, model):
    buffer = editor.open(path := sandbox.write("a.txt", TEXT))
    model.script(edit("a.txt", "one", "1"))
    await chat.prompt()
    buffer.type("1", " overlaps")
    buffer.type("three", " typed")
    undoing = chat.request("undoRun")
    await chat.answer("Undo everything")
    await undoing
    assert (path.read_text(), buffer.text) == (TEXT, "one\ntwo\nthree typed\n")


async def test_undo_saves_no_typing_from_before_the_server_started(sandbox, start, editor, chat, model):
    path = sandbox.write("a.txt", TEXT)
    model.script(edit("a.txt", "one", "1"))
    await chat.prompt()
    await editor.stop()
    later = await start()
    buffer = later.open(path, "1\ntwo\nthree typed\n")
    buffer.saved_text = path.read_text()
    await (await later.open_chat(sessionFile=chat.state["sessionFile"])).request("undoRun")
    assert (path.read_text(), buffer.text) == (TEXT, "one\ntwo\nthree typed\n")
    assert not later.received("pi/acceptFile")  # The buffer may still lack something that the file has.


async def test_a_hunk_taken_back_in_the_editor_that_cannot_be_saved_says_so(sandbox, editor, chat, model):
    buffer = editor.open(path := sandbox.write("a.txt", TEXT))
    model.script(edit("a.txt", "one", "1"))
    await chat.prompt()
    path.chmod(0o444)
    buffer.replace("1", "one")
    buffer.type("three", " typed")
    await chat.prompt()
    assert path.read_text() == "1\ntwo\nthree\n" and "commands still see it in a.txt" in model.said("user")[-1]
    assert "still on disk" in chat.notices and "read-only" in chat.notices


@pytest.mark.parametrize("back", ["undoRun", "reject"])
async def test_beside_repeated_lines_the_file_and_the_buffer_go_there_and_back(sandbox, editor, chat, model, back):
    buffers = [editor.open(sandbox.write(name, texts[0])) for name, texts in AMBIGUOUS.items()]
    first, written, typed = map(list, zip(*AMBIGUOUS.values(), strict=True))
    model.script([call("write", path=name, content=text) for name, text in zip(AMBIGUOUS, written, strict=True)])
    await chat.prompt()
    for buffer, text in zip(buffers, typed, strict=True):
        buffer.replace(buffer.text, text)
    assert (await chat.request(back))["conflicts"] == [] and chat.changes == {}
    assert [(sandbox.project / name).read_text() for name in AMBIGUOUS] == first
    await chat.request("redoRun" if back == "undoRun" else "undoRun")
    assert [(sandbox.project / name).read_text() for name in AMBIGUOUS] == written
    assert [buffer.text for buffer in buffers] == typed


async def test_redo_gives_the_file_what_it_had_whatever_was_unsaved(sandbox, editor, chat, model):
    taken_back, discarded = (editor.open(sandbox.write(name, TEXT)) for name in ("a.txt", "b.txt"))
    model.script([edit(name, "one", "1") for name in ("a.txt", "b.txt")])
    await chat.prompt()
    taken_back.replace("1", "one")
    discarded.type("three", " typed")
    assert (await chat.request("undoRun"))["restored"] == [taken_back.uri, discarded.uri]
    discarded.close()
    await chat.request("redoRun")
    assert [path.read_text() for path in sandbox.project.iterdir()] == ["1\ntwo\nthree\n"] * 2


async def test_a_command_that_clashed_with_typing_is_undone_on_disk(sandbox, editor, trusting, model):
    (buffer := editor.open(path := sandbox.write("a.txt", TEXT))).type("one", " mine")
    model.script(bash("sed -i 's/one/1/; s/three/3/' a.txt"))
    await trusting.prompt()
    typed, undoing = buffer.text, trusting.request("undoRun")
    await trusting.answer("Undo everything")
    await undoing
    assert path.read_text() == TEXT
    await trusting.request("redoRun")
    assert (path.read_text(), buffer.text) == ("1\ntwo\n3\n", typed)


async def test_an_edit_that_was_rejected_before_its_save_has_no_later_typing_saved(sandbox, start, model):
    editor = await start(settings={"approval": "none"}, capabilities=PLAIN)
    buffer, chat = editor.open(path := sandbox.write("a.txt", TEXT)), await editor.open_chat()
    written = path.stat().st_mtime_ns
    model.script(edit("a.txt", "one", "1"), "done", bash("cat a.txt"))
    await chat.prompt()
    await chat.request("reject")
    buffer.type("three", " typed")
    await chat.prompt()
    assert model.said("tool")[-1].startswith(f"{TEXT}\nThe user has unsaved") and path.stat().st_mtime_ns == written


async def test_typing_whose_bytes_nobody_knows_is_not_dropped_for_redo_to_guess(sandbox, start, model):
    editor = await start(capabilities=PLAIN | {"experimental": {"pi": {"transcript": True}}})
    buffer = editor.open(path := sandbox.write("a.txt", b"caf\xe9\nsame\nold\n"), codec="latin-1")
    chat = await editor.open_chat()
    model.script(edit("a.txt", "old", "new"))
    await chat.prompt()
    buffer.save()
    buffer.type("new", " déjà")
    undoing = chat.request("undoRun")
    await chat.answer("Undo everything")
    assert (await undoing)["conflicts"] == [buffer.uri] and "Save it first" in chat.notices
    assert path.read_bytes() == b"caf\xe9\nsame\nnew\n" and "déjà" in buffer.text


async def test_taking_back_one_unsaved_edit_of_pi_s_leaves_the_other_for_its_next_command(sandbox, start, model):
    editor = await start(settings={"approval": "none"}, capabilities=PLAIN)
    buffer, chat = editor.open(sandbox.write("a.txt", TEXT)), await editor.open_chat()
    model.script([edit("a.txt", "one", "1"), edit("a.txt", "three", "3")], "done", bash("cat a.txt"))
    await chat.prompt()
    buffer.replace("3", "three")
    await chat.prompt()
    assert model.said("tool")[-1] == "1\ntwo\nthree\n" and "rejected your change" in model.said("user")[-1]


async def test_typing_that_only_the_editor_could_encode_stays_unsaved_too(sandbox, editor, chat, model):
    buffer = editor.open(path := sandbox.write("a.txt", before := "# 中文\nsame\nold\n".encode("gbk")), codec="gbk")
    model.script(edit("a.txt", "old", "new"))
    await chat.prompt()
    buffer.replace("中文", "汉字")
    await chat.request("undoRun")
    assert (path.read_bytes(), buffer.text) == (before, "# 汉字\nsame\nold\n")
