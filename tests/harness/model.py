"""A scripted model behind an OpenAI-style endpoint on loopback. It drives pi's real agent loop."""

import itertools
import json
import sys
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_call_ids = itertools.count(1)


def think(text):
    return {"reasoning_content": text}


def call(tool, /, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"id": f"call_{next(_call_ids)}", "type": "function", "function": function}]}


def edit(path, old, new):
    return call("edit", path=str(path), edits=[{"oldText": old, "newText": new}])


def bash(command):
    return call("bash", command=command)


def in_pieces(whole, rest, *steps):
    """A call whose arguments stop before the text `rest`, and go on after `steps`."""
    (tool_call,) = whole["tool_calls"]
    first, cut, last = tool_call["function"]["arguments"].partition(rest)
    start = tool_call | {"function": tool_call["function"] | {"arguments": first}}
    return [{"tool_calls": [start]}, *steps, {"tool_calls": [{"function": {"arguments": cut + last}}]}]


class Gate(threading.Event):
    """A step that holds the stream until `set`. `reached` tells that the stream is at it."""

    reached = False


class Failure:
    """A whole reply: an HTTP error."""

    def __init__(self, status, message):
        self.status, self.message = status, message


class Cut:
    """A step that drops the connection."""


class Pause:
    """A step that paces the stream, for demos and benchmarks. Tests use a Gate."""

    def __init__(self, seconds):
        self.seconds = seconds


class ScriptedModel:
    """Answers each request with the next scripted reply, or with `fallback(request)` when there is none.

    A reply is one step or an iterable of steps. A step is a string (a text delta), the result of
    `think` or `call`, a Gate, a Pause or a Cut.
    """

    def __init__(self):
        self.requests = []
        # The key or the token that each request came with.
        self.keys = []
        self.fallback = lambda request: "ok"
        self._scripts = {}
        self._closed = False
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *replies, when=""):
        """Add replies; with `when`, for requests whose last user message contains it."""
        self._scripts.setdefault(when, deque()).extend(replies)

    def said(self, role, request=-1):
        """The texts of one role's messages, as the model received them."""
        return texts(self.requests[request], role)

    def typed(self):
        """The user's messages in the last request, without what was attached to them."""
        return [text.partition("\n\n<attachment ")[0] for text in self.said("user")]

    def close(self):
        self._closed = True
        self._server.shutdown()
        self._server.server_close()

    def reply_to(self, request):
        self.requests.append(request)
        prompt = (texts(request, "user") or [""])[-1]
        for when in sorted(self._scripts, key=len, reverse=True):
            if when in prompt and self._scripts[when]:
                return self._scripts[when].popleft()
        return self.fallback(request)

    def wait_at(self, gate):
        gate.reached = True
        while not gate.wait(0.1) and not self._closed:
            pass


def texts(request, role):
    contents = [message.get("content") or "" for message in request["messages"] if message["role"] == role]
    return [c if isinstance(c, str) else "".join(part.get("text", "") for part in c) for c in contents]


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        # pi drops the connection whenever a run is stopped.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    wbufsize = 1 << 16
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.model.keys.append(self.headers.get("Authorization", "").removeprefix("Bearer "))
        reply = self.server.model.reply_to(request)
        failed = isinstance(reply, Failure)
        self.send_response(reply.status if failed else 200)
        self.send_header("Content-Type", "application/json" if failed else "text/event-stream")
        self.end_headers()
        if failed:
            self.wfile.write(json.dumps({"error": {"message": reply.message}}).encode())
        else:
            self._stream([reply] if isinstance(reply, str | dict | Gate | Cut) else reply)

    def _stream(self, steps):
        calls = 0
        for step in steps:
            if isinstance(step, str):
                self._chunk({"content": step})
            elif isinstance(step, dict):
                for tool_call in step.get("tool_calls", []):
                    if "name" in tool_call.get("function", {}):  # Otherwise it adds to the call before.
                        calls += 1
                    tool_call["index"] = calls - 1
                self._chunk(step)
            else:
                self.wfile.flush()
                if isinstance(step, Cut):
                    return
                if isinstance(step, Pause):
                    time.sleep(step.seconds)
                else:
                    self.server.model.wait_at(step)
        usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
        self._chunk({}, "tool_calls" if calls else "stop", usage=usage)
        self.wfile.write(b"data: [DONE]\n\n")

    def _chunk(self, delta, finish=None, **extra):
        chunk = {
            "id": "scripted",
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
            **extra,
        }
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
