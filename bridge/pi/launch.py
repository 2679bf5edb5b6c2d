"""Starting pi. This runs before the heavy imports, so it uses the standard library only."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.base.programs import find_program, path_folders
from bridge.pi.locate import find_pi

COMPANION = Path(__file__).with_name("companion") / "companion.js"
# Everything that a pi starts inherits this variable, by which its leftovers are found.
MARKER = "PI_BRIDGE_PROCESS"


class Launched(NamedTuple):
    child: subprocess.Popen[bytes]
    cwd: Path
    marker: str
    program: list[str]


class Launcher(NamedTuple):
    """The command line's choice of pi and of its arguments."""

    command: str | None = None
    arguments: Sequence[str] = ()

    def launch(self, cwd: Path, extra: Sequence[str] = ()) -> Launched:
        marker = os.urandom(8).hex()
        try:
            program = find_pi(self.command)
            env = {**os.environ, MARKER: marker}
            if not find_program("node", path_folders()):  # pi starts npm and MCP servers by name
                env["PATH"] = os.pathsep.join([*os.get_exec_path(), os.path.dirname(program[0])])
            child = subprocess.Popen(
                [*program, "--mode", "rpc", "-e", str(COMPANION), *self.arguments, *extra],
                cwd=cwd,
                env=env,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise Refusal(f"Cannot start pi in {cwd}: {error}.") from error
        return Launched(child, cwd, marker, program)
