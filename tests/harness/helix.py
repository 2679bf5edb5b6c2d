"""A real Helix in a terminal, configured as the manual says."""

import re

from scripts import toolchain
from tests.harness.terminal import Terminal

LANGUAGES = toolchain.ROOT / "editors" / "helix" / "languages.toml"
# The background of a menu's current row, in the default theme.
_SELECTED = "ffffff"


class Helix(Terminal):
    def __init__(self, sandbox, *arguments, **size):
        config, log = sandbox.home / ".config" / "helix", sandbox.root / "helix.log"
        sandbox.write(config / "languages.toml", LANGUAGES.read_text())
        sandbox.write(config / "config.toml", '[editor]\nend-of-line-diagnostics = "hint"\n')
        sandbox.write(log, "")
        command = [toolchain.conda("helix") / "hx", "-v", "--log", log, *arguments]
        super().__init__(command, sandbox.env, sandbox.project, **size)
        self.until(lambda: re.search(r"pi-bridge -> .*didOpen", log.read_text()))

    def escape(self):
        """A key right behind Escape would make it Alt."""
        self.see(" INS ")
        self.write("\x1b")
        self.see_no(" INS ")

    def act(self, title):
        """Choose a code action from the menu."""
        self.write(" a")
        self.until(self._selected_action)
        for _ in range(30):
            if (selected := self._selected_action()) == title:
                self.write("\r")
                self.until(lambda: not self._selected_action())
                return
            self.write("\x0e")
            self.until(lambda selected=selected: self._selected_action() not in (selected, None))
        raise AssertionError(f"no code action {title}\n{self.text}")

    def _selected_action(self):
        with self._lock:
            screen = self.screen
            rows = ([screen.buffer[row][column] for column in range(screen.columns)] for row in range(screen.lines))
            marked = ("".join(cell.data for cell in row if cell.bg == _SELECTED).strip(" ▐") for row in rows)
            return next((text for text in marked if len(text) > 3), None)
