"""The rest of the server's work, at the usual size and at ten times it."""

import contextlib
import random
import shutil
import threading

from scripts.benchmarks.bench import Table, at_rest, peak_megabytes, sandboxed, stored_session, tokens
from scripts.benchmarks.contenders import BarePi, Bridge, now
from tests.harness.model import Gate, Pause, bash, call, edit

TIME, BARE, HELD, MEMORY = "ms", "bare pi, ms", "longest wait for another request, ms", "peak MB"


def run(rounds):
    table = Table("Work", [TIME, BARE, HELD, MEMORY])
    for scenario, usual in SCENARIOS.items():
        for size in (usual, 10 * usual):
            with sandboxed() as sandbox:
                measure = scenario(sandbox, size)
                for _ in range(rounds):
                    with Bridge(sandbox) as bridge:
                        chat = bridge.new_chat()
                        at_rest(bridge.process.pid)
                        measure(bridge, chat, Timer(table, bridge))
    table.print()


class Timer:
    def __init__(self, table, bridge):
        self.table, self.bridge = table, bridge

    @contextlib.contextmanager
    def __call__(self, row, repeats=1):
        """Meanwhile a trivial request is sent again and again, to see how long the event loop is held."""
        waits, done = [0.0], threading.Event()

        def ping():
            while not done.wait(0.01):
                sent = now()
                self.bridge.request("textDocument/inlayHint", **PING)
                waits.append(now() - sent)

        pinger = threading.Thread(target=ping)
        pinger.start()
        began = now()
        try:
            yield
            self.table.add(row, TIME, 1000 * (now() - began) / repeats)
        finally:
            done.set()
            pinger.join()
        self.table.add(row, HELD, 1000 * max(waits))
        self.table.add(row, MEMORY, sum(map(peak_megabytes, self.bridge.processes)))

    def run_beside_bare_pi(self, row, chat, replies):
        sandbox = self.bridge.sandbox
        sandbox.model.script(*replies())
        with self(row):
            self.bridge.prompt(chat)()
        at_rest(self.bridge.process.pid)
        bare = BarePi(sandbox)
        bare.request("get_state")
        sandbox.model.script(*replies())
        began = now()
        bare.prompt(None)()
        self.table.add(row, BARE, 1000 * (now() - began))
        bare.child.stdin.close()
        bare.child.wait()
        sandbox.model.requests.clear()


ORIGIN = {"line": 0, "character": 0}
PING = {"textDocument": {"uri": "file:///none"}, "range": {"start": ORIGIN, "end": ORIGIN}}


def fill(sandbox, count):
    dice = random.Random(count)
    words = "core util view model parser client server test index config store event".split()  # noqa: SIM905
    for number in range(count):
        folder = sandbox.project.joinpath("src", *dice.choices(words, k=3))
        sandbox.write(folder / f"{dice.choice(words)}_{number}.py", f"value = {number}\n")
    sandbox.commit_all()


def completion(sandbox, files):
    fill(sandbox, files)

    def measure(bridge, chat, timed):
        with timed(f"`@` completion in {files:,} files: the first"):
            bridge.request("pi/complete", chat=chat, text="@")
        queries = ["view", "parser/store", "srcindx99", "config_1234", "nothing_like_it"]
        with timed(f"`@` completion in {files:,} files: a query that finds nothing"):
            assert not bridge.request("pi/complete", chat=chat, text="@srcview.pyz")["items"]
        with timed(f"`@` completion in {files:,} files: the mean of five others", len(queries)):
            for query in queries:
                bridge.request("pi/complete", chat=chat, text=f"@{query}")

    return measure


def long_session(sandbox, messages):
    file = stored_session(sandbox, messages)

    def measure(bridge, _, timed):
        with timed(f"Reopen {messages:,} messages"):
            snapshot = bridge.request("pi/openChat", sessionFile=str(file))
        at_rest(bridge.process.pid)
        with timed(f"All {messages:,} messages as a document"):
            bridge.request("workspace/textDocumentContent", uri=snapshot["uri"])
        with timed(f"The tree picker for {messages:,} messages"):
            bridge.request("pi/getChoices", chat=snapshot["chat"], topic="tree")

    return measure


def many_sessions(sandbox, count):
    first = stored_session(sandbox, 200)
    for number in range(count - 1):
        first.with_name(f"{number}.jsonl").write_bytes(first.read_bytes())

    def measure(bridge, _, timed):
        with timed(f"List {count:,} sessions"):
            assert len(bridge.list_sessions()) == count
        with timed(f"Search the prompts of {count:,} sessions, and find nothing"):
            assert not bridge.request("pi/listSessions", query="nothing_like_it")["sessions"]

    return measure


def drafts(_, kilobytes):
    def measure(bridge, chat, timed):
        bridge.request("pi/saveDraft", chat=chat, message="", images=[{"mimeType": "image/png", "data": data}])
        with timed(f"Save a draft that has an image of {kilobytes:,} kB", 200):
            for length in range(200):
                bridge.request("pi/saveDraft", chat=chat, message="x" * length)
        bridge.request("pi/closeChat", chat=chat)

    data = "A" * (1000 * kilobytes)
    return measure


def take_over(sandbox, messages):
    def measure(bridge, _, timed):
        gate = Gate()
        sandbox.model.script(["half", gate])
        chat = bridge.reopen(stored_session(sandbox, messages))
        bridge.time_of("half", lambda: bridge.prompt(chat))
        bridge.child.stdin.close()
        bridge.child.wait()
        began, later = now(), Bridge(sandbox)
        later.request("pi/listChats")
        later.time_of("half", lambda: later.request("pi/getSnapshot", chat=chat))
        timed.table.add(f"From a new process to the live run, in {messages:,} messages", TIME, 1000 * (now() - began))
        later.request("pi/closeChat", chat=chat)
        later.child.stdin.close()
        later.child.wait()

    return measure


def long_answer(_, kilobytes):
    text = "".join(tokens(250 * kilobytes))[: 1000 * kilobytes]
    pieces = [text[start : start + 20] for start in range(0, len(text), 20)]
    return lambda _, chat, timed: timed.run_beside_bare_pi(f"An answer of {kilobytes:,} kB", chat, lambda: [pieces])


def noisy_command(_, megabytes):
    command = f"yes 'a line of output from a noisy build' | head -c {megabytes}000000"

    def measure(bridge, chat, timed):
        timed.run_beside_bare_pi(f"A command that prints {megabytes} MB", chat, lambda: [bash(command)])
        with timed(f"A `!` command that prints {megabytes} MB"):
            bridge.prompt(chat, f"!!{command}")()

    return measure


def large_file(sandbox, kilobytes):
    lines = [f"    value_{number:08} = compute({number}, 'café')".ljust(48) + "\n" for number in range(20 * kilobytes)]
    middle, uri = len(lines) // 2, (sandbox.project / "open.py").as_uri()

    def measure(bridge, chat, timed):
        versions = iter(range(2, 10_000))

        def change(where, text):
            document = {"uri": uri, "version": next(versions)}
            bridge.notify(
                "textDocument/didChange", textDocument=document, contentChanges=[{"range": where, "text": text}]
            )

        def apply_edit(params):
            (one,) = params["edit"]["documentChanges"][0]["edits"]
            change(one["range"], one["newText"])
            return {"applied": True}

        def replies(name):
            sandbox.write(name, "".join(lines))
            return [edit(name, f"value_{middle:08}", "renamed")]

        timed.run_beside_bare_pi(
            f"A run that edits a closed file of {kilobytes:,} kB", chat, lambda: replies("closed.py")
        )
        sandbox.model.script(*replies("open.py"))
        bridge.handlers["workspace/applyEdit"] = apply_edit
        bridge.notify(
            "textDocument/didOpen", textDocument={"uri": uri, "languageId": "", "version": 1, "text": "".join(lines)}
        )
        at_rest(bridge.process.pid)
        with timed(f"A keystroke in a buffer of {kilobytes:,} kB", 500):
            for number in range(500):
                place = {"line": 10 + number, "character": 44}
                change({"start": place, "end": place}, "x" if number % 10 else "\n")
            bridge.request("pi/listChats")
        with timed(f"A run that edits that buffer of {kilobytes:,} kB"):
            bridge.prompt(chat)()
        assert sandbox.model.said("tool")[-1].startswith("Successfully")

    return measure


def review(sandbox, files):
    text = "".join(f"line {number}\n" for number in range(300))

    def measure(bridge, chat, timed):
        def replies():
            paths = [sandbox.write(f"file_{number}.py", text) for number in range(files)]
            return [[call("write", path=str(path), content=text.replace("line 150\n", "new\n")) for path in paths]]

        timed.run_beside_bare_pi(f"A run that changes {files} files", chat, replies)
        with timed(f"List the changes in {files} files"):
            assert len(bridge.request("pi/getChanges", chat=chat)["files"]) == files
        with timed(f"Undo the changes in {files} files"):
            assert len(bridge.request("pi/undoRun", chat=chat)["restored"]) == files

    return measure


def moved_folder(sandbox, files):
    fill(sandbox, files)

    def measure(bridge, chat, timed):
        sandbox.model.script(bash("mv src lib"))
        with timed(f"A run that moves a folder of {files:,} files"):
            bridge.prompt(chat)()
        with timed(f"Undo the move of {files:,} files"):
            assert len(bridge.request("pi/undoRun", chat=chat)["restored"]) == 2 * files

    return measure


def snapshots(sandbox, files):
    fill(sandbox, files)

    def measure(bridge, chat, timed):
        shutil.rmtree(sandbox.state / "snapshots", ignore_errors=True)
        for row in ("The first snapshot, and a command that waits for it", "A run with one writing command"):
            timed.run_beside_bare_pi(f"{row}, in {files:,} files", chat, lambda: [bash("echo $RANDOM > made.txt")])
        reading = f"A run with ten reading commands, in {files:,} files"
        timed.run_beside_bare_pi(reading, chat, lambda: [bash("head made.txt") for _ in range(10)])

    return measure


def many_chats(sandbox, size):
    count = min(size, 16)
    sandbox.model.fallback = lambda _: [step for token in tokens(300) for step in (token, Pause(0.01))]

    def measure(bridge, chat, timed):
        chats = [chat, *(bridge.new_chat() for _ in range(count - 1))]
        at_rest(bridge.process.pid)
        with timed(f"{count} chats at once, each 3 s of 100 tokens a second"):
            for wait in [bridge.prompt(one) for one in chats]:
                wait()

    return measure


SCENARIOS = {
    completion: 10_000,
    long_session: 5000,
    many_sessions: 300,
    drafts: 400,
    take_over: 500,
    long_answer: 100,
    noisy_command: 10,
    large_file: 500,
    review: 20,
    moved_folder: 100,
    snapshots: 20_000,
    many_chats: 2,
}
