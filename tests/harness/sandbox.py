"""A scratch home and project in which the real pi can reach only the scripted model."""

import json
import os
import re
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil

from scripts import toolchain
from tests.harness import windows
from tests.harness.waiting import PATIENCE

BRIDGE = str(toolchain.VENV_BIN / "pi-bridge")


def installer_environment():
    prefixes = ("PIP_", "UV_", "SSL_", "REQUESTS_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    return {name: value for name, value in os.environ.items() if name.upper().startswith(prefixes)}


class Sandbox:
    def __init__(self, root, model):
        self.root = Path(root).resolve()
        self.model = model
        self.home = self.root / "home"
        self.project = self.root / "project"
        self.agent = self.home / ".pi" / "agent"
        self.state = self.home / ".local" / "state" / "pi-bridge"
        for folder in (self.agent, self.project, self.root / "tmp"):
            folder.mkdir(parents=True)
        self.pi = toolchain.npm(os.environ.get("PI_UNDER_TEST", "pi")) / "pi"
        self.bubblewrap = [toolchain.conda("bubblewrap")] if sys.platform == "linux" else []
        self.env = {
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "PATH": os.pathsep.join(
                map(str, [toolchain.VENV_BIN, self.pi.parent, toolchain.conda("node"), *self.bubblewrap, os.defpath])
            ),
            "TMPDIR": str(self.root / "tmp"),
            "NODE_COMPILE_CACHE": str(toolchain.TOOLS / "node-cache"),
            "PI_CODING_AGENT_DIR": str(self.agent),
            "PI_OFFLINE": "1",
            "XDG_STATE_HOME": str(self.state.parent),
        }
        if windows.IS_WINDOWS:
            self.env |= windows.variables(self.home, self.root / "tmp")
        cost = {"input": 3, "output": 15, "cacheRead": 0, "cacheWrite": 0}
        shared = {"contextWindow": 200_000, "maxTokens": 8000, "cost": cost}
        models = [
            {"id": "scripted", "name": "Scripted", "reasoning": True, "input": ["text", "image"], **shared},
            {"id": "plain", "name": "Plain", **shared},
        ]
        provider = {"api": "openai-completions", "baseUrl": model.url, "apiKey": "none", "models": models}
        self.write(self.agent / "models.json", json.dumps({"providers": {"test": provider}}))
        self.write(self.agent / "auth.json", "{}")
        self._settings = {}
        self.configure_pi(
            defaultProvider="test",
            defaultModel="scripted",
            retry={"baseDelayMs": 5, "maxRetries": 2},
            compaction={"keepRecentTokens": 1},
        )
        if windows.IS_WINDOWS:
            self.configure_pi(shellPath=str(windows.BASH))

    def move_files_to(self, root):
        """Put the project and the home folder elsewhere. What pi and the server keep for themselves stays."""
        self.root, self.home, self.project = root, root / "home", root / "project"
        for folder in (self.home, self.project):
            folder.mkdir()
        self.env["HOME"] = str(self.home)

    def configure_pi(self, **settings):
        self._settings |= settings
        self.write(self.agent / "settings.json", json.dumps(self._settings))

    def take_bubblewrap_away(self):
        """Put one that does not work first on the PATH, as the machine may have its own."""
        broken = self.write(self.root / "broken" / "bwrap", "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1\n")
        broken.chmod(0o755)
        self.env["PATH"] = f"{broken.parent}{os.pathsep}{self.env['PATH']}"

    def set_deadlines(self, **seconds):
        """For an editor, which finds the server on the PATH."""
        program = f"#!{toolchain.PYTHON}\nfrom bridge import cli\ncli.main(cli.Deadlines(**{seconds}))\n"
        server = self.write(self.root / "server" / "pi-bridge", program)
        server.chmod(0o755)
        self.env["PATH"] = f"{server.parent}{os.pathsep}{self.env['PATH']}"

    def allow_installing(self):
        """Pass on how this machine reaches its package index."""
        self.env |= installer_environment()

    def write(self, name, content):
        """Write a file, byte for byte. A relative name is in the project."""
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def extension(self, body, name="sample"):
        """Install a pi extension of the user's. `body` is JavaScript with `pi` in scope."""
        source = f"export default function (pi) {{\n{body}\n}}\n"
        return self.write(self.agent / "extensions" / f"{name}.js", source)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, *arguments]
        return subprocess.check_output(command, cwd=self.project, env=self.env, text=True)

    def commit_all(self):
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Start")

    def session(self, messages, text=lambda number: f"message {number}", name=None):
        """Store a session of alternating user and assistant messages where pi keeps them."""
        session_id = str(uuid.uuid4())
        stamp = "2026-01-01T00:00:00.000Z"
        header = {"type": "session", "version": 3, "id": session_id, "timestamp": stamp}
        entries = [header | {"cwd": str(self.project)}]
        cost = dict.fromkeys(["input", "output", "cacheRead", "cacheWrite", "total"], 0)
        usage = {"input": 10, "output": 10, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 20, "cost": cost}
        answer = {"role": "assistant", "api": "openai-completions", "provider": "test", "model": "scripted"}
        answer |= {"usage": usage, "stopReason": "stop"}
        parent = None
        for number in range(messages):
            message = {**(answer if number % 2 else {"role": "user"}), "timestamp": 1767225600000 + number}
            message["content"] = [{"type": "text", "text": text(number)}]
            entry = {"type": "message", "id": f"{number:08x}", "parentId": parent, "timestamp": stamp}
            entries.append(entry | {"message": message})
            parent = entry["id"]
        if name:
            entry = {"type": "session_info", "id": "ffffffff", "parentId": parent, "timestamp": stamp}
            entries.append(entry | {"name": name})
        folder = "--" + re.sub(r"[/\\:]", "-", str(self.project).lstrip("/")) + "--"
        lines = "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries)
        return self.write(self.agent / "sessions" / folder / f"2026-01-01_{session_id}.jsonl", lines)

    def processes(self):
        """Every live process that was started inside this sandbox."""

        def is_inside(info):
            # A forked server shows the variables of the process that it was forked from.
            is_forked_here = (
                info["cmdline"]
                and "forkserver" in info["cmdline"][-1]
                and Path(info["cwd"] or "/").is_relative_to(self.root)
            )
            return is_forked_here or (info["environ"] or {}).get("HOME") == str(self.home)

        inside = [p for p in psutil.process_iter(["cmdline", "cwd", "environ", "status"]) if is_inside(p.info)]
        return [p for p in inside if p.info["status"] != psutil.STATUS_ZOMBIE]

    def running(self, text):
        return [process for process in self.processes() if text in " ".join(process.info["cmdline"] or [])]

    def bridge(self, *arguments):
        program = windows.bridge_command() if windows.IS_WINDOWS else [BRIDGE]
        return subprocess.check_output([*program, *arguments], cwd=self.project, env=self.env, text=True)

    @property
    def unattended(self):
        """The sockets of the servers that have no editor."""
        return list(self.state.glob("servers/*/*.sock"))

    def stop_unattended(self):
        if self.unattended:
            self.bridge("stop")

    def wait_for_no_process(self, *, stops_runs=False):
        """Returns those that are still there after a long wait."""
        deadline = time.monotonic() + 15 * PATIENCE
        while (left := self.processes()) and time.monotonic() < deadline:
            if stops_runs:
                self.stop_unattended()
            time.sleep(0.02)
        return left
