"""A real Neovim with the plugin, in a terminal."""

import os
import re
import tempfile

import psutil
import pynvim

from scripts import toolchain
from tests.harness.terminal import Terminal

_IS_ANY_WORKING = "vim.iter(require('pi.chats').all):any(function(_, chat) return chat.state.outlivesEditor end)"


def with_python_servers(sandbox, ruff=""):
    """The arguments for a Neovim that has the real ruff and ty. `ruff` is more of its configuration."""
    sandbox.env["PATH"] += f"{os.pathsep}{toolchain.conda('ty')}"
    sandbox.write("pyproject.toml", "")
    common = "filetypes = { 'python' }, root_markers = { 'pyproject.toml' }"
    servers = [
        f"vim.lsp.config('{name}', {{ cmd = {{ '{name}', 'server' }}, {common}, {extra} }})"
        for name, extra in (("ruff", ruff), ("ty", ""))
    ]
    script = sandbox.write(sandbox.home / "servers.lua", "\n".join([*servers, "vim.lsp.enable({ 'ruff', 'ty' })"]))
    return "--cmd", f"luafile {script}"


class Neovim(Terminal):
    def __init__(self, sandbox, *arguments, config="{ settings = { spare = false } }", **size):
        self._sockets = tempfile.TemporaryDirectory()  # A socket's path has to be short.
        socket = os.path.join(self._sockets.name, "nvim")
        command = toolchain.nvim_command(
            "--listen", socket, "--cmd", f"lua vim.g.pi = {config}", "--cmd", "set tgc", *arguments
        )
        super().__init__(command, sandbox.env, sandbox.project, **size)
        self.until(lambda: os.path.exists(socket) and self.text.strip())
        self.api = pynvim.attach("socket", path=socket)
        self.until(lambda: self.api.vvars["vim_did_enter"])

    def keys(self, keys):
        """In Vim's notation."""
        self.api.input(keys)

    def run(self, command):
        self.keys(f"<C-\\><C-n>:{command.replace('<', '<lt>')}<CR>")

    def lua(self, expression, *arguments):
        return self.api.exec_lua(f"return {expression}", *arguments)

    def text_of(self, name):
        return "\n".join(self.api.funcs.getbufline(self.api.funcs.bufnr(name), 1, "$"))

    @property
    def draft(self):
        return self.lua("require('pi.chats').current.composer:text()")

    def open_panel(self):
        self.run("Pi")
        self.see("Scripted", "send")
        self.until(lambda: self.api.funcs.mode() == "i")

    def until_idle(self):
        self.until(lambda: self.lua("require('pi').status()") == "" and not self.lua(_IS_ANY_WORKING))

    def until_questions_take_keys(self):
        self.until(lambda: self.lua("vim.uv.now() - require('pi.chats').current.transcript.questions_changed_at") > 600)

    def choose(self, text, after=""):
        """In the stock vim.ui.select. `after` is its title, for when an earlier one is still on the screen."""

        def number():
            shown = self.text.partition(after)[2] if after else self.text
            return "Type number" in shown and re.search(rf"^(\d+):.*{re.escape(text)}", shown, re.MULTILINE)

        self.keys(self.until(number)[1] + "<CR>")

    def server(self):
        lsp = "(package.loaded['pi.client'] or {}).lsp"
        pid = self.lua(f"{lsp} and {lsp}.server_capabilities.experimental.pi.processId")
        return psutil.Process(pid) if pid else None

    def kill_server(self):
        """From the composer, and back to it."""
        # Neovim's own message comes before or after the plugin's, and would take the test's next key.
        self.api.exec_lua("""
            local notify = vim.notify
            vim.notify = function(text, ...)
              return text:find("Client pi-bridge quit", 1, true) or notify(text, ...)
            end""")
        self.server().kill()
        self.see("The server stopped")

    def processes(self):
        """The one that draws, and the editor proper."""
        drawing = psutil.Process(self.process.pid)
        return [drawing, *drawing.children()]

    def close(self):
        for process in self.processes() if self.process.poll() is None else []:
            process.kill()
        super().close()
        self.api.close()
        self._sockets.cleanup()
