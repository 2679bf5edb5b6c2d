"""Noticing that the user has mended what kept pi from working, so that they need not ask for another try."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from bridge.base.errors import Refusal
from bridge.pi.config import agent_dir
from bridge.pi.locate import find_pi, node_for

_CONFIGURATION = ("auth.json", "models.json", "settings.json")


class _Setup(NamedTuple):
    """What decides whether pi can work."""

    # The arguments that start it, or why there are none.
    program: list[str] | str
    node: Path | None
    # When each file of the program, and its Node, was last changed.
    program_times: dict[Path, float]
    # The contents, as an extension may write the same again at every start.
    configuration: dict[Path, bytes]

    def has_changed_since(self, moment: float) -> bool:
        times = [*self.program_times.values(), *map(_time_of_change, self.configuration)]
        return any(changed >= moment for changed in times)


class LastTry(NamedTuple):
    """The latest start of pi."""

    began: float
    # As in `_Setup`.
    program: list[str] | str
    node: Path | None = None


async def retry_when_mended(
    command: str | None,
    last_try: Callable[[], LastTry | None],
    has_problem: Callable[[], bool],
    retry: Callable[[], Awaitable[object]],
    seconds: float,
) -> None:
    """For as long as there is a problem, try again after each change to the set-up.

    `command` is the value of --pi. `last_try` gives None while pi is busy, and must not be started again.
    """
    seen: _Setup | None = None
    while has_problem():
        await asyncio.sleep(seconds)
        now = await asyncio.to_thread(_look, command)
        if not has_problem() or not (tried := last_try()):
            continue
        is_other = now.program != tried.program or now.node != tried.node
        is_news = now != seen and (is_other or now.has_changed_since(tried.began))
        seen = now
        if is_news:
            with contextlib.suppress(Refusal):  # The chat's state has it.
                await retry()


def _look(command: str | None) -> _Setup:
    try:
        program = find_pi(command)
    except (Refusal, OSError) as error:
        return _Setup(str(error), None, {}, {})
    node = node_for(program)
    files = [*(Path(word) for word in program if Path(word).is_absolute()), *([node] if node else [])]
    configuration = {}
    for path in (agent_dir() / name for name in _CONFIGURATION):
        with contextlib.suppress(OSError):
            if (content := path.read_bytes()).strip() not in (b"", b"{}"):  # pi makes an empty one as it starts.
                configuration[path] = content
    return _Setup(program, node, {path: _time_of_change(path) for path in files}, configuration)


def _time_of_change(path: Path) -> float:
    """npm gives the files that it installs a modification time in 1985, so the other time counts too."""
    try:
        status = path.stat()
    except OSError:
        return 0.0
    return max(status.st_mtime, status.st_ctime)
