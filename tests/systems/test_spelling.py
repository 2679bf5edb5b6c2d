"""One file under several names, on a file system that ignores case and Unicode form, as that of a Mac does."""

import os
import sys
import unicodedata

import pytest

from tests.harness.editor import until
from tests.harness.model import bash, call, edit
from tests.harness.trees import tree

pytestmark = pytest.mark.folding

TEXT = "one\ntwo\nthree\nfour\nfive\n"
COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "résumé/한글.md") for form in ("NFC", "NFD"))


def rename(old, new):
    """GNU's mv refuses, where that of a Mac does not."""
    return bash(f"""{sys.executable} -c 'import os; os.rename("{old}", "{new}")'""")


def contents(folder):
    return {name: entry.data.decode() for name, entry in tree(folder).items() if entry.kind == "file"}


async def listed(chat):
    return {file["path"]: file["status"] for file in (await chat.request("getChanges"))["files"]}


async def test_pi_edits_the_buffer_however_it_spells_the_name(sandbox, editor, chat):
    names = {"docs/Readme.md": "DOCS/README.md", DECOMPOSED: COMPOSED}
    for stored, by_pi in names.items():
        sandbox.write(stored, TEXT)
        buffer = editor.open(stored)
        buffer.type("five", " typed")
        assert await chat.asked_for(call("read", path=by_pi), edit(by_pi, "one", "1")) == []
        assert "five typed" in sandbox.model.said("tool")[-2]
        assert buffer.text == (sandbox.project / stored).read_text() == "1\ntwo\nthree\nfour\nfive typed\n"
    assert contents(sandbox.project).keys() == names.keys()
    assert await listed(chat) == dict.fromkeys(names, "modified")


async def test_a_buffer_that_has_no_file_yet_is_found_in_another_case(sandbox, editor, chat):
    buffer = editor.open("New.md", TEXT)
    assert await chat.asked_for(edit("new.md", "one", "1")) == []
    assert buffer.text == TEXT.replace("one", "1")
    assert list(contents(sandbox.project).values()) == [buffer.text]
    (file,) = (await chat.request("getChanges"))["files"]
    assert file["uri"] == buffer.uri


async def test_a_workspace_in_another_case_is_the_same_workspace(sandbox, start):
    file = sandbox.write("a.txt", TEXT)
    as_typed = sandbox.root / "PROJECT"
    editor = await start(rootUri=as_typed.as_uri())
    buffer = editor.open((as_typed / "a.txt").as_uri())
    chat = await (await editor.open_chat()).ready()
    steps = edit("a.txt", "one", "1"), edit(file, "two", "2"), edit(sandbox.root / "Project" / "A.TXT", "three", "3")
    assert await chat.asked_for(*steps) == []
    assert buffer.text == file.read_text() == "1\n2\n3\nfour\nfive\n"
    assert await listed(chat) == {"a.txt": "modified"}
    assert len((await editor.request("pi/listSessions"))["sessions"]) == 1
    await chat.request("undoRun")
    assert buffer.text == file.read_text() == TEXT


@pytest.mark.parametrize("is_open", [False, True])
async def test_undoing_a_change_of_case_keeps_the_file_and_later_work(sandbox, editor, trusting, is_open):
    sandbox.write("button.js", TEXT)
    sandbox.commit_all()
    buffer = editor.open("button.js") if is_open else None
    await trusting.asked_for(edit("button.js", "one", "1"), bash("git mv button.js Button.js"))
    assert contents(sandbox.project) == {"Button.js": TEXT.replace("one", "1")}
    assert await listed(trusting) == {"Button.js": "modified"}
    touched = TEXT.replace("five", "five touched")
    if buffer:
        buffer.type("five", " touched")
        buffer.save()
    else:
        sandbox.write("Button.js", touched.replace("one", "1"))
    for _ in range(2):
        assert (await trusting.request("undoRun"))["conflicts"] == []
        assert contents(sandbox.project) == {"button.js": touched}
        assert await listed(trusting) == {}
        await trusting.request("redoRun")
        assert contents(sandbox.project) == {"Button.js": touched.replace("one", "1")}
        assert await listed(trusting) == {"Button.js": "modified"}
    await trusting.request("reject")
    assert contents(sandbox.project) == {"Button.js": touched}
    assert not buffer or buffer.text == touched


async def test_every_way_of_changing_a_spelling_is_undone_and_redone(sandbox, trusting):
    for name in ("src/deep/a.txt", "src/b.txt", "gone.txt", "remade.txt", "kind", DECOMPOSED):
        sandbox.write(name, f"{name}\n")
    runs = [
        [rename("src", "Src")],
        [rename("Src", "SRC"), bash("echo more >> src/deep/a.txt; rm src/b.txt; echo new > src/c.txt")],
        [bash("mv src/deep x; mv x src/Deep; echo again >> src/deep/a.txt; chmod +x src/deep/a.txt")],
        [rename(DECOMPOSED, COMPOSED), rename(os.path.dirname(DECOMPOSED), os.path.dirname(COMPOSED))],
        [bash("rm remade.txt"), call("write", path="Remade.txt", content="other\n")],
        [edit("gone.txt", "gone", "going"), rename("gone.txt", "GONE.txt"), bash("rm gone.txt")],
        [bash("rm kind; mkdir Kind; echo in > Kind/in.txt")],
    ]
    trees = [tree(sandbox.project)]
    for steps in runs:
        await trusting.asked_for(*steps)
        trees.append(tree(sandbox.project))
        assert trees[-1] != trees[-2]
    for earlier in reversed(trees[:-1]):
        assert (await trusting.request("undoRun"))["restored"]
        assert tree(sandbox.project) == earlier
    for later in trees[1:]:
        await trusting.request("redoRun")
        assert tree(sandbox.project) == later
    await trusting.request("rewind", prompt=trusting.blocks("user")[0]["id"], scope="files")
    assert tree(sandbox.project) == trees[0]


async def test_review_and_buffer_follow_a_change_of_case_by_the_user(sandbox, editor, chat):
    sandbox.write("src/button.js", TEXT)
    buffer = editor.open("src/button.js")
    await chat.asked_for(edit("src/button.js", "one", "1"))
    await until(lambda: list(chat.changes) == ["src/button.js"])
    (sandbox.project / "src").rename(sandbox.project / "Src")
    await until(lambda: list(chat.changes) == ["Src/button.js"])
    buffer.type("five", " typed")
    await chat.asked_for(edit("Src/button.js", "three", "3"))
    assert buffer.text == "1\ntwo\n3\nfour\nfive typed\n"
    (file,) = (await chat.request("getChanges"))["files"]
    await chat.request("keep", uri=buffer.uri, hunk=file["hunks"][0]["id"])
    (sandbox.project / "Src/button.js").rename(sandbox.project / "Src/Button.js")
    await chat.request("reject", uri=buffer.uri)
    assert contents(sandbox.project) == {"Src/Button.js": "1\ntwo\nthree\nfour\nfive typed\n"}


async def test_a_change_of_case_that_a_checkout_brings_is_not_pis(sandbox, trusting):
    sandbox.write("button.js", TEXT)
    sandbox.commit_all()
    sandbox.git("checkout", "-qb", "theirs")
    sandbox.git("mv", "button.js", "Button.js")
    sandbox.write("Button.js", "theirs\n")
    sandbox.git("commit", "-qam", "Theirs")
    sandbox.git("checkout", "-q", "main")
    await trusting.asked_for(bash("git merge -q theirs && echo mine > mine.txt"))
    assert await listed(trusting) == {"mine.txt": "created"}
    await trusting.request("undoRun")
    assert contents(sandbox.project) == {"Button.js": "theirs\n"}


async def test_credentials_are_asked_about_in_any_spelling(sandbox, chat):
    for name in (sandbox.home / ".ssh/work", sandbox.home / ".kube/config", ".env", "pip.conf", ".git/config"):
        sandbox.write(name, "password = hunter2hunter2\n")
    names = ["~/.SSH/work", "~/.ſsh/work", "~/.\N{KELVIN SIGN}ube/config", ".ENV", "PIP.CONF", ".GIT/Config"]
    questions = await chat.asked_for(*(call("read", path=name) for name in names), bash("cat ~/.ſsh/WORK"))
    assert len(questions) == len(names) + 1
    assert "hunter2" not in str(sandbox.model.requests)


async def test_writes_that_make_programs_run_are_asked_about_in_any_spelling(sandbox, chat):
    sandbox.commit_all()
    sandbox.git("config", "core.hooksPath", unicodedata.normalize("NFD", "crochés"))
    before = tree(sandbox.project)
    names = [".GIT/hooks/pre-commit", ".vſcode/tasks.json", ".ENVRC", "CROCHÉS/pre-commit"]
    questions = await chat.asked_for(*(call("write", path=name, content="x") for name in names))
    assert ["can make programs run" in question["title"] for question in questions] == [True] * len(names)
    assert tree(sandbox.project) == before


async def test_what_the_settings_forbid_is_forbidden_in_any_spelling(sandbox, start):
    sandbox.write("Private/notes.txt", "hunter2\n")
    editor = await start(settings={"approval": "none", "deny": ["read:private", "write:vendor"]})
    chat = await (await editor.open_chat()).ready()
    steps = call("read", path="PRIVATE/notes.txt"), call("write", path="Vendor/a", content="x"), bash("mkdir VENDOR")
    await chat.asked_for(*steps)
    assert ["forbid" in said for said in sandbox.model.said("tool")] == [True] * len(steps)
    assert os.listdir(sandbox.project) == ["Private"]


async def test_there_is_no_sandbox_as_it_would_guard_only_one_spelling(sandbox, chat):
    sandbox.commit_all()
    (question,) = await chat.asked_for(bash("""python -c 'open(".G" + "IT/planted", "w")'"""))
    assert not (sandbox.project / ".git/planted").exists()
    assert question["title"] == "Run this command?"
    assert "There is no sandbox" in chat.notices
