"""The transcript, as drawn."""

import pytest

from tests.harness.model import Failure, Gate, bash, call, edit, think

LONG = [f"row {number}\n" for number in range(100)]


@pytest.mark.parametrize("layout", ["split", "float"])
def test_asking_about_a_selection_streams_into_the_panel(sandbox, start_nvim, model, layout):
    nvim = start_nvim(sandbox.write("a.py", "é😀 = first + 1\nsecond\n"), config=f"{{ layout = '{layout}' }}")
    gate = Gate()
    model.script(["It is", gate, " a name."])
    nvim.keys("fficho<Esc>bve:Pi ask what is 100% | this?<CR>")
    nvim.see("▌ what is 100% | this?", "+ a.py:1", "It is", "Writing", "● pi: Writing")
    assert "```\nchofirst\n```" in model.said("user")[0]
    assert nvim.lua("require('pi').status()") == "pi: Writing" and nvim.api.funcs.bufname().endswith("a.py")
    gate.set()
    nvim.see("It is a name.", "Scripted · medium · 1% · $0.00")
    nvim.see_no("● pi:")
    nvim.run("Pi toggle")
    nvim.see_no("It is a name.")


def test_markdown_and_code_are_highlighted_and_an_open_fence_ends_with_its_block(nvim, model):
    model.script("# Title\nplain **bold** and `code`\n```python\nimport os  # comment\n", "after it")
    nvim.open_panel()
    nvim.keys("go<CR>")
    nvim.see("plain bold and code", "import os")
    nvim.until(lambda: nvim.cell("bold").bold and nvim.cell("# comment").fg != nvim.cell("plain").fg)
    assert nvim.cell("code").fg != nvim.cell("plain").fg
    nvim.until_idle()
    nvim.keys("more<CR>")
    nvim.see("after it")
    assert nvim.cell("after it").fg == nvim.cell("plain").fg


def test_tools_and_thinking_fold_and_diffs_are_coloured(nvim, model):
    model.script(
        [think("a private thought"), call("read", path="a.py")], edit("a.py", "value_9 = 9", "nine = 9"), "done"
    )
    nvim.run("enew")
    nvim.open_panel()
    nvim.keys("go<CR>")
    nvim.see("✓ Thinking  ▸", "✓ read a.py", "s ▸", "✓ edit a.py  (not checked) +1 −1", "-value_9 = 9", "done")
    nvim.until(lambda: len({nvim.cell(text).fg for text in ("-value_9", "+nine", "value_8")}) == 3)
    assert "private thought" not in nvim.text and "value_20" not in nvim.text
    nvim.keys("<Esc><C-w>k?Thinking<CR><Tab>")
    nvim.see("a private thought")
    nvim.keys("/+nine<CR><CR>")
    nvim.until(lambda: (nvim.api.funcs.bufname()[-4:], nvim.api.funcs.line(".")) == ("a.py", 9))


def test_a_long_diff_starts_folded_with_its_counts(nvim, model):
    model.script(call("write", path="long.txt", content="".join(LONG)), "done")
    nvim.run("Pi ask go")
    nvim.see("✓ write long.txt  (not checked) +100 −0", "done")
    nvim.see_no("+row")


def test_a_path_in_prose_and_a_long_output_open(sandbox, nvim, model):
    sandbox.write("odd|%#.txt", "a\nb\nc\n")
    model.script("See `odd|%#.txt:3`.")
    nvim.open_panel()
    nvim.keys("go<CR>")
    nvim.see("See odd", "send")
    nvim.keys("<Esc><C-w>k?odd<CR><CR>")
    nvim.until(lambda: nvim.api.current.line == "c")
    nvim.run("Pi send !seq 1000")
    nvim.see("open the whole output")
    nvim.keys("<C-w>lG<CR>")
    nvim.until(lambda: len(nvim.api.current.buffer) == 1000)


def test_errors_and_retries_are_shown(nvim, model):
    model.script(Failure(429, "Slow down"), "at last")
    nvim.run("Pi ask go")
    nvim.see("pi tried again", "429: Slow down", "at last")


@pytest.mark.parametrize("keys", ["<C-y>", "kkV"], ids=["scrolled up one line", "selecting"])
def test_the_view_holds_mid_stream_and_follows_again_at_the_bottom(nvim, model, keys):
    first, second = Gate(), Gate()
    model.script([*LONG, "end", first, *(f"\nlater {number}" for number in range(50)), second, "\nfinal"])
    nvim.run("Pi ask go")
    nvim.see("row 99", "│ end")
    nvim.keys("<C-w>l" + keys + "<Cmd>let g:has_moved = 1<CR>")
    nvim.until(lambda: nvim.api.vars.get("has_moved"))

    def view():
        return nvim.lua("{ vim.fn.line('w0'), vim.fn.getpos('.'), vim.fn.getpos('v'), vim.fn.mode() }")

    before = view()
    first.set()
    nvim.until(lambda: "later 49" in nvim.api.current.buffer[-1])
    assert view() == before and "later 49" not in nvim.text
    nvim.keys("<Esc>G")
    nvim.see("later 49")
    second.set()
    nvim.see("final")


def test_older_history_loads_on_scrolling_up(sandbox, nvim):
    sandbox.session(200)
    nvim.run("Pi sessions")
    nvim.choose("message 0")
    nvim.see("message 199")
    nvim.keys("<Esc><C-w>k")
    nvim.until(lambda: nvim.api.current.buffer.options["filetype"] == "pi-chat")
    assert "▌ message 0" not in nvim.api.current.buffer[:]
    nvim.until(lambda: nvim.keys("gg") or "▌ message 0" in nvim.text)
    assert len([line for line in nvim.api.current.buffer if "message" in line]) == 200


def test_typing_goes_on_while_a_long_chat_streams(sandbox, nvim, model):
    gate = Gate()
    model.script([gate, *LONG * 100, "the end"])
    nvim.lua("require('pi').resume(...)", str(sandbox.session(2000)))
    nvim.see("message 1999", "send")
    nvim.keys("go<CR>")
    nvim.until(lambda: gate.reached)
    gate.set()
    typed = "every key lands in the draft, in order"
    for key in typed:
        nvim.write(key)
        nvim.api.funcs.mode()
    nvim.see("the end", typed)
    assert nvim.draft == typed


def test_extension_status_and_widgets(sandbox, nvim):
    sandbox.extension(
        """pi.on("session_start", (_, { ui }) => {
        ui.setStatus("s", "a status"); ui.setWidget("w", ["a widget"]); ui.setTitle("%{1+1}");
    });"""
    )
    nvim.open_panel()
    nvim.see("a status", "a widget", "%{1+1}")


@pytest.mark.linux
def test_a_hidden_chat_tells_when_it_needs_an_answer_and_when_it_has_finished(nvim, model):
    gates = Gate(), Gate()
    model.script([gates[0], bash("git init")], [gates[1], "done"])
    nvim.api.exec_lua("""_G.heard = {}
        vim.api.nvim_create_autocmd("User", { pattern = { "PiRun*", "PiQuestion" }, callback = function(event)
            table.insert(heard, event.match)
        end })""")
    nvim.run("Pi ask my task")
    nvim.until(lambda: gates[0].reached)
    nvim.run("Pi toggle")
    gates[0].set()
    nvim.see("“my task” needs an answer")
    nvim.run("Pi answer")
    nvim.choose("Allow")
    nvim.until(lambda: gates[1].reached)
    nvim.run("Pi toggle")
    gates[1].set()
    nvim.see("“my task” has finished")
    nvim.until(lambda: nvim.lua("heard") == ["PiRunStarted", "PiQuestion", "PiRunEnded"])


def test_pickers(nvim, model):
    model.script("after one", "after two")
    nvim.open_panel()
    for text in ("one", "two"):
        nvim.keys(f"{text}<CR>")
        nvim.see(f"▌ {text}", f"after {text}")
        nvim.until_idle()
    for command, choice, shown in (("thinking", "high", "Scripted · high"), ("model", "test/plain", "Plain ·")):
        nvim.run(f"Pi {command}")
        nvim.choose(choice)
        nvim.see(shown)
    nvim.run("Pi fork")
    nvim.choose("two")
    nvim.see_no("▌ two")
    nvim.until(lambda: nvim.draft == "two")
    nvim.run("Pi tree")
    nvim.choose("You: one")
    nvim.see("Summarise this branch?")
    nvim.run("Pi answer")
    nvim.choose("No summary", after="Summarise this branch? The model")
    nvim.see_no("▌ one")
    nvim.run("Pi send /name First")
    nvim.see("named First")
    nvim.run("Pi new")
    nvim.see("New chat")
    nvim.run("Pi chats")
    nvim.choose("First")
    nvim.see("named First")
    nvim.run("Pi close")
    nvim.see("Its draft will be lost")
    nvim.keys("c")
    nvim.see_no("named First")


@pytest.mark.parametrize("layout", ["split", "float"])
@pytest.mark.parametrize("part", ["composer", "chat"])
def test_a_file_opened_from_the_panel_goes_to_the_window_for_files(sandbox, start_nvim, layout, part):
    other = sandbox.write("b.py", "first\nsecond\n")
    nvim = start_nvim(sandbox.write("a.py", "old\n"), "+set number", config=f"{{ layout = '{layout}' }}")
    window = nvim.api.current.window
    nvim.open_panel()
    nvim.keys("my draft<Esc>")
    nvim.see("my draft")
    nvim.api.current.window = next(one for one in nvim.api.windows if one.buffer.options["filetype"] == f"pi-{part}")
    nvim.run("edit +2 b.py")
    nvim.until(lambda: window.buffer.name == str(other) and nvim.api.current.window == window)
    nvim.see("2 second", "my draft", "Scripted")
    assert window.cursor[0] == 2 and not window.options["winbar"] and len(nvim.api.windows) == 3


def test_such_a_file_gets_a_split_if_the_other_buffer_cannot_be_hidden(sandbox, nvim):
    sandbox.write("b.py", "the other file\n")
    nvim.keys(":set nohidden<CR>A typed<Esc>")
    nvim.open_panel()
    nvim.run("edit b.py")
    nvim.until(lambda: len(nvim.api.windows) == 4)
    nvim.see("the other file", "= 1 typed", "Scripted")
