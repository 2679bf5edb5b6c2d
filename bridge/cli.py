"""The command line. It imports little, so that pi can start while the rest is being loaded."""

import argparse
import contextlib
import gc
import sys
from pathlib import Path

from bridge import __version__
from bridge.base.deadlines import DEFAULT_DEADLINES, Deadlines
from bridge.base.errors import Refusal
from bridge.base.spelling import real_path
from bridge.lasting.link import Link, detach
from bridge.pi.launch import SESSION_CHOOSING_FLAGS, Launched, Launcher

_BY_HAND = """\
pi-bridge is a language server that puts the pi coding agent into your editor.
Your editor starts it and talks to it on stdin, so there is nothing to do here.

  pi-bridge doctor    checks that pi, Node and your login work
  pi-bridge status    lists the runs that go on with no editor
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
    if options.command:
        from bridge.lasting import visiting

        if options.command == "status":
            return visiting.print_status()
        return visiting.stop(options.folder and real_path(options.folder))
    if sys.stdin.isatty():
        return print(_BY_HAND, end="")
    if options.log:
        try:
            options.log.touch(mode=0o600)
        except OSError as error:
            sys.exit(f"pi-bridge: cannot write the log {options.log}: {error.strerror}")
    link, prestarted = detach(), None
    if options.prestart:
        with contextlib.suppress(Refusal):  # The first chat will report it.
            prestarted = launcher.launch(real_path(Path.cwd()))
    from bridge.lasting.visiting import hand_over

    if own := hand_over(link, launcher.flags):
        sys.exit(_serve(own, launcher, prestarted, options.log, deadlines))
    if prestarted:
        prestarted.child.kill()
    return None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pi-bridge",
        usage="%(prog)s [doctor | status | stop [FOLDER]] [--pi COMMAND] [--prestart] [--log FILE] [-- PI_ARGS...]",
        description="A language server that puts the pi coding agent into your editor. It speaks LSP on stdio.",
    )
    meanings = "check the set-up, list the runs that go on with no editor, or stop those"
    parser.add_argument("command", nargs="?", choices=["doctor", "status", "stop"], help=meanings)
    parser.add_argument("folder", nargs="?", type=Path, metavar="FOLDER", help="for stop: only those of this workspace")
    parser.add_argument("--pi", metavar="COMMAND", help="how to start pi (default: look for it)")
    parser.add_argument("--prestart", action="store_true", help="start pi at once, in the working directory")
    parser.add_argument("--log", metavar="FILE", type=Path, help="append the log to FILE (default: stderr)")
    parser.add_argument("--stdio", action="store_true", help="accepted, and always so")
    parser.add_argument("--clientProcessId", metavar="PID", help="accepted; `initialize` says the same")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    return parser


def _serve(
    link: Link, launcher: Launcher, prestarted: Launched | None, log: Path | None, deadlines: Deadlines
) -> int | str:
    # The imports make a great many objects. Their only garbage is young: the first draft of each attrs class, 8 MB.
    gc.set_threshold(20_000, 1000, 1000)
    sys.modules["ssl"] = None  # type: ignore[assignment]  # asyncio would load it: 4 MB, and we use no TLS.
    import asyncio

    from bridge.base import logs
    from bridge.lsp.server import Server
    from bridge.pi.pool import Pool

    gc.freeze()
    # A full collection holds the event loop, and the default runs many while a long session is read.
    gc.set_threshold(5000, 10, 100)
    try:
        logs.start(log)
    except OSError as error:
        return f"pi-bridge: cannot write the log {log}: {error.strerror}"

    async def serve() -> int:
        return await Server(Pool(launcher, prestarted, deadlines)).serve(link)

    return asyncio.run(serve())
