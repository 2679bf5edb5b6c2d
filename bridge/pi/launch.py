"""Starting pi. This runs before the heavy imports, so it uses the standard library only."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.base.programs import find_program, path_folders
from bridge.base.system import NO_WINDOW
from bridge.pi.locate import find_pi, node_for, old_nodes

COMPANION = Path(__file__).with_name("companion") / "companion.js"
# Everything that a pi starts inherits this variable, by which its leftovers are found.
MARKER = "PI_BRIDGE_PROCESS"
SESSION_CHOOSING_FLAGS = ("--continue", "-c", "--resume", "-r", "--session", "--session-id", "--fork")


class Options(NamedTuple):
    """How one pi differs from the others."""

    session: Path | None = None
    is_trusted: bool = False
    has_extensions: bool = True
    is_stored: bool = True
    # A session of another folder, of which pi is to make a copy in its own.
    fork: Path | None = None

    @property
    def flags(self) -> list[str]:
        switches = {
            "--approve": self.is_trusted,
            "--no-extensions": not self.has_extensions,
            "--no-session": not self.is_stored,
        }
        session = ["--session", str(self.session)] if self.session else []
        fork = ["--fork", str(self.fork)] if self.fork else []
        return [flag for flag, is_on in switches.items() if is_on] + session + fork


USUAL = Options()


class Launched(NamedTuple):
    child: subprocess.Popen[bytes]
    cwd: Path
    marker: str
    program: list[str]
    node: Path | None = None


class Launcher(NamedTuple):
    """The command line's choice of pi and of its arguments."""

    command: str | None = None
    arguments: Sequence[str] = ()

    @property
    def flags(self) -> list[str | None]:
        return [self.command, *self.arguments]

    def launch(self, cwd: Path, options: Options = USUAL) -> Launched:
        marker = os.urandom(8).hex()
        try:
            program = find_pi(self.command)
            node = node_for(program)
            env = {**os.environ, MARKER: marker, **_path_with(node, program)}
            child = subprocess.Popen(
                [*program, "--mode", "rpc", "-e", str(COMPANION), *self.arguments, *options.flags],
                cwd=cwd,
                env=env,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                creationflags=NO_WINDOW,
            )
        except OSError as error:
            raise Refusal(f"Cannot start pi in {cwd}: {error}.") from error
        return Launched(child, cwd, marker, program, node)


def _path_with(node: Path | None, program: list[str]) -> dict[str, str]:
    """Another PATH, if ours has no Node that will do. A shim starts Node by name, and so do npm and MCP servers."""
    on_path = find_program("node", path_folders())
    if (on_path and on_path not in old_nodes) or not node or node in old_nodes:
        return {}
    # The user's commands get this PATH too, so their own Node stays in front unless a shim would take it.
    goes_first = on_path is not None and str(node) != program[0]
    folders = [str(node.parent), *os.get_exec_path()] if goes_first else [*os.get_exec_path(), str(node.parent)]
    return {"PATH": os.pathsep.join(folders)}
