"""pi's edits in Neovim's buffers, and reviewing them."""

import random

import pytest

from tests.harness.model import Gate, bash, call, edit


def finished(nvim, model, *replies, command="Pi ask go"):
    answer = f"answer {len(model.requests)}"
    model.script(*replies, answer)
    nvim.run(command)
    nvim.see(answer)
    nvim.until_idle()


def test_an_edit_lands_beside_unsaved_typing_as_one_undo_step(sandbox, nvim, model):
    gate = Gate()
    changes = [{"oldText": "value_2 = 2\n", "newText": "two = 2\nnew = 0\n"}, {"oldText": "value_18", "newText": "v18"}]
    model.script([gate, call("edit", path="a.py", edits=changes)], "done")
    nvim.api.command("autocmd BufWritePre * call setline(1, 'formatted')")
    nvim.keys("10Gma12Gzf2j:Pi ask go<CR>")
    nvim.until(lambda: gate.reached)
    nvim.keys("6GA # mine")
    nvim.see("# mine")
    gate.set()
    nvim.see("two = 2", "v18", "done")
    assert "value_6 = 6 # mine" in (saved := (sandbox.project / "a.py").read_text()) and saved.startswith(
        "value_1 = 1\ntwo"
    )
    assert nvim.lua("{ vim.fn.mode(), vim.fn.line('.'), vim.fn.line(\"'a\"), vim.fn.foldclosed(14) }") == [
        "i",
        7,
        11,
        13,
    ]
    nvim.keys("<Esc>:checktime<CR>u")
    nvim.until(lambda: "value_18" in nvim.text_of("a.py"))
    assert "two" not in nvim.text_of("a.py") and "# mine" in nvim.text_of("a.py")
    nvim.run("noautocmd w")
    nvim.see("written")


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"Gr\xfc\xdfe\nplain\n", "plain", "other", b"Gr\xfc\xdfe\nother\n"),
        (b"\xef\xbb\xbf\xf0\x9f\x98\x80 a\r\nb\r\n", "a", "x\ny", b"\xef\xbb\xbf\xf0\x9f\x98\x80 x\r\ny\r\nb\r\n"),
        (b"a\r\nb\nc\r\n", "c", "x\ny", b"a\r\nb\nx\r\ny\r\n"),
        (b"a\nb", "a", "x", b"x\nb"),
        (b"a\nb", "b", "b\nc\n", b"a\nb\nc\n"),
        (b"a\nb\n", "b\n", "b\nc", b"a\nb\nc"),
        (b"a\nb\n", "b\n", "", b"a\n"),
        (b"a\nb", "\nb", "", b"a"),
    ],
    ids=["windows-1252", "bom and crlf", "mixed", "no eol", "gains eol", "loses eol", "last line", "last line, no eol"],
)
def test_a_file_keeps_its_form(sandbox, start_nvim, model, before, old, new, after):
    path = sandbox.write("odd näme #1%.txt", before)
    nvim = start_nvim(path)
    finished(nvim, model, edit(path, old, new))
    assert (path.read_bytes(), model.said("tool")[0][:12]) == (after, "Successfully")
    nvim.run("Pi undo")
    nvim.see("Undid")
    assert path.read_bytes() == before


def test_the_server_s_copy_stays_exact_under_random_editing(sandbox, start_nvim, model):
    nvim, dice = start_nvim(sandbox.write("a.txt", "one\n😀 two\nthree")), random.Random(1)
    finished(nvim, model)
    moves = [
        "dd",
        "Gdd",
        "Goé😀<Esc>",
        "ggOx<CR>y<Esc>",
        "yyP",
        "GkJ",
        "u",
        "<C-r>",
        "ggdG",
        "ia<C-v><C-m>b<Esc>",
        "j",
        ":set eol!<CR>",
    ]
    for _ in range(8):
        for move in dice.choices(moves, k=12):
            nvim.api.command(f"silent! normal {nvim.api.replace_termcodes(move)}")
        finished(nvim, model, call("read", path="a.txt"))
        text = nvim.text_of("a.txt")
        assert model.said("tool")[-1] == (
            text + "\n" * nvim.api.current.buffer.options["eol"] if text.strip() else "(no tool output)"
        )


def test_new_and_unnamed_buffers(sandbox, start_nvim, model):
    nvim = start_nvim("new/file.txt")
    nvim.keys("inever saved<Esc>")
    finished(nvim, model, edit("new/file.txt", "never", "now"))
    assert (sandbox.project / "new/file.txt").read_text() == "now saved\n"
    reply = edit(f"untitled:buffer-{nvim.api.funcs.bufnr('$') + 1}", "no", "a")
    finished(nvim, model, reply, command="enew | call setline(1, 'no name') | %Pi edit name it")
    assert nvim.api.current.line == "a name" and 'path="untitled:buffer-' in model.said("user")[-1]


@pytest.mark.parametrize("typed", ["", " # mine"])
def test_what_a_command_writes_reaches_the_buffer(sandbox, nvim, model, typed):
    nvim.keys(f"A{typed}<Esc>:Pi approval none<CR>")
    nvim.see("ask: none")
    finished(nvim, model, bash("echo appended >> a.py"), edit("a.py", "value_3 ", "three "))
    saved = (sandbox.project / "a.py").read_text()
    assert saved == nvim.text_of("a.py") + "\n" and all(text in saved for text in (typed, "three", "appended"))


def test_a_buffer_that_cannot_be_changed_fails_the_tool(nvim, model):
    nvim.run("setlocal nomodifiable")
    finished(nvim, model, edit("a.py", "value_3 ", "three "))
    assert "the buffer is read-only" in model.said("tool")[0]


def test_review_in_the_file(sandbox, nvim, model):
    sandbox.write("b.py", "old\n")
    finished(
        nvim,
        model,
        [edit("a.py", "value_3 = 3", "three = 3"), edit("a.py", "value_9 = 9\n", ""), edit("b.py", "old", "new")],
    )
    nvim.see("2 files +2 −3")
    nvim.run("Pi toggle")
    nvim.see("▎ three = 3", "value_3 = 3", "value_9 = 9", "‾ value_10")
    nvim.until(lambda: nvim.cell("three").bg != nvim.cell("value_2 ").bg)
    nvim.run("Pi diff")
    nvim.until(lambda: any("value_3 = 3" in line and "three = 3" in line for line in nvim.lines))
    nvim.run("tabclose")
    places = []
    for command in ("next", "next", "next", "prev"):
        nvim.api.command(f"Pi {command}")
        places.append(nvim.lua("vim.fn.expand('%:t') .. ':' .. vim.fn.line('.')"))
    assert places == ["a.py:3", "a.py:9", "b.py:1", "a.py:9"]
    nvim.run("Pi reject")
    nvim.see("▎ new")
    assert "value_9 = 9" in nvim.text_of("a.py")
    nvim.keys("<C-o>3G:Pi keep<CR>")
    nvim.until(lambda: nvim.lua("require('pi.chats').current.state.review.files") == 1 and "▎ new" in nvim.text)
    nvim.run("Pi changes")
    nvim.see("b.py|1| modified +1 −1")
    nvim.keys("<CR>")
    nvim.see("▎ new", "old")
    nvim.run("Pi reject file")
    nvim.until(lambda: (sandbox.project / "b.py").read_text() == "old\n")


def test_rewind_from_a_prompt(nvim, model):
    finished(nvim, model, edit("a.py", "value_3 = 3", "three = 3"), command="Pi ask change it")
    nvim.keys("<C-w>l?change it<CR>r")
    nvim.choose("Rewind")
    nvim.see("[1] Conversation and files")
    nvim.until_questions_take_keys()
    nvim.keys("G1")
    nvim.until(lambda: nvim.draft == "change it" and "three" not in nvim.text_of("a.py"))


def test_explain_fix_and_a_code_action(nvim, model):
    nvim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('lint'), 0, {{ lnum = 1, col = 0, message = 'wrong' }})")
    finished(nvim, model, call("diagnostics"), command="2Pi fix")
    assert "a.py:2: error: wrong" in model.said("user")[0] and model.said("tool")[0].startswith(
        "a.py:2: error: wrong\n"
    )
    finished(nvim, model, command="3,4Pi explain")
    assert 'lines="3-4"' in model.said("user")[-1]
    nvim.keys("5Ggra")
    nvim.choose("pi: Edit")
    nvim.see("How should pi change a.py:5")
    nvim.keys("rename it<CR>")
    nvim.see("▌ Edit this code: rename it")


@pytest.mark.parametrize("history", ["new", "written", "reloaded"])
def test_a_file_that_changed_under_a_modified_buffer_before_the_first_pi_is_merged(sandbox, nvim, model, history):
    path = sandbox.project / "a.py"
    if history == "written":
        nvim.keys("4GA  # saved<Esc>:w<CR>")
        nvim.until(lambda: "# saved" in path.read_text())
    elif history == "reloaded":
        path.write_text(path.read_text() + "# reloaded\n")
        nvim.run("edit")
        nvim.see("# reloaded")
    nvim.keys("ggA  # one<Esc>jA  # two<Esc>")
    nvim.see("# two")
    newer = path.read_text().replace("value_9 = 9", "newer = 9")
    path.write_text(newer)
    finished(nvim, model, edit("a.py", "value_5 = 5", "edited = 5"))
    expected = (
        newer.replace("value_5", "edited").replace("_1 = 1\n", "_1 = 1  # one\n").replace("= 2\n", "= 2  # two\n")
    )
    assert path.read_text() == expected


@pytest.mark.parametrize("newer", ["", "newer\n"])
def test_with_no_undo_history_such_a_file_is_not_saved_over(sandbox, nvim, model, newer):
    path = sandbox.project / "a.py"
    before = path.read_text()
    nvim.keys(":set undolevels=-1<CR>ggA  # typed<Esc>")
    nvim.see("# typed")
    if newer:
        path.write_text(before + newer)
    model.script([gate := Gate(), edit("a.py", "value_5 = 5", "edited = 5")], "done")
    nvim.run("Pi ask go")
    nvim.keys("Vj")
    nvim.until(lambda: gate.reached and nvim.api.funcs.mode() == "V")
    gate.set()
    nvim.see("done")
    assert nvim.api.funcs.mode() == "V"
    if newer:
        assert path.read_text() == before + newer and "save or reload it" in model.said("tool")[0]
        assert "# typed" in nvim.text_of("a.py") and "edited" not in nvim.text_of("a.py")
    else:
        assert "# typed" in path.read_text() and "edited" in path.read_text()


@pytest.mark.parametrize(("encoding", "word"), [("gbk", "模式"), ("iso-2022-jp", "日本語"), ("latin1", "üü")])
def test_a_modified_buffer_in_a_legacy_encoding_is_not_taken_for_changed(sandbox, start_nvim, model, encoding, word):
    path = sandbox.write("a.py", f"# {word}\none\ntwo\n".encode(encoding))
    nvim = start_nvim("-c", f"edit ++enc={encoding} a.py")
    nvim.keys("jA typed<Esc>")
    nvim.see("one typed")
    finished(nvim, model, edit("a.py", "two", "2"))
    assert path.read_text(encoding) == f"# {word}\none typed\n2\n"


def test_a_command_that_rewrites_a_modified_file_leaves_no_conflict(sandbox, nvim, model):
    nvim.keys("A  # typed<Esc>")
    nvim.run("Pi approval none")
    nvim.see("ask: none")
    finished(nvim, model, bash("echo added >> a.py"))
    nvim.until(lambda: "added" in nvim.text_of("a.py"))
    assert "typed" not in (sandbox.project / "a.py").read_text()
    nvim.until(lambda: nvim.api.funcs.exists("#pi.accepted#BufWritePre"))
    nvim.keys(":checktime<CR>ggA again<Esc>:w<CR>")
    nvim.until(lambda: "typed again" in (text := (sandbox.project / "a.py").read_text()) and "added" in text)


def test_after_an_overlap_reloading_lets_pi_edit_again(sandbox, start_nvim, model):
    path = sandbox.write("a.txt", "one\r\ntwo\r\n")
    nvim = start_nvim(path, config="{ settings = { approval = 'none', spare = false } }")
    finished(nvim, model)
    nvim.keys("A typed<Esc>")
    finished(nvim, model, bash("sed -i s/one/newer/ a.txt"), edit("a.txt", "two", "2"))
    assert "save or reload it" in model.said("tool")[-1]
    nvim.run("edit!")
    nvim.until(lambda: nvim.text_of("a.txt") == "newer\ntwo")
    finished(nvim, model, edit("a.txt", "two", "2"))
    assert path.read_bytes() == b"newer\r\n2\r\n"


def test_undo_asks_about_typing_in_a_hunk_and_redo_brings_it_back(sandbox, nvim, model):
    path = sandbox.project / "a.py"
    before = path.read_text()
    finished(nvim, model, edit("a.py", "value_2 = 2", "two = 2"), command="Pi ask Rename it")
    nvim.see(":Pi undo  run: “Rename it”, 1 file")
    nvim.keys("2GA # mine<Esc>")
    nvim.run("Pi undo")
    nvim.see("Later edits are in the way")
    nvim.run("Pi answer")
    nvim.choose("Undo everything")
    nvim.see("Undid", ":Pi redo  run: “Rename it”, 1 file")
    assert path.read_text() == before
    nvim.run("Pi redo")
    nvim.see("Redid")
    assert "two = 2\n" in path.read_text() and "two = 2 # mine" in nvim.text_of("a.py")
    nvim.see(":Pi undo  run")


def test_a_reject_saves_no_typing_and_the_next_write_meets_no_warning(sandbox, nvim, model):
    path = sandbox.project / "a.py"
    before = path.read_text()
    finished(nvim, model, edit("a.py", "value_2 = 2", "two = 2"))
    nvim.keys("9GA # mine<Esc>")
    nvim.run("Pi reject all")
    nvim.see(":Pi undo  reject")
    assert path.read_text() == before
    nvim.keys("uu")  # Back to the last write, which is no longer what the file holds.
    nvim.until(lambda: "mine" not in nvim.text_of("a.py") and nvim.api.eval("&modified"))
    nvim.keys("<C-r><C-r>")
    nvim.run("checktime | write")
    nvim.until(lambda: path.read_text() == before.replace("value_9 = 9", "value_9 = 9 # mine"))


def test_u_on_pi_s_edit_is_a_reject_that_its_next_command_sees(sandbox, nvim, model):
    path = sandbox.project / "a.py"
    before = path.read_text()
    finished(nvim, model, edit("a.py", "value_2 = 2", "two = 2"))
    nvim.see("1 file +1 −1")
    nvim.keys("u")
    nvim.see_no("1 file +1 −1")
    nvim.run("Pi approval none")
    nvim.see("ask: none")
    finished(nvim, model, bash("cat a.py"))
    assert "rejected your change to a.py" in model.said("user")[-1]
    assert model.said("tool")[-1] == path.read_text() == before
