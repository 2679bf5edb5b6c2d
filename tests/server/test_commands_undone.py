"""Undoing what shell commands did. Each test looks at the disk."""

import os
import shutil
import signal

import filelock
import pytest

from bridge.workspace.snapshots.location import store_folder
from tests.harness.editor import until
from tests.harness.model import bash, call, edit
from tests.harness.trees import tree

TEXT = "one\ntwo\nthree\n"
WAIT = "touch ../began; until [ -e ../go ]; do sleep 0.02; done"


@pytest.fixture(autouse=True)
def git_identity(sandbox):
    sandbox.write(sandbox.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")


async def run(chat, *steps):
    chat.editor.sandbox.model.script(*(bash(step) if isinstance(step, str) else step for step in steps))
    await chat.prompt()


async def undo_and_redo(chat, *steps):
    """Run, and check that undo, redo and undo each give the exact tree. Returns the first undo's result."""
    project = chat.editor.sandbox.project
    before = tree(project)
    await run(chat, *steps)
    after = tree(project)
    assert after != before
    result = await chat.request("undoRun")
    assert tree(project) == before
    await chat.request("redoRun")
    assert tree(project) == after
    await chat.request("undoRun")
    assert tree(project) == before
    return result


async def begin(chat, command):
    """Start a command that has WAIT in it, and return the prompt's result once it waits."""
    chat.editor.sandbox.model.script(bash(command))
    result = chat.prompt()
    await until((chat.editor.sandbox.root / "began").exists)
    return result


async def finish(chat, result):
    await chat.editor.request("pi/listChats")  # The server has heard all that came before.
    chat.editor.sandbox.write("../go", "")
    await result


async def test_what_commands_changed_is_undone_and_git_is_untouched(sandbox, trusting):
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
    before = tree(sandbox.project), tree(sandbox.project / ".git")
    await run(
        trusting, 'for f in *.txt data.bin; do echo more >> "$f"; done; rm gone.sh; mkdir d; echo x | tee d/new a.log'
    )
    assert trusting.changes["gone.sh"]["status"] == "deleted" and len(trusting.changes) == 9
    result = await trusting.request("undoRun")
    assert (result["conflicts"], result.get("note")) == ([], None)
    assert (tree(sandbox.project), tree(sandbox.project / ".git")) == before


async def test_with_no_git_at_all(sandbox, start):
    programs = sandbox.root / "programs"
    programs.mkdir()
    for name in ("bash", "sh", "env", "rm", "touch"):
        (programs / name).symlink_to(shutil.which(name))
    folders = [folder for folder in sandbox.env["PATH"].split(os.pathsep) if not shutil.which("git", path=folder)]
    sandbox.env["PATH"] = os.pathsep.join([*folders, str(programs)])
    sandbox.write("a.txt", TEXT)
    sandbox.write("b.txt", TEXT)
    chat = await (await start(settings={"approval": "none"})).open_chat()
    result = await undo_and_redo(chat, edit("a.txt", "two", "2"), "touch made; rm b.txt; git --version")
    assert "git: command not found" in sandbox.model.said("tool")[-1] and not result.get("note")


async def test_what_a_clean_filter_strips_comes_back(sandbox, trusting):
    sandbox.git("init", "-q")
    sandbox.git("config", "filter.strip.clean", "touch ../filtered; grep -v output")
    sandbox.write(".gitattributes", "*.ipynb filter=strip\n")
    sandbox.write("a.ipynb", "code\noutput that took hours\n")
    sandbox.commit_all()
    (sandbox.root / "filtered").unlink()
    await undo_and_redo(trusting, "sed -i s/code/changed/ a.ipynb")
    assert not (sandbox.root / "filtered").exists()


@pytest.mark.parametrize("autocrlf", ["true", "input"])
async def test_line_endings_come_back_whatever_git_would_make_of_them(sandbox, trusting, autocrlf):
    sandbox.git("init", "-q")
    sandbox.git("config", "core.autocrlf", autocrlf)
    for name, text in {"lf": "a\nb\n", "crlf": "a\r\nb\r\n", "mixed": "a\r\nb\n"}.items():
        sandbox.write(name, text)
    sandbox.commit_all()
    await undo_and_redo(trusting, r"sed -i 's/a/x/; s/\r//' lf mixed; sed -i 's/\r//' crlf")


async def test_an_ignored_env_file_that_was_copied_and_emptied(sandbox, trusting):
    sandbox.write(".gitignore", ".env\n")
    sandbox.write(".env", "KEY=the only copy\n").chmod(0o600)
    sandbox.commit_all()
    await undo_and_redo(trusting, "cp .env .env.bak; echo > .env")


async def test_undo_takes_the_run_that_overwrote_an_ignored_file_and_not_the_kept_one(sandbox, trusting):
    sandbox.write(".gitignore", "local.cfg\n")
    sandbox.write("local.cfg", "mine\n")
    kept = sandbox.write("a.txt", TEXT)
    sandbox.commit_all()
    await run(trusting, edit("a.txt", "two", "2"))
    await trusting.request("keep")
    await undo_and_redo(trusting, "echo overwritten > local.cfg")
    assert kept.read_text() == "one\n2\nthree\n"


async def test_a_nested_repository_and_a_submodule(sandbox, trusting):
    sandbox.write("nested/a.txt", TEXT)
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        sandbox.git("-C", "nested", *arguments)
    sandbox.git("init", "-q")
    sandbox.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "./nested", "module")
    result = await undo_and_redo(trusting, "echo more >> nested/a.txt; touch nested/new; rm -r module")
    assert not result.get("note")


async def test_modes_links_and_folders(sandbox, trusting):
    for name in ("run.sh", "becomes-link", "becomes-folder", "private/key", "becomes-file/a", "readme", "\udcff\n.txt"):
        sandbox.write(name, TEXT)
    (sandbox.project / "private").chmod(0o700)
    (sandbox.project / "empty").mkdir()
    for name in ("link", "retargeted", "unlinked"):
        (sandbox.project / name).symlink_to("run.sh")
    await undo_and_redo(
        trusting,
        "chmod +x run.sh; ln -sf run.sh becomes-link; ln -sf nowhere retargeted; rm link; ln -s private new-link",
        "rm unlinked becomes-folder; echo text > unlinked; mkdir -p becomes-folder/deep; touch becomes-folder/deep/a",
        "rm -r private empty becomes-file *.txt; touch becomes-file; mv readme README",
    )


async def test_folders_that_a_run_made_go_and_a_staged_rename_is_spoken_of(sandbox, trusting):
    sandbox.write("a.txt", TEXT)
    sandbox.commit_all()
    result = await undo_and_redo(trusting, "mkdir -p new/deep empty; git mv a.txt new/deep/b.txt")
    assert sandbox.git("ls-files") == "new/deep/b.txt\n" and "leaves git's index as it is" in result["note"]


@pytest.mark.parametrize("command", ["git pull . colleague", "git checkout colleague"])
@pytest.mark.parametrize("is_one_command", [False, True])
async def test_after_a_pull_or_a_checkout_only_the_edit_is_undone(sandbox, trusting, command, is_one_command):
    sandbox.write("a.txt", TEXT)
    sandbox.commit_all()
    sandbox.git("checkout", "-qb", "colleague")
    sandbox.write("a.txt", TEXT + "theirs\n")
    sandbox.write("theirs/new.txt", "theirs\n")
    sandbox.commit_all()
    theirs = tree(sandbox.project)
    sandbox.git("checkout", "-q", "main")
    steps = [f"{command}; sed -i s/one/1/ a.txt"] if is_one_command else [command, edit("a.txt", "one", "1")]
    await run(trusting, *steps)
    assert list(trusting.changes) == ["a.txt"]
    result = await trusting.request("undoRun")
    assert tree(sandbox.project) == theirs and "HEAD moved" in result["note"]


@pytest.mark.parametrize("command", ["git reset --hard", "git checkout -- a.txt", "git stash -u", "git clean -fdx"])
async def test_uncommitted_work_that_git_destroyed_comes_back(sandbox, trusting, command):
    sandbox.write("a.txt", TEXT)
    sandbox.commit_all()
    sandbox.write("a.txt", "a day's work\n")
    sandbox.write("untracked/b.txt", "more of it\n")
    await undo_and_redo(trusting, command)


async def test_a_command_that_commits_and_one_that_unignores(sandbox, trusting):
    sandbox.write("a.txt", TEXT)
    sandbox.write(".gitignore", ".env\nprivate/\nbuild/\n")
    sandbox.commit_all()
    for name in (".env", "private/key", "build/out"):
        sandbox.write(name, "secret")
    await undo_and_redo(trusting, "echo more >> a.txt; git commit -qam x", "rm .gitignore", "touch made")


@pytest.mark.parametrize("command", ["mv .env moved", "mv a.txt moved; ln -s moved a.txt", "mv run.sh moved"])
async def test_a_move_is_undone(sandbox, editor, trusting, command):
    sandbox.write(".gitignore", ".env\n")
    for name in (".env", "a.txt", "run.sh"):
        sandbox.write(name, name).chmod(0o700)
    sandbox.commit_all()
    editor.open("run.sh")
    await undo_and_redo(trusting, command)


@pytest.mark.parametrize("source", ["../notes", "node_modules/notes"])
async def test_undoing_a_move_never_deletes_the_only_copy(sandbox, trusting, source):
    sandbox.write(source, "the only copy\n")
    await run(trusting, f"mv {source} moved; echo more >> moved; touch made")
    result = await trusting.request("undoRun")
    assert (sandbox.project / "moved").read_text() == "the only copy\nmore\n" and "moved (moved in" in result["note"]
    assert not (sandbox.project / "made").exists()


async def test_a_run_whose_change_is_not_covered_says_so_and_is_not_skipped(sandbox, trusting):
    path = sandbox.write("a.txt", TEXT)
    os.truncate(sandbox.write("large", ""), 40_000_000)
    await run(trusting, edit("a.txt", "two", "2"))
    await run(trusting, "rm large")
    result = await trusting.request("undoRun")
    assert "large (larger than 32 MiB)" in result["note"] and path.read_text() == "one\n2\nthree\n"


async def test_a_file_that_a_command_made_too_large_can_be_had_back(sandbox, trusting):
    path = sandbox.write("a.txt", TEXT)
    await run(trusting, "head -c 40M /dev/zero > a.txt")
    path.unlink()
    await trusting.request("undoRun")
    assert path.read_text() == TEXT


@pytest.mark.parametrize("closes", [False, True])
async def test_what_the_user_saved_during_a_command_is_not_pi_s(sandbox, editor, trusting, closes):
    path = sandbox.write("mine.txt", TEXT)
    buffer = editor.open(path)
    result = await begin(trusting, f"echo x > pis.txt; {WAIT}")
    buffer.type("one", " saved")
    buffer.save()
    if closes:
        buffer.close()
    await finish(trusting, result)
    assert list(trusting.changes) == ["pis.txt"]
    await trusting.request("undoRun")
    assert os.listdir(sandbox.project) == ["mine.txt"] and path.read_text() == "one saved\ntwo\nthree\n"


@pytest.mark.parametrize("command", [f"{WAIT}; sed -i /three/d a.txt", f"sed -i /three/d a.txt; {WAIT}"])
async def test_what_a_command_did_before_or_after_the_user_s_save_is_undone(sandbox, editor, trusting, command):
    path = sandbox.write("a.txt", TEXT)
    buffer = editor.open(path)
    result = await begin(trusting, command)
    editor.reload({"uri": buffer.uri})
    await editor.request("pi/listChats")
    buffer.type("one", " saved")
    await editor.request("pi/listChats")
    buffer.save()
    await finish(trusting, result)
    await trusting.request("undoRun")
    assert path.read_text() == buffer.text == "one saved\ntwo\nthree\n"


@pytest.mark.parametrize("server", ["the same", "another"])
async def test_what_another_chat_s_tools_wrote_during_a_command_is_not_the_command_s(
    sandbox, start, editor, trusting, server
):
    closed, opened = sandbox.write("closed.txt", TEXT), sandbox.write("open.txt", TEXT)
    other_editor = editor if server == "the same" else await start()
    other_editor.open(opened)
    other = await other_editor.open_chat()
    result = await begin(trusting, f"{WAIT}; sed -i /three/d closed.txt")
    await run(other, [edit(closed, "one", "1"), edit(opened, "one", "1"), call("write", path="d/new", content="x")])
    theirs = tree(sandbox.project)
    await finish(trusting, result)
    assert list(trusting.changes) == ["closed.txt"]
    assert not (await trusting.request("undoRun")).get("note")
    assert tree(sandbox.project) == theirs


@pytest.mark.parametrize("how", [signal.SIGHUP, signal.SIGKILL, signal.SIGTERM])
async def test_a_command_that_outlives_its_server_can_be_undone(sandbox, start, editor, trusting, how):
    sandbox.write("a.txt", TEXT)
    buffer = editor.open(sandbox.write("mine.txt", TEXT))
    result = await begin(trusting, f"rm a.txt; touch made; {WAIT}")
    buffer.type("one", " saved")
    buffer.save()
    await editor.request("pi/listChats")
    result.cancel()
    editor.process.send_signal(how)
    await editor.client._server.wait()
    sandbox.write("../go", "")
    await until(lambda: not sandbox.processes())
    later = await (await start()).open_chat(sessionFile=trusting.state["sessionFile"])
    await until(lambda: sorted(later.changes) == ["a.txt", "made"])
    await later.request("undoRun")
    found = {name: entry.data.decode() for name, entry in tree(sandbox.project).items()}
    assert found == {"a.txt": TEXT, "mine.txt": buffer.text} and not list(sandbox.state.glob("snapshots/*/*/*.json"))


async def test_the_first_snapshot_begins_with_the_first_tool_call(sandbox, chat, model):
    await chat.prompt()
    assert not (sandbox.state / "snapshots").exists()
    model.script(call("read", path="a.txt"))
    await chat.prompt()
    await until((store_folder(sandbox.state, sandbox.project) / "store.sqlite3").exists)


async def test_only_a_writing_command_waits_for_the_first_snapshot_and_it_can_be_stopped(sandbox, trusting, model):
    path, folder = sandbox.write("a.txt", TEXT), store_folder(sandbox.state, sandbox.project)
    folder.parent.mkdir(parents=True)
    with filelock.FileLock(folder.with_suffix(".lock")):  # As another server holds it during its scan.
        await run(trusting, edit("a.txt", "two", "2"))
        model.script(bash("rm a.txt"))
        result = trusting.prompt()
        await until(lambda: len(trusting.blocks("tool")) == 2)
        await trusting.request("abort")
        await result
        assert path.read_text() == "one\n2\nthree\n"
    await undo_and_redo(trusting, "touch made")
    assert not list(folder.glob("*.json"))


async def test_where_no_snapshot_can_be_stored_the_command_runs_and_undo_says_so(sandbox, trusting):
    sandbox.write(sandbox.state / "snapshots", "a file is in the way")
    await run(trusting, "touch made")
    assert "does not cover what a command changed" in (await trusting.request("undoRun"))["note"]
    assert (sandbox.project / "made").exists()


async def test_a_session_that_is_kept_in_the_workspace_is_not_undone(sandbox, start):
    sandbox.configure_pi(sessionDir="sessions")
    chat = await (await start(settings={"approval": "none"})).open_chat()
    await run(chat, "touch made", "echo >> sessions/*.jsonl")
    assert list(chat.changes) == ["made"]
