"""Bare pi, pi-acp and pi-bridge behind one interface, each through a client that does as little as it can."""

import contextlib
import itertools
import queue
import subprocess
import threading
import time

import msgspec
import psutil

from scripts import toolchain
from tests.harness.editor import PLUGIN
from tests.harness.sandbox import BRIDGE

now = time.perf_counter


class Contender:
    """`on_text` hears each piece of an answer, in the reading thread."""

    def __init__(self, sandbox, command):
        self.sandbox = sandbox
        self.on_text = lambda text: None
        self.received = 0
        self._ids, self._waiting, self._writing = itertools.count(1), {}, threading.Lock()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.child = subprocess.Popen(command, env=sandbox.env, cwd=sandbox.project, **pipes)
        self.process = psutil.Process(self.child.pid)
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.stdin.close()
        self.child.wait()
        assert not self.sandbox.wait_for_no_process()

    @property
    def processes(self):
        """Its own, without its pis. What pi-bridge's client has started is only the stand-in."""
        return {self.process, psutil.Process(self.child.pid)}

    def time_of(self, marker, action):
        """When `marker` first appears in an answer."""
        seen = queue.SimpleQueue()
        self.on_text = lambda text: marker in text and seen.put(now())
        action()
        return seen.get(timeout=120)

    def start(self, method, **params):
        """Send a request. Returns a function that waits for its result."""
        number = str(next(self._ids))
        reply = self._waiting[number] = queue.SimpleQueue()
        self.send(self.envelope(method, params) | {"id": number})

        def result():
            message = reply.get(timeout=300)
            assert "error" not in message, message
            return message.get("result", message.get("data"))

        return result

    def request(self, method, **params):
        return self.start(method, **params)()

    def envelope(self, method, params):
        return {"jsonrpc": "2.0", "method": method, "params": params}

    def send(self, message):
        with self._writing:
            self.child.stdin.write(self.frame(msgspec.json.encode(message)))
            self.child.stdin.flush()

    def frame(self, body):
        return body + b"\n"

    def bodies(self):
        return self.child.stdout

    def _read(self):
        for body in self.bodies():
            self.received += 1
            message = msgspec.json.decode(body)
            self.heard(message)
            if "method" not in message and (reply := self._waiting.pop(message.get("id"), None)):
                reply.put(message)


class BarePi(Contender):
    name = "bare pi"

    def __init__(self, sandbox):
        self._settled = queue.SimpleQueue()
        super().__init__(sandbox, [sandbox.pi, "--mode", "rpc"])

    def envelope(self, method, params):
        return {"type": method, **params}

    def heard(self, message):
        if message["type"] == "message_update":
            self.on_text(message["assistantMessageEvent"].get("delta", ""))
        elif message["type"] == "agent_settled":
            self._settled.put(message)

    def new_chat(self):
        return None

    def prompt(self, chat, text="go"):
        self.start("prompt", message=text)
        return lambda: self._settled.get(timeout=300)


class PiAcp(Contender):
    name = "pi-acp"

    def __init__(self, sandbox):
        super().__init__(sandbox, [toolchain.npm("pi-acp") / "pi-acp"])
        self.request("initialize", protocolVersion=1, clientCapabilities={})
        self._place = {"cwd": str(sandbox.project), "mcpServers": []}

    def heard(self, message):
        update = message.get("params", {}).get("update", {})
        if update.get("sessionUpdate") == "agent_message_chunk":
            self.on_text(update["content"].get("text", ""))

    def new_chat(self):
        return self.request("session/new", **self._place)["sessionId"]

    def prompt(self, chat, text="go"):
        return self.start("session/prompt", sessionId=chat, prompt=[{"type": "text", "text": text}])

    def reopen(self, file):
        session = file.stem.partition("_")[2]
        self.request("session/load", sessionId=session, **self._place)
        return session

    def list_sessions(self):
        return self.request("session/list", cwd=self._place["cwd"])["sessions"]


class Bridge(Contender):
    name = "pi-bridge"

    def __init__(self, sandbox):
        self.handlers = {"pi/environment": lambda _: {"variables": {}}}
        super().__init__(sandbox, [BRIDGE, "--prestart"])
        root = sandbox.project.as_uri()
        capabilities = self.request("initialize", rootUri=root, capabilities=PLUGIN)["capabilities"]
        self.process = psutil.Process(capabilities["experimental"]["pi"]["processId"])

    def frame(self, body):
        return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)

    def bodies(self):
        while header := self.child.stdout.readline():
            yield self.child.stdout.read(int(header.split()[1]) + 2)

    def notify(self, method, **params):
        self.send(self.envelope(method, params))

    def heard(self, message):
        if message.get("method") == "pi/transcriptChanged":
            self._draw(message["params"]["patches"])
        elif "method" in message and "id" in message:
            result = self.handlers.get(message["method"], lambda _: None)(message.get("params"))
            with contextlib.suppress(ValueError):  # This editor is leaving.
                self.send({"jsonrpc": "2.0", "id": message["id"], "result": result})
        elif isinstance(result := message.get("result"), dict):
            self._draw({"block": block} for block in result.get("blocks", []))

    def _draw(self, patches):
        for patch in patches:
            self.on_text(patch.get("text") or patch.get("block", {}).get("body", ""))

    def new_chat(self):
        return self.request("pi/openChat")["chat"]

    def prompt(self, chat, text="go"):
        return self.start("pi/prompt", chat=chat, message=text)

    def reopen(self, file):
        return self.request("pi/openChat", sessionFile=str(file))["chat"]

    def list_sessions(self):
        return self.request("pi/listSessions")["sessions"]
