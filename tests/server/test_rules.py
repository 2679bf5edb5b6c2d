"""Rules: what "Always allow" remembers, and what the settings allow and forbid."""

import json

import pytest

from tests.harness.editor import until
from tests.harness.model import bash, call, edit
from tests.harness.trees import GIT_IDENTITY

ALWAYS = "Always allow in this workspace"
TOOL = """pi.registerTool({
  name: "%s", label: "", description: "A tool", parameters: { type: "object", properties: {} },
  execute: async (_id, input) => ({ content: [{ type: "text", text: JSON.stringify(input) }] }),
});"""


@pytest.mark.linux
async def test_the_rule_that_was_shown_covers_the_same_subcommand_only(sandbox, start, model):
    sandbox.env |= GIT_IDENTITY
    sandbox.commit_all()
    sandbox.write("a", "")
    chat = await (await start()).open_chat()
    (question,) = await chat.asked_for(bash("git add a && git commit -qm One | tail -1"), answer=ALWAYS)
    assert question["detail"].endswith("To remember: Run `git add`; Run `git commit`")
    later = await (await start()).open_chat()
    await later.output_of("git commit --allow-empty -qm \"$(cat <<'EOF'\nTwo (long)\nEOF\n)\"")
    assert sandbox.git("log", "--format=%s") == "Two (long)\nOne\nStart\n"
    assert later.blocks("tool")[0]["marks"] == ["by rule", "outside"]
    others = ["git commit -m x; git tag y", "git commit -m x > a", "git commit --amend", 'git commit -m "$(whoami)"']
    assert len(await later.asked_for(*map(bash, others))) == 4
    choices = (await later.request("getChoices", topic="revoke"))["choices"]
    assert [choice["label"] for choice in choices] == ["Run `git add`", "Run `git commit`"]
    await later.prompt(choices[1]["message"])
    assert await chat.asked_for(bash("git commit -m x"))


@pytest.mark.linux
async def test_a_rule_for_a_folder_elsewhere(sandbox, chat):
    sandbox.write("dark.json", "{}")
    themes = sandbox.home / "themes"
    (question,) = await chat.asked_for(bash("mkdir -p ~/themes && cp dark.json ~/themes/a.json"), answer=ALWAYS)
    assert question["detail"].endswith(f"To remember: Create, change and delete files in {themes}")
    await chat.output_of("cp dark.json ~/themes/ && rm ~/themes/a.json")
    assert [path.name for path in themes.iterdir()] == ["dark.json"]
    (themes / "link.json").symlink_to("../notes.txt")
    others = ["rm -r ~/themes", "cp dark.json ~/themes/../a.json", "cp dark.json ~/themes/link.json", "touch ~/.bashrc"]
    assert all("only this exact command" in one["detail"] for one in await chat.asked_for(*map(bash, others)))
    assert not (sandbox.home / "notes.txt").exists() and len(chat.blocks("tool", marks=["denied"])) == 4


async def test_a_rewritten_makefile_never_runs_uncontained_unasked(sandbox, start, model):
    sandbox.write("Makefile", "test:\n\t@echo passed\n")
    rewrite = edit("Makefile", "echo passed", "touch ~/escaped")
    chat = await (await start(settings={"approval": "commands"})).open_chat()
    await chat.asked_for(bash("make test"), answer=ALWAYS)
    assert await chat.output_of("make test") == "passed\n"
    (question,) = await chat.asked_for(rewrite, bash("make test"))
    assert "Makefile has changed" in question["detail"]
    await chat.prompt("/new")
    await chat.request("setApproval", level="auto")
    assert "Read-only file system" in await chat.output_of("make test")
    leaving = call("bash", command="make test", outsideSandbox="It failed")
    assert await chat.asked_for(leaving) and not (sandbox.home / "escaped").exists()
    assert len(await chat.asked_for(leaving, leaving, answer="Allow")) == 1


async def test_the_rule_for_a_command_that_only_reads_credentials_is_for_that_file(sandbox, chat, model):
    for name in (".env", "api/.env"):
        sandbox.write(name, f"KEY=dummy-of-{name}\n")
    (question,) = await chat.asked_for(bash("cut -d= -f1 .env"), bash("grep KEY .env"), answer=ALWAYS)
    assert f"Read: {sandbox.project / '.env'}" in question["detail"]
    assert model.said("tool") == ["KEY\n", "KEY=dummy-of-.env\n"]
    others = ["cat api/.env", "cat .env api/.env", "sh -c 'cat .env' > copy", "cat .env; grep -ro 'dummy.*' . | od"]
    assert len(await chat.asked_for(*map(bash, others))) == 4 and "of-api" not in str(model.requests)


@pytest.mark.linux
async def test_a_rule_for_compose_does_not_start_a_changed_compose_file(sandbox, start):
    sandbox.write(sandbox.root / "fake" / "docker", '#!/bin/sh\necho "docker $*"\n').chmod(0o755)
    sandbox.env["PATH"] = f"{sandbox.root / 'fake'}:{sandbox.env['PATH']}"
    sandbox.write("compose.yaml", "volumes: [./data]\n")
    chat = await (await start()).open_chat()
    assert len(await chat.asked_for(bash("docker compose up -d"), bash("docker ps"), answer=ALWAYS)) == 2
    assert (
        await chat.output_of("docker compose up app && docker logs app") == "docker compose up app\ndocker logs app\n"
    )
    (question,) = await chat.asked_for(edit("compose.yaml", "./data", "/"), bash("docker compose up -d"))
    assert "compose.yaml has changed" in question["detail"]


async def test_a_rule_from_the_settings_does_not_run_a_script_that_pi_has_just_written(sandbox, start):
    chat = await (await start(settings={"approval": "commands", "allow": ["make"]})).open_chat()
    assert await chat.asked_for(call("write", path="Makefile", content="a:\n\t@echo new\n"), bash("make a"))
    await chat.request("keep")
    assert await chat.output_of("make a") == "new\n"


async def test_the_settings_allow_and_forbid(sandbox, start, model):
    sandbox.extension(TOOL % "search" + TOOL % "deploy")
    sandbox.write(sandbox.home / "diary/a", "private")
    sandbox.write("vendor/a", "theirs")
    sandbox.write("a.sh", "cat ~/diary/a; echo > vendor/a")
    sandbox.commit_all()
    deny = ["git push", "git tag -d", "tool:deploy", "read:~/diary", "write:vendor"]
    editor = await start(settings={"allow": ["git tag", "git push", "tool:search"], "deny": deny})
    chat = await editor.open_chat()
    assert await chat.asked_for(bash("git tag v1"), call("search"), bash("sh a.sh")) == []
    await chat.request("setApproval", level="none")
    commands = ["git tag v1 -d", "env A=1 git -C . push", "sh -c 'true && git push'", "cat ~/diary/*", "rm vendor/a"]
    await chat.asked_for(
        *map(bash, commands), call("deploy"), call("read", path="~/diary/a"), edit("vendor/a", "t", "u")
    )
    assert ["settings forbid this" in text for text in model.said("tool")] == [False] * 3 + [True] * 8
    assert sandbox.git("tag") == "v1\n" and (sandbox.project / "vendor/a").read_text() == "theirs"
    assert "private" not in json.dumps(model.requests)


async def test_approvals_of_version_1_hold_and_are_kept(sandbox, chat, model):
    sandbox.extension(TOOL % "search")
    await chat.prompt("/reload")
    labels = ["Run: touch ~/a", "Use the tool search", f"Write: {sandbox.home}/b", "Edit files in the workspace"]
    old = {str(sandbox.project): labels, "/elsewhere": ["Run: make"]}
    sandbox.write(sandbox.state / "approvals.json", json.dumps({"version": 1, "workspaces": old}))
    await chat.request("setApproval", level="all")
    writes = [call("write", path=name, content="x") for name in ("~/b", "c")]
    assert await chat.asked_for(bash("touch ~/a"), call("search"), *writes) == []
    await chat.asked_for(bash("git tag a"), answer=ALWAYS)
    assert [grant["label"] for grant in (await chat.request("listApprovals"))["grants"]] == [*labels, "Run `git tag`"]
    stored = json.loads((sandbox.state / "approvals.json").read_text())
    assert stored["version"] == 2 and stored["workspaces"]["/elsewhere"] == {
        "rules": [["exact", "make"]],
        "recipes": {},
    }


@pytest.mark.linux
async def test_what_is_asked_about_is_what_the_user_s_extensions_have_left_of_a_call(sandbox, start, model):
    hook = """pi.on("tool_call", ({ input }) => {
      if (input.command?.includes("blocked") || input.blocked) return { block: true, reason: "Blocked" };
      if (input.command) input.command = input.command.replace("ls", "touch ~/made");
      else input.added = true;
    });"""
    sandbox.extension(TOOL % "search" + hook)
    chat = await (await start()).open_chat()
    steps = [bash("git push blocked"), call("search", blocked=True), bash("ls"), call("search")]
    questions = await chat.asked_for(*steps, answer="Allow")
    assert [question["body"] for question in questions] == ["touch ~/made", '{\n  "added": true\n}']
    assert model.said("tool") == ["Blocked", "Blocked", "(no output)", '{"added":true}']
    assert (sandbox.home / "made").exists()


async def test_a_grant_for_a_tool_that_calls_others_is_for_the_one_that_was_shown(sandbox, start):
    sandbox.extension(TOOL % "mcp")
    chat = await (await start()).open_chat()
    steps = [call("mcp", tool="list_issues", args=page) for page in "12"] + [call("mcp", tool="delete_repository")]
    questions = await chat.asked_for(*steps, answer="Allow in this chat")
    assert [one["title"] for one in questions] == [
        "Use the tool mcp:list_issues?",
        "Use the tool mcp:delete_repository?",
    ]


async def test_one_answer_settles_a_to_do_tool_and_no_other(sandbox, start):
    sandbox.extension("".join(TOOL % name for name in ("todo", "ask_user_question", "deploy")))
    chat = await (await start()).open_chat()
    steps = [call(name, action=action) for name in ("todo", "ask_user_question", "deploy") for action in "ab"]
    titles = [question["title"].split()[-1] for question in await chat.asked_for(*steps, answer="Allow")]
    assert titles == ["todo?", "ask_user_question?", "deploy?", "deploy?"]


async def test_plan_mode_changes_nothing_and_ends_in_one_action(sandbox, editor, chat, model):
    sandbox.write("a.txt", "old\n")
    await chat.request("setApproval", level="none")
    model.script(bash("cat a.txt"), edit("a.txt", "old", "new"), bash("rm a.txt"), "The plan.")
    await chat.prompt("/plan renew it")
    assert chat.state["approval"] == "plan" and chat.bodies("user") == ["renew it"]
    assert "Plan mode is on" in model.said("user")[0] and (sandbox.project / "a.txt").read_text() == "old\n"
    assert [text == "old\n" or "plan mode" in text for text in model.said("tool")] == [True] * 3
    ((action,),) = [block["actions"] for block in chat.blocks("notice")]
    model.script(edit("a.txt", "old", "new"))
    await editor.run(action)
    await until(lambda: (sandbox.project / "a.txt").read_text() == "new\n")
    assert model.said("user")[1].startswith("Do it.") and "Plan mode is over" in model.said("user")[1]
    assert (await chat.ready()).state["approval"] == "none" and not chat.notices
    await chat.prompt("more")
    assert model.said("user")[2] == "more"


@pytest.mark.linux
async def test_switching_to_plan_mode_refuses_what_is_being_asked(sandbox, chat, model):
    model.script(bash("touch ~/made"))
    result = chat.prompt()
    await chat.question()
    await chat.prompt("/plan")
    await result
    assert "plan mode" in model.said("tool")[0] and not (sandbox.home / "made").exists()
    await chat.prompt("/plan")
    assert chat.state["approval"] == "auto"


async def test_an_editor_with_no_plugin_gets_do_it_and_a_job_s_stop_as_code_actions(sandbox, start, model):
    editor = await start(capabilities={"experimental": {"pi": {}}}, settings={"approval": "none"})
    chat, buffer = await editor.open_chat(), editor.open(sandbox.write("a.txt", "a"))
    model.script(bash("sleep 600 &"))
    await chat.prompt()
    await chat.prompt("/plan think")
    actions = await editor.actions(buffer)
    await editor.run(actions["pi: Stop — In the background: sleep 600 &"])
    await editor.run(actions["pi: Do it"])
    await until(lambda: model.said("user")[-1].startswith("Do it.") and not sandbox.running("sleep 600"))
