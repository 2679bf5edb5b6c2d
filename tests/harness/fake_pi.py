"""A fake pi on real pipes, inside the test's process. It is for orders of events that the real pi cannot show.

It answers every command plausibly, except those that the test `hold`s and answers itself. It starts no run by itself.
"""

import asyncio
import contextlib
import itertools
import json
import os
import threading

from bridge.pi.launch import Launched
from tests.harness.waiting import until

MODELS = [{"provider": "test", "id": name} for name in ("first", "second")]
_session_ids = (f"session-{number}" for number in itertools.count(1))


class FakePi:
    """To the bridge it is a `subprocess.Popen`."""

    pid = 0

    def __init__(self, held):
        self.commands, self.queue = [], []
        self.returncode = None
        self.held = held
        self._waiting = []
        self._model = MODELS[0]
        self._exited = threading.Event()
        self._input, self.stdin = _pipe()
        self.stdout, self._output = _pipe()
        self.stderr, errors = _pipe()
        errors.close()
        threading.Thread(target=self._read, args=(asyncio.get_running_loop(),), daemon=True).start()
        self.hello()

    def sent(self, *kinds):
        """The commands of those types so far, each as its message or else its type."""
        return [command.get("message", command["type"]) for command in self.commands if command["type"] in kinds]

    def hold(self, kind):
        self.held.add(kind)

    async def take(self, kind):
        """The oldest command of that type that is being held."""
        command = await until(lambda: next((one for one in self._waiting if one["type"] == kind), None))
        self._waiting.remove(command)
        return command

    def emit(self, kind, /, **fields):
        with contextlib.suppress(ValueError, OSError):  # It has exited.
            self._output.write(json.dumps({"type": kind, **fields}).encode() + b"\n")

    def hello(self, **fields):
        self.tell({"type": "hello", "version": "1.11.0", "sessionId": next(_session_ids), **fields})

    def tell(self, message):
        self.emit(
            "extension_ui_request", id="-", method="setStatus", statusKey="pi-bridge", statusText=json.dumps(message)
        )

    def reply(self, command, data=None, **fields):
        self.emit("response", **{"id": command["id"], "success": True, "data": data, **fields})

    def answer(self, command):
        """Do what the real pi would, in short."""
        data = {}
        match command["type"]:
            case "get_state":
                data = {"model": self._model}
            case "get_available_models":
                data = {"models": MODELS}
            case "get_commands":
                data = {"commands": []}
            case "set_model":
                self._model = next(model for model in MODELS if model["id"] == command["modelId"])
            case "prompt":
                data = {"disposition": "handled"}
            case "new_session":
                self.hello()
            case "clear_queue":
                data, self.queue = {"steering": [], "followUp": self.queue}, []
                self.emit("queue_update", steering=[], followUp=[])
        self.reply(command, data)

    def start_run(self, prompt):
        self.reply(prompt, {"disposition": "started"})
        self.emit("agent_start")
        self.emit("message_end", message={"role": "user", "content": prompt["message"]})

    def enqueue(self, prompt):
        self.queue.append(prompt["message"])
        self.emit("queue_update", steering=[], followUp=self.queue)
        self.reply(prompt, {"disposition": "queued"})

    def end_run(self, text="ok"):
        self.emit("message_end", message={"role": "assistant", "content": text, "stopReason": "stop"})
        self.emit("agent_settled")

    def exit(self, code=0):
        if self.returncode is None:
            self.returncode = code
            self._output.close()
            self._exited.set()

    def wait(self):
        self._exited.wait()
        return self.returncode

    def terminate(self):
        self.exit()

    def kill(self):
        self.exit(-9)

    def _read(self, loop):
        with open(self._input.fileno(), "rb", closefd=False) as lines, self._input:
            for line in lines:
                with contextlib.suppress(RuntimeError):  # The test is over.
                    loop.call_soon_threadsafe(self._receive, json.loads(line))

    def _receive(self, command):
        self.commands.append(command)
        if command["type"] in self.held:
            self._waiting.append(command)
        elif command["type"] != "extension_ui_response":
            self.answer(command)


class FakeLauncher:
    arguments = ()
    command = None

    def __init__(self):
        self.launched = []
        # The commands that each pi holds from its start.
        self.held = set()

    def launch(self, cwd, options=None):
        self.launched.append(FakePi(set(self.held)))
        return Launched(self.launched[-1], cwd, "fake", ["/nonexistent/pi"])


def _pipe():
    read, write = os.pipe()
    return open(read, "rb", buffering=0), open(write, "wb", buffering=0)
