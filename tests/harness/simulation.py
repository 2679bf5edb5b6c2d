"""The write path with an editor, in a world where the test decides the order of everything.

Threads, timers and both directions of the connection move only when told to, so a sequence of steps always replays.
"""

import asyncio
import itertools
import os
from collections import deque

from bridge.base.deadlines import Deadlines
from bridge.base.errors import Refusal
from bridge.lsp import wire
from bridge.workspace import disk
from bridge.workspace.documents import Documents
from bridge.workspace.files import Files
from bridge.workspace.journal import Step
from bridge.workspace.positions import Range
from tests.harness.editor import Buffer, Editor


class SteppedLoop(asyncio.SelectorEventLoop):
    """An event loop with a clock that stands still, and with jobs in place of threads."""

    def __init__(self):
        super().__init__()
        self.now, self.jobs, self.timers, self.is_busy = 0.0, [], [], False

    def time(self):
        return self.now

    def call_soon(self, *arguments, **options):
        self.is_busy = True
        return super().call_soon(*arguments, **options)

    def call_at(self, *arguments, **options):
        self.timers.append(super().call_at(*arguments, **options))
        return self.timers[-1]

    def run_in_executor(self, _, function, *arguments):
        """The work is one job and handing over its result another, as much can happen between the two."""
        future = self.create_future()

        def work():
            try:
                result = function(*arguments)
                self.jobs.append(lambda: future.done() or future.set_result(result))
            except Exception as error:
                self.jobs.append(lambda error=error: future.done() or future.set_exception(error))

        self.jobs.append(work)
        return future

    def run(self, action):
        """Call `action` on the loop, and run until everything waits."""
        self.call_soon(action)
        while self.is_busy:
            self.call_soon(self.stop)
            self.is_busy = False
            self.run_forever()

    def skip_to_next_timer(self):
        self.timers = [timer for timer in self.timers if not timer.cancelled() and timer.when() > self.now]
        if self.timers:
            self.now = min(timer.when() for timer in self.timers)
            self.run(lambda: None)
        return bool(self.timers)


class NoJournal:
    def record(self, *_):
        return 1

    def discard(self, _):
        pass


class World:
    """One file, an editor that may have it open, and the server's write path."""

    can_edit = checks_versions = True
    encoding = "utf-16"

    def __init__(self, path, text, *, can_save=True, admits_stale_edits=True, gives_base=False):
        self.path, self.uri = path, path.as_uri()
        self.can_save, self.admits_stale_edits, self.gives_base = can_save, admits_stale_edits, gives_base
        self.loop = SteppedLoop()
        self.documents = Documents(deadlines=Deadlines(quiet=0))
        self.warnings = []
        self.files = Files(self.documents, self, NoJournal(), self.warnings.append)
        self.buffers, self.to_server, self.to_editor = {}, deque(), deque()
        self._ticks = itertools.count(1)
        self.write(text)

    @property
    def buffer(self):
        return self.buffers.get(self.uri)

    @property
    def disk(self):
        return self.path.read_bytes().decode()

    def write(self, text):
        """Write the file in place. It gets a time of its own, as the system's clock may not have moved."""
        self.path.write_bytes(text.encode())
        os.utime(self.path, (tick := next(self._ticks), tick))

    # What the user does.

    def open(self):
        buffer = self.buffers[self.uri] = Buffer(self, self.uri, self.disk)
        buffer.version = 1000 * next(self._ticks)
        self.notify("didOpen", textDocument={"text": buffer.text, "version": buffer.version})
        return buffer

    def write_buffer(self):
        """The first half of a save."""
        self.write(self.buffer.text)
        self.buffer.saved_text = self.buffer.text

    def report_save(self):
        self.notify("didSave", textDocument={})

    def save_buffer(self):
        self.write_buffer()
        self.report_save()

    @property
    def is_file_newer(self):
        return self.disk not in (self.buffer.saved_text, self.buffer.text)

    # The connection.

    def notify(self, method, textDocument, contentChanges=()):
        changes = [(wire.from_json(change["range"], Range), change["text"]) for change in contentChanges]
        handlers = {
            "didOpen": lambda: self.documents.opened(self.uri, textDocument["version"], textDocument["text"]),
            "didChange": lambda: self.documents.changed(self.uri, textDocument["version"], changes),
            "didSave": lambda: self.documents.saved(self.uri),
            "didClose": lambda: self.documents.closed(self.uri),
        }
        self.to_server.append(handlers[method.removeprefix("textDocument/")])

    async def _request(self, handle):
        future = self.loop.create_future()

        def answer():
            result = handle()
            self.to_server.append(lambda: future.set_result(result))

        self.to_editor.append(answer)
        return await future

    async def apply_edit(self, uri, version, edits):
        change = {"textDocument": {"uri": uri, "version": version}, "edits": wire.to_json(edits)}
        result = await self._request(lambda: Editor.apply_edit(self, {"edit": {"documentChanges": [change]}}))
        return "stale" if self.admits_stale_edits and not result["applied"] else None

    async def save(self, uri, *, overwrite, stamp):
        def handle():
            if not self.buffer:
                return "the buffer is closed"
            if disk.stamp(self.path) != stamp if stamp else self.is_file_newer and not overwrite:
                return "the file is newer"
            return self.save_buffer()

        if failure := await self._request(handle):
            raise Refusal(failure)

    def accept_file(self, uri, stamp):
        pass

    async def reload(self, uri):
        def handle():
            if self.buffer and self.buffer.text != self.buffer.saved_text:
                return self.buffer.saved_text if self.gives_base else None
            if self.buffer and self.buffer.text != self.disk:
                Editor.reload(self, {"uri": uri})
            return None

        return await self._request(handle)

    # Moving on.

    def start(self, work):
        task = self.loop.create_task(work)
        self.loop.run(lambda: None)
        return task

    def deliver(self):
        """Let the server hear all that the editor has sent, while no thread gets to run."""
        while self.to_server:
            self.loop.run(self.to_server.popleft())

    def step(self, choice=0):
        """Do one of the things that can happen next. Time passes only if there is none. False if all is at rest."""
        queues = [queue for queue in (self.to_server, self.to_editor) if queue]
        if not (count := len(queues) + len(self.loop.jobs)):
            return self.loop.skip_to_next_timer()
        index = choice % count
        self.loop.run(queues[index].popleft() if index < len(queues) else self.loop.jobs.pop(index - len(queues)))
        return True

    def finish(self, work=None):
        """Run until all is at rest, and return the result of `work`."""
        self.deliver()
        task = work and self.start(work)
        while self.step():
            pass
        return task and task.result()

    def close(self):
        self.finish()
        self.loop.close()

    def replace(self, old, new):
        """pi's edit, as a coroutine."""
        return self.files.change_text(
            self.path, lambda now: now.replace(old.encode(), new.encode()), Step("chat", "run")
        )
