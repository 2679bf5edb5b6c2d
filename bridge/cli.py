"""The command line. It imports little, so that pi can start while the rest is being loaded."""

import argparse
import contextlib
import gc
import sys
from pathlib import Path

from bridge import __version__
from bridge.base.deadlines import DEFAULT_DEADLINES, Deadlines
from bridge.base.errors import Refusal
from bridge.pi.launch import SESSION_CHOOSING_FLAGS, Launched, Launcher

_BY_HAND = """\
pi-bridge is a language server that puts the pi coding agent into your editor.
Your editor starts it and talks to it on stdin, so there is nothing to do here.

  pi-bridge doctor    checks that pi, Node and your login work
  pi-bridge --help    lists the options
"""


def main(deadlines: Deadlines = DEFAULT_DEADLINES) -> None:
    arguments = sys.argv[1:]
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = _parser().parse_args(arguments[:split])
    launcher = Launcher(options.pi, arguments[split + 1 :])
    if flags := [argument for argument in launcher.arguments if argument in SESSION_CHOOSING_FLAGS]:
        sys.exit(f"pi-bridge: {flags[0]} would put every chat on one session. Resume sessions from the editor.")
    if options.command == "doctor":
        from bridge.doctor import run

        sys.exit(run(launcher))
    if sys.stdin.isatty():
        print(_BY_HAND, end="")
        return
    prestarted = None
    if options.prestart:
        with contextlib.suppress(Refusal):  # The first chat will report it.
            prestarted = launcher.launch(Path.cwd().resolve())
    sys.exit(_serve(launcher, prestarted, options.log, deadlines))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pi-bridge",
        usage="%(prog)s [doctor] [--pi COMMAND] [--prestart] [--log FILE] [-- PI_ARGS...]",
        description="A language server that puts the pi coding agent into your editor. It speaks LSP on stdio.",
    )
    parser.add_argument("command", nargs="?", choices=["doctor"], help="check the set-up, and exit")
    parser.add_argument("--pi", metavar="COMMAND", help="how to start pi (default: look for it)")
    parser.add_argument("--prestart", action="store_true", help="start pi at once, in the working directory")
    parser.add_argument("--log", metavar="FILE", type=Path, help="append the log to FILE (default: stderr)")
    parser.add_argument("--stdio", action="store_true", help="accepted, and always so")
    parser.add_argument("--clientProcessId", metavar="PID", help="accepted; `initialize` says the same")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    return parser


def _serve(launcher: Launcher, prestarted: Launched | None, log: Path | None, deadlines: Deadlines) -> int | str:
    gc.disable()  # The imports make a great many objects, and none of them is garbage.
    sys.modules["ssl"] = None  # type: ignore[assignment]  # asyncio would load it: 4 MB, and we have no socket.
    import asyncio

    from bridge.base import logs
    from bridge.lsp.server import Server
    from bridge.pi.pool import Pool

    gc.freeze()
    # A full collection holds the event loop, and the default runs many while a long session is read.
    gc.set_threshold(5000, 10, 100)
    gc.enable()
    try:
        logs.start(log)
    except OSError as error:
        return f"pi-bridge: cannot write the log {log}: {error.strerror}"

    async def serve() -> int:
        return await Server(Pool(launcher, prestarted, deadlines)).serve()

    return asyncio.run(serve())
