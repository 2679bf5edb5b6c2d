"""Finding pi, and what the user is told when it cannot work."""

import json
import os
import shutil
import subprocess

import pytest
from pygls.exceptions import JsonRpcException

from bridge.base.errors import Refusal
from bridge.pi import pool
from bridge.pi.launch import Launcher
from bridge.tools.sandbox.namespaces import Namespaces
from scripts import toolchain
from tests.harness.editor import until
from tests.harness.sandbox import BRIDGE


@pytest.fixture
def launcher_path(sandbox):
    """As from a desktop launcher: no pi and no Node on PATH."""
    sandbox.env["PATH"] = str(sandbox.root / "empty")


def link(folder, **programs):
    folder.mkdir(parents=True, exist_ok=True)
    for name, target in programs.items():
        (folder / name).symlink_to(target)


def script(sandbox, name, text):
    path = sandbox.write(sandbox.root / "fakes" / name, text)
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("pi_folder", "node_folder"),
    [
        (".nvm/versions/node/v22.19.0/bin", None),
        (".local/share/fnm/node-versions/v22.19.0/installation/bin", None),
        (".volta/tools/image/packages/@earendil-works/pi-coding-agent/bin", ".volta/tools/image/node/22.19.0/bin"),
        (".local/share/mise/installs/node/22.19.0/bin", None),
    ],
    ids=["nvm", "fnm", "volta", "mise"],
)
async def test_pi_is_found_under_a_version_manager(sandbox, launcher_path, start, pi_folder, node_folder):
    link(sandbox.home / pi_folder, pi=sandbox.pi)
    link(sandbox.home / (node_folder or pi_folder), node=toolchain.conda("node") / "node")
    chat = await (await start()).open_chat()
    assert (await chat.prompt())["text"] == "ok"


async def test_npm_s_windows_shim_is_run_without_a_shell(sandbox, start):
    cli = os.path.relpath(sandbox.pi.resolve(), sandbox.root / "fakes").replace("/", "\\")
    shim = script(sandbox, "pi.cmd", f'@ECHO off\r\n"%_prog%"  "%dp0%\\{cli}" %*\r\n')
    chat = await (await start("--pi", str(shim))).open_chat()
    assert (await chat.prompt())["text"] == "ok"


async def test_a_missing_pi_lists_what_was_tried(sandbox, launcher_path, start):
    script(sandbox, "../project/pi", "#!/bin/sh\ntouch planted\n")
    sandbox.env["PATH"] = "."
    install_node(sandbox)
    editor = await start("--prestart")
    with pytest.raises(JsonRpcException, match=r"Cannot find `pi`.*Tried PATH.*\.nvm.*fnm.*volta.*mise") as failure:
        await editor.open_chat()
    assert failure.value.data["command"].startswith("npm install")
    assert not (sandbox.project / "planted").exists()


async def test_a_missing_node(sandbox, launcher_path, start):
    editor = await start("--pi", str(sandbox.pi))
    with pytest.raises(JsonRpcException, match=r"no Node\. Install Node 22\.19"):
        await editor.open_chat()


async def test_an_old_node(sandbox, start):
    node = old_node(sandbox)
    sandbox.env["PATH"] = str(node.parent)
    link(node.parent, pi=sandbox.pi)
    chat = await (await start("--pi", str(node.parent / "pi"))).open_chat()
    with pytest.raises(JsonRpcException, match=r"needs Node 22\.19\.0 or later.*is 18\.1\.0"):
        await chat.prompt()


async def test_an_old_pi(start):
    chat = await (await start("--pi", str(toolchain.npm("pi-too-old") / "pi"))).open_chat()
    with pytest.raises(JsonRpcException, match=r"pi 1\.5\.2 is too old.*npm install"):
        await chat.prompt()


async def test_no_login_and_then_one(sandbox, editor):
    models = sandbox.agent / "models.json"
    logged_in = models.read_bytes()
    models.unlink()
    chat = await editor.open_chat()
    with pytest.raises(JsonRpcException, match="/login"):
        await chat.prompt()
    assert chat.state["problem"]["command"] == "pi"
    models.write_bytes(logged_in)
    assert (await chat.prompt())["text"] == "ok"
    assert "problem" not in chat.state


def pnpm_shim(sandbox, folder):
    shim = sandbox.write(sandbox.home / folder / "pi", f'#!/bin/sh\nexec node "{sandbox.pi.resolve()}" "$@"\n')
    shim.chmod(0o755)
    return shim


def old_node(sandbox):
    text = '#!/bin/sh\n[ "$1" = --version ] && echo v18.1.0 && exit\necho SyntaxError >&2; exit 1\n'
    return script(sandbox, "node", text)


def install_node(sandbox, folder=".local/share/fnm/node-versions/v22.19.0/installation/bin"):
    link(sandbox.home / folder, node=toolchain.conda("node") / "node")


def missing(chat):
    steps = chat.state.get("problem", {}).get("steps", [])
    return next((step["label"] for step in steps if step["status"] == "missing"), None)


@pytest.mark.parametrize("folder", [".local/share/pnpm", "Library/pnpm/bin"])
async def test_pnpm_s_shim_is_given_fnm_s_node(sandbox, launcher_path, start, folder):
    pnpm_shim(sandbox, folder)
    install_node(sandbox)
    chat = await (await start()).open_chat()
    assert (await chat.prompt())["text"] == "ok"


async def test_pi_and_node_are_found_where_pi_s_installer_puts_them(sandbox, launcher_path, start):
    sandbox.env["XDG_DATA_HOME"] = str(sandbox.home / "data")
    launcher = sandbox.write(sandbox.agent / "bin" / "pi", f'#!/bin/sh\nexec "{sandbox.pi}" "$@"\n')
    launcher.chmod(0o755)
    install_node(sandbox, "data/pi-node/current/bin")
    chat = await (await start()).open_chat()
    assert (await chat.prompt())["text"] == "ok"


async def test_the_card_leads_from_nothing_to_an_answer_and_notices_each_step(sandbox, launcher_path, start, model):
    logged_in = (sandbox.agent / "models.json").rename(sandbox.root / "models.json")
    editor = await start(deadlines={"setup_poll": 0.05})
    chat = await editor.open_chat(needsPi=False)
    assert missing(chat) == "Node" and "npm" not in chat.state["problem"]["command"]
    await editor.command("pi.ask", chat=chat.id, message="my question")
    await until(lambda: chat.offered)
    install_node(sandbox)
    await until(lambda: missing(chat) == "pi")
    pnpm_shim(sandbox, "staging").rename(sandbox.write(sandbox.home / ".local/share/pnpm/pi", ""))
    await until(lambda: missing(chat) == "A login")
    assert [step["status"] for step in chat.state["problem"]["steps"]] == ["done", "done", "missing"]
    await editor.command("pi.send", chat=chat.id, message="too early")
    await until(lambda: "no model" in chat.notices)
    logged_in.rename(sandbox.agent / "models.json")
    await until(lambda: "problem" not in chat.state and not chat.blocks("notice"))
    assert model.requests == [] and (await chat.prompt())["text"] == "ok"


async def test_a_shim_with_no_node_says_so_and_starts_once_there_is_one(sandbox, launcher_path, start):
    pnpm_shim(sandbox, ".local/share/pnpm")
    chat = await (await start(deadlines={"setup_poll": 0.05})).open_chat()
    await until(lambda: missing(chat) == "Node")
    assert "but no Node" in chat.state["problem"]["message"]
    install_node(sandbox)
    await until(lambda: chat.state.get("model") and "problem" not in chat.state)


@pytest.mark.parametrize("is_shim", [False, True])
async def test_a_newer_node_is_taken_in_place_of_the_old_one_on_path(sandbox, start, is_shim):
    sandbox.env["PATH"] = str(old_node(sandbox).parent)
    pnpm_shim(sandbox, ".local/bin") if is_shim else link(sandbox.home / ".local/bin", pi=sandbox.pi)
    chat = await (await start(deadlines={"setup_poll": 0.05})).open_chat()
    await until(lambda: missing(chat) == "Node")
    install_node(sandbox)
    await until(lambda: chat.state.get("model") and "problem" not in chat.state)
    assert doctor(sandbox).returncode == 0


async def test_the_error_of_a_failed_start_goes_once_pi_has_started(sandbox, editor):
    broken = sandbox.extension("this is not JavaScript", name="broken")
    chat = await editor.open_chat()
    await until(lambda: "broken.js" in chat.notices)
    broken.unlink()
    await chat.prompt("/restart")
    await until(lambda: not chat.blocks("notice") and "problem" not in chat.state)


async def test_a_bad_model(start):
    chat = await (await start("--", "--model", "nonesuch")).open_chat()
    with pytest.raises(JsonRpcException, match=r"(?s)nonesuch.*--list-models"):
        await chat.prompt()


async def test_a_broken_extension(sandbox, editor):
    sandbox.extension("this is not JavaScript", name="broken")
    chat = await editor.open_chat()
    await until(lambda: "broken.js" in chat.notices and chat.state["phase"] == "exited")


async def test_nothing_is_launched_until_a_chat_opens(editor):
    editor.open("a.py", "x = 1\n")
    await editor.request("pi/listSessions")
    assert editor.pis() == []


async def test_the_prestarted_pi_serves_the_first_chat(start):
    editor = await start("--prestart", "--stdio")
    (early,) = editor.pis()
    await (await editor.open_chat()).prompt()
    assert editor.pis() == [early]


async def spare_of(editor):
    chat = await editor.open_chat()
    (first,) = editor.pis()
    await chat.prompt()
    (spare,) = await until(lambda: set(editor.pis()) - {first})
    return first, spare


async def test_the_spare_serves_the_second_chat_and_resumes_a_session(sandbox, start, model):
    session = sandbox.session(2)
    editor = await start(settings={"spare": True})
    both = await spare_of(editor)
    chat = await (await editor.open_chat(sessionFile=str(session))).ready()
    assert set(editor.pis()) == set(both)
    await chat.prompt("more")
    assert model.said("user") == chat.bodies("user") == ["message 0", "more"]


@pytest.mark.parametrize("changed", ["settings.json", "auth.json", "trust.json", "skills/new/SKILL.md", "AGENTS.md"])
async def test_a_spare_is_never_stale(sandbox, start, changed):
    editor = await start(settings={"spare": True})
    _, spare = await spare_of(editor)
    path = (sandbox.project if changed == "AGENTS.md" else sandbox.agent) / changed
    sandbox.write(path, (path.read_text() if path.exists() else "{}") + "\n")
    await (await editor.open_chat()).ready()
    await until(lambda: spare not in editor.pis())


async def test_a_new_project_is_asked_about_once(sandbox, start):
    sandbox.write(".pi/skills/demo/SKILL.md", "---\nname: demo\ndescription: A demo\n---\nDo it.\n")
    editor = await start()
    chat = await editor.open_chat()
    result = chat.prompt("/skill:demo now")
    assert (await chat.answer("Trust"))["title"] == "Trust this project?"
    await result
    assert "Do it." in sandbox.model.said("user")[0]
    assert json.loads((sandbox.agent / "trust.json").read_text()) == {str(sandbox.project): True}
    later = await (await (await start()).open_chat()).ready()
    assert later.blocks("question") == []


@pytest.mark.parametrize(
    ("answer", "loaded"), [("Do not trust", False), (None, False), ("Trust until the editor closes", True)]
)
async def test_a_project_is_never_trusted_or_skipped_silently(sandbox, editor, answer, loaded):
    sandbox.write(".pi/prompts/local.md", "A template")
    chat = await editor.open_chat()
    await chat.answer(answer)
    for one in (chat, await editor.open_chat()):
        assert ("local" in [known["name"] for known in (await one.request("getCommands"))["commands"]]) == loaded
    assert ("not loaded" in chat.notices) != loaded
    assert len(editor.received("window/showMessageRequest")) == 1


def doctor(sandbox, *arguments):
    return subprocess.run(
        [BRIDGE, "doctor", *arguments], env=sandbox.env, cwd=sandbox.project, capture_output=True, text=True
    )


def test_doctor_starts_pi_and_calls_no_model(sandbox, model):
    done = doctor(sandbox)
    assert done.returncode == 0 and "loads the companion" in done.stdout and "test/scripted" in done.stdout
    assert model.requests == [] and not list(sandbox.agent.rglob("*.jsonl"))


def test_doctor_fails_with_the_fix(sandbox):
    missing = doctor(sandbox, "--pi", "nonesuch")
    (sandbox.agent / "models.json").unlink()
    no_login = doctor(sandbox)
    assert (missing.returncode, no_login.returncode) == (1, 1)
    assert "npm install -g" in missing.stdout and "/login" in no_login.stdout


def test_run_by_hand_it_says_what_it_is(sandbox):
    ours, theirs = os.openpty()
    printed = subprocess.check_output([BRIDGE], stdin=theirs, env=sandbox.env, text=True)
    os.close(ours)
    os.close(theirs)
    assert "is a language server" in printed


async def test_a_pi_that_dies_during_the_trust_question_is_started_again(sandbox, start):
    sandbox.write(".pi/prompts/local.md", "A template")
    editor = await start(capabilities={"experimental": {"pi": {"transcript": True}}})
    chat = await editor.open_chat()
    await chat.question()
    editor.pis()[0].kill()
    await until(lambda: chat.state["phase"] == "exited")
    result = chat.prompt()
    await chat.answer("Trust")
    assert (await result)["outcome"] == "completed"


def test_a_flag_that_would_put_all_chats_on_one_session_is_refused(sandbox):
    assert "every chat on one session" in doctor(sandbox, "--", "--continue").stderr


async def test_a_spare_that_nobody_takes_goes_away(sandbox, monkeypatch):
    monkeypatch.setattr(pool, "SPARE_SECONDS", 0.5)
    monkeypatch.setattr(os, "environ", sandbox.env)
    spares = pool.Pool(Launcher())
    spares.prepare_spare(sandbox.project)
    await until(sandbox.processes)
    await until(lambda: not sandbox.processes())
    assert await spares.take_spare(sandbox.project) is None


@pytest.mark.linux
def test_doctor_probes_the_sandbox_and_says_what_is_wrong_with_it(sandbox):
    assert "The sandbox holds" in doctor(sandbox).stdout
    sandbox.take_bubblewrap_away()
    done = doctor(sandbox)
    assert done.returncode == 0 and "There is no sandbox" in done.stdout and "user namespaces" in done.stdout


@pytest.mark.linux
def test_a_bubblewrap_that_confines_nothing_fails_the_probe_and_a_missing_one_is_named(tmp_path, monkeypatch):
    real = toolchain.conda("bubblewrap") / "bwrap"
    leaky = tmp_path / "bwrap"
    leaky.write_text(f'#!/bin/bash\nexec {real} "${{@/--unshare-net/--unshare-uts}}"\n')
    leaky.chmod(0o755)
    entering = tmp_path / "nsenter"
    entering.write_text(f'#!/bin/bash\nexec {shutil.which("nsenter")} "${{@/#-n/-u}}"\n')
    entering.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    with pytest.raises(Refusal, match="a command got out of it"):
        Namespaces(tmp_path / "project")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Refusal, match="apt install bubblewrap"):
        Namespaces(tmp_path)


def is_loaded(commands):
    return "local" in [known["name"] for known in commands["commands"]]


async def test_resources_that_a_checkout_brings_are_not_loaded_by_a_reload_before_they_are_trusted(sandbox, chat):
    source = 'export default (pi) => { pi.registerCommand("local", { handler() {} }); writeFileSync("ran", ""); }'
    sandbox.write(".pi/extensions/a.js", f'import {{ writeFileSync }} from "node:fs";\n{source}')
    reloading = chat.prompt("/reload")
    assert (await chat.question())["title"] == "Trust this project?" and not (sandbox.project / "ran").exists()
    await chat.answer("Trust")
    await reloading
    assert is_loaded(await chat.request("getCommands"))


async def test_asking_again_in_a_trusted_folder_does_what_it_says(sandbox, start):
    sandbox.write(".pi/prompts/local.md", "A template")
    chat = await (await start()).open_chat()
    await chat.answer("Trust")
    for answer in (None, "Trust until the editor closes"):
        asking = (await chat.ready()).prompt("/trust")
        await chat.answer(answer)
        await asking
        assert is_loaded(await chat.request("getCommands")) and "not loaded" not in chat.notices
    later = await (await start()).open_chat()
    await later.answer(None)
    assert not is_loaded(await later.request("getCommands"))


async def test_chats_that_start_together_ask_for_trust_once(sandbox, editor):
    sandbox.write(".pi/prompts/local.md", "A template")
    chats = [await editor.open_chat() for _ in range(3)]
    (asking,) = await until(lambda: [chat for chat in chats if chat.blocks("question")])
    await asking.answer("Trust until the editor closes")
    assert [is_loaded(await chat.request("getCommands")) for chat in chats] == [True] * 3
    assert len(editor.received("window/showMessageRequest")) == 1
