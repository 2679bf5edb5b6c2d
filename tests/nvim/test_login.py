"""From a pi that cannot be found to a first answer, with a key that is then nowhere but in pi's own file."""

from tests.harness.logins import KEY, files_with, stored_logins, take_login_away

# All that Neovim can be set to keep.
KEEPING = "set undofile swapfile shada='100,<1000,s100,:100,@100,/100 shadafile=~/shada | lua vim.lsp.log.set_level(0)"


def test_from_nothing_to_an_answer_with_the_draft_kept_and_the_key_nowhere(sandbox, start_nvim, model):
    take_login_away(sandbox)
    config = "{ cmd = { 'pi-bridge', '--pi', '/nonesuch' }, settings = { spare = false, trace = true } }"
    nvim = start_nvim("--cmd", KEEPING, config=config, lines=70)
    nvim.run("Pi")
    nvim.see("✓ Node → ✗ pi → · A login")
    nvim.keys("my question<CR>")
    nvim.see("Cannot find `/nonesuch`")
    nvim.until(lambda: nvim.lua("require('pi.chats').current.composer.refusal"))
    nvim.lua("vim.api.nvim_set_var('pi', vim.tbl_extend('force', vim.g.pi, { cmd = { 'pi-bridge' } }))")
    nvim.see("✓ Node → ✓ pi → ✗ A login", ":Pi login")
    nvim.see_no("nonesuch")

    nvim.run("Pi login test")
    nvim.see("Log in to test: Enter API key:")
    nvim.write(f"\x1b[200~{KEY}\x1b[201~")
    nvim.see("*" * len(KEY))
    assert KEY not in nvim.text
    nvim.keys("<CR>")
    nvim.see("Logged in to test", "Scripted")
    nvim.see_no("A login")
    assert nvim.draft == "my question"
    nvim.open_panel()
    nvim.keys("<CR>")
    nvim.until(lambda: model.keys == [KEY])
    nvim.until_idle()
    assert model.typed() == ["my question"]

    # A key in the wrong places: the composer, and the command line.
    nvim.write(f"\x1b[200~/login test {KEY}\x1b[201~")
    nvim.until(lambda: nvim.draft.endswith(KEY))
    nvim.keys("<CR>")
    nvim.see("Enter API key:")
    nvim.keys("<Esc>")
    nvim.see("was left out")
    nvim.see_no("Enter it")
    nvim.run(f"Pi login {KEY}")
    nvim.see("no such provider")
    assert nvim.lua("vim.fn.undotree(require('pi.chats').current.composer.buf).entries") == []
    nvim.run("qa!")
    nvim.until(lambda: nvim.process.poll() is not None)
    assert sandbox.wait_for_no_process() == []
    assert stored_logins(sandbox)["test"]["key"] == KEY
    assert "home/shada" in files_with(sandbox, "qa!")
    assert any(name.endswith("lsp.log") for name in files_with(sandbox, "pi/askSecret"))
    assert files_with(sandbox, KEY) == ["home/.pi/agent/auth.json"]


def test_a_key_that_is_typed_while_the_server_starts_goes_nowhere(sandbox, start_nvim):
    nvim = start_nvim("--cmd", KEEPING, config="{ settings = { spare = false, trace = true } }")
    nvim.keys(":Pi<CR>")
    nvim.api.exec_lua("vim.api.nvim_paste(..., false, -1)", f"/login test {KEY}")
    nvim.keys("<CR>")
    nvim.see("Enter API key:")
    assert any(name.endswith("lsp.log") for name in files_with(sandbox, "/login test"))
    assert files_with(sandbox, KEY) == []
