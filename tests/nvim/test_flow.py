"""Reading, answering and reviewing, key by key."""

import pytest

from tests.harness.model import Gate, bash, call, edit, in_pieces
from tests.nvim.test_layout import ANSWER

EDITS = [edit("a.py", "value_2 =", "two ="), edit("a.py", "value_15 =", "fifteen ="), edit("b.py", "old", "new")]


def decide(nvim, keys):
    nvim.until(lambda: nvim.lua("require('pi.review_keys').is_ready()"))
    nvim.keys(keys)


def column_of(nvim, text):
    return next(line.index(text) for line in nvim.lines if text in line)


def test_markdown_is_fitted_to_the_window_and_a_yank_gives_its_source(nvim, model):
    item = "- " + "first " * 12 + "second"
    model.script([*ANSWER, item])
    nvim.open_panel()
    nvim.keys("go<CR>")
    nvim.see("a link in", "─┼─", "second")
    nvim.until_idle()
    assert "```" not in nvim.text and "example.invalid" not in nvim.text and nvim.cell("a link").underscore
    assert column_of(nvim, "first first second") == column_of(nvim, "• first") + 2
    nvim.keys('<Esc><C-w>k?A title<CR>VG"ay?bold code<CR>v$hy')
    nvim.until(lambda: nvim.api.funcs.getreg('"').startswith("**bold `code`** and [a link](https://"))
    assert nvim.api.funcs.getreg("a") == f"{ANSWER}{item}\n"
    nvim.run("vertical resize 120")
    nvim.see("Quite a long text that has to be wrapped over lines")


def test_steps_fold_when_the_run_ends_and_a_growing_edit_is_coloured_to_its_last_line(sandbox, nvim, model):
    gate = Gate()
    growing = in_pieces(edit("a.py", "value_9 = 9", "import os  # so far, and more"), ", and more", gate)
    model.script([call("read", path="a.py"), bash("echo bad; false")], growing, "Done.")
    nvim.run("Pi ask go")
    nvim.see("● edit a.py", "+import os  # so far", "value_9 = 9 ● pi:")
    nvim.until(lambda: len({nvim.cell(text).fg for text in ("+import", "os  #", "# so far")}) == 3)
    assert len({nvim.cell(text).bg for text in ("+import", "-value_9", "edit a.py")}) == 3
    gate.set()
    nvim.see("▸ 3 steps · 1 file +1 −1 · 1 failed", "✗ $ echo bad", "Done.")
    nvim.see_no("read a.py")
    nvim.keys("<C-w>l?3 steps<CR><Tab>")
    nvim.see("▾ 3 steps", "✓ read a.py")


def test_a_global_statusline_stays_the_user_s(nvim):
    nvim.run(r"set laststatus=3 statusline=my\ own")
    nvim.open_panel()
    nvim.see("my own")


@pytest.mark.parametrize("where", ["composer", "file"])
@pytest.mark.linux
def test_one_key_answers_from_where_the_user_is_with_all_of_the_command_in_view(sandbox, nvim, model, where):
    gate = Gate()
    model.script([gate, bash(f"echo {'long ' * 30}\ntouch ~/made")], "Done.")
    nvim.run("inoremap <M-1> mine")
    nvim.open_panel()
    nvim.keys("go<CR>")
    nvim.until(lambda: gate.reached)
    nvim.keys("" if where == "composer" else "<Esc>:Pi toggle<CR>A")
    nvim.until(lambda: nvim.api.funcs.mode() == "i" and ("▌ go" in nvim.text) == (where == "composer"))
    gate.set()
    nvim.see("M-1…", "touch ~/made", "[1] Allow")
    nvim.keys(" y1 ")
    nvim.until(lambda: nvim.api.current.line.endswith(" y1 "))
    assert not (sandbox.home / "made").exists()
    nvim.until_questions_take_keys()
    nvim.keys("<M-1>")
    nvim.until((sandbox.home / "made").exists)
    nvim.see_no("M-1…")
    nvim.keys("<M-1>")
    nvim.until(lambda: nvim.api.current.line.endswith(" y1 mine"))


@pytest.mark.linux
def test_a_number_in_the_composer_answers_only_if_it_was_typed_after_the_question(sandbox, nvim, model):
    gate = Gate()
    model.script([gate, bash("touch ~/made")], "Done.")
    nvim.open_panel()
    nvim.keys("go<CR>")
    nvim.until(lambda: gate.reached)
    nvim.keys("1")
    nvim.until(lambda: nvim.draft == "1")
    gate.set()
    nvim.see("[1] Allow")
    nvim.until_questions_take_keys()
    nvim.keys("<CR>")
    nvim.see("steer: 1")
    assert not (sandbox.home / "made").exists()
    nvim.keys("1")
    nvim.until(lambda: nvim.draft == "1")
    nvim.keys("<CR>")
    nvim.see("Done.")
    assert (sandbox.home / "made").exists() and model.typed() == ["go", "1"]
    nvim.see_no("Run this command")


def test_review_goes_from_hunk_to_hunk_on_keys_that_are_given_back(sandbox, nvim, model):
    other = sandbox.write("b.py", "old\n")
    model.script(EDITS, "Done.")
    nvim.run("nnoremap <buffer> gh A mine<Esc>")
    nvim.run("Pi ask go")
    nvim.see("Done.", "▎ two = 2")
    nvim.until_idle()
    nvim.run("Pi toggle")
    nvim.keys("]h")
    nvim.see("1/2  gh keep  gH reject")
    row = next(number for number, line in enumerate(nvim.lines) if "two = 2" in line)
    for line in (nvim.screen.buffer[row - 1], nvim.screen.buffer[row]):
        assert line[2].bg != line[30].bg != nvim.screen.buffer[row + 1][30].bg
    nvim.keys("gh")
    nvim.until(lambda: nvim.api.current.line == "fifteen = 15")
    decide(nvim, "gHgHgH")  # As when it is held.
    nvim.see("▎ new", "1/1")
    assert other.read_text() == "new\n"
    decide(nvim, "gH")
    nvim.see("nothing left to review")
    assert other.read_text() == "old\n" and "two = 2\n" in nvim.text_of("a.py") and "value_15" in nvim.text_of("a.py")
    nvim.keys(":buffer a.py<CR>gh")
    nvim.until(lambda: nvim.api.current.line.endswith(" mine"))


def test_one_view_has_all_files_and_the_keys_can_be_changed(sandbox, start_nvim, model):
    other, first = sandbox.write("b.py", "old\n"), sandbox.write("a.py", "".join(f"value_{n} = 0\n" for n in range(20)))
    nvim = start_nvim(config="{ review_keys = { keep = 'K', reject = 'X', prev = false } }")
    model.script(EDITS, "Done.")
    nvim.run("Pi ask go")
    nvim.see("Done.", "2 files")
    nvim.until_idle()
    nvim.run("Pi review")
    nvim.see("K keep  X reject", "a.py  +2 −2", "+fifteen", "b.py  +1 −1")
    assert nvim.api.funcs.maparg("[h", "n") == ""
    for key, line in (("X", "-value_15 = 0"), ("K", "-old")):
        decide(nvim, key)
        nvim.until(lambda line=line: nvim.api.current.line == line)
    decide(nvim, "X")
    nvim.until(lambda: len(nvim.api.tabpages) == 1)
    assert other.read_text() == "old\n" and "value_2 =" in first.read_text() and "fifteen" in first.read_text()


def test_keys_after_enter_are_no_part_of_what_is_being_sent(sandbox, nvim, model):
    sandbox.extension("""pi.on("input", async () => {
        const { existsSync } = await import("node:fs");
        while (!existsSync("go")) await new Promise((resolve) => setTimeout(resolve, 20));
    });""")
    nvim.open_panel()
    nvim.keys("first<CR><BS><CR>second<M-CR>third")
    nvim.see("sending: first", "sending: second")
    sandbox.write("go", "")
    nvim.until(lambda: len(model.requests) == 2)
    assert model.typed() == ["first", "second"] and nvim.draft == "third"


def test_the_cursor_stays_on_its_hunk_in_the_view_while_pi_edits_on(sandbox, nvim, model):
    other, gate = sandbox.write("b.py", "old\n"), Gate()
    model.script(EDITS[2], [gate, EDITS[0]], "Done.")
    nvim.run("Pi ask go")
    nvim.see("1 file")
    nvim.run("Pi review")
    nvim.until(lambda: nvim.api.current.line == "-old")
    gate.set()
    nvim.until(lambda: "+two = 2" in nvim.api.current.buffer[:])
    nvim.until_idle()
    decide(nvim, "gH")
    nvim.until(lambda: other.read_text() == "old\n")
    assert "two = 2" in nvim.text_of("a.py")


@pytest.mark.linux
def test_no_key_answers_a_question_that_is_covered_or_too_long_to_see(sandbox, nvim, model):
    model.script(bash("touch ~/made" + "\ntrue" * 20), "Done.")
    nvim.open_panel()
    nvim.keys("go<CR>")
    nvim.see("M-1…")
    cover = "{ relative = 'editor', row = 0, col = 0, width = 160, height = 43 }"
    nvim.lua(f"vim.api.nvim_open_win(vim.api.nvim_create_buf(false, true), false, {cover})")
    nvim.see("pi: go", "touch ~/made")
    nvim.run("set lines=15")
    nvim.see("See all of it with :Pi answer")
    nvim.until_questions_take_keys()
    nvim.keys("i1")
    nvim.until(lambda: nvim.draft == "1")
    nvim.keys("<CR>")
    nvim.until(lambda: nvim.lua("#require('pi.chats').current.state.queue"))
    assert not (sandbox.home / "made").exists() and nvim.api.funcs.maparg("<M-1>", "i") == ""
