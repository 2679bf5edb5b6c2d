"""A pi-bridge that differs from the real one in a single way: it runs the real one, and alters a message.

It knows only the wire protocol. `Proxy` writes the program, which runs this file.
"""

import json
import shlex
import subprocess
import sys
import threading
from pathlib import Path


class Proxy:
    def __init__(self, sandbox, program, version="same"):
        """`version` is the protocol version to announce, or None for none, as the first release did."""
        self.program, self._folder = program, sandbox.root
        real = Path(sys.executable).with_name("pi-bridge")
        command = shlex.join(map(str, [sys.executable, "-I", __file__, self._folder, json.dumps(version), real]))
        sandbox.write(program, f'#!/bin/sh\nexec {command} "$@"\n').chmod(0o755)

    def put_on_path(self, sandbox):
        sandbox.env["PATH"] = f"{self.program.parent}:{sandbox.env['PATH']}"
        return self

    def fail_next_snapshot(self):
        (self._folder / "fail-snapshot").touch()

    @property
    def has_failed(self):
        return not (self._folder / "fail-snapshot").exists()

    @property
    def starts(self):
        return self._methods().count("initialize")

    @property
    def work(self):
        """The `pi/` requests and commands that it was sent."""
        return [method for method in self._methods() if method.startswith(("pi/", "workspace/executeCommand"))]

    def _methods(self):
        return (self._folder / "methods").read_text().split()


def _messages(stream):
    while header := stream.readline():
        while stream.readline().strip():
            pass
        yield json.loads(stream.read(int(header.split(b":")[1])))


def _write(stream, message):
    body = json.dumps(message).encode()
    stream.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    stream.flush()


def _serve(folder, version, command):
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    doomed = set()

    def forward_to_server():
        # Not sys.stdin, whose lock a daemon thread must not hold when the interpreter ends.
        with open(0, "rb", closefd=False) as editor, server.stdin, open(folder / "methods", "a", 1) as methods:
            for message in _messages(editor):
                print(message.get("method", ""), file=methods)
                if message.get("method") == "pi/getSnapshot" and (folder / "fail-snapshot").exists():
                    (folder / "fail-snapshot").unlink()
                    doomed.add(message["id"])
                _write(server.stdin, message)

    threading.Thread(target=forward_to_server, daemon=True).start()
    for message in _messages(server.stdout):
        result = message.get("result")
        if "method" not in message and message["id"] in doomed:
            message = {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32803, "message": "No snapshot."}}
        elif isinstance(result, dict) and "capabilities" in result and version != "same":
            del result["capabilities"]["experimental"]
            if version:
                result["capabilities"]["experimental"] = {"pi": {"protocolVersion": version}}
        _write(sys.stdout.buffer, message)
    return server.wait()


if __name__ == "__main__":
    sys.exit(_serve(Path(sys.argv[1]), json.loads(sys.argv[2]), sys.argv[3:]))
