"""A real Emacs in a terminal, with its own eglot."""

import sys

from scripts import toolchain
from tests.harness.terminal import Terminal

CONFIGURATION = toolchain.ROOT / "editors" / "emacs" / "pi-bridge.el"
# As the manual says.
INIT = f"""
(load "{CONFIGURATION}")
(keymap-global-set "C-c p" #'pi-bridge)
"""
# Compiling eglot in the background would outlive the test.
_EARLY_INIT = """
(setq native-comp-jit-compilation nil inhibit-startup-screen t suggest-key-bindings nil)
(setq python-indent-guess-indent-offset nil minibuffer-message-timeout 3600)
"""
# A busy machine can miss eglot's time limits, and the echo area keeps only the last message.
_AFTER_INIT = """
(setq eglot-connect-timeout 120 jsonrpc-default-request-timeout 120)
(cl-defmethod eglot-handle-notification :after (_ (_method (eql window/showMessage)) &key message &allow-other-keys)
  (write-region (concat message "\\n") nil "~/messages" t 'quietly))
"""
# Emacs opens /dev/tty, so its terminal has to be the controlling one.
_TAKE_TERMINAL = (
    "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY); os.execv(sys.argv[1], sys.argv[1:])"
)


class Emacs(Terminal):
    def __init__(self, sandbox, file, init=INIT, **size):
        sandbox.write(sandbox.home / ".emacs.d" / "early-init.el", _EARLY_INIT)
        sandbox.write(sandbox.home / ".emacs.d" / "init.el", init + _AFTER_INIT)
        self._messages = sandbox.write(sandbox.home / "messages", "")
        command = [sys.executable, "-c", _TAKE_TERMINAL, toolchain.conda("emacs") / "emacs", "-nw", file]
        super().__init__(command, sandbox.env, sandbox.project, **size)
        self.see(f" {file} ")

    @property
    def messages(self):
        """All that servers have had shown."""
        return self._messages.read_text()

    def act(self, title, keys="\x03p"):
        """Choose a code action, as soon as it is offered."""

        def choose():
            nonlocal keys
            self.write(keys)
            self.see("Pick an action")
            self.write(title.replace(" ", "\x11 ") + "\r")  # A bare space would complete.
            if self.until(self._outcome_of_choice) == "chosen":
                return True
            self.write("\x1d")
            self.see_no("Pick an action")
            keys = "\x03p"
            return False

        self.until(choose, seconds=120)

    def _outcome_of_choice(self):
        text = self.text
        return "missing" if "[No match]" in text else "Pick an action" not in text and "chosen"

    def run(self, command):
        self.write(f"\x1bx{command}\r")
