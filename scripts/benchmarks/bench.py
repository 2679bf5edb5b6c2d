"""What the benchmarks share: a sandbox for each, and the table of medians."""

import contextlib
import os
import random
import shutil
import statistics
import tempfile
import time

import psutil

from scripts import toolchain
from tests.harness.model import ScriptedModel
from tests.harness.sandbox import Sandbox

WORDS = "the a of function value returns `name` **list** when each file is to and with error test call".split()  # noqa: SIM905


@contextlib.contextmanager
def sandboxed():
    with tempfile.TemporaryDirectory() as root, contextlib.closing(ScriptedModel()) as model:
        sandbox = Sandbox(root, model)
        sandbox.configure_pi(compaction={"enabled": False}, quietStartup=True)
        # Node without npm: with it, pi-acp asks the registry for updates.
        programs = sandbox.root / "bin"
        programs.mkdir()
        for program in (
            sandbox.pi,
            toolchain.conda("node") / "node",
            toolchain.VENV_BIN / "pi-bridge",
            toolchain.conda("bubblewrap") / "bwrap",
        ):
            (programs / program.name).symlink_to(program)
        for name in ("bash", "sh", "env", "git", "mv", "sed", "yes", "head", "dirname", "readlink", "nsenter"):
            (programs / name).symlink_to(shutil.which(name))
        sandbox.env["PATH"] = str(programs)
        yield sandbox


def tokens(count, seed=0):
    """Prose in paragraphs, with a block of code now and then."""
    dice = random.Random(seed)
    found = []
    while len(found) < count:
        found += [f"{word} " for word in dice.choices(WORDS, k=60)] + ["\n\n"]
        if dice.random() < 0.3:
            found += ["```python\n", *["value ", "= ", "call(", "'text'", ", 1)", "\n"] * 8, "```\n\n"]
    return found[:count]


def stored_session(sandbox, messages):
    """Prompts of about 100 characters and answers of about 600. The last one ends in LAST."""
    prose = "".join(tokens(2000))

    def text(number):
        start = number * 37 % 5000
        return prose[start : start + (600 if number % 2 else 100)] + "\n\nLAST" * (number == messages - 1)

    return sandbox.session(messages, text)


def at_rest(pid):
    """Wait until a process and its children have stopped computing, as they would while a user reads."""

    def used():
        with contextlib.suppress(psutil.Error):
            family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
            return sum(sum(process.cpu_times()[:2]) for process in family)
        return time.monotonic()

    before = -1
    while abs((current := used()) - before) > 0.021:
        before = current
        time.sleep(0.25)


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def peak_megabytes(process):
    with open(os.path.join("/proc", str(process.pid), "status")) as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000


class Table:
    def __init__(self, title, columns):
        self.title, self.columns, self.rows = title, columns, {}

    def add(self, row, column, value):
        self.rows.setdefault(row, {}).setdefault(column, []).append(value)

    def print(self, **derived):
        """`derived` columns are functions of a row's medians."""
        heads = [self.title, *self.columns, *(name.replace("_", " ") for name in derived)]
        print("\n| " + " | ".join(heads) + " |\n|" + " --- |" * len(heads))
        for row, samples in self.rows.items():
            medians = {column: statistics.median(values) for column, values in samples.items()}
            cells = [_number(medians.get(column)) for column in self.columns]
            cells += [_number(function(medians)) for function in derived.values()]
            print("| " + " | ".join([row, *cells]) + " |", flush=True)


def _number(value):
    return (
        ""
        if value is None
        else f"{value:,.0f}"
        if abs(value) >= 20 or isinstance(value, int)
        else f"{value:.1f}"
        if value >= 5
        else f"{value:.2f}"
    )
