"""`pi-bridge doctor`: checks the set-up by really starting pi with the companion. It calls no model."""

import asyncio
import tempfile
from pathlib import Path

from bridge import __version__
from bridge.base.errors import Refusal
from bridge.base.state_dir import state_dir
from bridge.pi import commands, diagnose, replies
from bridge.pi.channel import Hello
from bridge.pi.events import Event, UiRequest
from bridge.pi.launch import Launcher, Options
from bridge.pi.locate import find_pi, node_for, old_nodes
from bridge.pi.process import PiProcess
from bridge.tools.sandbox.namespaces import Namespaces


def run(launcher: Launcher) -> int:
    """Run the checks, print each result, and return the exit code: 1 if the main job cannot work."""
    print(f"pi-bridge {__version__}")
    try:
        _check_programs(launcher)
        asyncio.run(_check_pi(launcher))
        _check_state()
        _check_sandbox()
    except Refusal as problem:
        _report("FAIL", str(problem))
        return 1
    return 0


def _check_programs(launcher: Launcher) -> None:
    program = find_pi(launcher.command)
    while problem := diagnose.node_problem(program):
        program = find_pi(launcher.command)
        if node_for(program) in old_nodes:
            raise problem
    if node := diagnose.node_of(program):
        _report("ok", f"Node {diagnose.reported_version([node])} at {node}")
    version = diagnose.reported_version(program)
    if problem := diagnose.pi_problem(version):
        raise problem
    _report("ok", f"pi {version or 'of an unknown version'} at {program[bool(node)]}")


async def _check_pi(launcher: Launcher) -> None:
    process = PiProcess(launcher.launch(Path.cwd().resolve(), Options(is_stored=False)))
    heard: list[Event] = []
    process.listen(heard.append)
    try:
        state = replies.read(await process.request(commands.GetState()), replies.State)
    except Refusal as error:
        dialogs = [event.title or "" for event in heard if isinstance(event, UiRequest) and event.is_dialog]
        cause = diagnose.blocked_by_dialog(dialogs[0]) if dialogs else diagnose.with_fix(str(error))
        raise Refusal(f"pi did not start. {cause}") from error
    finally:
        await process.stop()
    hello = next((event for event in heard if isinstance(event, Hello)), None)
    if hello is None:
        raise Refusal(diagnose.NO_COMPANION)
    _report("ok", "pi starts, and loads the companion")
    for tool in hello.replaced_tools:
        _report("note", f"An extension replaces pi's {tool} tool, which therefore does not see unsaved buffers.")
    if not state.model or not state.model.exists:
        raise Refusal(diagnose.LOGIN)
    _report("ok", f"pi has a login for {state.model.provider}/{state.model.id} (the model was not called)")


def _check_state() -> None:
    try:
        tempfile.TemporaryFile(dir=state_dir()).close()
    except OSError as error:
        raise Refusal(f"The folder for the undo journal is not writable: {error}. Fix its permissions.") from error
    _report("ok", f"The undo journal is kept in {state_dir()}")


def _check_sandbox() -> None:
    """pi-bridge works without one, but asks more."""
    try:
        with tempfile.TemporaryDirectory() as workspace:
            namespaces = Namespaces(Path(workspace))
    except Refusal as problem:
        _report("note", f"There is no sandbox, so commands that do more than read are asked about.\n{problem}")
        return
    namespaces.close()
    _report("ok", f"The sandbox holds, with {namespaces.program}")


def _report(level: str, text: str) -> None:
    print(f"{level:<5}", text.replace("\n", "\n      "))
