"""Any sequence of runs, typing, keeps, rejects, undos, redos and kills can be undone, and loses nothing of the user's.

The files, the commands, the snapshots and the journal are real. The user writes lines that occur only once.
"""

import contextlib
import itertools
import os
import random
import re
import stat
import subprocess

from bridge.base.deadlines import Deadlines
from bridge.base.errors import Refusal
from bridge.changes.changes import Changes
from bridge.lsp import wire
from bridge.panel.panel import Panel
from bridge.tools.commands.jobs import Jobs
from bridge.workspace.documents import Documents
from bridge.workspace.files import Files
from bridge.workspace.journal import Journal
from bridge.workspace.positions import Range
from tests.harness.editor import Buffer, Editor

GIT = "git -c user.name=T -c user.email=t@example.invalid"
COMMIT = f"git add -A && {GIT} commit -qm x"
THEIR_COMMIT = f"git clone -q . ../{{new}} && (cd ../{{new}} && echo > theirs-{{new}} && {COMMIT})"
FILTER = "git config filter.f.clean 'sed /4/d' && echo '* filter=f' > .git/info/attributes"
SURROUNDINGS = {
    "plain": "true",
    "git": f"git init -q && {COMMIT}",
    "autocrlf": f"git init -q && git config core.autocrlf true && {COMMIT}",
    "filter": f"git init -q && {FILTER} && {COMMIT}",
    "nested": f"(cd sub && git init -q && {COMMIT}) && git init -q && {COMMIT}",
}
# {file} is a file that exists, and {new} a name that is free.
COMMANDS = [
    "sed -i '2s/^/{new} /' {file}",
    "sed -i 's/line/{new}/' {file}",
    "sed -i '/mine/!s/ /  /' {file}",
    "mv {file} {new}",
    "mkdir -p {new}/deep && mv {file} {new}/deep/",
    "rm -f {file}",
    "rm -rf sub/inner",
    "chmod 755 {file}",
    "echo {new} > {new} && chmod 444 {new}",
    "ln -s {file} {new}",
    "mv {file} {new} && ln -s nowhere {file}",
    "rm -f {file} && mkdir {file} && echo {new} > {file}/{new}",
    "printf '\\0{new}' > {new}",
    COMMIT,
    f"{GIT} stash -q",
    f"{GIT} stash pop -q",
    "git checkout -qb {new}",
    "git checkout -q -- {file}",
    "git checkout -q - && git checkout -q -",
    f"{THEIR_COMMIT} && git pull -q ../{{new}}",
    f"{THEIR_COMMIT} && git fetch -q ../{{new}} HEAD:{{new}} && git checkout -q {{new}}",
]
# With those that have found a fault.
QUICK_SEEDS = [*range(20), 128, 602]
MINE = re.compile(rb"mine \d+;")


class Killed(Exception):
    pass


class Session:
    """A project, an editor, and a server that can be killed."""

    can_edit = can_save = checks_versions = True
    encoding = "utf-16"

    def __init__(self, folder, seed):
        self.root, self.state, self.dice = folder / "project", folder / "state", random.Random(seed)
        self.user_writes = seed % 2 == 1
        self.numbers, self.log, self.written = itertools.count(), [], set()
        # The tree before each step that can be undone. None once the user has changed something since.
        self.trees = []
        self.questions = 0
        self.state.mkdir()
        for name in ("a.txt", "crlf.txt", "no newline.txt", "sub/b.txt", "sub/inner/c.txt"):
            text = "".join(f"{name[0]} line {number}\n" for number in range(8))
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            text = text.replace("\n", "\r\n") if name == "crlf.txt" else text.strip() if " " in name else text
            (self.root / name).write_bytes(text.encode())
        self.shell(SURROUNDINGS[self.dice.choice(list(SURROUNDINGS))])

    def shell(self, command):
        self.log.append(command)
        subprocess.run(command, shell=True, cwd=self.root, capture_output=True)

    async def start_server(self):
        self.buffers, self.documents = {}, Documents(deadlines=Deadlines(quiet=0))
        self.journal = Journal(lambda: self.state)
        self.panel = Panel("chat", self.root, self.answer, lambda *_: None, lambda: None)
        files = Files(self.documents, self, self.journal, lambda _: None)
        self.changes = Changes(files, self.root, self.panel, Jobs(self.panel, Deadlines()), lambda *_: None)
        self.documents.listeners.append(self.changes.review.note_typing)
        self.changes.open_session("session", None, is_stored=True)
        await self.changes._noting.wait()  # As a user does who answers an interrupted undo's question again.
        await self.changes.wait_until_listed()

    async def stop_server(self):
        self.changes.close()
        self.panel.close()
        await self.panel.tasks.wait()

    # The editor.

    async def answer(self, question):
        self.questions += 1
        self.log.append(f"? {question.title} {question.body}")
        return question.actions[0].title

    def notify(self, method, textDocument, contentChanges=()):
        uri = textDocument["uri"]
        if method.endswith("didChange"):
            changes = [(wire.from_json(change["range"], Range), change["text"]) for change in contentChanges]
            self.documents.changed(uri, textDocument["version"], changes)
        else:
            (self.documents.saved if method.endswith("didSave") else self.documents.closed)(uri)

    async def apply_edit(self, uri, version, edits):
        change = {"textDocument": {"uri": uri, "version": version}, "edits": wire.to_json(edits)}
        return None if Editor.apply_edit(self, {"edit": {"documentChanges": [change]}})["applied"] else "stale"

    def accept_file(self, uri, stamp):
        pass

    async def save(self, uri, **_):
        self.buffers[uri].save()

    async def reload(self, uri):
        Editor.reload(self, {"uri": uri})

    def close_tabs(self, *, only_of_missing_files=False):
        for path in self.open_files():
            buffer, is_file = self.buffers[path.as_uri()], path.is_file() and not path.is_symlink()
            if is_file and only_of_missing_files:
                continue
            if is_file and buffer.text != buffer.saved_text:
                buffer.save()
            buffer.close()

    def open_files(self):
        return [document.path for document in self.documents]

    # What is there.

    def tree(self):
        found = {}
        for path in self.root.rglob("*"):
            if ".git" not in path.parts and not path.name.startswith("theirs"):
                mode = path.lstat().st_mode
                data = os.readlink(bytes(path)) if stat.S_ISLNK(mode) else path.read_bytes() if path.is_file() else b""
                found[str(path.relative_to(self.root))] = (mode, data)
        return found

    def marks(self):
        texts = [data for _, data in self.tree().values()] + [buffer.text.encode() for buffer in self.buffers.values()]
        return set(MINE.findall(b"".join(texts)))

    def text_file(self):
        names = [n for n, (mode, data) in self.tree().items() if mode & 0o170200 == 0o100200 and b"\0" not in data]
        return self.root / self.dice.choice(sorted(names)) if names else None

    # What happens.

    async def step(self, work):
        """Do what may add a step."""
        before, last = self.tree(), self.changes.next_undo
        await work()
        self.close_tabs(only_of_missing_files=True)
        if self.changes.next_undo != last:
            self.trees.append(before)

    async def run(self):
        self.log.append("run")
        await self.changes.unsent_notes()
        self.changes.run_started()
        for _ in range(self.dice.randint(1, 3)):
            if path := self.text_file():
                tool = self.dice.choice([self.edit, self.edit, self.write, self.command, self.command])
                if await tool(path) is Killed:
                    return
        self.changes.run_ended()
        await self.changes.wait_until_listed()

    async def edit(self, path):
        place, word = self.dice.randrange(8), b"pi %d" % next(self.numbers)
        form = self.dice.choice([b"%b %b", b"%b\n%b"])
        self.log.append(f"edit {path.name} {place} {form} {word}")

        def plan(now):
            lines = now.splitlines(keepends=True) or [b""]
            index = place % len(lines)
            if not MINE.search(lines[index]):
                lines[index] = (form.replace(b"\n", b"\r\n") if b"\r\n" in now else form) % (word, lines[index])
            return b"".join(lines)

        await self.changes.apply(path, plan, self.changes.current_step())

    async def write(self, _):
        number = next(self.numbers)
        path = self.root / self.dice.choice([f"made{number}.txt", f"folder{number}/made.txt"])
        self.log.append(f"write {path.name}")
        await self.changes.apply(path, lambda _: b"made %d\nend\n" % number, self.changes.current_step())

    async def command(self, path):
        for buffer in self.buffers.values():
            if buffer.text != buffer.saved_text:
                buffer.save()
        command = self.dice.choice(COMMANDS).format(file=f"'{path}'", new=f"new{next(self.numbers)}")
        await self.changes.notice_user_changes()
        await self.changes.before_command("call", self.changes.current_step(), command)
        self.shell(command)
        if self.dice.random() < 0.1:
            return await self.killed_in_command()
        self.changes.call_ended("call")
        await self.changes.wait_until_recorded()
        self.close_tabs(only_of_missing_files=True)
        return None

    async def killed_in_command(self):
        """The server dies with the command's changes on disk and not in the journal. The next one finds them."""
        self.log.append("killed")
        self.changes._commands._window.snapshot.release()
        await self.stop_server()
        await self.start_server()
        return Killed

    async def user_writes_a_line(self):
        if not self.user_writes or not (path := self.text_file()):
            return
        buffer = self.buffers.get(path.as_uri())
        lines = (buffer.text.encode() if buffer else path.read_bytes()).splitlines(keepends=True)
        if not lines:
            return
        mark, index = b"mine %d;" % next(self.numbers), self.dice.randrange(len(lines))
        line = mark + (b"\r\n" if lines[0].endswith(b"\r\n") else b"\n")
        self.log.append(f"user writes {mark} in {path.name} at {index}, {'open' if buffer else 'closed'}")
        if buffer:
            offset = len(b"".join(lines[:index]))
            buffer.change([(offset, offset, line.decode())])
        else:
            path.write_bytes(b"".join([*lines[:index], line, *lines[index:]]))
        self.written.add(mark)
        self.trees = [None] * len(self.trees)

    async def open(self):
        if (path := self.text_file()) and (uri := path.as_uri()) not in self.buffers:
            self.log.append(f"open {path.name}")
            self.buffers[uri] = Buffer(self, uri, path.read_bytes().decode())
            self.documents.opened(uri, 1, self.buffers[uri].text)

    async def decide(self, verb):
        review = self.changes.review
        await review.notice_other_programs()
        if not review.changed_files:
            return
        path = self.dice.choice([None, *sorted(review.changed_files)])
        hunk = self.dice.choice([None, *(hunk.id for hunk in review.changed_files[path].hunks)]) if path else None
        self.log.append(f"{verb} {path and path.name} {hunk}")
        marks, questions, moves = self.marks(), self.questions, self.changes.next_undo
        # A link or a folder may be in the way of a file that a reject would bring back.
        await self.step(lambda: unless_refused(getattr(self.changes, verb)(path, hunk)))
        if verb == "reject" and self.changes.next_undo != moves and marks - self.marks():
            self.log.append(f"lost {marks - self.marks()}, asked {self.questions - questions}")
            await self.go("undo")
            assert marks <= self.marks()

    async def go(self, kind, *, is_killed=False):
        """Undo or redo. False if there was nothing to."""
        if not getattr(self.changes, f"next_{kind}"):
            return False
        self.log.append(f"{kind}, killed" if is_killed else kind)
        before, questions = self.tree(), self.questions
        if is_killed:
            await self.killed_in(kind)
        else:
            # A redo on top of newer steps may find a folder in its way.
            assert not (await self.changes.undo(kind)).conflicts or kind == "redo"
        self.close_tabs(only_of_missing_files=True)
        if kind == "redo":
            self.trees.append(before)
        elif (expected := self.trees.pop()) and not self.user_writes:
            assert (self.tree(), self.questions) == (expected, questions)
        return True

    async def killed_in(self, kind):
        """The server dies just after it has journaled some change, which it has not made yet."""
        self.close_tabs()
        countdown = itertools.count(self.dice.randrange(3), -1)

        def dying(record):
            def record_and_die(*arguments):
                change = record(*arguments)
                if next(countdown) <= 0:
                    raise Killed
                return change

            return record_and_die

        self.journal.record = dying(self.journal.record)
        self.journal.record_difference = dying(self.journal.record_difference)
        with contextlib.suppress(Killed):
            await self.changes.undo(kind)
        await self.stop_server()
        await self.start_server()

    async def there_and_back(self, kind):
        """What an undo or a redo takes of the user's text, the other brings back."""
        marks = self.marks()
        if await self.go(kind, is_killed=self.dice.random() < 0.2) and marks - self.marks():
            await self.go("redo" if kind == "undo" else "undo")
            assert marks <= self.marks()
            await self.go(kind)


async def unless_refused(work):
    with contextlib.suppress(Refusal):
        await work


def without_user_lines(tree):
    return {name: (mode, re.sub(MINE.pattern + rb"\r?\n", b"", data)) for name, (mode, data) in tree.items()}


async def play(session):
    first = session.tree()
    actions = [
        *[lambda: session.step(session.run)] * 4,
        *[session.user_writes_a_line] * 3,
        session.open,
        lambda: session.decide("keep"),
        lambda: session.decide("reject"),
        *[lambda: session.there_and_back("undo")] * 2,
        lambda: session.there_and_back("redo"),
    ]
    for _ in range(14):
        await session.dice.choice(actions)()
    reachable, pulled = session.marks(), set(session.root.glob("theirs*"))
    while await session.go("undo"):
        reachable |= session.marks()
    session.close_tabs()
    assert without_user_lines(session.tree()) == first and pulled == set(session.root.glob("theirs*"))
    while await session.go("redo"):
        reachable |= session.marks()
    assert session.written <= reachable


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(1000) if metafunc.config.getoption("--long") else QUICK_SEEDS)


async def test_every_sequence_can_be_undone_and_loses_nothing_of_the_user_s(tmp_path, monkeypatch, seed):
    for name in ("HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    session = Session(tmp_path.resolve(), seed)
    await session.start_server()
    try:
        await play(session)
    finally:
        print(*session.log, sep="\n")
        await session.stop_server()
