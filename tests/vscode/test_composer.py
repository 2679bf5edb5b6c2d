"""The composer, and questions."""

import pytest
from playwright.sync_api import expect

from tests.harness.model import Gate, bash
from tests.server.test_typing import PNG

SEND_IMAGE = """async (body, [kind, data]) => {
    const transfer = new DataTransfer();
    const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0));
    transfer.items.add(new File([bytes], `${kind}.png`, { type: "image/png" }));
    const options = { bubbles: true, clipboardData: transfer, dataTransfer: transfer };
    body.dispatchEvent(kind === "paste" ? new ClipboardEvent(kind, options) : new DragEvent(kind, options));
}"""


def test_completion_history_chips_and_pickers(sandbox, code, model):
    code.open("a.py")
    code.open_panel()
    code.composer.press_sequentially("/thin")
    expect(code.panel.get_by_role("option")).to_have_text(["/thinking Set the thinking level"])
    code.keys("Tab")
    code.composer.press_sequentially("hi")
    expect(code.panel.get_by_role("option")).to_have_text(["high"])
    code.keys("Enter", "Enter")
    expect(code.button("Thinking level: high")).to_be_visible()
    expect(code.composer).to_have_value("")
    code.composer.press_sequentially("see @a.")
    code.panel.get_by_role("option", name="a.py").click()
    expect(code.composer).to_have_value("see @a.py ")
    for kind in ("paste", "drop"):
        code.in_panel(SEND_IMAGE, [kind, PNG])
    code.button("Attach").click()
    code.choose("problems")
    code.button("Remove a.py", exact=True).click()
    code.button("Remove drop.png").click()
    code.composer.press("Enter")
    expect(code.panel.get_by_label("You").locator(".chip")).to_have_text(["a.py", "a.py:1"])
    expect(code.panel.get_by_label("You").locator(".thumbnail img")).to_be_visible()
    expect(code.panel.locator(".composer .chip")).to_have_text(["a.py:1"])
    code.composer.press("ArrowUp")
    expect(code.composer).to_have_value("see @a.py ")
    code.composer.press("ArrowDown")
    expect(code.composer).to_have_value("")
    for picker, choice, shown in (("Model", "test/plain", "Plain"), ("Approval level", "none", "none")):
        code.button(f"{picker}: ").click()
        code.choose(choice)
        expect(code.button(f"{picker}: {shown}")).to_be_visible()
    code.composer.fill("/model nonesuch")
    code.composer.press("Enter")
    expect(code.panel.get_by_role("alert")).to_contain_text("no model nonesuch")
    expect(code.composer).to_have_value("/model nonesuch")


def test_enter_that_confirms_a_composition_sends_nothing_and_the_queue_comes_back(code, model):
    model.script(["working", Gate()])
    code.open_panel()
    code.composer.fill("にほん")
    code.composer.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    code.composer.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    code.send("日本")
    code.see("working")
    assert model.said("user", 0) == ["日本"]
    code.send("now")
    code.send("later", "Alt+Enter")
    expect(code.panel.get_by_label("Queued messages").locator("li")).to_have_text(["Steer now", "Then later"])
    code.button("Take the queue back").click()
    expect(code.composer).to_have_value("now\n\nlater")
    code.send("again")
    code.button("Stop").click()
    expect(code.composer).to_have_value("again")
    code.see("Stopped")


@pytest.mark.linux
def test_questions_take_no_keys_and_are_announced_when_hidden(sandbox, code, model):
    sandbox.extension("""pi.registerCommand("try", { handler: async (_, { ui }) =>
        ui.setStatus("s", JSON.stringify([await ui.input("Name"), await ui.editor("Notes", "one")])) });""")
    gates = Gate(), Gate()
    model.script([gates[0], bash("touch ~/made")], [gates[1], bash("touch ~/made")], "the end")
    code.open_panel()
    code.send("go")
    code.composer.press_sequentially("a draft")
    gates[0].set()
    code.see("Run this command outside the sandbox?")
    code.keys("Space", "Shift+Enter", "Space")
    expect(code.composer).to_have_value("a draft \n ")
    expect(code.page.locator(".notification-toast")).to_have_count(0)
    code.panel.get_by_label("Deny, and tell pi why").fill("not now")
    code.keys("Enter")
    code.until(lambda: gates[1].reached)
    assert model.said("tool") == ["The user denied this: not now"]
    code.run("View: Show Explorer")
    code.open("a.py")
    expect(code.panel.locator(".place")).to_have_count(1)  # By then, the server knows that the chat is out of sight.
    gates[1].set()
    expect(code.page.locator(".activitybar .badge-content").get_by_text("1")).to_be_visible()
    code.page.locator(".notification-toast", has_text="needs an answer").get_by_text("Show").click()
    expect(code.composer).to_have_value("a draft \n ")
    expect(code.composer).to_be_focused()
    # By keyboard alone.
    code.keys("Shift+Tab")
    expect(code.button("Allow", exact=True)).to_be_focused()
    expect(code.button("Allow", exact=True)).to_be_enabled()
    code.keys("Enter")
    code.see("the end")
    expect(code.composer).to_be_focused()
    assert (sandbox.home / "made").exists()
    code.send("/try")
    code.panel.get_by_label("Question: Name").get_by_role("textbox").fill("Ada")
    code.keys("Enter")
    code.panel.get_by_label("Question: Notes").get_by_role("textbox").fill("one\ntwo")
    code.button("Answer", exact=True).click()
    code.see('["Ada","one\\ntwo"]')


@pytest.mark.linux
def test_narrow_high_contrast_and_labelled(sandbox, start_vscode, model):
    code = start_vscode(settings={"workbench.colorTheme": "Default High Contrast"}, size=(1000, 800))
    long_name = "a_very_long_name_" * 5 + ".txt"
    model.script(["`" + "x" * 200 + "`\n\n```\n" + "y" * 200 + "\n```", bash(f"git add {long_name}")])
    code.open_panel()
    code.send(f"@{sandbox.write(long_name, '').name} ")
    code.see("Always allow in this workspace")
    assert code.in_panel("body => body.clientWidth") <= 250
    outside = """body => [...body.querySelectorAll('button, textarea, article, footer')]
        .filter(one => one.getBoundingClientRect().right > body.clientWidth).map(one => one.outerHTML)"""
    unnamed = """body => [...body.querySelectorAll('button, textarea')]
        .filter(element => !element.ariaLabel && !element.textContent.trim()).map(one => one.outerHTML)"""
    assert code.in_panel(outside) == code.in_panel(unnamed) == []
    assert code.panel.locator(".composer").evaluate("box => getComputedStyle(box).borderColor") != "rgba(0, 0, 0, 0)"


@pytest.mark.linux
def test_plan_mode_a_double_click_and_the_terminal_s_variables(sandbox, start_vscode, model):
    code = start_vscode(settings={"terminal.integrated.env.linux": {"CHOSEN": "${workspaceFolder}/venv"}})
    gate, variables = Gate(), bash("echo $CHOSEN$ELECTRON_RUN_AS_NODE")
    model.script("My plan.", variables, [bash("touch ~/first"), bash("touch ~/second")], [gate])
    code.open_panel()
    code.button("Plan", exact=True).click()
    expect(code.button("Plan", exact=True)).to_have_attribute("aria-pressed", "true")
    code.send("think")
    code.button("Do it").click()
    # The second click comes the moment that the next card is there.
    code.in_panel("""body => new MutationObserver((_, observer) => {
        const card = body.querySelector('.card');
        if (!card?.textContent.includes('second')) return;
        observer.disconnect();
        card.querySelector('.primary').click();
    }).observe(body, { childList: true, subtree: true })""")
    code.button("Allow", exact=True).click()
    expect(code.panel.locator(".card")).to_contain_text("touch ~/second")
    code.page.screenshot(path=sandbox.root / "question.png")
    code.button("Deny", exact=True).click()
    code.until(lambda: gate.reached)
    assert model.said("tool") == [f"{sandbox.project}/venv\n", "(no output)", "The user denied this."]
    expect(code.panel.locator(".mark")).to_have_text(["sandbox", "allowed", "outside", "denied"])
    code.send("touch prose")
    code.composer.fill("!ls")
    code.button("Stop").click()
    expect(code.composer).to_have_value(" !ls\n\ntouch prose")
