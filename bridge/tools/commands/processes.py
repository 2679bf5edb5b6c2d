"""Finding, pausing and ending the processes that one tool call has started. Each function takes about a millisecond."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

import psutil

from bridge.base.system import COUNTS_SUSPENSIONS, HAS_SESSIONS, has_console, session_of
from bridge.pi.launch import MARKER

# Every command has the id of its call in this variable.
CALL_VARIABLE = "PI_BRIDGE_CALL"
_AGENT_PROGRAMS = ("pi", "node", "bun", "python", "sh", "bash", "dash")


class Processes:
    """Those of a command. Outside the sandbox they are what a terminal would hang up: one that has left its session,
    as a daemon or an editor's window does, means to stay. In the sandbox, none can leave. Windows has no sessions, so
    there they are those with the call's id in their variables, other than windows and what those have started.
    """

    def __init__(self, call_id: str, is_in_sandbox: Callable[[int], bool] | None = None) -> None:
        self._call_id = call_id
        self._is_in_sandbox = is_in_sandbox
        self._earlier = set(psutil.pids())
        self._roots: list[psutil.Process] = []
        self._sessions: set[int] = set()
        self._paused: set[psutil.Process] = set()

    def add(self, pid: int) -> None:
        """Take in a process that has just started, with its descendants and the session that it leads."""
        if pid not in self._earlier:  # A pi in a container has other numbers than we do.
            self._sessions.add(pid)
            with contextlib.suppress(psutil.Error):
                self._roots.append(psutil.Process(pid))

    def add_agents_of(self, pi: int, marker: str) -> None:
        """Take in what pi has started since, other than commands, servers that it talks to, and browsers."""
        for process in _processes(set(psutil.pids()) - self._earlier):
            with contextlib.suppress(psutil.Error):
                variables, name = process.environ(), process.name()
                if variables.get(MARKER) != marker or CALL_VARIABLE in variables:
                    continue
                is_program = process.ppid() == pi and name.startswith(_AGENT_PROGRAMS)
                if name == "pi" or (is_program and not _is_server(process) and not _opens_a_window(process)):
                    self.add(process.pid)

    def alive(self) -> list[psutil.Process]:
        pids = set(psutil.pids())
        self._earlier &= pids  # The number of one that has ended can be given out again.
        found = {pid for pid in pids - self._earlier if session_of(pid) in self._sessions or self._is_stray(pid)}
        for root in self._roots:
            with contextlib.suppress(psutil.Error):
                if root.is_running():
                    found |= {root.pid, *(child.pid for child in root.children(recursive=True))}
        return [process for process in _processes(found) if _is_alive(process)]

    def terminate(self) -> None:
        self._signal(psutil.Process.terminate)
        self.resume()

    def kill(self) -> None:
        self._signal(psutil.Process.kill)

    def pause(self) -> None:
        def suspend(process: psutil.Process) -> None:
            # Windows counts how often, and wants as many calls to resume. Elsewhere, anybody may have resumed it.
            if not (COUNTS_SUSPENSIONS and process in self._paused):
                process.suspend()
                self._paused.add(process)

        self._signal(suspend)

    def resume(self) -> None:
        self._paused.clear()
        self._signal(psutil.Process.resume)

    def _signal(self, send: Callable[[psutil.Process], None]) -> None:
        for process in self.alive():
            with contextlib.suppress(psutil.Error):
                send(process)

    def _is_in_terminal(self, pid: int) -> bool:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if _call_of(process) == self._call_id:
                of_call = [one for one in (process, *process.parents()) if _call_of(one) == self._call_id]
                return all(has_console(one.exe()) for one in of_call)
        return False

    def _is_stray(self, pid: int) -> bool:
        if not HAS_SESSIONS:
            return self._is_in_terminal(pid)
        if not self._is_in_sandbox or not self._is_in_sandbox(pid):
            return False
        # A process has no variables while it starts or ends, and may have cleared them. Its parents then tell.
        for process in _processes([pid]):
            with contextlib.suppress(psutil.Error):
                return next(filter(None, map(_call_of, [process, *process.parents()])), self._call_id) == self._call_id
        return False


def _call_of(process: psutil.Process) -> str | None:
    try:
        return process.environ().get(CALL_VARIABLE)
    except psutil.Error:
        return None


def _processes(pids: Iterable[int]) -> Iterator[psutil.Process]:
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            yield psutil.Process(pid)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _is_server(process: psutil.Process) -> bool:
    """Node's pipes to a child are sockets. Not on Windows, where this cannot be told."""
    return HAS_SESSIONS and any(connection.fd == 0 for connection in process.net_connections("unix"))


def _opens_a_window(process: psutil.Process) -> bool:
    return any(word.endswith("xdg-open") for word in process.cmdline())
