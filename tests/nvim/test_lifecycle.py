"""Starting, installing, living beside other servers, and coming back."""

import os

import pytest

from scripts import toolchain
from tests.harness.model import Gate, bash, call, edit


def test_nothing_is_loaded_or_started_before_first_use(nvim):
    assert nvim.lua("vim.tbl_filter(function(name) return name:find('^pi') end, vim.tbl_keys(package.loaded))") == []
    assert nvim.api.funcs.getcompletion("Pi re", "cmdline") == ["redo", "reject", "review", "revoke", "rewind"]
    assert nvim.lua("require('pi').status()") == "" and nvim.server() is None
    nvim.run("help pi")
    nvim.see("pi.txt")
    nvim.keys(":q<CR>:xmap a <lt>Plug>(pi-explain)<CR>Vja")
    nvim.see("▌ Explain this code.", "+ a.py:1-2")


def test_a_program_in_the_project_is_never_taken_for_the_server(sandbox, start_nvim):
    """As on Windows, where the working directory is searched whatever PATH says."""
    sandbox.write("pi-bridge", "#!/bin/sh\ntouch ran\n").chmod(0o755)
    sandbox.env["PATH"] = f".{os.pathsep}{sandbox.env['PATH']}"
    nvim = start_nvim()
    nvim.run("Pi ask go")
    nvim.see("│ ok")
    assert not (sandbox.project / "ran").exists()


def test_checkhealth(nvim):
    nvim.run("checkhealth pi")
    nvim.see("OK pi starts, and loads the companion")


@pytest.mark.installs
def test_it_offers_to_install_the_server_from_its_checkout(sandbox, start_nvim):
    python = sandbox.root / "bin" / "python3.11"
    python.parent.mkdir()
    python.with_name("python3").symlink_to(toolchain.conda("python-too-old") / "python")  # As on a Mac.
    python.symlink_to(toolchain.PYTHON.resolve())
    sandbox.env["PATH"] = sandbox.env["PATH"].replace(str(toolchain.VENV_BIN), str(python.parent))
    sandbox.allow_installing()
    nvim = start_nvim()
    nvim.run("Pi ask go")
    nvim.choose("Install")
    nvim.until(lambda: nvim.keys("<Esc>") or "▌ go" in nvim.text, seconds=150)
    assert str(sandbox.home) in nvim.server().cmdline()[1]


def test_a_missing_pi_is_explained_with_the_plugin_s_own_setting(sandbox, start_nvim):
    nvim = start_nvim(config="{ cmd = { 'pi-bridge', '--pi', '/nonesuch' } }", columns=220)
    nvim.keys(":Pi<CR>my question")
    nvim.see("Cannot find `/nonesuch`", "vim.g.pi", '"--pi",', "PATH", "my question")


def test_the_language_s_own_server_keeps_working(sandbox, start_nvim, model):
    nvim = start_nvim(sandbox.write("a.py", "x  =  1\n"))
    omnifunc = nvim.api.current.buffer.options["omnifunc"]
    model.script(edit("a.py", "x  =", "import os\nx  ="), "done")
    nvim.lua("vim.lsp.start({ name = 'ruff', cmd = { 'ruff', 'server' }, root_dir = vim.fn.getcwd() }) and nil")
    nvim.run("Pi ask go")
    nvim.see("done")
    nvim.until(lambda: "unused" in str(nvim.lua("vim.diagnostic.get(0)")))
    nvim.run("lua vim.lsp.buf.format()")
    nvim.until(lambda: "x = 1" in nvim.text_of("a.py"))
    assert nvim.api.current.buffer.options["omnifunc"] == omnifunc


def test_after_the_server_dies_the_chat_comes_back(nvim, model):
    model.script("first answer", ["partial", Gate()])
    nvim.open_panel()
    nvim.keys("one<CR>")
    nvim.see("first answer")
    nvim.until_idle()
    nvim.keys("two<CR>")
    nvim.see("partial")
    nvim.keys("my draft")
    nvim.see("my draft")
    nvim.kill_server()
    nvim.keys("<CR>")
    nvim.see("▌ my draft", "first answer")
    nvim.until(lambda: model.typed() == ["one", "two", "my draft"])
    assert nvim.draft == ""


def test_killing_neovim_during_a_command_leaves_no_process_if_runs_are_not_to_go_on(sandbox, start_nvim, model):
    nvim = start_nvim(config="{ settings = { approval = 'none', keepRunning = false } }")
    model.script(bash("sleep 987; true"))
    nvim.run("Pi ask go")
    nvim.until(lambda: sandbox.running("sleep 987"))
    os.kill(nvim.api.funcs.getpid(), 9)
    assert sandbox.wait_for_no_process() == []


@pytest.mark.parametrize("keys", [":bd<CR>", ":bw<CR>", "<C-w>k:bd<CR>", "<C-w>k:bw<CR>"])
def test_deleting_a_buffer_of_the_panel_loses_nothing(nvim, keys):
    nvim.open_panel()
    nvim.keys("one<CR>")
    nvim.see("▌ one", "│ ok")
    nvim.keys("my draft<Esc>" + keys)
    nvim.see_no("▌ one")
    nvim.open_panel()
    nvim.see("▌ one", "my draft")
    nvim.keys("<CR>")
    nvim.see("▌ my draft")
    nvim.until_idle()
    nvim.keys(f"next<Esc>{keys}:Pi<CR>")  # Typed ahead, so before the plugin has made new buffers.
    nvim.until(lambda: nvim.api.funcs.mode() == "i" and nvim.draft == "next")


def test_a_rejected_new_file_leaves_the_screen_and_q_quits(nvim, model):
    model.script(call("write", path="new.txt", content="brand new\n"), "done")
    nvim.run("Pi ask go")
    nvim.see("1 file +1", "done")
    nvim.until_idle()
    nvim.run("Pi next")
    nvim.see("▎ brand new")
    nvim.run("Pi reject")
    nvim.until(lambda: not nvim.api.funcs.bufexists("new.txt"))
    nvim.write(":q\r")
    nvim.until(lambda: nvim.process.poll() == 0)
