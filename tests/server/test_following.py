"""The review follows what the user does outside it: renames, commits, branch switches and the editor's own undo."""

import pytest
from pygls.exceptions import JsonRpcException

from tests.harness.editor import until
from tests.harness.model import bash, call, edit

TEXT = "".join(f"line {number}\n" for number in range(10))
EDITED = TEXT.replace("line 2", "two").replace("line 7", "seven")
COMMIT = "git -c user.name=T -c user.email=t@example.invalid commit -qam x"


@pytest.fixture
async def path(sandbox, trusting, model):
    """A committed file in which pi has made two hunks. The branch `other` has its own line in place of one."""
    path = sandbox.write("src/a.txt", TEXT)
    sandbox.commit_all()
    sandbox.git("checkout", "-qb", "other")
    path.write_text(TEXT.replace("line 2", "theirs"))
    sandbox.git("commit", "-qam", "Theirs")
    sandbox.git("checkout", "-q", "main")
    model.script(edit("src/a.txt", "line 2", "two"), edit("src/a.txt", "line 7", "seven"))
    await trusting.prompt()
    return path


def removed(chat):
    return {name: [hunk["removed"] for hunk in file["hunks"]] for name, file in chat.changes.items()}


BOTH = [["line 2"], ["line 7"]]


@pytest.mark.parametrize("how", ["file", "folder", "git mv", "file, then an edit"])
async def test_review_and_undo_follow_a_file_that_the_user_renames(sandbox, chat, path, how):
    name = "lib/a.txt" if how == "folder" else "src/b.txt"
    new, typed = sandbox.project / name, "mine\n" if how == "file, then an edit" else ""
    if how == "git mv":
        sandbox.git("mv", path, new)
    elif how == "folder":
        path.parent.rename(new.parent)
    else:
        path.rename(new)
    if typed:
        new.write_text(EDITED + typed)
    await until(lambda: removed(chat) == {name: BOTH})
    assert await chat.request("undoRun") == {"restored": [new.as_uri()], "conflicts": []}
    assert new.read_text() == TEXT + typed and not path.exists()


async def test_a_git_mv_while_the_editor_is_closed_is_followed(sandbox, start, editor, chat, path):
    await editor.stop()
    sandbox.git("mv", path, "b.txt")
    later = await (await start()).open_chat(sessionFile=chat.state["sessionFile"])
    await until(lambda: removed(later) == {"b.txt": BOTH})


async def test_a_deleted_file_is_not_taken_for_its_twin(sandbox, chat, model):
    twin = sandbox.write("old/__init__.py", "# package\n")
    model.script(call("write", path="new/__init__.py", content="# package\n"))
    await chat.prompt()
    (sandbox.project / "new/__init__.py").unlink()
    other = sandbox.write("other.txt", "It may get the inode of the deleted file.\n")
    await chat.request("undoRun")
    assert twin.exists() and other.exists()


async def test_what_the_user_commits_leaves_the_review_and_can_still_be_undone(sandbox, chat, path):
    path.write_text(TEXT.replace("line 2", "two"))
    sandbox.git("add", path)
    path.write_text(EDITED)
    sandbox.git("commit", "-qm", "One of the hunks")
    await until(lambda: removed(chat) == {"src/a.txt": [["line 7"]]})
    await chat.request("undoRun")
    assert path.read_text() == TEXT


@pytest.mark.parametrize("by_pi", [False, True])
@pytest.mark.linux
async def test_after_a_commit_and_a_branch_switch_reject_leaves_that_branch_alone(sandbox, chat, model, path, by_pi):
    if by_pi:
        model.script(bash(COMMIT))
        await chat.prompt()
        assert removed(chat) == {"src/a.txt": BOTH}
    else:
        sandbox.git("commit", "-qam", "pi's work")
    sandbox.git("checkout", "-q", "other")
    with pytest.raises(JsonRpcException, match="no changes to review"):
        await chat.request("reject", uri=path.as_uri())
    assert chat.changes == {} and path.read_text() == TEXT.replace("line 2", "theirs")


async def test_a_hunk_undone_in_the_editor_is_a_reject(editor, chat, model, path):
    buffer = editor.open(path)
    await until(lambda: "version" in chat.changes["src/a.txt"])
    buffer.replace("seven", "line 7")
    model.script(bash("cat src/a.txt"))
    await chat.prompt()
    assert "rejected your change to src/a.txt" in model.said("user")[-1] and "-seven" in model.said("user")[-1]
    assert model.said("tool")[-1] == buffer.saved_text == TEXT.replace("line 2", "two")
    await chat.request("undoRun")
    assert path.read_text() == EDITED and removed(chat) == {"src/a.txt": BOTH}


async def test_such_a_reject_does_not_save_other_typing(editor, chat, model, path):
    buffer = editor.open(path)
    await until(lambda: "version" in chat.changes["src/a.txt"])
    buffer.replace("seven", "line 7")
    buffer.type("line 4", " unsaved")
    model.script(bash("cat src/a.txt"))
    await chat.prompt()
    assert model.said("tool")[-1].startswith(path.read_text())
    assert path.read_text() == TEXT.replace("line 2", "two") and "unsaved" in buffer.text


async def test_neither_a_redo_in_the_editor_nor_a_stash_is_a_reject(sandbox, editor, chat, model, path):
    buffer = editor.open(path)
    await until(lambda: "version" in chat.changes["src/a.txt"])
    buffer.replace("seven", "line 7")
    await until(lambda: removed(chat) == {"src/a.txt": [["line 2"]]})
    buffer.replace("line 7", "seven")
    await chat.prompt("after the redo")
    sandbox.git("stash")
    editor.reload({"uri": buffer.uri})
    await chat.prompt("after the stash")
    sandbox.git("stash", "pop")
    editor.reload({"uri": buffer.uri})
    await until(lambda: removed(chat) == {"src/a.txt": BOTH})
    assert model.typed()[-2:] == ["after the redo", "after the stash"] and "rejected" not in str(model.said("user"))


@pytest.fixture
async def moved(sandbox, chat, model, path):
    """pi has gone on to move that file twice."""
    model.script(bash("git mv src/a.txt between.txt"), bash("mv between.txt b.txt"))
    await chat.prompt()
    return sandbox.project / "b.txt"


async def test_hunks_follow_a_file_that_pi_moves_and_rejecting_moves_it_back(chat, path, moved):
    assert removed(chat) == {"b.txt": BOTH} and chat.changes["b.txt"]["cause"] == "moved from src/a.txt"
    moved.write_text(EDITED + "mine\n")
    await chat.request("keep", uri=moved.as_uri(), hunk=chat.changes["b.txt"]["hunks"][0]["id"])
    await chat.request("reject")
    assert path.read_text() == TEXT.replace("line 2", "two") + "mine\n" and not moved.exists() and not chat.changes
    await chat.request("undoRun")
    assert moved.read_text() == EDITED + "mine\n" and not path.exists() and removed(chat) == {"b.txt": [["line 7"]]}


async def test_a_move_stays_up_for_review_when_its_hunks_are_rejected(chat, path, moved):
    for hunk in chat.changes["b.txt"]["hunks"]:
        assert await chat.request("reject", uri=moved.as_uri(), hunk=hunk["id"]) == {"conflicts": []}
    assert moved.read_text() == TEXT and removed(chat) == {"b.txt": []}
    await chat.request("keep", uri=moved.as_uri())
    assert chat.changes == {} and not path.exists()


async def test_a_tab_that_has_not_reloaded_after_a_stash_pop_rejects_nothing(sandbox, editor, chat, model, path):
    buffer = editor.open(path)
    await until(lambda: "version" in chat.changes["src/a.txt"])
    buffer.replace("seven", "line 7")
    await until(lambda: removed(chat) == {"src/a.txt": [["line 2"]]})
    buffer.replace("line 7", "seven")
    await until(lambda: removed(chat) == {"src/a.txt": BOTH})
    sandbox.git("stash")
    editor.reload({"uri": buffer.uri})
    await until(lambda: not chat.changes)
    sandbox.git("stash", "pop")
    await chat.prompt("after the pop")
    assert path.read_text() == EDITED and "rejected" not in model.said("user")[-1]


@pytest.mark.parametrize("how", ["command", "button"])
async def test_undo_after_taking_one_hunk_back_in_the_editor_undoes_the_run(editor, chat, path, how):
    buffer = editor.open(path)
    await until(lambda: "version" in chat.changes["src/a.txt"] and chat.state.get("nextUndo"))
    buffer.replace("seven", "line 7")
    await (chat.prompt("/undo") if how == "command" else chat.request("undoRun", step=chat.state["nextUndo"]["step"]))
    assert path.read_text() == buffer.text == TEXT


async def test_reject_keeps_the_files_of_a_moved_folder_that_a_link_stands_in_for(sandbox, trusting, model):
    path = sandbox.write("old/a.txt", TEXT)
    model.script(bash("mv old new && ln -s new old"))
    await trusting.prompt()
    with pytest.raises(JsonRpcException, match="has become a link"):
        await trusting.request("reject")
    assert path.read_text() == TEXT
    await trusting.request("undoRun")
    assert path.read_text() == TEXT and not path.parent.is_symlink()


async def test_lines_of_pi_s_that_the_user_moves_are_not_rejected(sandbox, editor, chat, model):
    lines = [f"line {number}\n" for number in range(12)]
    path = sandbox.write("a.txt", "".join(lines))
    buffer = editor.open(path)
    model.script([edit("a.txt", "line 2\n", "line 2\nmoved\n"), edit("a.txt", "line 10\n", "line 10\nunwanted\n")])
    await chat.prompt()
    buffer.replace("moved\n", "")
    buffer.replace("unwanted\n", "")
    buffer.type("line 6\n", "    moved\n")
    await until(lambda: not chat.changes)
    await chat.prompt()
    assert path.read_text() == "".join([*lines[:3], "moved\n", *lines[3:]])
    assert "unwanted" in model.said("user")[-1] and "moved" not in model.said("user")[-1]
