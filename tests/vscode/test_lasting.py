"""Runs go on through a reload, and chats come back with all that was typed."""

import base64
import json

import pytest
from playwright.sync_api import expect

from scripts import toolchain
from tests.harness.model import Failure, Gate, bash, edit
from tests.harness.terminal import Terminal, wait_for
from tests.server.test_lasting_runs import WHEN_TOLD
from tests.server.test_typing import PNG
from tests.vscode.test_composer import SEND_IMAGE

# In a browser, VS Code keeps a workspace's state in IndexedDB, with an entry for each extension.
EXTENSION_STATE = """async (value) => {
    const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    const names = (await indexedDB.databases()).map(({ name }) => name);
    const name = names.find((name) => name.startsWith("vscode-web-state-db-") && !name.includes("global"));
    const table = (await done(indexedDB.open(name))).transaction("ItemTable", "readwrite").objectStore("ItemTable");
    return done(value ? table.put(value, "pi-bridge.pi-bridge") : table.get("pi-bridge.pi-bridge"));
}"""


@pytest.mark.linux
def test_a_run_goes_on_through_reloads_in_mid_stream_in_a_command_and_at_a_question(sandbox, code, model):
    gate, reason = Gate(), code.panel.get_by_label("Deny, and tell pi why")
    model.script(["half ", gate, "whole", bash(WHEN_TOLD)], bash("git init"), edit("a.py", "value_2 ", "two "), "Done.")
    code.open("a.py")
    code.open_panel()
    code.send("first")
    code.see("half")
    code.send("queued", "Alt+Enter")
    code.composer.fill("my draft")
    code.reload()
    code.see("half", "queued")
    expect(code.composer).to_have_value("my draft")
    gate.set()
    code.until((sandbox.project / "began").exists)
    code.reload()
    code.see("half whole")
    sandbox.write("go", "")
    reason.fill("not")
    code.reload()
    expect(reason).to_have_value("not")
    reason.press("End")
    reason.press_sequentially(" now")
    expect(code.button("Allow", exact=True)).to_be_enabled()
    reason.press("Enter")
    expect(code.panel.locator(".answer").last).to_have_text("ok")
    assert model.typed() == ["first", "queued"] and len(model.requests) == 5
    assert model.said("tool")[1] == "The user denied this: not now" and (sandbox.project / "made").exists()
    expect(code.editor).to_contain_text("two = 2")
    expect(code.page.locator(".codelens-decoration", has_text="Reject")).to_be_visible()


def test_typing_that_was_not_saved_is_kept_beside_an_edit_made_after_a_reload(sandbox, code, model):
    gate = Gate()
    model.script([gate, edit("a.py", "value_9 ", "nine ")], "Done.")
    code.open("a.py")
    code.page.keyboard.type("# typed\n")
    code.open_panel()
    code.send("go")
    code.until(lambda: gate.reached)
    code.page.on("dialog", lambda dialog: dialog.accept())
    code.run("Developer: Reload Window")
    wait_for(lambda: sandbox.unattended)
    gate.set()
    expect(code.panel.locator(".answer").last).to_have_text("Done.", timeout=60_000)
    expect(code.editor).to_contain_text("nine = 9")
    expect(code.editor).to_contain_text("# typed")


def test_neovim_takes_a_run_over_from_vs_code(sandbox, code, model):
    gate = Gate()
    model.script(["half ", gate, "whole"])
    code.open_panel()
    code.send("begun in VS Code")
    code.see("half")
    code.composer.fill("my draft")
    code.until(lambda: any("my draft" in file.read_text() for file in sandbox.state.rglob("chat.json")))
    code.page.goto("about:blank")
    code.until(lambda: sandbox.unattended)
    nvim = Terminal(toolchain.nvim_command(), sandbox.env, sandbox.project)
    try:
        nvim.see("working. See :Pi")
        nvim.write(":Pi\r")
        nvim.see("begun in VS Code", "half", "my draft")
        gate.set()
        nvim.see("half whole")
        nvim.see("send")
        nvim.write("\x1c\x0e:qa\r")
        nvim.until(lambda: nvim.process.poll() == 0)
    finally:
        nvim.close()


def test_the_first_release_s_chats_are_taken_over_once(sandbox, code, model):
    item = {"uri": (sandbox.project / "a.py").as_uri()}
    chips = [{"label": "a.py", "item": item}, {"label": "x.png", "image": {"mimeType": "image/png", "data": PNG}}]
    chats = [
        {"sessionFile": str(sandbox.session(2, name="Shown")), "draft": {"text": "one", "chips": chips, "serial": 3}},
        {"sessionFile": str(sandbox.session(2, name="Other"))},
        {"sessionFile": str(sandbox.agent / "never-written.jsonl"), "draft": {"text": "two", "chips": [], "serial": 0}},
    ]
    chats = [chat | {"cwd": str(sandbox.project), "current": chat is chats[0]} for chat in chats]
    code.open_panel()
    code.page.evaluate(EXTENSION_STATE, json.dumps({"chats": {"version": 1, "chats": chats}}))
    for _ in range(2):
        code.reload()
        expect(code.composer).to_have_value("one")
        expect(code.panel.get_by_label("Chats").locator(".title")).to_have_text(["Other", "New chat", "Shown"])
        code.until(lambda: "chats" not in code.page.evaluate(EXTENSION_STATE))
    code.composer.press("Enter")
    code.until(lambda: model.requests and model.typed() == ["message 0", "one"])
    assert "value_12" in model.said("user")[-1] and PNG in json.dumps(model.requests[-1])
    code.button("New chat", exact=True).click()
    expect(code.composer).to_have_value("two")


@pytest.mark.linux
def test_chats_out_of_sight_say_how_they_stand_and_keep_a_typed_answer(sandbox, code, model):
    gates, tabs = [Gate(), Gate()], code.panel.get_by_label("Chats")
    model.script(bash("git init"), when="asks")
    model.script([gates[0], "Done."], when="ends")
    model.script([gates[1], bash("true")], Failure(400, "No."), when="fails")
    code.open_panel()
    code.send("asks")
    code.panel.get_by_label("Deny, and tell pi why").fill("half a reason")
    for prompt, gate in zip(("ends", "fails"), gates, strict=True):
        code.run("Pi: New Chat")
        expect(code.panel.get_by_label("You")).to_have_count(0)
        code.send(prompt)
        code.until(lambda gate=gate: gate.reached)
    code.button("Close fails").click()
    code.dialog.get_by_role("button", name="Cancel").click()
    tabs.get_by_title("asks", exact=True).click()
    expect(code.panel.get_by_label("Deny, and tell pi why")).to_have_value("half a reason")
    for gate, news in zip(gates, ("“ends” has finished", "“fails” has failed"), strict=True):
        gate.set()
        expect(code.page.locator(".notification-toast", has_text=news)).to_be_visible()
    for standing in ("needs an answer", "done, not read yet", "failed"):
        expect(tabs.get_by_label(standing)).to_be_visible()
    code.page.screenshot(path=sandbox.root / "standings.png")
    tabs.get_by_title("ends", exact=True).click()
    expect(tabs.get_by_label("done, not read yet")).to_have_count(0)


def test_typing_beside_a_large_image_does_not_send_it_again(sandbox, code):
    code.open_panel()
    code.in_panel(SEND_IMAGE, ["paste", base64.b64encode(base64.b64decode(PNG) + bytes(3_000_000)).decode()])
    (image,) = code.until(lambda: list(sandbox.state.rglob("*.base64")))
    (server,) = sandbox.running("bin/pi-bridge")
    before = server.io_counters()
    code.composer.press_sequentially("twenty keys, or so")
    code.until(lambda: "or so" in (image.parent / "chat.json").read_text())
    after = server.io_counters()
    assert after.read_chars - before.read_chars < 3_000_000 > after.write_chars - before.write_chars
    code.reload()
    expect(code.composer).to_have_value("twenty keys, or so")
    expect(code.button("Remove Image")).to_be_visible()


def test_sessions_are_searched_renamed_and_deleted(sandbox, code):
    kept = sandbox.session(4, lambda number: f"about the {'parser' if number == 2 else 'rest'}")
    gone, rows = sandbox.session(2, name="Scrap"), code.page.locator(".quick-input-list .monaco-list-row")
    code.run("Pi: Resume Session")
    expect(rows).to_have_count(2)
    code.page.screenshot(path=sandbox.root / "sessions.png")
    rows.filter(has_text="Scrap").hover()
    rows.filter(has_text="Scrap").get_by_label("Delete").click()
    code.dialog.get_by_role("button", name="Delete").click()
    expect(rows).to_have_count(1)
    assert not gone.exists()
    rows.hover()
    rows.get_by_label("Rename").click()
    code.page.locator(".quick-input-title", has_text="Rename").wait_for()
    code.page.keyboard.type("Named\n")
    expect(rows).to_contain_text("Named")
    code.pick("about the parser", "parser")
    code.see("about the parser")
    assert "Named" in kept.read_text()
