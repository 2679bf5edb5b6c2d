"""Meeting a server of another protocol version."""

import pytest

from scripts import toolchain
from tests.harness.proxy import Proxy
from tests.harness.sandbox import BRIDGE


@pytest.fixture
def own(sandbox):
    """Where the plugin installs its server."""
    program = sandbox.home / ".local/share/nvim/pi-bridge/bin/pi-bridge"
    program.parent.mkdir(parents=True)
    return program


def test_an_old_server_on_path_gives_way_to_the_plugin_s_own(sandbox, start_nvim, model, own):
    old = Proxy(sandbox, sandbox.root / "bin" / "pi-bridge", version=None).put_on_path(sandbox)
    own.symlink_to(BRIDGE)
    nvim = start_nvim()
    nvim.open_panel()
    nvim.see("pi-bridge on PATH is too old for this plugin.")
    nvim.keys("one<CR>")
    nvim.see("│ ok")
    nvim.until_idle()
    nvim.until(lambda: not sandbox.running("proxy.py"))
    nvim.keys("my draft")
    nvim.see("my draft")
    nvim.kill_server()
    nvim.keys("<CR>")
    nvim.until(lambda: len(model.requests) == 2)
    assert model.typed() == ["one", "my draft"] and old.starts == 1 and not old.work


def test_a_configured_server_that_is_too_new_leaves_its_arguments_and_the_prompt(sandbox, start_nvim, model, own):
    new = Proxy(sandbox, sandbox.root / "newer", version=1000)
    own.symlink_to(BRIDGE)
    nvim = start_nvim(config=f"{{ cmd = {{ [[{new.program}]], '--', '--model', 'plain' }} }}")
    nvim.run("Pi ask my question")
    nvim.see("│ ok", "Plain ·")
    assert "g:pi's pi-bridge is too new for this plugin. Using its own." in nvim.api.command_output("messages")
    assert model.typed() == ["my question"] and new.starts == 1 and not new.work


def without_server_on_path(sandbox, uv):
    programs = sandbox.root / "bin"
    programs.mkdir(exist_ok=True)
    (programs / "uv").symlink_to(uv)
    (programs / "python3").symlink_to(toolchain.PYTHON.resolve())
    sandbox.env["PATH"] = sandbox.env["PATH"].replace(str(toolchain.VENV_BIN), str(programs))


@pytest.mark.installs
def test_an_old_private_install_is_installed_again(sandbox, start_nvim, model, own):
    old = Proxy(sandbox, own, version=None)
    without_server_on_path(sandbox, toolchain.VENV_BIN / "uv")
    sandbox.allow_installing()
    nvim = start_nvim()
    nvim.run("Pi ask my question")
    nvim.see("the installed pi-bridge is too old for this plugin. Installing its own.")
    nvim.until(lambda: "│ ok" in nvim.text, seconds=150)
    assert model.typed() == ["my question"] and old.starts == 1 and not old.work


def test_if_installing_does_not_help_it_says_so_and_stops(sandbox, start_nvim, own):
    old = Proxy(sandbox, own, version=None)
    does_nothing = sandbox.write(sandbox.root / "does-nothing", "#!/bin/sh\n")
    does_nothing.chmod(0o755)
    without_server_on_path(sandbox, does_nothing)
    nvim = start_nvim()
    nvim.run("Pi")
    nvim.see("differ in version")
    nvim.keys("<Esc>")
    nvim.until(lambda: not nvim.server())
    assert old.starts == 2 and not old.work


@pytest.mark.installs
def test_a_private_install_gets_the_dependencies_of_an_updated_plugin_once(sandbox, start_nvim, model, own):
    own.symlink_to(BRIDGE)
    sandbox.write(own.parent.parent / "pyvenv.cfg", "")
    calls = sandbox.root / "calls"
    uv = sandbox.write(sandbox.root / "logging-uv", f'#!/bin/sh\necho "$1" >> {calls}\n')
    uv.chmod(0o755)
    without_server_on_path(sandbox, uv)
    nvim = start_nvim()
    nvim.run("Pi ask one")
    nvim.see("│ ok")
    nvim.until_idle()
    nvim.kill_server()
    nvim.run("Pi ask two")
    nvim.until(lambda: len(model.requests) == 2)
    assert calls.read_text().split() == ["venv", "pip"]
