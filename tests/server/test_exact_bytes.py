"""A write gives exactly the intended bytes or is refused, and taking it back gives the very bytes that were there."""

import codecs
import itertools
import os

import pytest

from tests.harness.editor import PLAIN, path_of, until
from tests.harness.model import bash, call, edit

TEXT = "one\ntwo\nthree\n"
EDITORS = pytest.mark.parametrize("options", [{}, {"capabilities": PLAIN}], ids=["saves", "cannot save"])


async def open_as(editor, path, encoding):
    """As a plugin does."""
    await editor.request("pi/setFileEncoding", uri=path.as_uri(), encoding=encoding)
    return editor.open(path, codec=encoding)


def like_vs_code(editor):
    """It does not write a buffer that has no unsaved changes."""

    def save(params):
        if (buffer := editor.buffers[params["uri"]]).text != buffer.saved_text:
            editor.save(params)

    editor.handlers["pi/save"] = save


@pytest.mark.parametrize(
    ("command", "back", "typed"),
    [
        *itertools.product(["rm a.txt", "mv a.txt b.txt"], ["undoRun"], ["", " typed"]),
        *itertools.product(["mv a.txt b.txt"], ["reject"], ["", " typed"]),
        ("rm a.txt", "reject", ""),
    ],
)
async def test_a_file_that_went_while_it_was_open_comes_back(sandbox, editor, trusting, model, command, back, typed):
    path = sandbox.write("a.txt", TEXT)
    sandbox.commit_all()
    like_vs_code(editor)
    (buffer := editor.open(path)).type("one", typed)
    model.script(bash(command))
    await trusting.prompt()
    await trusting.request(back)
    assert path.read_text() == TEXT and not (sandbox.project / "b.txt").exists()
    assert buffer.text == TEXT.replace("one", f"one{typed}")


@pytest.mark.parametrize("typed", ["", " typed"])
async def test_writing_a_tab_s_own_text_makes_its_deleted_file_again(sandbox, editor, trusting, model, typed):
    like_vs_code(editor)
    buffer = editor.open(path := sandbox.write("a.txt", TEXT))
    buffer.type("one", typed)
    model.script(call("read", path="a.txt"), bash("rm a.txt"), call("write", path="a.txt", content=buffer.text))
    await trusting.prompt()
    assert path.read_text() == buffer.text


@EDITORS
@pytest.mark.parametrize("is_closed_first", [False, True], ids=["open", "closed since"])
async def test_undo_gives_back_a_bom_and_mixed_line_endings(sandbox, start, model, options, is_closed_first):
    before = b"\xef\xbb\xbfone\r\ntwo\nthree\r\n"
    editor = await start(settings={"approval": "none"}, **options)
    buffer = editor.open(
        path := sandbox.write("a.txt", before), TEXT
    )  # The editor shows neither, and would save neither.
    editor.handlers |= {"pi/save": lambda _: buffer.save(), "pi/reload": lambda _: None}
    model.script(edit("a.txt", "two\n", ""), bash("true"))
    chat = await editor.open_chat()
    await chat.prompt()
    assert path.read_bytes() == b"\xef\xbb\xbfone\r\nthree\r\n"
    if is_closed_first:
        buffer.close()
    await chat.request("undoRun")
    assert path.read_bytes() == before


@pytest.mark.parametrize("is_named", [False, True])
async def test_undo_of_a_command_gives_back_the_encoding_of_an_open_file(sandbox, editor, trusting, model, is_named):
    path = sandbox.write("a.txt", before := "café\nplain\n".encode("latin-1"))
    sandbox.commit_all()
    buffer = await open_as(editor, path, "latin-1") if is_named else editor.open(path, codec="latin-1")
    model.script(bash(r"printf 'th\351\nplain\n' > a.txt"))
    await trusting.prompt()
    await trusting.request("undoRun")
    assert path.read_bytes() == before and buffer.text == "café\nplain\n"


async def test_a_chinese_line_is_not_added_to_a_closed_gbk_file(sandbox, chat, model):
    path = sandbox.write("a.py", before := "# 中文注释\nx = 1\n".encode("gbk"))
    model.script(edit("a.py", "x = 1", "x = 1\n# 新的一行"), edit("a.py", "x = 1", "x = 2"))
    await chat.prompt()
    assert "Convert it to UTF-8" in model.said("tool")[0] and path.read_bytes() == before.replace(b"1", b"2")


async def test_a_gbk_file_whose_editor_names_the_encoding_is_edited_reviewed_and_undone(sandbox, editor, chat, model):
    text = "# 丂中文\na\nb\nc\n# 结束\n"
    buffer = await open_as(editor, path := sandbox.write("a.py", text.encode("gbk")), "gbk")
    model.script([edit("a.py", "中文", "汉字"), edit("a.py", "结束", "完毕")])
    await chat.prompt()
    assert path.read_text("gbk") == "# 丂汉字\na\nb\nc\n# 完毕\n"
    file = await until(lambda: chat.changes.get("a.py"))
    assert await editor.content(file["baseUri"]) == text
    await chat.request("reject", uri=buffer.uri, hunk=file["hunks"][1]["id"])
    assert path.read_text("gbk") == "# 丂汉字\na\nb\nc\n# 结束\n"
    buffer.close()
    await chat.request("undoRun")
    await chat.request("undoRun")
    assert path.read_bytes() == text.encode("gbk")


async def test_a_character_that_the_named_encoding_lacks_is_refused(sandbox, editor, chat, model):
    buffer = await open_as(editor, path := sandbox.write("a.txt", TEXT), "latin1")
    model.script(edit("a.txt", "two", "→"), edit("a.txt", "one", "é"))
    await chat.prompt()
    assert "has no '→'" in model.said("tool")[0]
    assert path.read_bytes() == b"\xe9\ntwo\nthree\n" and buffer.text == "é\ntwo\nthree\n"


async def test_an_editor_that_names_no_encoding_still_saves_in_its_own(sandbox, editor, chat, model):
    editor.open(path := sandbox.write("a.txt", b"caf\xe9\nplain\n"), codec="latin-1")
    model.script(edit("a.txt", "café", "thé noir"))
    await chat.prompt()
    assert path.read_bytes() == b"th\xe9 noir\nplain\n"


async def test_the_bridge_does_not_mix_encodings_for_an_editor_that_cannot_save(sandbox, start, model):
    editor = await start(settings={"approval": "none"}, capabilities=PLAIN)
    buffer = editor.open(path := sandbox.write("a.txt", before := b"caf\xe9\nplain\n"), codec="latin-1")
    model.script(edit("a.txt", "plain", "thé"), bash("echo runs"))
    await (await editor.open_chat()).prompt()
    assert (path.read_bytes(), buffer.text, model.said("tool")[1]) == (before, "café\nplain\n", "runs\n")


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be", "utf-32-le"])
async def test_a_closed_file_with_a_wide_bom_is_read_edited_and_undone(sandbox, chat, model, codec):
    path = sandbox.write("a.txt", before := "\ufeffone\r\n二 😀\r\nthree\r\n".encode(codec))
    model.script(call("read", path="a.txt"), edit("a.txt", "二", "2\n2b"))
    await chat.prompt()
    assert model.said("tool")[0] == "one\r\n二 😀\r\nthree\r\n"
    assert path.read_bytes() == "\ufeffone\r\n2\r\n2b 😀\r\nthree\r\n".encode(codec)
    await until(lambda: chat.changes.get("a.txt", {}).get("added") == 2)
    await chat.request("undoRun")
    assert path.read_bytes() == before


@EDITORS
async def test_an_open_utf_16_file_stays_utf_16(sandbox, start, model, options):
    editor = await start(settings={"approval": "none"}, **options)
    editor.open(path := sandbox.write("a.txt", TEXT.encode("utf-16")), codec="utf-16").type("one", " é")
    model.script(edit("a.txt", "three", "三"), bash("true"))
    await (await editor.open_chat()).prompt()
    assert path.read_bytes() == codecs.BOM_UTF16 + "one é\ntwo\n三\n".encode("utf-16")[2:]


async def test_pi_is_told_that_writing_lf_does_not_convert_a_crlf_file(sandbox, chat, model):
    path = sandbox.write("a.txt", b"one\r\ntwo\r\n")
    model.script(call("write", path="a.txt", content="one\ntwo\n"))
    await chat.prompt()
    assert "keeps its CRLF line endings" in model.said("tool")[0] and path.read_bytes() == b"one\r\ntwo\r\n"


@pytest.mark.parametrize("has_link", [False, True])
@pytest.mark.linux
async def test_hard_links_and_extended_attributes_outlast_an_edit_and_its_undo(sandbox, chat, model, has_link):
    other = path = sandbox.write("a.txt", TEXT)
    os.setxattr(path, "user.origin", b"kept")
    if has_link:
        (other := sandbox.root / "link.txt").hardlink_to(path)
    model.script(edit("a.txt", "three", "3"))
    await chat.prompt()
    assert (other.read_text(), os.getxattr(path, "user.origin")) == ("one\ntwo\n3\n", b"kept")
    await chat.request("undoRun")
    assert (other.read_text(), os.getxattr(path, "user.origin")) == (TEXT, b"kept") and other.samefile(path)


@EDITORS
async def test_git_stash_and_pop_save_no_typing(sandbox, start, model, options):
    path = sandbox.write("a.txt", TEXT)
    sandbox.commit_all()
    path.write_text(saved := TEXT.replace("one", "one saved"))
    editor = await start(settings={"approval": "none"}, **options)
    buffer = editor.open(path)
    buffer.type("three", " typed")
    model.script(bash("git -c user.name=a -c user.email=a@example.com stash"), bash("git stash pop"))
    await (await editor.open_chat()).prompt()
    assert "Dropped" in model.said("tool")[1]
    await until(lambda: buffer.text == saved.replace("three", "three typed"))
    assert path.read_text() == saved


async def test_a_write_just_before_the_editor_saves_is_kept(sandbox, editor, chat, model):
    buffer = editor.open(path := sandbox.write("a.txt", TEXT))

    def write_first(params):
        path_of(params["uri"]).write_text(TEXT + "four\n")
        editor.handlers["pi/save"] = editor.save
        editor.save(params)

    editor.handlers["pi/save"] = write_first
    model.script(edit("a.txt", "one", "1"))
    await chat.prompt()
    assert path.read_text() == buffer.text == "1\ntwo\nthree\nfour\n"


async def test_rejecting_hunk_by_hunk_gives_a_gbk_file_its_own_lines_back(sandbox, editor, trusting, model):
    before = "中\na\nb\nc\n文\nd\n".encode("gbk")
    await open_as(editor, path := sandbox.write("a.txt", before), "gbk")
    model.script(edit("a.txt", "中", "one"), edit("a.txt", "文", "two"))
    await trusting.prompt()
    await trusting.request("reject", uri=path.as_uri(), hunk=trusting.changes["a.txt"]["hunks"][1]["id"])
    await trusting.request("reject")
    assert path.read_bytes() == before


async def test_undo_does_not_overlook_a_changed_accent_in_a_latin_1_file(sandbox, editor, trusting, model):
    buffer = await open_as(editor, path := sandbox.write("a.txt", f"café\n{TEXT}".encode("latin-1")), "latin-1")
    model.script(edit("a.txt", "café", "cafè"))
    await trusting.prompt()
    buffer.type("three", " mine")
    buffer.save()
    await trusting.request("undoRun")
    assert path.read_text("latin-1") == "café\none\ntwo\nthree mine\n"


@pytest.mark.parametrize("back", ["undoRun", "reject"])
async def test_lines_of_a_closed_latin_1_file_come_back_beside_a_later_edit(sandbox, trusting, model, back):
    path = sandbox.write("a.txt", before := f"café\n{TEXT}".encode("latin-1"))
    model.script(bash("LC_ALL=C sed -i 1s/caf/th/ a.txt"))
    await trusting.prompt()
    path.write_bytes(path.read_bytes() + b"d\xe9j\xe0\n")
    await trusting.request(back)
    assert path.read_bytes() == before + b"d\xe9j\xe0\n"


async def test_latin_1_lines_are_not_merged_into_a_file_that_the_user_has_converted(sandbox, trusting, model):
    path = sandbox.write("a.txt", f"café\n{TEXT}déjà\n".encode("latin-1"))
    model.script(bash("sed -i 1d a.txt"))
    await trusting.prompt()
    path.write_text(converted := f"{TEXT}déjà\n")
    undoing = trusting.request("undoRun")
    await trusting.answer("Undo nothing")
    await undoing
    assert path.read_text() == converted


async def test_a_hunk_undone_in_a_latin_1_buffer_reaches_the_disk(sandbox, editor, trusting, model):
    before = f"café\n{TEXT}".encode("latin-1")
    buffer = await open_as(editor, path := sandbox.write("a.txt", before), "latin-1")
    model.script(edit("a.txt", "café", "tea"))
    await trusting.prompt()
    buffer.replace("tea", "café")
    await trusting.prompt()
    assert path.read_bytes() == before and "rejected your change" in model.said("user")[-1]


@pytest.mark.parametrize(("old", "new", "ending"), [("latin-1", "utf-8", "\r\n"), ("utf-16", "utf-16", "\n")])
async def test_undoing_a_conversion_under_a_later_edit_asks_and_mixes_nothing(
    sandbox, trusting, model, old, new, ending
):
    path = sandbox.write("a.txt", before := "café\r\nsame\r\n".encode(old))
    sandbox.write("../converted", f"café{ending}same{ending}".encode(new))
    model.script(bash("cat ../converted > a.txt"))
    await trusting.prompt()
    path.write_bytes(f"café{ending}same{ending}déjà".encode(new))
    undoing = trusting.request("undoRun")
    await trusting.answer("Undo everything")
    await undoing
    assert path.read_bytes() == before
