"""Finding pi and its Node, also when the editor was started without the user's shell set-up."""

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from bridge.base.errors import Refusal, SetupProblem
from bridge.base.programs import find_program, path_folders
from bridge.base.system import split_command

PACKAGE = "@earendil-works/pi-coding-agent"
INSTALL = f"npm install -g {PACKAGE}"
# pi's own installer, which brings a Node if there is none that is new enough.
INSTALL_WITH_NODE = (
    'powershell -c "irm https://pi.dev/install.ps1 | iex"'
    if os.name == "nt"
    else "curl -fsSL https://pi.dev/install.sh | sh"
)
GET_NODE = "Install Node 22.19 or later, or run pi's installer, which brings its own."

# (variable that moves the manager, its default home, where its programs are below that)
_MANAGERS = [
    ("PI_CODING_AGENT_DIR", "~/.pi/agent", "bin"),
    ("", "~/.pi/agent", "bin"),
    ("", "~/.local/share/pi-node", "current/bin"),
    ("NVM_DIR", "~/.nvm", "versions/node/*/bin"),
    ("FNM_DIR", "~/.local/share/fnm", "node-versions/*/installation/bin"),
    ("", "~/.fnm", "node-versions/*/installation/bin"),
    ("", "~/Library/Application Support/fnm", "node-versions/*/installation/bin"),
    ("VOLTA_HOME", "~/.volta", "tools/image/node/*/bin"),
    ("VOLTA_HOME", "~/.volta", f"tools/image/packages/{PACKAGE}/bin"),
    ("MISE_DATA_DIR", "~/.local/share/mise", "installs/node/*/bin"),
    ("MISE_DATA_DIR", "~/.local/share/mise", "installs/npm-*pi-coding-agent/*/bin"),
    ("ASDF_DATA_DIR", "~/.asdf", "installs/nodejs/*/bin"),
    ("PNPM_HOME", "~/.local/share/pnpm", ""),
    ("PNPM_HOME", "~/.local/share/pnpm", "bin"),
    ("", "~/Library/pnpm", ""),
    ("", "~/Library/pnpm", "bin"),
    ("", "~/.bun", "bin"),
    ("", "~/.npm-global", "bin"),
    ("", "~/.local", "bin"),
    ("", "/opt/homebrew", "bin"),
    ("", "/usr/local", "bin"),
    ("APPDATA", "~/AppData/Roaming", "npm"),
]
# The Nodes on which pi has failed for their age. Asking each for its version beforehand would slow every start.
old_nodes: set[Path] = set()


def find_pi(command: str | None) -> list[str]:
    """The arguments that start pi with no shell. `command` is the value of --pi."""
    name, *arguments = _words(command) if command else ["pi"]
    program = _find(os.path.expanduser(name))
    if program is None:
        tried = None if os.path.dirname(name) else f"Tried {_places()}."
        if not _find("node"):
            raise SetupProblem("node", f"Cannot find `{name}`, or Node. {GET_NODE}", INSTALL_WITH_NODE, tried, "--pi")
        raise SetupProblem("pi", f"Cannot find `{name}`. Install pi with `{INSTALL}`.", INSTALL, tried, "--pi")
    script = _node_script(program)
    if script is None:
        return [str(program), *arguments]
    node = _find_node(program)
    if node is None:
        raise no_node(program)
    return [str(node), str(script), *arguments]


def node_for(program: list[str]) -> Path | None:
    """The Node for what `find_pi` gave: the one that it names, or else the one for a shim, such as pnpm's, to find."""
    first = Path(program[0])
    return first if first.stem == "node" else _find_node(first)


def no_node(pi: Path) -> SetupProblem:
    return SetupProblem("node", f"Found pi at {pi}, but no Node. {GET_NODE}", INSTALL_WITH_NODE, f"Tried {_places()}.")


def _find_node(pi: Path) -> Path | None:
    """The Node beside pi is the one that it was installed for. One that is too old is taken only if all are."""
    old = None
    for folder in itertools.chain([str(pi.parent)], _folders()):
        if (node := find_program("node", [folder])) and node not in old_nodes:
            return node
        old = old or node
    return old


def _words(command: str) -> list[str]:
    if os.path.isfile(command):
        return [command]
    try:
        return split_command(command) or ["pi"]
    except ValueError as error:
        raise Refusal(f"Cannot read --pi {command!r}: {error}.") from None


def _find(name: str) -> Path | None:
    if os.path.dirname(name):
        return Path(name).absolute() if os.path.isfile(name) else None
    return find_program(name, _folders())


def _folders() -> Iterator[str]:
    yield from path_folders()
    for home, pattern in _manager_homes():
        yield from sorted(map(str, home.glob(pattern) if pattern else [home]), key=version_of, reverse=True)


def _manager_homes() -> list[tuple[Path, str]]:
    data = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    homes = ((os.environ.get(key) or home.replace("~/.local/share", data), below) for key, home, below in _MANAGERS)
    return list(dict.fromkeys((Path(home).expanduser(), below) for home, below in homes))


def _places() -> str:
    return ", ".join(["PATH", *(str(home / pattern) for home, pattern in _manager_homes())])


def _node_script(program: Path) -> Path | None:
    """The JavaScript file behind a program, if it is one that Node runs."""
    with program.open("rb") as file:
        start = file.read(2048)
    if program.suffix.lower() == ".cmd":  # npm's shim or that of pi's installer, which only cmd.exe could run
        script = re.search(rb'%~?dp0%?\\?([^"]+\.[cm]?js)"', start)
        return program.parent.joinpath(*script[1].decode().split("\\")) if script else None
    return program.resolve() if re.match(rb"#!.*\benv node\b", start) else None


def version_of(text: str) -> tuple[int, ...]:
    """The last x.y.z in a text, or () if there is none."""
    found = re.findall(r"(\d+)\.(\d+)\.(\d+)", text)
    return tuple(map(int, found[-1])) if found else ()
