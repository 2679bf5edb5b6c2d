"""Typing, attaching, queueing and answering."""

import base64

import pytest

from tests.harness.model import Gate, bash
from tests.server.test_typing import PNG


def test_completion_comes_from_the_server_and_enter_confirms_it(sandbox, nvim, model):
    sandbox.write("src/deep/thing.py", "")
    nvim.open_panel()
    nvim.keys("/")
    nvim.see("/compact", "/model")
    nvim.keys("<C-e><C-u>see @")
    nvim.see("src/deep/thing.py")
    nvim.keys("thi")
    nvim.until(lambda: len(nvim.api.funcs.complete_info()["items"]) == 1)
    nvim.keys("<CR>")
    nvim.until(lambda: nvim.draft == "see @src/deep/thing.py" and not nvim.api.funcs.pumvisible())
    assert model.requests == []
    nvim.keys("<CR>")
    nvim.see("▌ + src/deep/thing.py", "│ ok")
    nvim.until_idle()
    nvim.keys("/")
    nvim.see("/compact")
    nvim.keys("session")
    nvim.until(lambda: nvim.draft == "/session" and len(nvim.api.funcs.complete_info()["items"]) == 1)
    nvim.keys("<CR>")
    nvim.see("Prompts: 1")


def test_history_keeps_the_draft(nvim):
    nvim.open_panel()
    nvim.keys("first<C-j>line two<CR>")
    nvim.see("▌ line two", "│ ok")
    nvim.keys("unsent<Up>")
    nvim.until(lambda: nvim.draft == "first\nline two")
    nvim.keys("<Down>")
    nvim.until(lambda: nvim.draft == "unsent")


def test_attachments_are_visible_and_removable(sandbox, nvim, model):
    sandbox.write("dot.png", base64.b64decode(PNG))
    nvim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('lint'), 0, {{ lnum = 4, col = 0, message = 'wrong' }})")
    for command, label in (
        ("2,3Pi ask", "+ a.py:2-3"),
        ("Pi attach dot.png", "+ dot.png"),
        ("Pi attach diagnostics", "+ a.py (1 diagnostic)"),
        ("wincmd h | 7Pi attach", "+ a.py:7"),
    ):
        nvim.run(command)
        nvim.see(label)
    nvim.keys("<M-BS>")
    nvim.see_no("+ a.py:7")
    nvim.keys("look<CR>")
    nvim.see("▌ + a.py:2-3", "▌ + diagnostics of a.py", "▌ + image/png", "│ ok")
    assert "a.py:5: error: wrong" in model.said("user")[0]
    nvim.see_no("+ dot.png")


def test_the_queue_is_visible_and_comes_back(nvim, model):
    model.script(["working", Gate()])
    nvim.open_panel()
    nvim.keys("go<CR>")
    nvim.see("working")
    nvim.keys("now<CR>")
    nvim.see("steer: now")
    nvim.keys("later<M-CR>")
    nvim.see("then: later")
    nvim.keys("<M-Up>")
    nvim.until(lambda: nvim.draft == "now\n\nlater")
    nvim.keys("<CR>")
    nvim.see("steer: now")
    nvim.keys("typed since<C-c>")
    nvim.see("⊘ Stopped")
    nvim.until(lambda: nvim.draft == "typed since\n\nnow\n\nlater")


def test_a_refused_draft_stays(sandbox, nvim):
    (sandbox.agent / "models.json").unlink()
    nvim.run("Pi")
    nvim.see("pi has no model")
    nvim.keys("my draft<CR>")
    nvim.until(lambda: nvim.lua("require('pi.chats').current.composer.refusal"))
    assert nvim.draft == "my draft"


@pytest.mark.linux
def test_a_question_takes_no_keys_from_someone_typing(sandbox, nvim, model):
    gate = Gate()
    model.script([gate, bash("touch ~/made")])
    nvim.open_panel()
    nvim.keys("go<CR>")
    nvim.until(lambda: gate.reached)
    nvim.keys("a draft <Esc><C-w>hA 1 ")
    gate.set()
    nvim.see("? Run this command outside the sandbox?", "touch ~/made", "It writes to", "[1] Allow")
    nvim.keys("  <CR>1<CR>y<Esc><C-w>l<CR>")
    nvim.until(lambda: nvim.api.current.buffer.options["filetype"] == "pi-chat")
    assert nvim.text_of("a.py").startswith("value_1 = 1 1   \n1\ny\n") and nvim.draft == "a draft "
    nvim.until(lambda: nvim.lua("require('pi').status()") == "pi: Waiting for you")
    nvim.until_questions_take_keys()
    nvim.keys("1")
    nvim.see("(allowed, outside)")
    nvim.see_no("Run this command")
    nvim.until((sandbox.home / "made").exists)


@pytest.mark.linux
def test_a_second_press_does_not_answer_the_next_question(sandbox, nvim, model):
    model.script([bash("touch ~/first"), bash("touch ~/second")])
    # The key comes the moment that the second question is drawn.
    nvim.api.exec_lua("""vim.api.nvim_create_autocmd("User", { pattern = "PiQuestion", callback = function()
        _G.asked = (_G.asked or 0) + 1
        vim.schedule(function() return asked == 2 and vim.api.nvim_input("G1<Cmd>let g:pressed = 1<CR>") end)
    end })""")
    nvim.open_panel()
    nvim.keys("go<CR><Esc><C-w>k")
    nvim.see("touch ~/first", "[1] Allow")
    nvim.keys("<C-q>")
    nvim.choose("Allow")
    nvim.until(lambda: nvim.api.vars.get("pressed"))
    nvim.keys("<Esc><C-q>")
    nvim.choose("Deny")
    nvim.until(lambda: len(model.requests) == 2)
    assert model.said("tool") == ["(no output)", "The user denied this."]


@pytest.mark.linux
def test_plan_mode_the_present_variables_and_a_returned_message_after_a_command(sandbox, nvim, model):
    gate = Gate()
    model.script("My plan.", bash("echo $CHOSEN > made"), [gate])
    nvim.open_panel()
    nvim.keys("<S-Tab>")
    nvim.see("plan mode")
    nvim.keys("think<CR>")
    nvim.see("My plan.", "[1] Do it")
    nvim.api.command("let $CHOSEN = 'later'")
    nvim.keys("<Esc><C-w>kG1")
    nvim.until(lambda: gate.reached)
    assert (sandbox.project / "made").read_text() == "later\n"
    nvim.keys("itouch prose<CR>")
    nvim.see("steer: touch prose", "ask: auto")
    nvim.keys("!ls<C-c>")
    nvim.until(lambda: "prose" in nvim.draft)
    nvim.keys("<CR>")
    nvim.until(lambda: model.typed()[-1] == " !ls\n\ntouch prose")
    assert not (sandbox.project / "prose").exists()


@pytest.mark.linux
def test_denying_with_a_reason(nvim, model):
    model.script(bash("git init"))
    nvim.open_panel()
    nvim.keys("go<CR>")
    nvim.see("[4] Deny")
    nvim.keys("<C-q>")
    nvim.choose("say why")
    nvim.see("Why:")
    nvim.keys("not now<CR>")
    nvim.until(lambda: len(model.requests) == 2)
    assert model.said("tool") == ["The user denied this: not now"]


def test_a_multi_line_answer_gets_a_scratch_buffer(sandbox, nvim):
    sandbox.extension("""pi.registerCommand("try", { handler: async (_, { ui }) =>
        ui.notify(JSON.stringify([await ui.input("Name"), await ui.editor("Notes", "one")])) });""")
    nvim.run("Pi send /try")
    nvim.see("? Name")
    nvim.run("Pi answer")
    nvim.see("Name:")
    nvim.keys("Ada<CR>")
    nvim.see("? Notes")
    nvim.run("Pi answer")
    nvim.see(":wq answers")
    nvim.keys("otwo<Esc>:wq<CR>")
    nvim.see('["Ada","one\\ntwo"]')


def test_what_is_typed_while_the_server_starts_is_the_prompt_and_leaves_the_file_alone(sandbox, nvim, model):
    text = nvim.text_of("a.py")
    nvim.keys(":Pi<CR><S-Tab>delete it<CR>all<CR>and more<Left><Left><Left><Left>")
    nvim.until(lambda: model.requests and model.typed() == ["delete it", "all"])
    nvim.keys("then ")
    nvim.until(lambda: nvim.draft == "and then more")
    assert nvim.text_of("a.py") == text and len(nvim.api.windows) == 3 and "plan mode" in model.said("user")[0].lower()
    assert "a.py" in model.said("user")[0]


def test_a_very_long_table_is_laid_out_as_it_comes_into_view(nvim, model):
    model.script("|a|b|\n|-|-|\n" + "".join(f"|row {number}|x{' word' * 20}|\n" for number in range(600)))
    nvim.open_panel()
    nvim.keys("go<CR>")
    nvim.see("row 599 │ x", "row 595 │ x")
    nvim.until_idle()
    nvim.lua("require('pi.chats').on_patches({ chat = require('pi.chats').current.id, reset = true })")
    nvim.until(lambda: not nvim.lua("require('pi.chats').current.is_loading"))
    nvim.keys("<Esc><C-w>k/row 333<CR>")
    nvim.see("row 333 │ x")
    nvim.see_no("|row")
    assert nvim.api.current.line.startswith("row 333")
