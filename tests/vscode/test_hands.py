"""The panel as a hand drives it: slow presses, typing straight after a picker, and clicks while text streams."""

import base64
import itertools
import re

from playwright.sync_api import expect

from tests.harness.model import Failure, Gate, Pause, bash, call, edit, in_pieces
from tests.server.test_typing import PNG
from tests.vscode.test_transcript import PARAGRAPHS

PASTE_CELLS = """(body) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File(["x"], "image.png", { type: "image/png" }));
    clipboardData.setData("text/plain", "1\\t2");
    return body.dispatchEvent(new ClipboardEvent("paste", { bubbles: true, cancelable: true, clipboardData }));
}"""
DECORATIONS = "spans => spans.map(one => getComputedStyle(one, '::after').content).join()"
LOADED = "() => performance.getEntriesByType('resource').filter(({ name }) => /maths|diagrams/.test(name)).length"
RICH = """| Name | Count | What it is for |
| :-- | --: | :-- |
| two words | 1 | Quite a long text, which a narrow column would break after every word |

It costs $5 or $10, and $x^2$ is in a.py:3, as https://example.invalid/page says.

$$\\int_0^1 f(x)\\,dx$$

So:
$$
a = b
- c
$$

```mermaid
flowchart LR
  A["<img src=x onerror=alert(1)>"] --> B[Done]
```

![the chart](chart.png)
"""


def clipboard(code):
    return code.page.evaluate("navigator.clipboard.readText()")


def press(code, target):
    """For as long as a finger does, and with no second try."""
    box = target.bounding_box()
    code.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, delay=100)


def test_a_press_works_while_the_answer_streams_and_copy_takes_a_whole_block(code, model):
    lines = "".join(f"line_{number} = 'some text to fill the line'\n" for number in range(176))
    indented, gate = re.sub("(?m)^", "   ", f"```py\n{lines}```"), Gate()
    words = itertools.chain.from_iterable(
        ("\N{ZERO WIDTH SPACE}", Pause(0.02))
        for _ in itertools.takewhile(lambda _: not gate.is_set(), itertools.count())
    )
    model.script(itertools.chain(["```\nshort\n```\nSee `a.py:7`. "], words), f"1. Do:\n\n{indented}\n2. End.")
    code.open_panel()
    code.send("go")
    press(code, code.button("Copy", exact=True))
    expect(code.button("Copied")).to_be_attached()
    assert clipboard(code) == "short\n"
    press(code, code.panel.get_by_role("link", name="a.py:7"))
    expect(code.page.locator(".statusbar")).to_contain_text("Ln 7,")
    gate.set()
    expect(code.button("Stop")).to_have_count(0)
    code.send("more")
    code.see("End.", "line_0 ")
    code.panel.locator(".answer").last.get_by_role("button", name="Copy", exact=True).click()
    code.until(lambda: clipboard(code) == lines)
    code.button("Copy the answer").last.click()
    code.until(lambda: clipboard(code).startswith("1. Do:\n\n   ```py"))


def test_typing_straight_after_a_picker_goes_to_the_composer(sandbox, code, model):
    before = (sandbox.project / "a.py").read_text()
    code.open("a.py")
    code.keys("Shift+ArrowDown", "Control+Alt+p", "a")
    expect(code.composer).to_be_focused()
    for keys in (["Escape"], [*"plain", "Enter"]):
        code.button("Model: ").click(delay=100)
        expect(code.panel.get_by_role("option")).to_have_count(2)
        code.keys(*keys, *"why ")
    code.page.evaluate(
        "addEventListener('focusin', ({ target }) => (window.wasInEditor ||= !!target.closest('.editor-instance')))"
    )
    for command, title, key in [("Switch Chat", "Chats", "Escape"), ("Rename Session", "Rename", "Enter")]:
        code.run(f"Pi: {command}")
        code.page.locator(".quick-input-title", has_text=title).wait_for()
        expect(code.page.locator(".quick-input-box input")).to_be_focused()
        code.page.evaluate("window.wasInEditor = false")
        code.keys(key)
        expect(code.page.locator(".quick-input-widget")).to_be_hidden()
        code.until(lambda: code.in_panel("() => document.hasFocus()"))
        expect(code.composer).to_be_focused()
        assert not code.page.evaluate("window.wasInEditor")
    assert code.in_panel(PASTE_CELLS)  # The browser is left to paste the text.
    code.keys("Enter")
    code.see("ok")
    assert (model.typed(), model.requests[0]["model"]) == (["why why "], "plain") and "image" not in str(
        model.requests[0]["messages"][1:]
    )
    assert not code.page.locator(".tab.dirty").count() and (sandbox.project / "a.py").read_text() == before


def test_a_double_click_in_a_picker_answers_nothing_and_growing_output_stays_selected(sandbox, code, model):
    growing = "until [ -e go ]; do echo line $((n += 1)); sleep 0.05; done; echo last"
    model.script([*PARAGRAPHS, bash("git init")], bash(growing))
    code.open_panel()
    code.send("go")
    always = code.button("Always allow in this workspace")
    expect(always).to_have_attribute("aria-disabled", "false")
    box = always.bounding_box()
    code.button("Thinking level").click()
    expect(code.panel.get_by_role("option").first).to_be_visible()
    code.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    for count in (1, 2):
        code.page.mouse.down(click_count=count)
        code.page.mouse.up(click_count=count)
        expect(code.panel.get_by_role("option")).to_have_count(0)
    code.button("Deny", exact=True).click()
    output = code.panel.locator(".tool.running .output")
    expect(output).to_contain_text("line ")
    assert not (sandbox.project / ".git").exists()
    output.dispatch_event("pointerdown", {"button": 0})
    selected = output.evaluate("box => (getSelection().selectAllChildren(box), String(getSelection()))")
    output.dispatch_event("pointerup")
    sandbox.write("go", "")
    expect(code.button("Stop (Escape)")).to_have_count(0)
    assert code.in_panel("() => String(getSelection())") == selected


def test_the_view_follows_bursts_and_shows_the_end_of_an_output(code, model):
    code.open_panel()
    for number in range(6):
        model.script([*PARAGRAPHS * 5, f"end {number}"])
        code.send("go")
        expect(code.panel.get_by_text(f"end {number}")).to_be_in_viewport()
    code.send("!seq 120")
    expect(code.panel.locator(".shell.done .output")).to_contain_text("120")
    bottoms = "box => [box, box.lastChild].map(one => one.getBoundingClientRect().bottom)"
    box, text = code.panel.locator(".shell .output").evaluate(bottoms)
    assert 0 < box - text < 10


def test_steps_grow_fold_and_can_be_found_on_older_pages_and_a_failure_retried(sandbox, code, model):
    gate = Gate()
    sandbox.session(400, lambda number: "a **Needle** here" if number == 7 else f"message {number}")
    growing = in_pieces(edit("a.py", "value_9 = 9", "needle = 9, and more"), ", and more", gate)
    model.script([call("read", path="a.py"), bash("false")], growing, Failure(401, "Bad key"), "Done.")
    code.open("a.py")
    code.run("Pi: Resume Session")
    code.pick("message 0")
    code.see("message 399")
    code.send("go")
    expect(code.panel.locator(".tool.running .inserted")).to_have_text("+needle = 9")
    code.until(lambda: "pi is editing here" in code.editor.locator("span").evaluate_all(DECORATIONS))
    gate.set()
    code.see("3 steps · 1 file +1 −1 · 1 failed", "The provider refused the login")
    expect(code.panel.locator(".tool .title")).to_have_text(["$ false"])
    code.button("Retry").dblclick()
    code.see("Done.")
    assert model.typed()[-2:] == ["go", "Continue."]
    code.composer.press("Control+f")
    code.page.keyboard.type("needle")
    expect(code.panel.get_by_role("search")).to_contain_text("2 of 2")
    expect(code.panel.get_by_text("+needle = 9")).to_be_in_viewport()
    code.keys("Enter")
    expect(code.panel.locator("strong", has_text="Needle")).to_be_in_viewport()
    assert code.in_panel("() => [...CSS.highlights.get('current')].map(String)") == ["Needle"]
    code.keys("Escape")
    expect(code.composer).to_be_focused()


def test_tables_maths_diagrams_and_pictures_are_drawn_and_load_only_when_needed(sandbox, code, model):
    sandbox.write("chart.png", base64.b64decode(PNG))
    model.script("plain", RICH)
    code.open_panel()
    code.send("one")
    code.see("plain")
    assert code.in_panel(LOADED) == 0
    code.send("two")
    expect(code.panel.locator(".katex")).to_have_count(3)
    expect(code.panel.locator(".answer img")).to_have_count(2)
    expect(code.panel.get_by_role("link")).to_have_text(["a.py:3", "https://example.invalid/page", "the chart"])
    code.see("It costs $5 or $10")
    expect(code.panel.locator("td.right")).to_have_css("text-align", "end")
    assert code.panel.locator("td.long").bounding_box()["height"] < 120 and code.in_panel(LOADED) == 3
    code.button("context").click()
    expect(code.panel.locator("dl")).to_contain_text("Input2,000 tokensOutput200 tokensCache read0")


def test_review_moves_on_by_key_and_has_its_buttons_in_every_diff(sandbox, code, model):
    others = [sandbox.write(name, "old\n") for name in ("b.txt", "c.txt", "d.txt")]
    model.script(
        [
            edit("a.py", "value_2 =", "two ="),
            edit("a.py", "value_9", "nine"),
            *(edit(one, "old", "new") for one in others),
        ],
        "Done.",
    )
    code.open("a.py")
    code.open_panel()
    code.send("go")
    code.see("Done.", "4 files")
    code.editor.click()
    code.keys("Control+Home", "Alt+F5")
    status = code.page.locator(".statusbar")
    expect(status).to_contain_text("Ln 2,")
    code.keys("Alt+y")
    expect(status).to_contain_text("Ln 9,")
    code.until(lambda: code.keys("Alt+n") or "value_9" in (sandbox.project / "a.py").read_text())
    expect(code.page.locator(".tab.active")).to_contain_text("b.txt")
    code.until(lambda: "two =" in (sandbox.project / "a.py").read_text())
    code.panel.get_by_title("Compare b.txt").click()
    code.page.locator(".monaco-diff-editor .codelens-decoration a", has_text="Reject").dblclick()
    expect(code.page.locator(".tab.active")).to_contain_text("c.txt (pi's changes)")
    code.button("Review all files").click()
    rejects = code.page.locator(".multiDiffEditor .codelens-decoration a", has_text="Reject")
    expect(rejects).to_have_count(2)
    code.page.screenshot(path=sandbox.root / "all.png")
    rejects.last.click()
    code.see("1 file+1")
    assert [one.read_text() for one in others] == ["old\n", "new\n", "old\n"]
    code.button("Keep all").click()
    expect(code.page.locator(".tab", has_text="pi's changes")).to_have_count(0)


def test_the_chat_moves_to_a_tab_and_back_with_its_draft_and_takes_the_chat_font(start_vscode, model):
    code = start_vscode(settings={"chat.fontSize": 17, "chat.editor.fontFamily": "serif"})
    model.script("An `answer`")
    code.open_panel()
    code.send("go")
    expect(code.panel.locator(".answer")).to_have_css("font-size", "17px")
    expect(code.panel.locator(".answer code")).to_have_css("font-family", "serif")
    code.composer.fill("my draft")
    code.button("Enlarge the composer").click()
    assert code.composer.bounding_box()["height"] > 300
    code.run("Pi: Move the Chat to an Editor Tab")
    tab = code.page.frame_locator('iframe.webview.ready:not([src*="purpose=webviewView"])').frame_locator(
        "#active-frame"
    )
    expect(tab.get_by_label("Message to pi")).to_be_focused()
    code.page.keyboard.type(" and more")
    expect(tab.locator(".answer")).to_have_text("An answer")
    code.run("Pi: Move the Chat to the Side Bar")
    expect(code.composer).to_have_value("my draft and more")


def test_five_chats_stay_in_sight_and_sixty_options_can_be_searched(sandbox, code):
    sandbox.extension("""const options = Array.from({ length: 60 }, (_, at) => `option ${at}`);
    pi.registerCommand("choose", { handler: async (_, { ui }) =>
        ui.setStatus("s", "got " + await ui.select("Which?", options)) });""")
    code.open_panel()
    code.send("/choose")
    code.see("Which?")
    for count in range(2, 6):
        code.run("Pi: New Chat")
        expect(code.panel.locator(".tab")).to_have_count(count)
    for tab in code.panel.locator(".tab").all():
        expect(tab).to_be_in_viewport(ratio=0.99)
    code.status.click()
    code.panel.get_by_label("Search the options").fill("n 47")
    code.keys("Enter")
    code.see("got option 47")
