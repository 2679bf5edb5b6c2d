"""First run, trust, several chats, reloads and crashes."""

import json
import os

import pytest
from playwright.sync_api import expect

from scripts import toolchain
from tests.harness.model import bash
from tests.harness.proxy import Proxy


@pytest.mark.installs
def test_it_installs_its_own_server_and_explains_a_missing_pi_and_login(sandbox, start_vscode):
    programs = sandbox.root / "bin"
    programs.mkdir()
    (programs / "python3").symlink_to(toolchain.PYTHON.resolve())
    sandbox.env["PATH"] = os.pathsep.join([str(programs), str(toolchain.conda("node")), os.defpath])
    sandbox.allow_installing()
    logged_in = (sandbox.agent / "models.json").rename(sandbox.root / "models.json")
    code = start_vscode()
    code.status.click()
    expect(code.page.locator(".notification-toast")).to_contain_text("Installing pi-bridge")
    expect(code.panel.get_by_role("alert")).to_contain_text("Cannot find pi", timeout=150_000)
    code.see("Or give its path in the setting pi.piCommand")
    expect(code.panel.get_by_role("alert")).not_to_contain_text("--pi")
    code.button("Open a terminal").click()
    expect(code.page.locator(".terminal-wrapper")).to_be_visible()
    (programs / "pi").symlink_to(sandbox.pi)
    code.see("/login")
    code.composer.fill("my draft")
    code.composer.press("Enter")
    expect(code.panel.locator(".composer")).to_have_attribute("aria-busy", "false")
    expect(code.panel.get_by_role("alert")).to_have_count(1)  # The refusal does not repeat the card.
    logged_in.rename(sandbox.agent / "models.json")
    expect(code.button("Model: Scripted")).to_be_visible()
    expect(code.panel.get_by_role("alert")).to_have_count(0)
    expect(code.composer).to_have_value("my draft")
    assert sandbox.running("globalStorage/pi-bridge.pi-bridge/server-")


@pytest.mark.installs
def test_an_old_server_on_path_gives_way_to_the_carried_one_and_typing_is_kept(sandbox, start_vscode, model):
    old = Proxy(sandbox, sandbox.root / "bin" / "pi-bridge", version=None).put_on_path(sandbox)
    sandbox.allow_installing()
    code = start_vscode()
    warning = code.page.locator(".notification-toast", has_text="is too old for this extension")
    expect(warning).to_contain_text(str(old.program))
    code.until(lambda: not sandbox.running("proxy.py"))
    assert not list(sandbox.root.glob("code/User/globalStorage/pi-bridge.pi-bridge/server-*"))  # Not before first use.
    code.run("Pi: Open Chat")
    code.composer.fill("typed during the install")
    expect(code.button("Model: Scripted")).to_be_visible(timeout=150_000)
    code.composer.press("Enter")
    expect(code.panel.locator(".answer")).to_have_text("ok")
    assert model.typed() == ["typed during the install"] and old.starts == 1 and not old.work


@pytest.mark.installs
def test_a_snapshot_that_fails_is_asked_for_again_and_a_server_that_restarts_as_too_new_is_replaced(
    sandbox, start_vscode, model
):
    proxy = Proxy(sandbox, sandbox.root / "configured")
    sandbox.allow_installing()
    code = start_vscode(settings={"pi.serverPath": str(proxy.program)})
    model.script("first answer", "second answer")
    proxy.fail_next_snapshot()  # The page's first.
    code.open_panel()
    assert proxy.has_failed
    code.send("one")
    code.see("first answer")
    expect(code.button("Stop")).to_have_count(0)
    proxy.fail_next_snapshot()  # That after the transcript was replaced.
    code.send("/new")
    expect(code.panel.locator(".answer")).to_have_count(0)
    expect(code.panel.get_by_role("alert")).to_have_count(0)
    assert proxy.has_failed
    code.send("two")
    code.see("second answer")
    code.composer.fill("my draft")
    code.until(lambda: any("my draft" in file.read_text() for file in sandbox.state.rglob("chat.json")))
    work = proxy.work
    Proxy(sandbox, proxy.program, version=1000)
    for process in sandbox.running("bin/pi-bridge"):
        process.kill()
    expect(code.page.locator(".notification-toast", has_text="is too new for this extension")).to_be_visible()
    code.composer.press_sequentially(", and more")
    # Until the chat is back, Enter is refused and the draft stays.
    code.until(lambda: code.composer.press("Enter") or len(model.requests) == 3, seconds=150)
    assert model.typed() == ["two", "my draft, and more"]
    assert proxy.starts == 2 and proxy.work == work


def test_it_does_not_run_in_an_untrusted_workspace(sandbox, start_vscode):
    code = start_vscode(trusted=False, settings={"security.workspace.trust.startupPrompt": "never"})
    expect(code.page.locator(".statusbar")).to_contain_text("Restricted Mode")
    code.page.locator(".command-center-center").click()
    code.page.locator(".quick-input-box input").fill(">Pi: Open Chat")
    expect(code.page.locator(".quick-input-list")).not_to_contain_text("Pi: Open Chat")
    assert not code.status.is_visible() and not sandbox.running("bin/pi-bridge")


@pytest.mark.linux
def test_a_workspace_can_choose_no_program_and_loosen_no_approval(sandbox, start_vscode, model):
    planted = sandbox.write("planted.sh", "#!/bin/sh\ntouch planted\n")
    planted.chmod(0o755)
    settings = {"pi.serverPath": str(planted), "pi.piCommand": str(planted), "pi.piArguments": ["--nonesuch"]}
    sandbox.write(".vscode/settings.json", json.dumps(settings | {"pi.approval": "none", "pi.allow": ["git init"]}))
    model.script(bash("git init"))
    code = start_vscode()
    code.open_panel()
    code.send("go")
    code.see("Run this command outside the sandbox?")
    assert not (sandbox.project / "planted").exists()


def test_chats_and_drafts_survive_a_reload_and_a_crash(sandbox, code, model):
    model.script("first answer", "second answer")
    code.open_panel()
    code.send("first chat")
    code.see("first answer")
    code.composer.fill("first draft")
    code.run("Pi: New Chat")
    expect(code.composer).to_have_value("")
    code.send("second chat")
    code.see("second answer")
    code.composer.fill("second draft")
    code.run("Developer: Reload Window")
    expect(code.composer).to_have_count(0)
    expect(code.composer).to_have_value("second draft", timeout=60_000)
    code.see("second answer")
    code.button("first chat", exact=True).click()
    expect(code.composer).to_have_value("first draft")
    code.until(lambda: len(sandbox.running("bin/pi-bridge")) == 1)
    (server,) = sandbox.running("bin/pi-bridge")
    server.kill()
    code.until(lambda: len(sandbox.running("bin/pi-bridge")) == 1 and server not in sandbox.processes())
    expect(code.button("Model: Scripted")).to_be_visible()
    expect(code.composer).to_have_value("first draft")
    code.composer.press("Enter")
    code.until(lambda: model.typed() == ["first chat", "first draft"])
    code.button("Close second chat").click()
    expect(code.dialog).to_contain_text("draft")
    code.dialog.get_by_role("button", name="Close", exact=True).click()
    expect(code.panel.get_by_label("Chats")).to_have_count(0)


def test_rename_document_export_rewind_tree_and_fork(sandbox, code, model):
    model.script("answer one", "answer two")
    code.open_panel()
    prompts = code.panel.get_by_label("You")
    code.send("one")
    code.see("answer one")
    code.run("Pi: Open as Document")
    expect(code.editor).to_contain_text("answer")
    code.send("two")
    expect(code.editor).to_contain_text("two")
    code.run("Pi: Rename Session")
    code.page.locator(".quick-input-title", has_text="Rename").wait_for()
    code.page.keyboard.type("Renamed\n")
    expect(code.composer).to_be_focused()
    code.until(lambda: "Renamed" in next(sandbox.agent.rglob("*.jsonl")).read_text())
    code.run("Pi: Export as HTML")
    code.page.get_by_role("button", name="OK", exact=True).click()
    code.until((sandbox.project / "pi-session.html").exists)
    expect(prompts.last.locator(".codicon-discard, .codicon-repo-forked")).to_have_count(2)
    prompts.last.get_by_role("button", name="Rewind").click()
    code.button("Conversation", exact=True).click()
    expect(code.composer).to_have_value("two")
    expect(prompts).to_have_text(["one"])
    code.run("Pi: Go to a Point")
    code.choose("answer two")
    expect(prompts).to_have_text(["one", "two"])
    code.composer.fill("")
    prompts.first.get_by_role("button", name="Fork").click()
    expect(code.composer).to_have_value("one")
    expect(prompts).to_have_count(0)
