"""What the editor's language servers save the model, and what waiting for them costs. It uses Neovim and ty."""

import os

from scripts import toolchain
from scripts.benchmarks.bench import Table, sandboxed
from scripts.benchmarks.contenders import now
from tests.harness.model import bash, call, edit
from tests.harness.neovim import Neovim, with_python_servers

LIBRARY = 'def total(items: list[int]) -> int:\n    """Adds them."""\n    return sum(items)\n'
FILLER = "".join(f"\n\ndef helper_{number}(value: int) -> int:\n    return value + {number}\n" for number in range(25))
USER = f"from library import total\n\nFIRST = total([1, 2]){FILLER}\n\nLAST = total([3])\n"


def _names(count):
    return [f"user_{number}.py" for number in range(count - 1)]


def _by_hand(count):
    """The least that it takes: one search, and then every edit in one message, with no file read first."""
    pairs = [
        {"oldText": text, "newText": text.replace("total", "whole")}
        for text in ("import total", "total([1", "total([3")
    ]
    edits = [call("edit", path=name, edits=pairs) for name in _names(count)]
    return [bash("grep -rnw total --include=*.py ."), [edit("library.py", "def total", "def whole"), *edits]]


def _by_tool(_count):
    return [call("rename_symbol", path="library.py", line=1, name="total", newName="whole")]


def run(rounds):
    columns = ["model calls", "tool calls", "bytes written by the model", "bytes of results", "ms"]
    table = Table("Work", columns)
    for _ in range(rounds):
        for count in (20, 200):
            for way, steps in {"`rename_symbol`": _by_tool, "grep and edit": _by_hand}.items():
                for column, value in zip(columns, _rename(count, steps(count)), strict=True):
                    table.add(f"A rename in {count} files, by {way}", column, value)
    table.print()


def _rename(count, steps):
    with sandboxed() as sandbox:
        sandbox.env["PATH"] += os.pathsep + os.pathsep.join(map(str, [toolchain.VENV_BIN, os.defpath]))
        files = {"library.py": LIBRARY, **dict.fromkeys(_names(count), USER)}
        for name, text in files.items():
            sandbox.write(name, text)
        nvim, model = Neovim(sandbox, *with_python_servers(sandbox), "library.py"), sandbox.model
        try:
            model.script(call("diagnostics", path="library.py"), "READY", *steps, "RENAMED")
            nvim.run("Pi ask start")
            nvim.see("READY")
            nvim.until_idle()
            earlier, calls, began = len(model.requests[-1]["messages"]) + 2, len(model.requests), now()
            nvim.run("Pi ask rename")
            nvim.until(lambda: "RENAMED" in nvim.text, seconds=120)
            took = 1000 * (now() - began)
        finally:
            nvim.close()
            sandbox.wait_for_no_process()
        assert all(
            (sandbox.project / name).read_text() == text.replace("total", "whole") for name, text in files.items()
        )
        messages = model.requests[-1]["messages"][earlier:]
        written = [one["function"] for message in messages for one in message.get("tool_calls", [])]
        results = sum(len(message["content"].encode()) for message in messages if message["role"] == "tool")
        return (
            len(model.requests) - calls,
            len(written),
            sum(len(one["arguments"].encode()) for one in written),
            results,
            took,
        )
