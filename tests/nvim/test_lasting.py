"""Runs go on when Neovim goes, and the next Neovim has the chats."""

import os
import signal

import pytest

from tests.harness.model import Gate, bash, edit
from tests.server.test_lasting_runs import WHEN_TOLD


def stored(sandbox):
    return "".join(file.read_text() for file in sandbox.state.rglob("chat.json"))


def leave(nvim, answer=""):
    nvim.write("\x1c\x0e:qa\r")
    if answer:
        nvim.see("pi is still working")
        nvim.write(answer)
    nvim.until(lambda: nvim.process.poll() == 0)


@pytest.mark.linux
def test_a_run_goes_on_through_exits_in_mid_stream_in_a_command_and_at_a_question(sandbox, start_nvim, nvim, model):
    def come_back():
        nvim.until(lambda: sandbox.unattended)
        later = start_nvim("a.py")
        later.see("See :Pi")
        later.run("Pi")
        later.see("Scripted", "^C stop")
        return later

    gate = Gate()
    model.script(
        ["half ", gate, "whole", bash(WHEN_TOLD)], bash("git init"), edit("a.py", "value_2 =", "two ="), "Done."
    )
    nvim.open_panel()
    nvim.keys("first<CR>")
    nvim.see("half")
    nvim.keys("my draft")
    nvim.run("lua require('pi').send('queued')")
    nvim.see("queued")
    leave(nvim, "l")
    nvim = come_back()
    nvim.see("half", "queued", "my draft")
    gate.set()
    nvim.until((sandbox.project / "began").exists)
    os.kill(nvim.api.funcs.getpid(), signal.SIGHUP)  # As when an SSH connection is lost.
    nvim = come_back()
    sandbox.write("go", "")
    nvim.see("half whole", "[4] Deny")
    nvim.run("Pi answer")
    nvim.choose("and say why")
    nvim.see("Why:")
    nvim.write("not")
    nvim.until(lambda: '"not"' in stored(sandbox))
    for process in nvim.processes():
        process.kill()
    nvim = come_back()
    nvim.run("Pi answer")
    nvim.choose("and say why")
    nvim.see("Why: not")
    nvim.keys(" now<CR>")
    nvim.see("Done.", "▎ two = 2")
    nvim.until_idle()
    assert model.typed() == ["first", "queued"] and model.said("tool")[1] == "The user denied this: not now"
    assert nvim.draft == "my draft" and (sandbox.project / "made").exists()


@pytest.mark.parametrize("config", ["{}", "{ keepRunning = false }"])
def test_quitting_can_stop_the_run_and_the_queue_comes_back(sandbox, start_nvim, model, config):
    nvim = start_nvim(config=f"{{ settings = {config} }}")
    model.script(["half", Gate()])
    nvim.open_panel()
    nvim.keys("first<CR>")
    nvim.see("half")
    nvim.keys("queued<CR>")
    nvim.until(lambda: "queued" in stored(sandbox) and nvim.draft == "")
    leave(nvim, "s" if config == "{}" else "")
    assert sandbox.wait_for_no_process() == []
    later = start_nvim()
    later.open_panel()
    later.until(lambda: later.draft == "queued")
    assert len(model.requests) == 1


def test_hunks_come_back_unasked_and_with_no_pi(sandbox, start_nvim, nvim, model):
    model.script(edit("a.py", "value_2 =", "two ="), "Done.")
    nvim.run("Pi ask go")
    nvim.see("Done.")
    nvim.until_idle()
    leave(nvim)
    assert sandbox.wait_for_no_process() == []
    later = start_nvim("a.py")
    later.see("▎ two = 2")
    later.run("Pi reject all")
    later.until(lambda: "value_2 = 2" in (sandbox.project / "a.py").read_text())
    assert not later.server().children()
    leave(later)
    last = start_nvim("a.py")
    assert last.server() is None
    last.run("Pi continue")
    last.see("▌ go", "Done.")


def test_a_session_file_brings_a_live_panel_back(sandbox, start_nvim, nvim, model):
    nvim.open_panel()
    nvim.keys("one<CR>")
    nvim.see("▌ one", "│ ok")
    nvim.until_idle()
    nvim.run("mksession")
    nvim.until((sandbox.project / "Session.vim").exists)
    leave(nvim)
    assert sandbox.wait_for_no_process() == []
    later = start_nvim("-S")
    later.see("▌ one", "value_1")
    assert len(later.api.windows) == 3
    later.open_panel()
    later.keys("two<CR>")
    later.until(lambda: model.typed() == ["one", "two"])


def test_closing_a_chat_with_a_draft_asks(sandbox, nvim):
    nvim.open_panel()
    nvim.keys("my draft")
    nvim.until(lambda: nvim.lua("require('pi.chats').current.state.closeWarning"))
    for answer in "kc":
        nvim.see("my draft")
        nvim.run("Pi close")
        nvim.see("Close this chat?")
        nvim.keys(answer)
        nvim.see_no("Close this chat?")
    nvim.until(lambda: stored(sandbox) == "")


def test_sessions_are_searched_renamed_and_deleted(sandbox, nvim):
    kept = sandbox.session(4, lambda number: f"about the {'parser' if number == 2 else 'rest'}")
    gone = sandbox.session(2, name="Scrap")
    nvim.run("Pi sessions")
    nvim.choose("Delete one")
    nvim.see("Delete a session")
    nvim.choose("Scrap", after="Delete a session")
    nvim.see("Delete this session")
    nvim.keys("d")
    nvim.until(lambda: not gone.exists())
    nvim.run("Pi sessions")
    nvim.choose("Rename one")
    nvim.choose("about the rest", after="Rename a session")
    nvim.see("Name:")
    nvim.keys("Named<CR>")
    nvim.until(lambda: "Named" in kept.read_text())
    nvim.run("Pi sessions")
    nvim.choose("Search names")
    nvim.see("Search for:")
    nvim.keys("parser<CR>")
    nvim.choose("Named / about the parser")
    nvim.see("▌ about the parser")


def test_a_draft_is_kept_while_an_earlier_prompt_is_shown_and_sent(sandbox, nvim, model):
    nvim.open_panel()
    nvim.keys("one<CR>")
    nvim.see("│ ok")
    nvim.keys("my draft<Up>")
    nvim.until(lambda: nvim.draft == "one" and r"my draft\n\none" in stored(sandbox))
    nvim.keys("<CR>")
    nvim.until(lambda: model.typed() == ["one", "one"] and nvim.draft == "my draft")
