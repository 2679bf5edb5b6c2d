"""Starting `pi-bridge` as a fork of a process that has done its imports, which are a third of what a test costs.

It is still a process of its own, on real pipes, that runs the real `main`. The editors' tests, the install tests and
those that give `command` start the program itself.
"""

import asyncio
import contextlib
import gc
import logging
import multiprocessing
import os
import signal
import sys

if hasattr(os, "fork"):
    _CONTEXT = multiprocessing.get_context("forkserver")
    _CONTEXT.set_forkserver_preload(["bridge.cli", "bridge.lsp.server"])


class ForkedServer:
    """What a test's client uses of an `asyncio.subprocess.Process`."""

    stderr = None

    @classmethod
    async def start(cls, arguments, env, cwd, deadlines):
        self, loop = cls(), asyncio.get_running_loop()
        (their_input, to_them), (from_them, their_output) = _CONTEXT.Pipe(False), _CONTEXT.Pipe(False)
        with their_input, their_output:
            process = _CONTEXT.Process(target=_main, args=(their_input, their_output, arguments, env, cwd, deadlines))
            process.start()
        self.pid, self.returncode, self._exited = process.pid, None, asyncio.Event()
        self.stdout = asyncio.StreamReader()
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(self.stdout), from_them)
        writing = await loop.connect_write_pipe(lambda: asyncio.StreamReaderProtocol(None), to_them)
        self.stdin = asyncio.StreamWriter(*writing, None, loop)
        loop.add_reader(process.sentinel, self._on_exit, process)
        return self

    async def wait(self):
        await self._exited.wait()
        return self.returncode

    def _on_exit(self, process):
        asyncio.get_running_loop().remove_reader(process.sentinel)
        process.join()
        self.returncode = process.exitcode
        self.stdin.close()
        self._exited.set()


def _main(stdin, stdout, arguments, env, cwd, deadlines):
    from bridge import cli

    for pipe, number in ((stdin, 0), (stdout, 1)):
        os.dup2(pipe.fileno(), number)
        pipe.close()
    sys.stdin, sys.argv = open(0, closefd=False), ["pi-bridge", *arguments]  # noqa: SIM115
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup it is ignored, and that is inherited.
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    try:
        cli.main(cli.Deadlines(**deadlines))
    finally:
        # A fork ends without what the interpreter does at its exit: writing out the log, and closing the journal.
        logging.shutdown()
        for kept in gc.get_objects():
            if type(kept).__module__ == "sqlite3" and type(kept).__name__ == "Connection":
                with contextlib.suppress(sys.modules["sqlite3"].Error):
                    kept.close()
