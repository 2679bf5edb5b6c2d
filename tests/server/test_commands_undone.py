"""Undoing what shell commands did."""

import pytest

from tests.harness.editor import until
from tests.harness.model import bash, edit

TEXT = "one\ntwo\nthree\n"


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mode) for path in files}


def work_tree(sandbox):
    return {name: content for name, content in tree(sandbox.project).items() if not name.startswith(".git/")}


async def test_what_commands_changed_is_undone_and_git_is_untouched(sandbox, trusting, model):
    for name in ("clean.txt", "dirty.txt", "staged.txt", "odd [name] é.txt", "gone.sh"):
        sandbox.write(name, TEXT)
    sandbox.write("data.bin", b"\0\xff\r\n")
    sandbox.write(".gitignore", "*.log\n")
    (sandbox.project / "gone.sh").chmod(0o755)
    sandbox.commit_all()
    for name in ("dirty.txt", "staged.txt", "untracked.txt"):
        sandbox.write(name, "the user's\r\n")
    sandbox.git("add", "staged.txt")
    for hook in ("post-index-change", "reference-transaction"):
        sandbox.write(f".git/hooks/{hook}", "#!/bin/sh\ntouch hook-ran\n").chmod(0o755)
    before = tree(sandbox.project)
    model.script(
        bash('for f in *.txt data.bin; do echo more >> "$f"; done; rm gone.sh; mkdir d; echo x | tee d/new a.log')
    )
    await trusting.prompt()
    assert trusting.changes["gone.sh"]["status"] == "deleted" and len(trusting.changes) == 8
    result = await trusting.request("undoRun")
    assert (len(result["restored"]), result["conflicts"], result.get("note")) == (8, [], None)
    (sandbox.project / "a.log").unlink()
    assert tree(sandbox.project) == before


async def test_a_command_that_commits_and_one_that_unignores(sandbox, trusting, model):
    sandbox.write("a.txt", TEXT)
    sandbox.write(".gitignore", ".env\nprivate/\n")
    sandbox.commit_all()
    sandbox.write(".env", "secret")
    sandbox.write("private/key", "secret")
    before = work_tree(sandbox)
    commit = "git -c user.name=T -c user.email=t@example.invalid commit -qam x"
    model.script(bash(f"echo more >> a.txt; {commit}"), bash("rm .gitignore"))
    await trusting.prompt()
    await trusting.request("undoRun")
    assert work_tree(sandbox) == before


async def test_what_the_user_saved_during_a_command_is_not_pi_s(sandbox, editor, trusting, model):
    buffer = editor.open(sandbox.write("mine.txt", TEXT))
    sandbox.commit_all()
    model.script(bash("echo x > pis.txt; until grep -q saved mine.txt; do sleep 0.02; done"))
    result = trusting.prompt()
    await until((sandbox.project / "pis.txt").exists)
    buffer.type("one", " saved")
    buffer.save()
    await result
    assert list(trusting.changes) == ["pis.txt"]


async def test_outside_git_the_result_says_that_commands_are_not_covered(sandbox, trusting, model):
    sandbox.write("a.txt", TEXT)
    model.script(edit("a.txt", "two", "2"), bash("touch made"))
    await trusting.prompt()
    result = await trusting.request("undoRun")
    assert len(result["restored"]) == 1 and "not covered: not a git repository" in result["note"]


@pytest.mark.parametrize("command", ["mv .env moved", "mv a.txt moved; ln -s moved a.txt", "mv open.txt moved"])
async def test_undoing_a_move_never_deletes_the_only_copy(sandbox, editor, trusting, model, command):
    sandbox.write(".gitignore", ".env\n")
    for name in (".env", "a.txt", "open.txt"):
        sandbox.write(name, name)
    sandbox.commit_all()
    editor.open("open.txt").type("open", " unsaved")
    model.script(bash(command))
    await trusting.prompt()
    result = await trusting.request("undoRun")
    assert (sandbox.project / "moved").exists() and (result["conflicts"] or "moved" in result["note"])


async def test_a_move_is_undone_with_the_mode_of_an_open_file(sandbox, editor, trusting, model):
    path = sandbox.write("run.sh", TEXT)
    path.chmod(0o700)
    sandbox.git("init", "-q")
    editor.open(path)
    before = work_tree(sandbox)
    model.script(bash("mv run.sh moved.sh"))
    await trusting.prompt()
    await trusting.request("undoRun")
    assert work_tree(sandbox) == before


async def test_what_a_command_did_after_the_user_s_save_is_covered(sandbox, editor, trusting, model):
    buffer = editor.open(sandbox.write("a.txt", TEXT))
    sandbox.commit_all()
    model.script(bash("touch began; until [ -e ../go ]; do sleep 0.02; done; sed -i /three/d a.txt"))
    result = trusting.prompt()
    await until((sandbox.project / "began").exists)
    buffer.type("one", " saved")
    buffer.save()
    await editor.request("pi/listChats")
    sandbox.write("../go", "")
    await result
    await trusting.request("undoRun")
    assert buffer.text == "one saved\ntwo\nthree\n"
