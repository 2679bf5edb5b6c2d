"""The same work as the user meets it: in a Neovim with a terminal UI, and in VS Code."""

import os
import tempfile
import time
from pathlib import Path

import psutil

from scripts.benchmarks.bench import Table, at_rest, cpu_seconds, sandboxed, stored_session, tokens
from scripts.benchmarks.contenders import now
from scripts.packaging_steps import build_packages
from tests.harness.model import Pause, bash
from tests.harness.neovim import Neovim
from tests.harness.vscode import VSCode, install_extension

# A quick typist, of 100 words a minute.
KEY_SECONDS = 0.12
FLOODS = {
    "a burst of 50,000 deltas": lambda: tokens(50_000),
    "one 200 kB answer": lambda: ["".join(tokens(50_000))[:200_000]],
    "a table of 1,000 rows": lambda: [
        "| a | b |\n| - | - |\n",
        *(f"| {n} | {'word ' * (n % 20)}|\n" for n in range(1000)),
    ],
    "the first formulas and diagram": lambda: [
        "Let $x_i^2 \\le \\sum_k k$. " * 20,
        "\n```mermaid\nflowchart\nA --> B\n```",
    ],
}

# The longest that Neovim's main loop kept a 2 ms timer waiting.
WATCH_NEOVIM = """
local last = vim.uv.hrtime()
_G.longest = 0
vim.fn.timer_start(2, function()
  _G.longest, last = math.max(_G.longest, (vim.uv.hrtime() - last) / 1e6), vim.uv.hrtime()
end, { ["repeat"] = -1 })
"""
# The browser reports only tasks of 50 ms and more.
WATCH_WEBVIEW = """() => {
    window.longTasks = [];
    window.watch?.disconnect();
    window.watch = new PerformanceObserver((list) => longTasks.push(...list.getEntries().map((task) => task.duration)));
    window.watch.observe({ type: "longtask" });
}"""
BUSY = (
    "() => new Promise((done) => setTimeout(() => { for (const end = Date.now() + 80; Date.now() < end; ); done(); }))"
)
UNTIL_DRAWN = """(body, text) => new Promise(function check(resolve) {
    const last = [...body.querySelectorAll(".answer")].at(-1)?.firstElementChild?.lastElementChild;
    if (last?.textContent.includes(text)) requestAnimationFrame(() => resolve(Date.now()));
    else setTimeout(() => check(resolve), 10);
})"""
UNTIL_SHOWN = """(body, text) => new Promise(function check(resolve) {
    if (body.textContent.includes(text)) requestAnimationFrame(() => resolve(Date.now()));
    else setTimeout(() => check(resolve), 10);
})"""
UNTIL_FOUND = """() => new Promise(function check(resolve) {
    if (CSS.highlights.get("current")?.size) requestAnimationFrame(() => resolve(Date.now()));
    else setTimeout(() => check(resolve), 10);
})"""


def _rewriting(sandbox, count):
    """Have the next run change that many files, with one command. The first is called first.py."""
    for name in ["first", *range(1, count)]:
        sandbox.write(f"{name}.py", "".join(f"line {number}\n" for number in range(300)))
    sandbox.model.script(bash("sed -i 's/^line 15$/new/' *.py"), f"CHANGED{count}")


def run_neovim(rounds):
    table = Table("Neovim", ["ms"])
    for _ in range(rounds):
        with sandboxed() as sandbox:
            nvim = Neovim(sandbox, config="{ settings = { approval = 'none' } }")
            try:
                for row, value in _neovim(nvim, sandbox):
                    table.add(row, "ms", value)
            finally:
                nvim.close()
                sandbox.wait_for_no_process()
    table.print()


def _neovim(nvim, sandbox):
    core = psutil.Process(nvim.api.funcs.getpid())

    def answer(reply, marker):
        sandbox.model.script([*reply, f"\n\n```\n{marker}"])
        nvim.keys("go<CR>")
        nvim.until(lambda: marker in nvim.text and "⏎ send" in nvim.text, seconds=30)

    def streaming_cost(marker):
        at_rest(core.pid)
        before = cpu_seconds(core)
        answer([step for token in tokens(500) for step in (token, Pause(0.01))], marker)
        return 1000 * (cpu_seconds(core) - before) / 500

    sandbox.model.script("FIRST")
    for key in ":Pi ask what does this do?":
        nvim.keys(key)
        time.sleep(KEY_SECONDS)
    began = now()
    nvim.keys("<CR>")
    nvim.see("FIRST")
    yield "The first `:Pi ask`, typed at 100 words a minute: Enter to the first token on screen", 1000 * (now() - began)
    nvim.open_panel()
    yield "CPU per token, in a new chat", streaming_cost("ONE")
    file = stored_session(sandbox, 5000)
    at_rest(core.pid)
    nvim.api.exec_lua(WATCH_NEOVIM)
    began = now()
    nvim.lua("require('pi').resume(...)", str(file))
    nvim.see("LAST")
    yield "5,000 messages on screen", 1000 * (now() - began)
    yield "the same: longest freeze", nvim.lua("longest")
    nvim.api.funcs.timer_stopall()
    while nvim.lua("require('pi.chats').current.has_older"):
        nvim.lua("require('pi.chats').load_older(require('pi.chats').current)")
    yield "CPU per token, with all 5,000 messages loaded", streaming_cost("TWO")
    nvim.api.exec_lua(WATCH_NEOVIM)
    for number, (name, flood) in enumerate(FLOODS.items()):
        at_rest(nvim.server().pid)
        nvim.api.exec_lua("longest = 0")
        answer(flood(), f"END{number}")
        yield f"Longest freeze during {name}", nvim.lua("longest")
    for count in (20, 200):
        _rewriting(sandbox, count)
        nvim.lua("vim.fn.bufload(vim.fn.bufadd('first.py'))")
        nvim.keys("go<CR>")
        nvim.see(f"CHANGED{count}", "⏎ send")
        at_rest(nvim.server().pid)
        began = now()
        nvim.keys("/undo<CR>")
        nvim.see(f":Pi redo  run: “go”, {count} files")
        yield f"`/undo` of {count} files, one of them open", 1000 * (now() - began)


def run_vscode(rounds):
    table = Table("VS Code", ["ms"])
    with tempfile.TemporaryDirectory() as folder:
        extensions = install_extension(build_packages(Path(folder))[1], Path(folder))
        for _ in range(rounds):
            with sandboxed() as sandbox:
                sandbox.env["PATH"] += os.pathsep + os.defpath
                with VSCode(sandbox, extensions, settings={"pi.spare": True, "pi.approval": "none"}) as code:
                    for row, value in _vscode(code, sandbox):
                        table.add(row, "ms", value)
    table.print()


def _vscode(code, sandbox):
    def rest():
        at_rest(sandbox.running("bin/pi-bridge")[0].pid)

    def until_drawn(text, key):
        began = code.page.evaluate("Date.now()")
        code.keys(key)
        return code.in_panel(UNTIL_DRAWN, text) - began

    code.open_panel()
    rest()
    sandbox.model.script("FIRST")
    code.composer.fill("go")
    yield "Enter to the first token on screen", until_drawn("FIRST", "Enter")
    stored_session(sandbox, 5000)
    code.run("Pi: Resume Session")
    code.page.locator(".quick-input-list .monaco-list-row", has_text="just now").nth(1).wait_for()
    rest()
    yield "5,000 messages on screen", until_drawn("LAST", "Enter")
    for number, (name, flood) in enumerate(FLOODS.items()):
        sandbox.model.script([*flood(), f"\n\nEND{number}"])
        code.composer.fill("go")
        rest()
        code.in_panel(WATCH_WEBVIEW)
        until_drawn(f"END{number}", "Enter")
        code.panel.locator(".markdown > div:empty, [data-figure=diagram]:not(.drawn)").first.wait_for(state="detached")
        yield f"Longest task over 50 ms during {name} (0: none)", code.in_panel("() => Math.max(0, ...longTasks)")
    code.keys("Control+f")
    began = code.page.evaluate("Date.now()")
    code.page.keyboard.insert_text("LAST")
    yield "Find in those 5,000 messages, from the last key", code.in_panel(UNTIL_FOUND) - began
    code.keys("Escape")
    for count in (20, 200):
        _rewriting(sandbox, count)
        code.open("first.py")
        code.send("go")
        code.see(f"CHANGED{count}", f"{count} files")
        code.composer.fill("/undo ")
        rest()
        began = code.page.evaluate("Date.now()")
        code.keys("Enter")
        shown = code.in_panel(UNTIL_SHOWN, f"Undid the changes to {count} files")
        yield f"`/undo` of {count} files, one of them open", shown - began
    code.in_panel(WATCH_WEBVIEW)
    code.in_panel(BUSY)
    code.until(lambda: code.in_panel("() => longTasks.length"))  # Or the zeros above would mean nothing.
