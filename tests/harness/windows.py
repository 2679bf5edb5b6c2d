"""What the harness does otherwise on Windows, which for these tests is Wine. `scripts/wine.py` installs that."""

import json
import os
import sys
from pathlib import Path

import psutil

from scripts import toolchain

IS_WINDOWS = sys.platform == "win32"
PROGRAMS = Path(sys.executable).parent
BASH = PROGRAMS / "Library" / "usr" / "bin" / "bash.exe"
# On a busy machine Wine is too slow for the usual ones.
_PATIENT = dict.fromkeys(["quick_command", "slow_start", "stop", "exit", "edit", "silence"], 200)


def bridge_command(deadlines=None):
    """There is no fork to start the server by."""
    return [sys.executable, "-m", __name__, json.dumps(_PATIENT | (deadlines or {}))]


def variables(home, temp):
    folders = [toolchain.TOOLS / "windows-pi", PROGRAMS, BASH.parent, Path(os.environ["SYSTEMROOT"], "System32")]
    preload = Path(__file__).with_name("wine.js").as_posix()
    return {
        **{name: os.environ[name] for name in ("SYSTEMROOT", "COMSPEC", "PATHEXT")},
        **dict.fromkeys(["TEMP", "TMP"], str(temp)),
        "USERPROFILE": str(home),
        "WIN_PD_OVERRIDE_LOCAL_APPDATA": str(home / ".local" / "state"),
        "PATH": os.pathsep.join(map(str, folders)),
        "PYTHONPATH": str(toolchain.ROOT),
        "NODE_OPTIONS": f'--require "{preload}" --no-deprecation',
    }


def make_up_for_wine():
    """Wine lacks the call by which psutil asks for a process's program."""
    psutil.Process.exe = lambda process: (process.cmdline() or [""])[0]
    psutil.Process.name = lambda process: os.path.basename(process.exe())


if __name__ == "__main__":
    from bridge import cli

    make_up_for_wine()
    cli.main(cli.Deadlines(**json.loads(sys.argv.pop(1))))
