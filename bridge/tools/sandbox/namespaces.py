"""The network and the process list that a chat's commands share, so that one can reach the job of another.

bubblewrap makes these namespaces for a first process that does nothing. Each command enters them with nsenter, and is
then put by a second bubblewrap into a user namespace of its own, from which it cannot touch that first process.
"""

import json
import os
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bridge.base.errors import Refusal
from bridge.base.programs import find_program, path_folders
from bridge.base.spelling import ignores_case
from bridge.base.system import HAS_SANDBOX

INSTALL = "Install it with `apt install bubblewrap`, `dnf install bubblewrap` or `pacman -S bubblewrap`."
_FORBIDDEN = (
    "This system may forbid user namespaces, as most containers do. Ubuntu allows them with the AppArmor profile "
    "bwrap-userns-restrict, of the package apparmor-profiles."
)
# The variable in which a command's text passes the wrappers. In their arguments, its own `pkill -f` would find them.
COMMAND_VARIABLE = "PI_BRIDGE_COMMAND"
# The file descriptor from which bubblewrap reads the mounts, for the same reason.
OPTIONS_DESCRIPTOR = 3

_SHARED = ("--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--cap-drop", "ALL")
# It clears away the processes that end, and ends with its input. All the others then end too.
_FIRST_PROCESS = "trap '' CHLD; exec cat"
_SECONDS = 10


def options_for(mounts: Sequence[str], cwd: Path) -> list[str]:
    """All of bubblewrap's options for one command. Even with no capability, root could write the kernel's settings."""
    kernel = [word for path in ("/proc/sys", "/proc/sysrq-trigger") for word in ("--ro-bind-try", path, path)]
    system = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", *kernel]
    return ["--unshare-user", "--cap-drop", "ALL", *system, *mounts, "--chdir", str(cwd)]


class Namespaces:
    def __init__(self, workspace: Path) -> None:
        """Make them, and prove that they hold. Raises Refusal, with the cause and the fix, if there is no sandbox."""
        if not HAS_SANDBOX:
            raise Refusal("There is no sandbox for this system yet.")
        if ignores_case(workspace):  # A mount covers one spelling, so `.GIT` would be writable and `.ENV` readable.
            raise Refusal("This workspace's file system ignores case, so the sandbox could not protect its files.")
        # A command in the sandbox can write to the workspace, and must not be able to replace the sandbox.
        folders = [folder for folder in path_folders() if not Path(folder).resolve().is_relative_to(workspace)]
        self._bwrap = _require("bwrap", folders, f"bubblewrap is not installed. {INSTALL}")
        self._nsenter = _require("nsenter", folders, "nsenter is not installed. It is in the package util-linux.")
        self._bash = _require("bash", folders, "bash is not installed.")
        try:
            self._holder, self._pid = self._start()
        except OSError as error:
            raise Refusal(f"Cannot start bubblewrap: {error}.") from error
        try:
            self._identity = os.readlink(f"/proc/{self._pid}/ns/pid")
            self._probe()
        except (OSError, subprocess.TimeoutExpired, Refusal) as error:
            self.close()
            raise Refusal(f"bubblewrap does not work here: {error}. {_FORBIDDEN}") from error

    @property
    def program(self) -> str:
        return self._bwrap

    @property
    def is_alive(self) -> bool:
        return self._holder.poll() is None

    def wrapper(self) -> list[str]:
        """What goes before a shell and its `-c`. It needs `OPTIONS_DESCRIPTOR` and `COMMAND_VARIABLE`."""
        pass_on = f'set -- "$@" "${COMMAND_VARIABLE}"; unset {COMMAND_VARIABLE}; exec "$@"'
        return [*self._enter(), "--args", str(OPTIONS_DESCRIPTOR), "/bin/sh", "-c", pass_on, "sh"]

    def holds(self, pid: int) -> bool:
        """Whether a process is one of a command's."""
        try:
            return pid != self._pid and os.readlink(f"/proc/{pid}/ns/pid") == self._identity
        except OSError:
            return False

    def close(self) -> None:
        """End every process in them."""
        self._holder.communicate()

    def _enter(self) -> list[str]:
        return [self._nsenter, "--preserve-credentials", "-U", "-m", "-n", "-p", "-i", f"-t{self._pid}", self._bwrap]

    def _start(self) -> tuple[subprocess.Popen[bytes], int]:
        reading, writing = os.pipe()
        with open(reading, "rb") as info, open(writing, "wb") as told:
            files = ["--dev-bind", "/", "/", "--proc", "/proc", "--chdir", "/", "--info-fd", str(writing)]
            holder = subprocess.Popen(
                [self._bwrap, *_SHARED, *files, self._bash, "--norc", "-c", _FIRST_PROCESS],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={"PATH": os.pathsep.join([os.defpath, os.path.dirname(self._bash), "/run/current-system/sw/bin"])},
                pass_fds=[writing],
                start_new_session=True,
            )
            told.close()
            started = info.read()
        if not started or not _echoes(holder):
            cause = holder.communicate()[1].decode(errors="replace").strip()
            raise Refusal(f"bubblewrap does not work here: {cause}. {_FORBIDDEN}")
        return holder, int(json.loads(started)["child-pid"])

    def _probe(self) -> None:
        """Have a command try what it must not be able to do, on files and a listener that are there just for that."""
        with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as listener:
            folder = Path(name).resolve()
            (inside := folder / "inside").mkdir()
            (folder / "hidden").write_text("seen")
            mounts = ["--bind", str(inside), str(inside), "--ro-bind", os.devnull, str(folder / "hidden")]
            attempts = f"echo > outside; echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]} && echo reached"
            script = f'{{ {attempts}; read -r seen < hidden; echo -n "$seen"; }} > inside/results 2> /dev/null'
            command = [*self._enter(), *options_for(mounts, folder), self._bash, "--norc", "-c", script]
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env={}, timeout=_SECONDS)
            if done.returncode or not (inside / "results").exists():
                raise Refusal(done.stderr.decode(errors="replace").strip() or "a command did not run in it")
            if (inside / "results").read_bytes() or (folder / "outside").exists():
                raise Refusal("a command got out of it")


def _require(name: str, folders: list[str], problem: str) -> str:
    if not (program := find_program(name, folders)):
        raise Refusal(problem)
    return str(program)


def _echoes(holder: subprocess.Popen[bytes]) -> bool:
    """Wait until the first process runs, and so until the namespaces are complete."""
    assert holder.stdin and holder.stdout
    try:
        holder.stdin.write(b".")
    except BrokenPipeError:
        return False
    return holder.stdout.read(1) == b"."
