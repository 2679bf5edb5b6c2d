"""What pi has to ask for."""

import json
import os

import pytest

from scripts import toolchain
from tests.harness.editor import until
from tests.harness.model import bash, call, edit


async def test_the_whole_command_is_shown_and_a_denial_s_reason_reaches_the_model(sandbox, editor, asking, model):
    chat = asking
    command = "touch made\n" + "# padding\n" * 500 + "\r# hidden\u202e"
    model.script(bash(command))
    result = chat.prompt()
    question = await chat.question()
    assert question["body"] == command.replace("\r", "\\u000d").replace("\u202e", "\\u202e")
    titles = [action["title"] for action in (await until(lambda: editor.dialogs))[0][0]["actions"]]
    assert titles == ["Allow", "Allow in this chat", "Always allow in this workspace", "Deny"]
    assert chat.blocks("tool", status="waiting")
    await chat.answer("Deny", reason="use make")
    await result
    assert model.said("tool") == ["The user denied this: use make"] and not (sandbox.project / "made").exists()


async def test_dismissing_and_stopping_run_nothing(sandbox, asking, model):
    chat = asking
    model.script(bash("touch made"), bash("touch made"))
    result = chat.prompt()
    await chat.answer(None)
    await chat.question()
    await chat.request("abort")
    assert (await result)["outcome"] == "aborted" and not (sandbox.project / "made").exists()


async def asked_for(chat, model, step, answer="Deny"):
    """The title of the question that a tool call brings up, if any."""
    model.script(step)
    result = chat.prompt()
    await until(lambda: result.done() or chat.state["questions"])
    title = None if result.done() else (await chat.answer(answer))["title"]
    await result
    return title


async def test_which_writes_ask(sandbox, chat, model):
    (sandbox.project / "way-out").symlink_to(sandbox.home)
    (sandbox.project / ".git").mkdir()
    (sandbox.project / "hooks").mkdir()
    (sandbox.project / ".git" / "hooks").symlink_to("../hooks")
    expected = {
        "src/new.txt": None,
        "../outside.txt": "outside the workspace",
        "way-out/deep/x.txt": "outside the workspace",
        ".git/hooks/pre-commit": "make programs run",
        "sub/.PI/extensions/x.js": "make programs run",
    }
    for path, concern in expected.items():
        title = await asked_for(chat, model, call("write", path=path, content="x"))
        assert (concern in title) if concern else title is None
        assert (sandbox.project / path).exists() == (concern is None)
    assert not (sandbox.home / "deep").exists()


async def test_a_hook_is_not_written_unasked_and_so_does_not_run_at_the_next_commit(sandbox, chat, model):
    hook = sandbox.write("tools/on-commit/pre-commit", "#!/bin/sh\n")
    hook.chmod(0o755)
    sandbox.commit_all()
    assert not await asked_for(chat, model, call("write", path="tools/other", content="x"))
    sandbox.git("config", "core.hooksPath", "tools/on-commit")
    assert "programs run" in await asked_for(chat, model, call("write", path=str(hook), content="#!/bin/sh\n> ran\n"))
    sandbox.git("commit", "--allow-empty", "-m", "Next")
    assert not (sandbox.project / "ran").exists()


async def test_the_home_folder_is_no_workspace(sandbox, start, model):
    chat = await (await start(rootUri=sandbox.home.as_uri())).open_chat()
    for name in (".bashrc", "notes.txt"):
        assert "outside the workspace" in await asked_for(chat, model, call("write", path=name, content="x"))
        assert not (sandbox.home / name).exists()


async def test_credentials_reach_the_model_only_when_allowed(sandbox, editor, chat, model):
    key = sandbox.write(sandbox.home / ".ssh" / "work", "dummy secret\n")
    editor.open(sandbox.write(".env", "dummy secret\n"))
    (sandbox.project / "harmless.txt").symlink_to(key)
    for name in ("~/.ssh/work", ".env", "harmless.txt", str(sandbox.agent / "models.json")):
        assert "holds credentials" in await asked_for(chat, model, call("read", path=name))
    assert not await asked_for(chat, model, edit(".env", "dummy", "new"))
    await chat.request("reject")
    await chat.prompt()
    assert "rejected your change to .env" in model.said("user")[-1] and "secret" not in json.dumps(model.requests[-1])
    assert await asked_for(chat, model, call("read", path=".env"), "Allow")
    assert model.said("tool")[-1] == "dummy secret\n"


async def test_a_search_asks_only_if_it_has_found_something_in_credentials(sandbox, start, model):
    sandbox.env["PATH"] += f"{os.pathsep}{toolchain.conda('ripgrep')}"
    chat = await (await start("--", "--tools", "grep")).open_chat()
    for name, text in {".gitignore": "api/", "api/.env": "KEY=dummy secret\nPORT=1\n", "a.py": "print(KEY)"}.items():
        sandbox.write(name, text)
    sandbox.commit_all()
    assert not await asked_for(chat, model, call("grep", pattern="KEY")) and "print(KEY)" in model.said("tool")[-1]
    for where in ({"path": "api"}, {"glob": "*", "context": 1}, {"path": "api/.env"}):
        title = await asked_for(chat, model, call("grep", pattern="KEY|PORT", **where))
        assert title == "Read api/.env, which holds credentials?", (where, model.said("tool")[-1])
    assert "secret" not in json.dumps(model.requests) + next(sandbox.agent.rglob("*.jsonl")).read_text()
    await asked_for(chat, model, call("grep", pattern="KEY", path="api"), "Allow")
    assert "dummy secret" in model.said("tool")[-1]


async def test_a_new_session_starts_with_nothing_allowed_for_the_chat(asking, model):
    chat = asking
    await asked_for(chat, model, bash("true"), "Allow in this chat")
    await chat.request("rewind", prompt=chat.blocks("user")[0]["id"], scope="conversation")
    assert not await asked_for(chat, model, bash("true"))
    await chat.prompt("/new")
    assert await asked_for(chat, model, bash("true"))


async def test_an_open_question_goes_once_the_level_allows_what_it_asks(asking, model):
    chat = asking
    model.script(bash("echo ran"))
    result = chat.prompt()
    await chat.question()
    await chat.prompt("/approval all")
    assert chat.blocks("question", status="waiting")
    await chat.prompt("/approval none")
    await result
    assert model.said("tool") == ["ran\n"]


@pytest.mark.parametrize(
    ("level", "asks"), [("none", []), ("auto", []), ("commands", ["bash"]), ("all", ["write", "bash"])]
)
async def test_the_levels_are_per_chat(editor, chat, model, level, asks):
    await chat.prompt(f"/approval {level}")
    steps = {"write": call("write", path="a", content="x"), "read": call("read", path="a"), "bash": bash("true")}
    assert [name for name, step in steps.items() if await asked_for(chat, model, step, "Allow")] == asks
    assert (await editor.open_chat()).state["approval"] == "auto"


async def test_what_is_remembered_is_exact_listed_and_revocable(sandbox, start, asking, model):
    chat = asking
    await asked_for(chat, model, bash("echo chat"), "Allow in this chat")
    await asked_for(chat, model, bash("echo always"), "Always allow in this workspace")
    assert not await asked_for(chat, model, bash("echo chat"))
    assert await asked_for(chat, model, bash("echo always; echo more"))
    assert [grant["scope"] for grant in (await chat.request("listApprovals"))["grants"]] == ["chat", "workspace"]
    later = await (await start(settings={"approval": "commands"})).open_chat()
    assert not await asked_for(later, model, bash("echo always"))
    assert await asked_for(later, model, bash("echo chat"))
    stored = json.loads((sandbox.state / "approvals.json").read_text())
    assert stored["workspaces"] == {str(sandbox.project): {"rules": [["exact", "echo always"]], "recipes": {}}}
    (grant,) = (await later.request("listApprovals"))["grants"]
    await later.request("revokeApproval", id=grant["id"])
    assert await asked_for(chat, model, bash("echo always"))


async def test_a_damaged_list_of_approvals_allows_nothing(sandbox, asking, model):
    chat = asking
    sandbox.write(sandbox.state / "approvals.json", "{")
    assert await asked_for(chat, model, bash("true"), "Always allow in this workspace")
    assert "damaged" in chat.notices and (sandbox.state / "approvals.json").read_text() == "{"


async def test_a_command_nested_in_codemode_asks(sandbox, start, model):
    chat = await (await start("--", "--tools", "bash,codemode", settings={"approval": "commands"})).open_chat()
    script = 'return await tools.bash({ command: "touch made" });'
    assert await asked_for(chat, model, call("codemode", code=script)) == "Run this command?"
    outer, inner = chat.blocks("tool")
    assert inner["parent"] == outer["id"] and not (sandbox.project / "made").exists()


async def test_a_pi_without_the_companion_gets_no_prompt(sandbox, start, model):
    wrapper = sandbox.write(
        sandbox.root / "wrapper", f'#!/bin/sh\n[ "$1" = --version ] && exit\nexec {sandbox.pi} --mode rpc\n'
    )
    wrapper.chmod(0o755)
    chat = await (await start("--pi", str(wrapper))).open_chat()
    with pytest.raises(Exception, match="did not load pi-bridge's companion"):
        await chat.prompt()
    assert model.requests == []
